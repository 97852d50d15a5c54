// The best k of n in O(n log k), with the output's indices as the heap.
#ifndef RUNNEL_KERNELS_TOP_K_H
#define RUNNEL_KERNELS_TOP_K_H

#include "number.h"
#include "params/wide.h"

namespace runnel::kernels {
namespace {

template <class Stored, class Params>
class Ranking {
 public:
  Ranking(const Params& params, const Cursor<Byte, 3>& at) : p_(params), at_(at) {}

  void run() const {
    if (p_.count == 1) return p_.largest ? find_best<true>() : find_best<false>();
    for (Index i = 0; i < p_.count; ++i) write_aligned<int64_t>(slot(i), i);
    for (Index i = p_.count / 2 - 1; i >= 0; --i) sink(i, i, p_.count);
    p_.largest ? admit_rest<true>() : admit_rest<false>();
    for (Index end = p_.count - 1; end >= 0; --end) {
      const Index worst = held(0);
      sink(held(end), 0, end);
      write_aligned<int64_t>(slot(end), worst);
      write_aligned(at_.moved(p_.along, end)[TopKParams::values], element(worst));
    }
  }

 private:
  Byte* slot(Index place) const { return at_.moved(p_.along, place)[TopKParams::indices]; }
  Index held(Index place) const { return static_cast<Index>(read_aligned<int64_t>(slot(place))); }
  Stored element(Index index) const {
    return read_aligned<Stored>(at_.moved(p_.along, index)[TopKParams::input]);
  }

  template <class Number>
  static bool exceeds(Number a, Number b) {
    return !(a <= b) && is_number(b);
  }

  /// With no branch on the data, which in a short row would often be mispredicted.
  template <bool Largest>
  void find_best() const {
    const Index size = p_.along.size, stride = p_.along.stride[TopKParams::input];
    const Byte* const input = at_[TopKParams::input];
    auto best = widen(element(0));
    Index place = 0;
    for (Index i = 1; i < size; ++i) {
      const auto next = widen(read_aligned<Stored>(input + i * stride));
      const bool wins = Largest ? exceeds(next, best) : exceeds(best, next);
      place = wins ? i : place;
      best = wins ? next : best;
    }
    write_aligned<int64_t>(slot(0), place);
    write_aligned(at_[TopKParams::values], element(place));
  }

  /// Most elements only meet the worst that is held, and lose a tie.
  template <bool Largest>
  void admit_rest() const {
    const Index size = p_.along.size, stride = p_.along.stride[TopKParams::input];
    const Byte* const input = at_[TopKParams::input];
    auto worst = widen(element(held(0)));
    for (Index i = p_.count; i < size; ++i) {
      const auto next = widen(read_aligned<Stored>(input + i * stride));
      if (!(Largest ? exceeds(next, worst) : exceeds(worst, next))) continue;
      sink(i, 0, p_.count);
      worst = widen(element(held(0)));
    }
  }

  bool beats(Index first, Index second) const {
    const auto a = widen(element(first));
    const auto b = widen(element(second));
    return exceeds(a, b) ? p_.largest : exceeds(b, a) ? !p_.largest : first < second;
  }

  /// Puts `index` at or below `place` in a heap whose root is its worst member.
  void sink(Index index, Index place, Index size) const {
    for (Index child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
      if (child + 1 < size && beats(held(child), held(child + 1))) ++child;
      if (beats(held(child), index)) break;
      write_aligned<int64_t>(slot(place), held(child));
    }
    write_aligned<int64_t>(slot(place), index);
  }

  const Params& p_;
  Cursor<Byte, 3> at_;
};

template <class Isa, class Params>
Outcome top_k(const Params& p, Operands operands) {
  with_stored_type(p.type, [&](auto like) RUNNEL_INLINE_LAMBDA {
    for_each_point(p.outer, Cursor<Byte, 3>::of(operands),
                   [&](const auto& at)
                       RUNNEL_INLINE_LAMBDA { Ranking<decltype(like), Params>(p, at).run(); });
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif

// From a microcontroller's sums to its outputs, a vector of channels at a time.
#ifndef RUNNEL_KERNELS_REQUANTISE_H
#define RUNNEL_KERNELS_REQUANTISE_H

#include "dots.h"
#include "integer.h"

namespace runnel::kernels {
namespace {

using WindowCursor = Cursor<Byte, WindowParams::operand_count>;

/// Reads through a layer's records. Sums are `ExcessBits` too high.
template <class Isa, Rounding How, bool PerChannel, bool Clamps, int ExcessBits>
class Requantiser {
 public:
  using Int = IntVector<Isa>;
  static constexpr int output_bytes = How == Rounding::none ? 4 : 1;
  static constexpr bool takes_largest = How == Rounding::largest;

  /// Starts at a channel that begins a vector.
  RUNNEL_INLINE Requantiser(const Windows& w, const Byte* records, Index channel)
      : next_(records), low_(w.low), high_(w.high) {
    if (!PerChannel && How > Rounding::largest) read_scaling();
    next_ += channel * sizeof(int32_t) * (PerChannel ? 1 + Requantisation::scaling_vectors : 1);
  }

  RUNNEL_INLINE void next_channels() {
    if (!takes_largest) start_ = read();
    if (PerChannel) read_scaling();
  }

  /// Of the vector's channels, `left` or more exist.
  RUNNEL_INLINE void store(Byte* to, Int sum, Index left) const {
    const int count = static_cast<int>(lesser<Index>(lanes<Isa>, left));
    if constexpr (How == Rounding::none) {
      store_narrow<Isa>(Type::i32, to, start_ + (sum >> ExcessBits), count);
    } else if constexpr (takes_largest) {
      store_narrow<Isa>(Type::i8, to, sum, count);
    } else {
      const Int x = scaled(sum);
      store_narrow<Isa>(Type::i8, to, Clamps ? Times::clamp(x, low_, high_) : Times::saturate(x),
                        count);
    }
  }

 private:
  using Times = Dots<Isa>;

  RUNNEL_INLINE Int read() {
    next_ += sizeof(Int);
    return load_ints<Isa>(next_ - sizeof(Int));
  }
  RUNNEL_INLINE void read_scaling() {
    multiplier_ = read();
    addend_ = read();
    shift_ = read();
  }

  RUNNEL_INLINE Int scaled(Int sum) const {
    if constexpr (Requantisation{How}.is_folded()) {
      // The addend holds the second rounding and the zero point, and one lane's start is doubled.
      constexpr int down = ExcessBits - (lanes<Isa> == 1 ? 1 : 0);
      const Int x = start_ + (down < 0 ? sum + sum : sum >> (down < 0 ? 0 : down));
      const Int addend = How == Rounding::folded_twice_signed ? addend_ + (x >> 31) : addend_;
      constexpr bool rounds = How != Rounding::folded_once;
      return Times::shift_right(Times::template add_high<rounds>(addend, x, multiplier_), shift_);
    } else {
      // The addend is the zero point, which cannot overflow a result that is first cut to 16 bits.
      const auto rescale = Rescaler<Isa>::of(multiplier_, shift_);
      const Int x = start_ + (sum >> ExcessBits);
      const Int steps = How == Rounding::once ? rescale.rounded_once(x) : rescale(x);
      return Times::clamp(steps, INT16_MIN, INT16_MAX) + addend_;
    }
  }

  const Byte* next_;
  int32_t low_, high_;
  Int start_ = {}, multiplier_ = {}, addend_ = {}, shift_ = {};
};

template <class Isa, class Params, int ExcessBits>
using RequantiserOf =
    Requantiser<Isa, Params::requantisation.rounding, Params::requantisation.per_channel,
                Params::requantisation.clamps, ExcessBits>;

/// The channels from `channel` on, as far as a store needs to know: a constant if it can be.
template <class Isa>
RUNNEL_INLINE Index channels_left(const Windows& w, Index channel) {
  return w.filters % lanes<Isa> == 0 ? lanes<Isa> : w.filters - channel;
}

}  // namespace
}  // namespace runnel::kernels

#endif

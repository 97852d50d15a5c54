#include "runnel/streams.h"

#include <algorithm>
#include <numeric>

#include "api/stream_impl.h"
#include "api/streams_impl.h"
#include "graph/fail.h"

namespace runnel {

Streams::Impl::Impl(std::vector<Stream> all, const std::shared_ptr<const Plan>& plan,
                    std::shared_ptr<Workers> threads, bool may_share_steps)
    : streams(std::move(all)),
      everyone(streams.size()),
      statuses(streams.size()),
      workers(may_share_steps ? std::move(threads) : nullptr),
      is_chosen(streams.size()),
      results(streams.size()) {
  std::ranges::iota(everyone, 0);
  chosen.reserve(streams.size());
  const size_t seats = may_share_steps ? std::min(Lockstep::seats_for(*plan), streams.size()) : 0;
  for (int i = 0; seats > 1 && i < (workers ? workers->count() : 1); ++i)
    groups.emplace_back(plan, seats);
  for (const Step& step : plan->steps) step_time += rough_time(*plan, step);
}

void Streams::Impl::check_index(size_t index) const {
  if (index >= streams.size()) fail("there is no stream {}; there are {}", index, streams.size());
}

void Streams::Impl::step_share(int share, int shares) noexcept {
  size_t first = chosen.size() * share / shares;
  const size_t end = chosen.size() * (share + 1) / shares;
  const size_t seats = groups.empty() ? 1 : groups[share].seats();
  while (first < end) {
    // Groups of equal size, since a short last one would read the weights for little.
    const size_t count = divide_up(end - first, divide_up(end - first, seats));
    if (count == 1) {
      results[first] = chosen[first]->run();
    } else {
      groups[share].run(std::span(chosen).subspan(first, count),
                        std::span(results).subspan(first, count));
    }
    first += count;
  }
}

Status Streams::Impl::step(std::span<const size_t> which) noexcept {
  chosen.clear();
  for (const size_t index : which) {
    Stream::Impl& stream = *streams[index].impl_;
    stream.latest = Stream::Impl::Event::step;
    chosen.push_back(&stream.execution);
  }
  share_count = workers ? static_cast<int>(std::min<size_t>(workers->count(), which.size())) : 1;
  const auto run_share = [](void* context, int share) {
    auto& self = *static_cast<Impl*>(context);
    self.step_share(share, self.share_count);
  };
  if (share_count < 2 || !workers->run(share_count, run_share, this, step_time * which.size()))
    step_share(0, 1);

  Status first = Status::ok;
  for (size_t i = which.size(); i-- > 0;) {
    statuses[which[i]] = results[i];
    if (results[i] != Status::ok) first = results[i];
  }
  return first;
}

Streams::Streams(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Streams::Streams(Streams&&) noexcept = default;
Streams& Streams::operator=(Streams&&) noexcept = default;
Streams::~Streams() = default;

size_t Streams::size() const noexcept { return impl_->streams.size(); }

Stream& Streams::at(size_t index) {
  impl_->check_index(index);
  return impl_->streams[index];
}

Status Streams::status(size_t index) const {
  impl_->check_index(index);
  return impl_->statuses[index];
}

Status Streams::step() noexcept { return impl_->step(impl_->everyone); }

Status Streams::step(std::span<const size_t> which) {
  impl_->is_chosen.assign(size(), false);
  for (const size_t index : which) {
    impl_->check_index(index);
    if (impl_->is_chosen[index]) fail("stream {} is named twice", index);
    impl_->is_chosen[index] = true;
  }
  return impl_->step(which);
}

}  // namespace runnel

#include "streaming/step_state.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"
#include "streaming/state_names.h"

namespace runnel::streaming {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

bool is_constant(const Node& node) { return node.recipe.has_value(); }

/// `values`, built again with some inputs of the graph replaced, by id.
Values substituted(const Values& values, std::unordered_map<int, Value> replacements) {
  const auto replaced = [&](Values old) {
    for (Value& value : old) {
      if (value && replacements.contains(value.id())) value = replacements[value.id()];
    }
    return old;
  };
  for (Node* node : nodes_behind(values, is_constant)) {
    const Values inputs = replaced(node->inputs);
    if (inputs == node->inputs) continue;
    node->graph->origin = node->origin;
    const Values results = node->op->apply(inputs);
    for (int i = 0; i < std::ssize(results); ++i) replacements[node->output(i).id()] = results[i];
  }
  return replaced(values);
}

}  // namespace

Value StepState::unlisted_input(DataType type, const Shape& shape) {
  const Value input = graph_.add_input({}, type, shape);
  graph_.inputs.pop_back();
  return input;
}

Value StepState::add_named(std::string name, DataType type, const Shape& shape) {
  const Value state = unlisted_input(type, shape);
  positions_[state.id()] = slots_.size();
  slots_.push_back({std::move(name), state, state});
  return state;
}

Value StepState::add(std::string_view role, DataType type, const Shape& shape) {
  return add_named(fmt::format("{}{}.{}", state_prefix, graph_.origin->name, role), type, shape);
}

StepState::Slot& StepState::slot_of(Value state) { return slots_[positions_.at(state.id())]; }

void StepState::set_next(Value state, Value next) { slot_of(state).next = next; }

Value StepState::history(Value frames, int64_t past, const Taps& taps, Value fill) {
  Value& known = histories_[{frames.id(), past, taps, fill ? fill.id() : -1}];
  if (known) return known;
  const Value state = add("history", frames.type(), {past, frames.dim(1)});
  Value rows = state;
  if (fill) {
    const Value is_first = is_first_step();
    rows = form_.has_rings ? primed(state, is_first, fill) : select(is_first, fill, state);
  }
  Slot& slot = slot_of(state);
  // A past that one step replaces whole gains nothing from a ring, and without one the frames can
  // be computed straight into the window.
  const bool is_ring = form_.has_rings && past > frames.dim(0) && frames.size() > 0;
  known =
      is_ring ? ring_history(slot, frames, rows, taps) : plain_history(slot, frames, rows, taps);
  return known;
}

Value StepState::ring_history(Slot& slot, Value frames, Value ring, const Taps& taps) {
  slot.oldest = unlisted_input(DataType::int32, {});
  const HistoryOutputs results = ops::history(frames, ring, slot.oldest, taps);
  slot.next = results.ring;
  slot.next_oldest = results.oldest;
  return results.taps;
}

Value StepState::plain_history(Slot& slot, Value frames, Value past, const Taps& taps) {
  const Value rows = concat({past, frames}, 0);
  slot.next = slice(rows, 0, frames.dim(0), past.dim(0));
  const Value covered = slice(rows, 0, 0, taps.extent());
  return move_axis(unfold(covered, 0, {taps.count, 1, taps.spacing}), 2, 0);
}

Value StepState::steps_taken(int64_t horizon) {
  if (!steps_) steps_ = add_named(fmt::format("{}steps", state_prefix), DataType::int64, {});
  horizon_ = std::max(horizon_, horizon);
  set_next(steps_, map(Function::min, steps_ + 1.0, ops::integer_table(graph_, {}, {horizon_})));
  return steps_;
}

Value StepState::is_first_step() { return map(Function::less, steps_taken(1), 1.0); }

Value StepState::all_steps_taken() {
  if (!all_steps_) {
    all_steps_ = add_named(fmt::format("{}all_steps", state_prefix), DataType::int64, {});
    set_next(all_steps_, all_steps_ + 1.0);
  }
  return all_steps_;
}

Value StepState::flush_step() {
  if (!flush_) flush_ = add_named(std::string(flush_counter), DataType::int64, {});
  return flush_;
}

Values StepState::after_flush(const Values& values, int64_t steps) {
  const Value flush = flush_step();
  Values all;
  for (const Slot& slot : slots_) all.push_back(slot.next);
  all.append_range(values);
  Values latest = all;
  for (int64_t step = 1; step <= steps; ++step) {
    std::unordered_map<int, Value> state;
    for (size_t i = 0; i < slots_.size(); ++i) state[slots_[i].current.id()] = latest[i];
    state[flush.id()] = flush + static_cast<double>(step);
    latest = substituted(all, std::move(state));
  }
  return {latest.begin() + std::ssize(slots_), latest.end()};
}

std::vector<StepState::Slot> StepState::live_slots() const {
  std::set<size_t> live;
  for (Values roots = values_of(graph_.outputs); !roots.empty();) {
    for (const Node* node : nodes_behind(std::exchange(roots, {}), is_constant)) {
      const auto found = positions_.find(node->first_id);
      if (found != positions_.end() && live.insert(found->second).second) {
        roots.push_back(slots_[found->second].next);
      }
    }
  }
  std::vector<Slot> slots;
  for (const size_t position : live) slots.push_back(slots_[position]);
  return slots;
}

void StepState::finish() {
  // The order of a saved state is that of the names, not that in which the graph was walked.
  std::vector<Slot> slots = live_slots();
  std::ranges::sort(slots, {}, [](const Slot& slot) {
    return std::pair(std::string_view(slot.name), slot.current.id());
  });
  const auto list = [&](const std::string& name, Value current, Value next) {
    graph_.inputs.push_back({name, current});
    graph_.outputs.push_back({name + std::string(next_suffix), next});
  };
  std::map<std::string, int> repeats;
  for (const Slot& slot : slots) {
    const int repeat = repeats[slot.name]++;
    const std::string name = repeat == 0 ? slot.name : fmt::format("{}{}", slot.name, repeat);
    list(name, slot.current, slot.next);
    if (slot.oldest) list(name + std::string(oldest_suffix), slot.oldest, slot.next_oldest);
  }
}

}  // namespace runnel::streaming

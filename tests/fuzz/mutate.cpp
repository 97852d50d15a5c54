#include "mutate.h"

#include <algorithm>
#include <limits>
#include <random>

#include "graph/onnx_types.h"
#include "graph/text.h"
#include "ops/onnx/compose.h"
#include "ops/onnx/operators.h"

namespace runnel::fuzzing {
namespace {

void set_opset(SourceGraph& graph, int opset);

void set_opset(SourceNode& node, int opset) {
  node.opset = node.domain.empty() ? opset : 1;
  for (auto& [name, attribute] : node.attributes) {
    if (auto* body = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute)) {
      auto changed = std::make_shared<SourceGraph>(**body);
      set_opset(*changed, opset);
      *body = changed;
    }
  }
}

void set_opset(SourceGraph& graph, int opset) {
  for (SourceNode& node : graph.nodes) set_opset(node, opset);
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void change(SourceGraph& graph) {
    if (graph.nodes.empty()) return;
    const size_t place = below(graph.nodes.size());
    SourceNode& node = graph.nodes[place];
    switch (below(14)) {
      case 0: return change_operator(node);
      case 1: return rewire(graph, place);
      case 2: return add_attribute(node);
      case 3: return change_ports(graph, node);
      case 4: return resize_everywhere(graph);
      case 5: return insert_node(graph, place);
      case 6:
        if (graph.inputs.empty()) return;
        return below(4) == 0 ? change(pick(graph.inputs).type) : change(pick(graph.inputs).shape);
      case 7:
        if (below(2) == 0) return set_opset(graph, static_cast<int>(1 + below(onnx::newest_opset)));
        return retype_everywhere(graph);
      case 8:
      case 9:
      case 10:
        if (!graph.initializers.empty()) return change(pick(graph.initializers).second);
        [[fallthrough]];
      default:
        if (node.attributes.empty()) return add_attribute(node);
        std::visit([&](auto& value) { change(value); }, pick(node.attributes).second);
    }
  }

  void splice(SourceGraph& graph, const SourceGraph& donor) {
    if (graph.nodes.empty() || donor.nodes.empty()) return;
    SourceNode node = pick(donor.nodes);
    set_opset(node, graph.nodes[0].opset);
    bool is_fed = false;
    for (std::string& input : node.inputs) {
      const auto port = std::ranges::find(donor.inputs, input, &TensorInfo::name);
      if (const auto stored = donor.initializers.find(input); stored != donor.initializers.end()) {
        graph.initializers[input = fresh_name()] = stored->second;
      } else if (port != donor.inputs.end() && is_fed) {
        graph.inputs.emplace_back(*port).name = input = fresh_name();
      } else if (!input.empty()) {
        input = is_fed ? value_before(graph, graph.nodes.size()) : pick(graph.outputs).name;
        is_fed = true;
      }
    }
    for (std::string& output : node.outputs) output = fresh_name();
    if (!node.outputs.empty()) graph.outputs = {{.name = node.outputs[0], .has_rank = false}};
    graph.nodes.push_back(std::move(node));
  }

 private:
  size_t below(size_t count) { return random_() % count; }
  template <class Items>
  auto pick(Items& items) -> decltype(*std::begin(items)) {
    return *std::next(std::begin(items), below(std::size(items)));
  }
  std::string fresh_name() { return std::to_string(random_()); }

  void change(int64_t& number) {
    // Around vector lengths, and where 32 and 64 bits overflow.
    static constexpr int64_t edges[] = {15,        16,        17,        33,        64,
                                        129,       1 << 16,   1 << 30,   INT32_MAX, 1LL << 32,
                                        1LL << 62, INT64_MAX, INT32_MIN, INT64_MIN};
    const auto near = static_cast<int64_t>(below(12)) - 3;
    const size_t way = below(8);
    number = way < 2   ? pick(edges)
             : way < 4 ? static_cast<int64_t>(static_cast<uint64_t>(number) + below(5) - 2)
                       : near;
  }
  void change(float& number) {
    using Limits = std::numeric_limits<float>;
    static constexpr float edges[] = {0,
                                      1,
                                      -1,
                                      0.5F,
                                      2,
                                      1e-3F,
                                      3e9F,
                                      1e19F,
                                      1e38F,
                                      -1e38F,
                                      1e-40F,
                                      Limits::infinity(),
                                      -Limits::infinity(),
                                      Limits::quiet_NaN()};
    number = below(4) == 0 ? number * 1.5F : pick(edges);
  }
  void change(std::string& text) {
    static constexpr std::string_view words[] = {"",     "SAME_UPPER", "reverse",  "Relu",
                                                 "edge", "cubic",      "ij,jk->ik"};
    static constexpr std::string_view letters = "ijk.,-> ";
    if (text.empty() || below(2) == 0) {
      text = pick(words);
    } else {
      pick(text) = pick(letters);
    }
  }
  void change(DataType& type) {
    type = type_numbered(static_cast<int64_t>(1 + below(13))).value_or(DataType::float32);
  }
  template <class T>
  void change(std::vector<T>& list) {
    const size_t way = below(8);
    if (list.empty() || way == 0) {
      list.push_back(list.empty() ? T{} : T(pick(list)));
    } else if (way == 1) {
      list.erase(list.begin() + below(list.size()));
    } else if (way == 2) {
      std::swap(pick(list), pick(list));
    } else {
      change(pick(list));
    }
  }
  void change(std::shared_ptr<const SourceGraph>& body) {
    auto changed = std::make_shared<SourceGraph>(*body);
    change(*changed);
    body = changed;
  }
  void change(Weights& weights) {
    Tensor tensor = weights.sparse ? to_dense(*weights.sparse) : weights.tensor;
    DataType type = tensor.type();
    Shape shape = tensor.shape();
    const size_t way = tensor.size() == 0 ? 0 : below(6);
    if (way == 0) {
      change(shape);
      tensor = refilled(tensor, shape);
    } else if (way == 1) {
      change(type);
    } else if (is_floating(type)) {
      tensor = with_changed_element<float>(tensor);
    } else {
      tensor = with_changed_element<int64_t>(tensor);
    }
    const bool is_sparse = !shape.empty() && (weights.sparse != nullptr) != (below(8) == 0);
    weights = is_sparse ? Weights(to_sparse(tensor.cast(type))) : Weights(tensor.cast(type));
  }

  template <class T>
  Tensor with_changed_element(const Tensor& tensor) {
    Tensor changed(tensor.cast(data_type_of<T>()).view());
    const std::span<T> values = changed.values<T>();
    change(pick(values));
    return changed;
  }

  static Tensor refilled(const Tensor& tensor, const Shape& shape) {
    constexpr int64_t most_elements = 1 << 14;
    if (element_count(shape) > most_elements) return tensor;
    Tensor result(tensor.type(), shape);
    const std::span<const std::byte> from = tensor.bytes();
    for (size_t i = 0; !from.empty() && i < result.bytes().size(); ++i) {
      result.bytes()[i] = from[i % from.size()];
    }
    return result;
  }

  /// A size often has to change in several tensors at once for the model to stay valid.
  void resize_everywhere(SourceGraph& graph) {
    if (graph.inputs.empty()) return;
    const Shape& sizes = pick(graph.inputs).shape;
    if (sizes.empty()) return;
    const int64_t from = pick(sizes);
    int64_t to = from;
    change(to);
    for (TensorInfo& input : graph.inputs) std::ranges::replace(input.shape, from, to);
    for (auto& [name, weights] : graph.initializers) {
      if (weights.sparse) continue;
      Shape shape = weights.tensor.shape();
      std::ranges::replace(shape, from, to);
      if (to >= 0) weights = Weights(refilled(weights.tensor, shape));
    }
  }

  void retype_everywhere(SourceGraph& graph) {
    if (graph.inputs.empty()) return;
    const DataType from = pick(graph.inputs).type;
    DataType to = from;
    change(to);
    for (TensorInfo& input : graph.inputs) input.type = input.type == from ? to : input.type;
    for (auto& [name, weights] : graph.initializers) {
      if (weights.stored().type() == from) weights = weights.with_stored(weights.stored().cast(to));
    }
  }

  std::string value_before(const SourceGraph& graph, size_t place) {
    std::vector<std::string> names{""};
    for (const TensorInfo& input : graph.inputs) names.push_back(input.name);
    for (const auto& [name, weights] : graph.initializers) names.push_back(name);
    for (const SourceNode& node : std::span(graph.nodes).first(place)) {
      names.append_range(node.outputs);
    }
    return pick(names);
  }

  void change_operator(SourceNode& node) {
    const std::span<const onnx::Family> families = onnx::families();
    const std::string_view name = pick(pick(families).operators).name;
    if (name.contains('.')) return;
    node.op = name;
    node.attributes.clear();
    node.inputs.resize(std::min<size_t>(node.inputs.size(), 1 + below(3)));
  }

  void rewire(SourceGraph& graph, size_t place) {
    std::vector<std::string>& inputs = graph.nodes[place].inputs;
    if (inputs.empty() || below(4) == 0) inputs.resize(below(inputs.size() + 1) + 1);
    std::string& input = pick(inputs);
    input = value_before(graph, place);
    if (below(3) > 0) return;
    std::vector<int64_t> values(1 + below(4));
    for (int64_t& value : values) change(value);
    graph.initializers[input = fresh_name()] = Weights(Tensor::of({std::ssize(values)}, values));
  }

  /// Puts a new node on one of the edges into a node.
  void insert_node(SourceGraph& graph, size_t place) {
    if (graph.nodes[place].inputs.empty()) return;
    std::string& edge = pick(graph.nodes[place].inputs);
    SourceNode node{.op = "Identity",
                    .opset = graph.nodes[place].opset,
                    .inputs = {edge, value_before(graph, place)},
                    .outputs = {fresh_name()}};
    edge = node.outputs[0];
    change_operator(node);
    graph.nodes.insert(graph.nodes.begin() + place, std::move(node));
  }

  /// Exposes one more output, or turns an input into a constant or a constant into an input.
  void change_ports(SourceGraph& graph, SourceNode& node) {
    const size_t way = below(3);
    if (way == 0) {
      if (node.outputs.empty() || below(4) == 0) node.outputs.push_back(fresh_name());
      graph.outputs.push_back({.name = pick(node.outputs), .has_rank = false});
    } else if (way == 1 && !graph.inputs.empty()) {
      const auto input = graph.inputs.begin() + below(graph.inputs.size());
      const Tensor values = Tensor::of<int8_t>({3}, {1, 0, 2}).cast(input->type);
      graph.initializers[input->name] = Weights(refilled(values, input->shape));
      graph.inputs.erase(input);
    } else if (!graph.initializers.empty()) {
      const auto [name, weights] = pick(graph.initializers);
      graph.inputs.push_back({name, weights.stored().type(), weights.shape()});
      graph.initializers.erase(name);
    }
  }

  /// One that the operator honours. Its type is a guess, unless the table lists its values.
  void add_attribute(SourceNode& node) {
    const onnx::Operator* op = onnx::find_operator(node);
    if (op == nullptr || op->attributes.empty()) return;
    const std::vector<std::string_view> honoured = split_text(op->attributes, ' ');
    const std::vector<std::string_view> parts = split_text(pick(honoured), '=');
    Attribute& attribute = node.attributes[std::string(parts[0])];
    if (parts.size() > 1 && parts[1] != "TYPE") {
      const std::vector<std::string_view> choices = split_text(parts[1], '|');
      attribute = std::string(pick(choices));
      return;
    }
    const Attribute guesses[] = {int64_t{1}, 1.0F, std::vector<int64_t>(1 + below(4), 1)};
    attribute = pick(guesses);
    std::visit([&](auto& value) { change(value); }, attribute);
  }

  std::minstd_rand random_;
};

}  // namespace

void mutate(SourceGraph& graph, unsigned seed) { Mutator(seed).change(graph); }

void splice(SourceGraph& graph, const SourceGraph& donor, unsigned seed) {
  Mutator(seed).splice(graph, donor);
}

}  // namespace runnel::fuzzing

#include "api/builder/by_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/fail.h"
#include "graph/onnx_types.h"

namespace runnel::builder {
namespace {

using namespace layers;  // NOLINT(google-build-using-namespace): this file lists them all.

struct Kind {
  std::string_view name;
  Any defaults;
};

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> all = {
      {"Activation", Activation{}},
      {"Add", Merge{Merge::Kind::add}},
      {"AveragePool", Pool{Pooling::average}},
      {"BatchNorm", BatchNorm{}},
      {"Bidirectional", Bidirectional{}},
      {"Concatenate", Concatenate{}},
      {"Conv", Conv{}},
      {"ConvTranspose", Conv{Conv::Kind::transposed}},
      {"Cropping", Cropping{}},
      {"Dense", Dense{}},
      {"DepthwiseConv", Conv{Conv::Kind::depthwise}},
      {"Flatten", Flatten{}},
      {"GlobalAveragePool", GlobalPool{Pooling::average}},
      {"GlobalMaxPool", GlobalPool{Pooling::max}},
      {"GlobalSumPool", GlobalPool{Pooling::sum}},
      {"GRU", Recurrent{Recurrent::Cell::gru}},
      {"Lambda", Lambda{}},
      {"LSTM", Recurrent{Recurrent::Cell::lstm}},
      {"MaxPool", Pool{Pooling::max}},
      {"Multiply", Merge{Merge::Kind::multiply}},
      {"Permute", Permute{}},
      {"Reshape", Reshape{}},
      {"SimpleRNN", Recurrent{Recurrent::Cell::simple}},
      {"Softmax", Softmax{}},
      {"Stack", Stack{}},
      {"Subtract", Merge{Merge::Kind::subtract}},
      {"SumPool", Pool{Pooling::sum}},
      {"UpSampling", UpSampling{}},
      {"ZeroPadding", ZeroPadding{}},
  };
  return all;
}

/// Tells apart the kinds that share a struct.
int variety_of(const Any& layer) {
  return std::visit(
      [](const auto& each) {
        if constexpr (requires { each.kind; }) return static_cast<int>(each.kind);
        if constexpr (requires { each.cell; }) return static_cast<int>(each.cell);
        return 0;
      },
      layer);
}

template <class T>
const T& as(const Setting& value, std::string_view expected) {
  const T* held = std::get_if<T>(&value);
  if (held == nullptr) fail("expected {}", expected);
  return *held;
}

void read(const Setting& value, Tensor& field) { field = as<Tensor>(value, "an array"); }
void read(const Setting& value, Matrix& field) {
  const auto* sparse = std::get_if<Csr>(&value);
  field = sparse != nullptr ? Matrix(*sparse) : as<Tensor>(value, "an array");
}
void read(const Setting& value, std::string& field) { field = as<std::string>(value, "text"); }

void read(const Setting& value, Shape& field) {
  const Tensor numbers = as<Tensor>(value, "integers").cast(DataType::float64);
  field.clear();
  for (const double number : numbers.values<double>()) {
    if (number != std::trunc(number) || std::abs(number) > INT32_MAX)
      fail("expected an integer of 32 bits, not {}", number);
    field.push_back(static_cast<int64_t>(number));
  }
}

void read(const Setting& value, float& field) {
  const Tensor number = as<Tensor>(value, "a number").cast(DataType::float32);
  if (number.size() != 1) fail("expected one number, not {}", number.size());
  field = number.values<float>()[0];
}

void read(const Setting& value, int64_t& field) {
  Shape integers;
  read(value, integers);
  if (integers.size() != 1) fail("expected one integer, not {}", integers.size());
  field = integers[0];
}

void read(const Setting& value, bool& field) {
  float number = -1;
  if (std::holds_alternative<Tensor>(value)) read(value, number);
  if (number != 0 && number != 1) fail("expected true or false");
  field = number == 1;
}

void read(const Setting& value, DataType& field) {
  int64_t number = 0;
  read(value, number);
  if (!type_numbered(number)) fail("{} is not an element type", number);
  field = *type_numbered(number);
}

void read(const Setting& value, Padding& field) {
  field = {};
  std::holds_alternative<std::string>(value) ? read(value, field.mode) : read(value, field.sizes);
}

template <class Part>
std::vector<Part> parts_of(const Setting& value, std::string_view expected) {
  std::vector<Part> parts;
  for (const Any& layer : as<std::vector<Any>>(value, expected)) {
    if (!std::holds_alternative<Part>(layer)) fail("expected {}, not {}", expected, kind_of(layer));
    parts.push_back(std::get<Part>(layer));
  }
  return parts;
}

void read(const Setting& value, Activation& field) {
  field = {};
  if (std::holds_alternative<std::string>(value)) return read(value, field.function);
  const auto parts = parts_of<Activation>(value, "an activation or its name");
  if (parts.size() != 1) fail("expected one activation, not {}", parts.size());
  field = parts[0];
}

void read(const Setting& value, std::vector<Recurrent>& field) {
  const auto* given = std::get_if<std::vector<Any>>(&value);
  const auto* stack =
      given != nullptr && given->size() == 1 ? std::get_if<Stack>(given->data()) : nullptr;
  field = stack != nullptr ? stack->layers : parts_of<Recurrent>(value, "recurrent layers");
}

template <class T>
void read(const Setting& value, std::optional<T>& field) {
  read(value, field.emplace());
}

/// Finds one setting among those of a layer.
class Setter {
 public:
  Setter(std::string_view name, const Setting& value) : name_(name), value_(value) {}

// A field has the same name in every language.
#define FIELD(name) field(#name, layer.name)
  void operator()(Activation& layer) {
    FIELD(function).FIELD(slope).FIELD(max_value).FIELD(threshold);
  }
  void operator()(Dense& layer) { FIELD(kernel).FIELD(bias).FIELD(activation); }
  void operator()(Conv& layer) {
    FIELD(kernel).FIELD(bias).FIELD(strides).FIELD(dilations).FIELD(padding);
    FIELD(output_padding).FIELD(groups).FIELD(activation);
  }
  void operator()(BatchNorm& layer) {
    FIELD(gamma).FIELD(beta).FIELD(mean).FIELD(variance).FIELD(epsilon);
  }
  void operator()(ZeroPadding& layer) { FIELD(padding); }
  void operator()(Cropping& layer) { FIELD(cropping); }
  void operator()(UpSampling& layer) { FIELD(size); }
  void operator()(Flatten& /*layer*/) {}
  void operator()(Reshape& layer) { FIELD(shape); }
  void operator()(Permute& layer) { FIELD(axes); }
  void operator()(Softmax& layer) { FIELD(axis); }
  void operator()(Pool& layer) { FIELD(size).FIELD(strides).FIELD(padding); }
  void operator()(GlobalPool& /*layer*/) {}
  void operator()(Concatenate& layer) { FIELD(axis); }
  void operator()(Merge& layer) { FIELD(activation); }
  void operator()(Recurrent& layer) {
    FIELD(kernel).FIELD(recurrent_kernel).FIELD(bias).FIELD(recurrent_bias);
    FIELD(projection).FIELD(peepholes).FIELD(activation).FIELD(recurrent_activation);
    FIELD(reset_after).FIELD(update_gate).FIELD(return_sequences).FIELD(return_state);
    FIELD(stateful).FIELD(go_backwards).FIELD(reverse);
  }
  void operator()(Stack& layer) { FIELD(layers); }
  void operator()(Bidirectional& layer) { FIELD(forward).FIELD(backward).FIELD(merge); }
  void operator()(Lambda& layer) {
    FIELD(function).FIELD(output_shape).FIELD(output_type).FIELD(per_frame);
  }
#undef FIELD

  std::vector<std::string_view> names;

 private:
  template <class T>
  Setter& field(std::string_view name, T& member) {
    names.push_back(name);
    if (name == name_) read(value_, member);
    return *this;
  }

  std::string_view name_;
  const Setting& value_;
};

}  // namespace

Any layer_of_kind(std::string_view kind) {
  const auto found = std::ranges::find(kinds(), kind, &Kind::name);
  if (found != kinds().end()) return found->defaults;
  std::vector<std::string_view> names;
  for (const Kind& each : kinds()) names.push_back(each.name);
  fail("there is no kind of layer \"{}\"; there are {}", kind, fmt::join(names, ", "));
}

std::string_view kind_of(const Any& layer) {
  const auto found = std::ranges::find_if(kinds(), [&](const Kind& kind) {
    return kind.defaults.index() == layer.index() && variety_of(kind.defaults) == variety_of(layer);
  });
  if (found == kinds().end()) fail("{} is not a kind of that layer", variety_of(layer));
  return found->name;
}

void set(Any& layer, std::string_view name, const Setting& value) {
  Setter setter(name, value);
  located([&] { return fmt::format("{} of {}", name, kind_of(layer)); },
          [&] { std::visit(setter, layer); });
  if (std::ranges::contains(setter.names, name)) return;
  if (setter.names.empty()) fail("{} has no settings, but \"{}\" is given", kind_of(layer), name);
  fail("{} has no setting \"{}\"; it has {}", kind_of(layer), name, fmt::join(setter.names, ", "));
}

}  // namespace runnel::builder

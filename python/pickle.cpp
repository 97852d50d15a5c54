// A model travels as it was read, not as its file: that may be gone, have external data, or be
// TFLite with variables, and an ONNX file written afresh would not accept the original's saved
// state.
#include "pickle.h"

#include <nanobind/stl/string.h>

#include <tuple>

#include "arrays.h"
#include "bindings.h"
#include "compiler/configured_model.h"
#include "options.h"

namespace runnel::python {
namespace {

// The fields that travel. A binding names every field, so a new one stops the build here.
auto fields_of(Digest& self) { return std::tie(self.low, self.high); }
auto fields_of(SparseTensor& self) {
  auto& [shape, positions, values] = self;
  return std::tie(shape, positions, values);
}
auto fields_of(Weights& self) {
  auto& [tensor, sparse, digest] = self;
  return std::tie(tensor, sparse, digest);
}
auto fields_of(TensorInfo& self) {
  auto& [name, type, shape, dimension_names, has_rank] = self;
  return std::tie(name, type, shape, dimension_names, has_rank);
}
auto fields_of(SourceNode& self) {
  // The function is found again among the options.
  auto& [name, op, domain, opset, inputs, outputs, attributes, function] = self;
  return std::tie(name, op, domain, opset, inputs, outputs, attributes);
}
auto fields_of(SourceGraph& self) {
  auto& [inputs, outputs, initializers, nodes, unreadable] = self;
  return std::tie(inputs, outputs, initializers, nodes, unreadable);
}
auto fields_of(SourceVariable& self) {
  auto& [input, output, initial] = self;
  return std::tie(input, output, initial);
}
auto fields_of(SourceModel& self) {
  auto& [graph, variables, metadata, digest, provenance] = self;
  return std::tie(graph, variables, metadata, digest, provenance);
}

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
concept Pointer = requires { typename T::element_type; };
template <class T>
concept Map = requires { typename T::mapped_type; };

/// Walks a value in either direction. Tensors become a list of arrays, and the rest a run of bytes.
template <bool Reads>
class Archive {
 public:
  template <class T>
  void visit(T& value) {
    if constexpr (Number<T>) {
      copy(&value, sizeof value);
    } else if constexpr (std::is_same_v<T, Tensor>) {
      if constexpr (Reads) value = Tensor(borrow_array(arrays[next_array_++]).view);
      if constexpr (!Reads) arrays.append(copy_to_array(value.view()));
    } else if constexpr (std::is_same_v<T, Attribute>) {
      visit_attribute(value, counted(value.index()));
    } else if constexpr (Pointer<T>) {
      visit_pointer(value);
    } else if constexpr (Map<T>) {
      std::vector<std::pair<std::string, typename T::mapped_type>> entries(value.begin(),
                                                                           value.end());
      visit(entries);
      if constexpr (Reads) value.insert(entries.begin(), entries.end());
    } else if constexpr (std::ranges::range<T>) {
      value.resize(counted(value.size()));
      for (auto& item : value) visit(item);
    } else if constexpr (requires { value.second; }) {
      visit(value.first);
      visit(value.second);
    } else {
      std::apply([&](auto&... field) { (visit(field), ...); }, fields_of(value));
    }
  }

  std::string bytes;
  nb::list arrays;

 private:
  void copy(void* place, size_t size) {
    if constexpr (!Reads) bytes.append(static_cast<const char*>(place), size);
    if (Reads && bytes.copy(static_cast<char*>(place), size, position_) != size) {
      fail("the pickled model is cut short");
    }
    position_ += size;
  }

  size_t counted(size_t count) {
    visit(count);
    return count;
  }

  template <size_t Kind = 0>
  void visit_attribute(Attribute& value, size_t kind) {
    if constexpr (Kind < std::variant_size_v<Attribute>) {
      if (kind != Kind) return visit_attribute<Kind + 1>(value, kind);
      visit(Reads ? value.emplace<Kind>() : std::get<Kind>(value));
    }
  }

  template <class T>
  void visit_pointer(std::shared_ptr<const T>& pointer) {
    if (counted(pointer ? 1 : 0) == 0) return;
    T target = Reads ? T{} : *pointer;
    visit(target);
    if (Reads) pointer = std::make_shared<const T>(std::move(target));
  }

  size_t position_ = 0, next_array_ = 0;
};

}  // namespace

nb::tuple to_pickled(const Model& model) {
  SourceModel source = model.configured().source();
  Options options = model.configured().options();
  for (const SourceVariable& variable : source.variables) options.state.erase(variable.input);
  Archive<false> archive;
  archive.visit(source);
  return nb::make_tuple(version(), to_keywords(options),
                        nb::bytes(archive.bytes.data(), archive.bytes.size()), archive.arrays);
}

Model from_pickled(const nb::tuple& state) {
  if (const auto writer = nb::cast<std::string>(state[0]); writer != version()) {
    fail("the model was pickled by Runnel {}, and this is {}; load it from its file", writer,
         version());
  }
  const Options options = to_options(nb::cast<nb::dict>(state[1]));
  const auto bytes = nb::cast<nb::bytes>(state[2]);
  Archive<true> archive;
  archive.bytes.assign(bytes.c_str(), bytes.size());
  archive.arrays = nb::cast<nb::list>(state[3]);
  SourceModel source;
  archive.visit(source);
  return without_gil([&] { return Model::of(std::move(source), options); });
}

}  // namespace runnel::python

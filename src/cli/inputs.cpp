#include "cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/arguments.h"
#include "cli/files.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"
#include "compiler/configured_model.h"
#include "formats/files.h"
#include "formats/onnx_reader.h"

namespace runnel::cli {
namespace {

class InputReader {
 public:
  InputReader(const Model& model, const Options& options) : model_(model), options_(options) {}

  void read(const std::string& argument) {
    // A path may hold '=' too, so an argument that is a file is never split.
    std::error_code not_a_file;
    const size_t equals = argument.find('=');
    const bool is_named =
        equals != std::string::npos && !std::filesystem::exists(argument, not_a_file);
    const std::string name = is_named ? argument.substr(0, equals) : "";
    const std::filesystem::path path = is_named ? argument.substr(equals + 1) : argument;
    in_file(path, [&] { read_file_for(name, path); });
  }

  Inputs finish() { return std::move(inputs_); }

 private:
  void read_file_for(const std::string& name, const std::filesystem::path& path) {
    const std::string extension = extension_of(path);
    if (extension == ".npz") {
      add_archive(name, read_npz(path));
    } else if (extension == ".npy") {
      add_array(name, read_npy(read_file(path).bytes()));
    } else if (extension == ".pb") {
      add_array(name, read_onnx_tensor(read_file(path).bytes()));
    } else {
      inputs_.audio[claim(name).name] = path;
    }
  }

  void add_archive(const std::string& name, const Tensors& arrays) {
    if (name.empty()) {
      for (const auto& [member, array] : arrays) add_array(member, array);
    } else if (arrays.contains(name) || arrays.size() == 1) {
      add_array(name, arrays.contains(name) ? arrays.at(name) : arrays.begin()->second);
    } else {
      fail("the archive holds {} arrays, and none is named \"{}\"", arrays.size(), name);
    }
  }

  void add_array(const std::string& name, const Tensor& array) {
    const TensorInfo& input = claim(name);
    const bool narrows = array.type() == DataType::float64 && input.type == DataType::float32;
    inputs_.arrays[input.name] = narrows ? array.cast(input.type) : array;
  }

  const TensorInfo& claim(const std::string& name) {
    if (options_.constants.contains(name)) {
      throw UsageError(fmt::format("input \"{}\" is given by both -i and --const", name));
    }
    const std::vector<TensorInfo>& all = model_.inputs();
    const TensorInfo& input = name.empty() ? only_input() : all[find_named(all, name, "input")];
    if (inputs_.arrays.contains(input.name) || inputs_.audio.contains(input.name)) {
      throw UsageError(fmt::format("input \"{}\" is given twice", input.name));
    }
    return input;
  }

  const TensorInfo& only_input() const {
    const auto is_fed = [&](const TensorInfo& info) { return !options_.state.contains(info.name); };
    const auto count = std::ranges::count_if(model_.inputs(), is_fed);
    if (count != 1) fail("the model has {} inputs, so name this one: -i NAME=FILE", count);
    return *std::ranges::find_if(model_.inputs(), is_fed);
  }

  const Model& model_;
  const Options& options_;
  Inputs inputs_;
};

}  // namespace

Inputs read_inputs(const std::vector<std::string>& arguments, const Model& model,
                   const Options& options) {
  InputReader reader(model, options);
  for (const std::string& argument : arguments) reader.read(argument);
  return reader.finish();
}

void check_hop(std::optional<int> hop, const Inputs& inputs, const Options& options) {
  if (hop && inputs.audio.empty()) throw UsageError("--hop needs an audio input");
  if (hop && !options.stream_axis.empty())
    throw UsageError("with --stream-axis, the hop is the --chunk");
}

void fix_shapes(Options& options, const Model& model, const Tensors& arrays) {
  for (const auto& [name, array] : arrays) {
    options.shapes.emplace(name, with_model_time(model, name, array.shape()));
  }
}

Shape with_model_time(const Model& model, const std::string& input, Shape shape) {
  const std::map<std::string, int>& axes = model.configured().options().stream_axis;
  const Shape& own = model.inputs()[find_named(model.inputs(), input, "input")].shape;
  if (axes.contains(input) && shape.size() == own.size())
    shape[axes.at(input)] = own[axes.at(input)];
  return shape;
}

void set_inputs(Stream& stream, const Tensors& arrays) {
  for (const auto& [name, array] : arrays) {
    stream.set_input(find_named(stream.inputs(), name, "stream input"), array.view());
  }
}

}  // namespace runnel::cli

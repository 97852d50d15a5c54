#include "cli/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

/// Numbers between commas, or nothing if any is not a T.
template <class T>
std::optional<std::vector<T>> parse_list(std::string_view text) {
  std::vector<T> values;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    start = std::min(text.find_first_not_of(' ', start), end);
    const auto [stop, error] =
        std::from_chars(text.data() + start, text.data() + end, values.emplace_back());
    if (error != std::errc() || stop != text.data() + end) return std::nullopt;
    start = end + 1;
  }
  return values;
}

std::optional<Shape> parse_shape(std::string_view text) {
  auto shape = parse_list<int64_t>(text);
  if (shape && std::ranges::any_of(*shape, [](int64_t size) { return size < -1; })) shape.reset();
  return shape;
}

template <class T>
std::optional<Tensor> parse_numbers(std::string_view text) {
  const auto values = parse_list<T>(text);
  if (!values || values->empty()) return std::nullopt;
  return Tensor::of(values->size() == 1 ? Shape{} : Shape{std::ssize(*values)}, *values);
}

std::optional<Tensor> parse_constant(std::string_view text) {
  if (text == "true" || text == "false") return Tensor::scalar(text == "true");
  if (auto integers = parse_numbers<int64_t>(text)) return integers;
  return parse_numbers<double>(text);
}

std::optional<int> parse_axis(std::string_view text) {
  const auto axes = parse_list<int>(text);
  return axes && axes->size() == 1 ? std::optional(axes->front()) : std::nullopt;
}

std::optional<std::string> parse_name(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

template <class T>
std::map<std::string, T> parse_pairs(const std::vector<std::string>& pairs, std::string_view flag,
                                     std::optional<T> (*parse)(std::string_view),
                                     std::string_view form) {
  std::map<std::string, T> parsed;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.rfind('=');
    const bool has_name = equals != std::string::npos && equals > 0;
    const std::optional<T> value = has_name ? parse(pair.substr(equals + 1)) : std::nullopt;
    if (!value) throw UsageError(fmt::format("{} takes {}, not \"{}\"", flag, form, pair));
    if (!parsed.emplace(pair.substr(0, equals), *value).second) {
      throw UsageError(fmt::format("{} names \"{}\" twice", flag, pair.substr(0, equals)));
    }
  }
  return parsed;
}

}  // namespace

Options to_options(const ModelArguments& arguments) {
  std::map<std::string, UserFunction> declared;
  for (const std::string& name : arguments.functions) declared[name] = {};
  return {
      .shapes = parse_pairs(arguments.shapes, "--shape", parse_shape, "NAME=SIZE,SIZE,..."),
      .constants = parse_pairs(arguments.constants, "--const", parse_constant, "NAME=NUMBER,..."),
      .state = parse_pairs(arguments.state, "--state", parse_name, "INPUT=OUTPUT"),
      .stream_axis = parse_pairs(arguments.stream_axes, "--stream-axis", parse_axis, "NAME=AXIS"),
      .chunk = arguments.chunk,
      .optimise = !arguments.no_optimise,
      .jit = arguments.jit,
      .threads = arguments.threads,
      .weights = weights_named(arguments.weights),
      .functions = declared,
  };
}

}  // namespace runnel::cli

#include "runnel/evaluate.h"

#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/formats/json.h"
#include "cli/formats/npz.h"
#include "cli/progress.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

/// A wider matrix wraps on a terminal.
constexpr size_t max_printed_classes = 40;

std::string percent(double share) { return fmt::format("{:.2f}%", 100 * share); }

Json accuracy_json(const std::optional<Accuracy>& accuracy) {
  if (!accuracy) return nullptr;
  return {{"top_k", accuracy->top_k}, {"confusion", accuracy->confusion}};
}

Json errors_json(const std::vector<TensorError>& errors) {
  Json list = Json::array();
  for (const TensorError& error : errors) {
    list.push_back({{"tensor", error.tensor},
                    {"layer", error.layer},
                    {"op", error.op},
                    {"snr_db", error.snr_db},
                    {"max_error", error.max_error},
                    {"saturated", error.saturated}});
  }
  return list;
}

void report_json(const Evaluation& found) {
  Json cells = Json::array();
  for (const auto& [layer, limit, saturated, values] : found.cells) {
    cells.push_back(
        {{"layer", layer}, {"limit", limit}, {"saturated", saturated}, {"values", values}});
  }
  print_json({{"samples", found.samples},
              {"accuracy", accuracy_json(found.accuracy)},
              {"against_accuracy", accuracy_json(found.against_accuracy)},
              {"agreement", found.agreement ? Json(*found.agreement) : Json()},
              {"outputs", errors_json(found.outputs)},
              {"layers", errors_json(found.layers)},
              {"cells", cells},
              {"drift_db", found.drift_db}});
}

void print_accuracy(const Accuracy& accuracy, const std::optional<Accuracy>& against) {
  fmt::print("\n");
  for (size_t k = 0; k < accuracy.top_k.size(); ++k) {
    fmt::print("top-{}: {}{}\n", k + 1, percent(accuracy.top_k[k]),
               against ? " against " + percent(against->top_k[k]) : "");
  }
  const size_t classes = accuracy.confusion.size();
  if (classes > max_printed_classes) fmt::print("--json gives the confusion matrix\n");
  if (classes == 0 || classes > max_printed_classes) return;
  std::vector<std::string> headings{">label \\ predicted"};
  for (size_t predicted = 0; predicted < classes; ++predicted)
    headings.push_back(fmt::format(">{}", predicted));
  Table table(headings);
  for (size_t label = 0; label < classes; ++label) {
    std::vector<std::string> cells{std::to_string(label)};
    for (const int64_t count : accuracy.confusion[label]) cells.push_back(std::to_string(count));
    table.add(cells);
  }
  fmt::print("\n");
  table.print();
}

void print_comparison(const Evaluation& found) {
  fmt::print("\n");
  for (const TensorError& output : found.outputs) {
    fmt::print("output {}: {:.1f} dB, largest error {:.3g}\n", printable(output.tensor),
               output.snr_db, output.max_error);
  }
  fmt::print("same top class: {}\n", percent(found.agreement.value_or(0)));
  if (!found.drift_db.empty())
    fmt::print("dB along the stream: {:.1f}\n", fmt::join(found.drift_db, " "));
  if (found.layers.empty()) return;
  Table table({"layer, worst first", "op", "tensor", ">dB", ">largest error", ">saturated"});
  for (const TensorError& error : found.layers) {
    table.add({error.layer.empty() ? "(input)" : error.layer, error.op, error.tensor,
               fmt::format("{:.1f}", error.snr_db), fmt::format("{:.3g}", error.max_error),
               percent(error.saturated)});
  }
  fmt::print("\n");
  table.print();
}

void report_text(const Evaluation& found) {
  if (found.accuracy) print_accuracy(*found.accuracy, found.against_accuracy);
  if (found.agreement) print_comparison(found);
  if (!found.cells.empty()) fmt::print("\n");
  for (const auto& [layer, limit, saturated, values] : found.cells) {
    fmt::print("cell of {}: {} of {} values at its limit of {:.4g}\n", printable(layer), saturated,
               values, limit);
  }
}

}  // namespace

void evaluate(const EvaluateArguments& arguments) {
  const Options model_options = to_options(arguments);
  const Model model = Model::load(arguments.model, model_options);
  EvaluateOptions options{.output = arguments.scores,
                          .top_k = arguments.top_k,
                          .progress = show_progress(!arguments.json)};
  if (!arguments.against.empty()) options.against = Model::load(arguments.against, model_options);
  const Tensors data = in_file(arguments.data, [&] { return read_npz(arguments.data); });
  const auto result = runnel::evaluate(model, data, options);
  arguments.json ? report_json(result) : report_text(result);
  if (!arguments.json && !model_options.stream_axis.empty() && !data.contains("reset")) {
    fmt::print(
        "\nThe samples ran as one stream. To score each on its own, leave out --stream-axis.\n");
  }
}

}  // namespace runnel::cli

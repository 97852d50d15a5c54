#include "cli/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cli/profile.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5d6878; --rule: #dde2e9; --paper: #fff;
  --panel: #f4f6f9; --time: #e08a3c; --macs: #4a86c9 }
@media (prefers-color-scheme: dark) { :root { --ink: #e3e8ef; --faint: #9aa6b6; --rule: #343c48;
  --paper: #15191f; --panel: #1f252e } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1240px; margin: 2em auto; padding: 0 1.5em }
h1 { margin-bottom: .1em; overflow-wrap: anywhere } h2 { margin: 1.8em 0 .4em; font-size: 1.2em }
p, th, dt { color: var(--faint) } p { margin: .3em 0 .8em }
dl { display: flex; flex-wrap: wrap; gap: .7em } dd { margin: 0; font-size: 1.45em }
dl div { flex: 1; background: var(--panel); border-radius: 6px; padding: .6em 1em;
  white-space: nowrap }
table { border-collapse: collapse; font-variant-numeric: tabular-nums } .wide { width: 100% }
th { font-weight: 500; position: sticky; top: 0; background: var(--paper) }
th, td { text-align: left; padding: .22em .55em; border-bottom: 1px solid var(--rule);
  white-space: nowrap }
.text { white-space: normal; overflow-wrap: anywhere; min-width: 12em }
.number { text-align: right } tr:hover, tr:target { background: var(--panel) }
tr { scroll-margin-top: 5em } tr:target { outline: 2px solid var(--macs) }
.bar { min-width: 6em; --fill: color-mix(in srgb, var(--colour) 40%, transparent);
  background: linear-gradient(90deg, var(--fill) var(--share), transparent 0) }
a { color: inherit }
svg { width: 100%; display: block } svg text { fill: var(--faint); font-size: 12px }
svg line { stroke: var(--rule) } svg a rect { stroke: var(--paper); stroke-width: .4 }
svg a:hover rect { stroke: var(--ink); stroke-width: 1.5 }
)";

/// Names come from the model, and must stay text.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").contains(letter);
    result += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return result;
}

std::string size_text(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size < 1000) return fmt::format("{} B", bytes);
  return size < 1e6 ? fmt::format("{:.1f} kB", size / 1e3) : fmt::format("{:.2f} MB", size / 1e6);
}

std::string count_text(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

double share_of(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

class Page {
 public:
  Page(std::string_view title, const Inspection& found) : found_(found) {
    add("<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n",
        escaped(title), style);
    if (found.summary) {
      add_totals(*found.summary);
    } else {
      add("<p>The layers need --shape or --const: {}</p>\n", escaped(found.why_no_summary));
    }
    add_ports();
    if (layer_count_ > 0) {
      add_charts(*found.summary);
      add_layers(found.summary->layers);
    }
    add("</body></html>\n");
  }

  std::string finish() { return std::move(text_); }

 private:
  // The charts' plotting area, in the units of their viewBox. Both have a column for each layer.
  static constexpr double left = 76, width = 1120, top = 10;

  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  void add_totals(const Summary& summary) {
    add("<p>One step on {}, by Runnel {}{}. {}</p>\n<dl>", summary.instruction_set, version(),
        found_.assumed.empty() ? "" : ", " + escaped(describe_assumed(found_.assumed)),
        times_.empty() ? "It fails on noise, so it was not timed."
                       : "Times are medians on noise, on the machine that wrote this page.");
    const auto total = [&](std::string_view label, const std::string& value) {
      add("<div><dt>{}</dt><dd>{}</dd></div>", label, value);
    };
    if (!times_.empty()) total("Time in layers", fmt::format("{:.2f} µs", total_time_));
    total("MACs", count_text(summary.macs));
    total("Layers", count_text(std::ssize(summary.layers)));
    total("Weights", size_text(summary.constant_bytes));
    total("Inputs and outputs", size_text(summary.io_bytes - summary.state_bytes));
    total("State", size_text(summary.state_bytes));
    total("Scratch", size_text(summary.scratch_bytes));
    add("</dl>\n");
  }

  void add_ports() {
    add("<h2>Inputs and outputs</h2>\n<table><tr><th></th><th>Name</th><th>Type</th><th>Shape</th>"
        "</tr>\n");
    const auto add_rows = [&](std::string_view kind, const std::vector<TensorInfo>& infos) {
      for (const TensorInfo& info : infos) {
        add("<tr><td>{}</td><td class=\"text\">{}</td><td>{}</td><td>{}</td></tr>\n", kind,
            escaped(info.name), name_of(info.type), escaped(shape_text(info)));
      }
    };
    add_rows("input", found_.model.inputs());
    add_rows("output", found_.model.outputs());
    for (const auto& [key, value] : found_.model.metadata()) {
      add("<tr><td>metadata</td><td class=\"text\">{}</td><td class=\"text\" colspan=\"2\">{}</td>"
          "</tr>\n",
          escaped(key), escaped(fmt::format("{:.200}", value)));
    }
    add("</table>\n");
    if (const std::string flags = state_flags(found_.model); !flags.empty()) {
      add("<p>Likely state:<code>{}</code></p>\n", escaped(flags));
    }
  }

  double column(size_t layer) const {
    return left + width * static_cast<double>(layer) / static_cast<double>(layer_count_);
  }

  /// `label` names the height at a share of the whole.
  template <class Label>
  void open_chart(std::string_view name, double height, Label label) {
    constexpr double right_margin = 4, bottom_margin = 24;
    constexpr size_t most_ticks = 20;
    add("<svg role=\"img\" aria-label=\"{}\" viewBox=\"0 0 {} {}\">\n", name,
        left + width + right_margin, top + height + bottom_margin);
    for (const double share : {0.0, 0.5, 1.0}) {
      add("<line x1=\"{0}\" x2=\"{1}\" y1=\"{2}\" y2=\"{2}\"/>"
          "<text x=\"{0}\" dx=\"-8\" y=\"{2}\" dy=\"4\" text-anchor=\"end\">{3}</text>\n",
          left, left + width, top + height * (1 - share), label(share));
    }
    for (size_t layer = 0; layer < layer_count_; layer += layer_count_ / most_ticks + 1) {
      add("<text x=\"{:.1f}\" y=\"{}\" dy=\"18\" text-anchor=\"middle\">{}</text>\n",
          (column(layer) + column(layer + 1)) / 2, top + height, layer);
    }
  }

  /// From layer `first` to `last`, with a link to the first.
  void add_box(size_t first, size_t last, double y, double height, std::string_view colour,
               std::string_view detail) {
    constexpr double least_visible = 1;
    add("<a href=\"#layer-{0}\"><rect x=\"{1:.2f}\" width=\"{2:.2f}\" y=\"{3:.2f}\" "
        "height=\"{4:.2f}\" style=\"fill:{5}\"><title>{0}: {6}\n{7}</title></rect></a>\n",
        first, column(first), column(last + 1) - column(first), y, std::max(height, least_visible),
        colour, escaped(found_.summary->layers[first].name), detail);
  }

  void add_charts(const Summary& summary) {
    if (!times_.empty()) {
      constexpr double height = 110;
      add("<h2>Time by layer</h2>\n<p>In the order that they run. A bar links to its row.</p>\n");
      open_chart("Time by layer", height,
                 [&](double share) { return fmt::format("{:.3g} µs", share * longest_time_); });
      for (size_t layer = 0; layer < times_.size(); ++layer) {
        const double bar = height * share_of(times_[layer], longest_time_) / 100;
        add_box(layer, layer, top + height - bar, bar, "var(--time)",
                fmt::format("{:.3f} µs", times_[layer]));
      }
      add("</svg>\n");
    }
    add("<h2>Memory over time</h2>\n");
    if (found_.scratch.empty()) return add("<p>This step needs no scratch memory.</p>\n");
    add("<p>Each box is an intermediate tensor: its place in scratch, from the layer that writes "
        "it to the last that reads it. Weights, inputs, outputs and state lie elsewhere for the "
        "whole step.</p>\n");
    constexpr double height = 300;
    const auto whole = static_cast<double>(summary.scratch_bytes);
    open_chart("Memory over time", height,
               [&](double share) { return size_text(static_cast<size_t>(share * whole)); });
    size_t hue = 210;
    for (const auto& [offset, bytes, first, last] : found_.scratch) {
      // The golden angle keeps neighbours apart.
      hue = (hue + 137) % 360;
      add_box(first, last, top + height * (1 - static_cast<double>(offset + bytes) / whole),
              height * static_cast<double>(bytes) / whole, fmt::format("hsl({} 45% 60%)", hue),
              fmt::format("{} at offset {}, until layer {}", size_text(bytes), offset, last));
    }
    add("</svg>\n");
  }

  void add_layers(const std::vector<Layer>& layers) {
    add("<h2>Layers</h2>\n<p>A layer is one kernel call, so fused operators appear as one.</p>\n"
        "<table class=\"wide\"><tr><th class=\"number\">#</th><th>Layer</th><th>Operator</th>"
        "<th>Kernel</th><th>Type</th><th>Shape</th>");
    for (const char* heading : {"µs", "Share", "MACs", "MACs/µs", "Weights", "Live"}) {
      add("<th class=\"number\">{}</th>", heading);
    }
    add("</tr>\n");
    const auto number = [&](const std::string& text) { add("<td class=\"number\">{}</td>", text); };
    const auto bar = [&](const std::string& text, std::string_view colour, double share) {
      add("<td class=\"number bar\" style=\"--colour:var(--{});--share:{:.1f}%\">{}</td>", colour,
          share, text);
    };
    int64_t most_macs = 0;
    for (const Layer& layer : layers) most_macs = std::max(most_macs, layer.macs);
    for (size_t index = 0; index < layers.size(); ++index) {
      const Layer& layer = layers[index];
      const bool is_timed = !times_.empty();
      const double time = is_timed ? times_[index] : 0;
      add("<tr id=\"layer-{0}\"><td class=\"number\">{0}</td><td class=\"text\">{1}</td>"
          "<td>{2}</td><td>{3}</td><td>{4}</td><td>{5}</td>",
          index, escaped(layer.name), escaped(layer.op), layer.kernel, name_of(layer.type),
          to_string(layer.shape));
      bar(is_timed ? fmt::format("{:.3f}", time) : "", "time", share_of(time, longest_time_));
      number(is_timed ? fmt::format("{:.1f}%", share_of(time, total_time_)) : "");
      bar(layer.macs > 0 ? count_text(layer.macs) : "", "macs",
          share_of(static_cast<double>(layer.macs), static_cast<double>(most_macs)));
      const auto rate = static_cast<int64_t>(rate_of(layer.macs, time));
      number(rate > 0 ? count_text(rate) : "");
      number(layer.weight_bytes > 0 ? size_text(layer.weight_bytes) : "");
      number(size_text(layer.live_bytes));
      add("</tr>\n");
    }
    add("</table>\n");
  }

  const Inspection& found_;
  const std::vector<double>& times_ = found_.layer_microseconds;
  double total_time_ = std::accumulate(times_.begin(), times_.end(), 0.0);
  double longest_time_ = times_.empty() ? 0 : std::ranges::max(times_);
  size_t layer_count_ = found_.summary ? found_.summary->layers.size() : 0;
  std::string text_;
};

}  // namespace

std::string html_report(std::string_view title, const Inspection& found) {
  return Page(title, found).finish();
}

}  // namespace runnel::cli

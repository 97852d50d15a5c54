"""The README's chart: how many times as long each peer takes as Runnel, model by model."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bench.measure import RUNNEL, Result
from bench.peers import PEERS
from bench.tables import number

GROUPS = ["streaming", "sequence", "convolutional", "quantised"]
# Shapes differ as well as colours, for readers who cannot tell those apart.
MARKS = dict(
    zip(PEERS.values(), [("o", "#0072b2"), ("s", "#d55e00"), ("^", "#009e73")], strict=False)
)
INK, FAINT = "#24292f", "#e3e6ea"
# Text stays text, and the same results give the same file.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "runnel", "font.size": 9, "text.color": INK}


def draw(results: list[Result], path: Path) -> None:
    rows: list[Result | str] = []
    for group in GROUPS:
        cases = [each for each in results if each.group == group and each.fastest_peer]
        cases.sort(key=lambda each: -(each.ratio(each.fastest_peer) or 0))
        rows += [group, *cases] if cases else []
    cases_at = {y: each for y, each in enumerate(rows) if isinstance(each, Result)}

    with rc_context(STYLE):
        figure = Figure(
            figsize=(8, 1.2 + 0.2 * len(rows)), layout=ConstrainedLayoutEngine(w_pad=0.15)
        )
        axes = figure.subplots()
        beside: Any = {"transform": axes.get_yaxis_transform(), "va": "center", "ha": "right"}
        for y, each in cases_at.items():
            lead = each.ratio(each.fastest_peer) or 1
            axes.barh(y, lead - 1, left=1, height=0.7, color="#c9d7e6")
            axes.text(1.09, y, f"{number(lead)}x", weight="bold", **beside)
            axes.text(1.25, y, f"{number(1e6 * each.figures[RUNNEL].call.median)} µs", **beside)
        for x, heading in ((1.09, "Lead"), (1.25, RUNNEL)):
            axes.text(x, 0, heading, color="#57606a", **beside)
        for peer, (marker, colour) in MARKS.items():
            points = {y: ratio for y, each in cases_at.items() if (ratio := each.ratio(peer))}
            axes.scatter(
                list(points.values()), list(points), 22, colour, marker=marker, label=peer, zorder=3
            )

        axes.set_xscale("log")
        axes.axvline(1, color=INK, linewidth=1)
        least, most = axes.get_xlim()
        ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100, 200) if least <= tick <= most]
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        axes.set_xlabel("A peer's time over Runnel's, on one thread. Bars end at the fastest peer.")
        names = [each.name if isinstance(each, Result) else each.capitalize() for each in rows]
        axes.set_yticks(range(len(rows)), names)
        for y, label in enumerate(axes.get_yticklabels()):
            label.set_fontweight("normal" if y in cases_at else "bold")
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.tick_params(which="both", length=0)
        axes.grid(axis="x", color=FAINT)
        axes.set_axisbelow(True)
        axes.spines[:].set_visible(False)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(MARKS), frameon=False)
        figure.savefig(path, facecolor="white", metadata={"Date": None})

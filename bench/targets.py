"""The speeds that Runnel aims at, beside those that were measured."""

from collections.abc import Callable, Collection, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from bench.measure import ON_AVX2, Result
from bench.peers import LITERT, ONNX_RUNTIME
from bench.tables import markdown, mean_and_least


class Target(NamedTuple):
    work: str
    mean: float
    least: float | None
    ratios: Sequence[float]

    def row(self) -> list[str]:
        is_met = geometric_mean(self.ratios) >= self.mean and min(self.ratios) >= (self.least or 0)
        mean, least = mean_and_least(self.ratios)
        aims = [f"{aim:g}" if aim else "" for aim in (self.mean, self.least)]
        return [
            self.work,
            str(len(self.ratios)),
            mean,
            aims[0],
            least,
            aims[1],
            "yes" if is_met else "no",
        ]


def targets_table(
    results: list[Result], layers: Sequence[float] = (), grid: Sequence[float] = ()
) -> str:
    """Leaves out the rows that nothing was measured for."""

    def over(names: Collection[str], ratio: Callable[[Result], float | None]) -> list[float]:
        chosen = (each for each in results if each.group in names or each.name in names)
        return list(filter(None, map(ratio, chosen)))

    def against(peer: str, *names: str) -> list[float]:
        return over(names, lambda each: each.ratio(peer))

    def kept_on_avx2(*groups: str) -> list[float]:
        return [1 / ratio for ratio in against(ON_AVX2, *groups)]

    recurrent = "streaming", "sequence"
    fastest = over(recurrent, lambda each: each.ratio(each.fastest_peer))
    ort = ONNX_RUNTIME
    targets = [
        Target(f"Streaming and sequence models, against {ort}", 4, 1.3, against(ort, *recurrent)),
        Target("The same, against the fastest peer on each", 2.5, 1.1, fastest),
        Target(f"GTCRN, against {ort}", 8, None, against(ort, "gtcrn", "gtcrn_simple")),
        Target(f"Convolutional models, against {ort}", 1.5, 1, against(ort, "convolutional")),
        Target(f"Quantised models, against {ort}", 3, 1.5, against(ort, "quantised")),
        Target(f"TFLite models, against {LITERT}", 1.5, 1, against(LITERT, "tflite")),
        Target(f"Exported layers, against {ort}", 4, 1, against(ort, "exports")),
        Target(f"Layers of random sizes, against {ort}", 2, 1, layers),
        Target(f"LSTM grid, against the better of {ort} and oneDNN", 2.2, 0.95, grid),
        Target("Speed kept on AVX2, float", 0.55, None, kept_on_avx2(*recurrent, "convolutional")),
        Target("Speed kept on AVX2, int8", 0.3, None, kept_on_avx2("quantised")),
    ]
    rows = [target.row() for target in targets if target.ratios]
    return markdown(["Work", "Cases", "Geometric mean", "Aim", "Least", "Aim", "Met"], rows)

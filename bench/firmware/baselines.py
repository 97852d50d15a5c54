"""What the peers take, under the same emulator. docs/microcontrollers.md gives their versions."""

from typing import NamedTuple


class Baseline(NamedTuple):
    # By target: CMSIS-NN's instructions, or for a GRU those of NNoM over it.
    instructions: dict[str, int]
    # TFLite Micro's, on the Cortex-M4.
    arena_bytes: int | None = None
    code_bytes: int | None = None


MLPERF_TINY = {
    "mlperf_kws_int8": Baseline({"cortex-m4": 7_223_546, "cortex-m55": 1_693_350}, 22_820, 53_056),
    "mlperf_vww_int8": Baseline(
        {"cortex-m4": 22_600_397, "cortex-m55": 6_025_564}, 100_708, 53_056
    ),
    "mlperf_resnet_int8": Baseline(
        {"cortex-m4": 28_500_500, "cortex-m55": 4_417_285}, 54_996, 50_400
    ),
    "mlperf_ad_int8": Baseline({"cortex-m4": 570_789, "cortex-m55": 60_835}, 2_580, 27_968),
}
BASELINES = MLPERF_TINY | {
    "digits_lstm": Baseline({"cortex-m4": 4_057_304, "cortex-m55": 1_016_473}),
    "digits_gru": Baseline({"cortex-m4": 2_693_743}),
}


def baseline_of(name: str) -> Baseline:
    """A variant, named after a comma, has its network's."""
    return BASELINES.get(name.partition(",")[0], Baseline({}))

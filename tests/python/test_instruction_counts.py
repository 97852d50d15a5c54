"""No count on the boards grows unnoticed. `python -m bench.firmware --record` accepts new ones."""

import pytest

from bench.cases import models_folder
from bench.firmware.counts import Count, count, recorded, regression
from bench.firmware.networks import all_networks


@pytest.mark.parametrize("board", ["m4", "m55"])
@pytest.mark.parametrize("network", all_networks(models_folder()), ids=lambda each: each.name)
def test_a_step_takes_no_more_instructions_than_were_recorded(network, board):
    assert regression(count(network, board), recorded()) is None


def test_growth_of_over_two_percent_is_a_regression():
    def verdict(instructions, board="m4"):
        return regression(Count("net", board, instructions, 0, 0, 0, 0), {"net": {"m4": 10_000}})

    assert verdict(5_000) is None
    assert verdict(10_190) is None
    assert verdict(10_210) == "net on m4 takes 10,210 instructions, 2.1% over 10,000"
    assert "no recorded count" in verdict(1, "m55")

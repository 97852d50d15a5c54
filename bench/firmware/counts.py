"""Runs a network on a board, and holds its count to the recorded one."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import runnel
from bench.firmware.networks import Network

RECORD = Path(__file__).with_name("recorded.json")
ALLOWED_GROWTH = 0.02
# Integer networks are exact. Float ones are summed in another order than on the host.
FLOAT_TOLERANCE = 1e-5

# A target and its compiler.
BOARDS = {
    "m4": ("cortex-m4", "gcc"),
    "m55": ("cortex-m55", "clang"),
    "m55-gcc": ("cortex-m55", "gcc"),
}


@dataclass(frozen=True)
class Count:
    network: str
    board: str
    # Of the longest step.
    instructions: int
    ram_bytes: int
    code_bytes: int
    weight_bytes: int
    stack_bytes: int


def count(network: Network, board: str, optimize: str = "speed") -> Count:
    """Raises ValueError if the board's outputs are not the host's."""
    target, compiler = BOARDS[board]
    every_filter = {"RUNNEL_KEEP_DEAD_CHANNELS": "1", "RUNNEL_SPARSE": "off"}
    setting = every_filter if network.keeps_dead_channels else {}
    with patch.dict(os.environ, setting):
        model, frames = network.load()
        run = runnel.emulate(model, frames, target=target, compiler=compiler, optimize=optimize)
    if max(run.errors.values()) > (FLOAT_TOLERANCE if network.name.endswith("_float") else 0):
        raise ValueError(f"{network.name} on {board} differs from the host: {run.errors}")
    sizes = run.footprint
    return Count(
        network.name,
        board,
        max(run.instructions),
        sizes.ram_bytes,
        sizes.code_bytes or 0,
        sizes.constant_bytes,
        run.stack_bytes,
    )


def recorded() -> dict[str, dict[str, int]]:
    """Instructions, by network and board."""
    counts: dict[str, dict[str, int]] = json.loads(RECORD.read_text(encoding="utf-8"))
    return counts


def record(counts: list[Count]) -> None:
    """Keeps what was recorded of other networks and boards."""
    record = recorded()
    for each in counts:
        record.setdefault(each.network, {})[each.board] = each.instructions
    lines = (f" {json.dumps(name)}: {json.dumps(boards)}" for name, boards in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def regression(measured: Count, record: dict[str, dict[str, int]]) -> str | None:
    where = f"{measured.network} on {measured.board}"
    before = record.get(measured.network, {}).get(measured.board)
    if before is None:
        return f"{where} has no recorded count"
    growth = measured.instructions / before - 1
    if growth <= ALLOWED_GROWTH:
        return None
    return f"{where} takes {measured.instructions:,} instructions, {growth:.1%} over {before:,}"

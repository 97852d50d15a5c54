"""Tables that read well both in a terminal and in the docs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

DOCS = Path(__file__).parents[1] / "docs"
TEXT = re.compile(r"[A-Za-z`]")


def number(value: float | None) -> str:
    """Three significant digits, or a whole number from 100 up."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def mean_and_least(ratios: Sequence[float]) -> list[str]:
    return [number(geometric_mean(ratios)), number(min(ratios))]


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Numbers are aligned right. Columns that are empty in every row are left out."""
    padded = []
    for heading, *cells in zip(headings, *rows, strict=True):
        if not any(cells):
            continue
        width = max(3, *map(len, [heading, *cells]))
        is_text = all(TEXT.match(cell) for cell in cells if cell)
        pad, rule = (str.ljust, "-" * width) if is_text else (str.rjust, "-" * (width - 1) + ":")
        padded.append([pad(cell, width) for cell in [heading, rule, *cells]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def fill_page(page: Path, parts: Mapping[str, str]) -> None:
    """Replaces what lies between `<!-- measured: NAME -->` and `<!-- end -->` by each part."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, opening, rest = text.partition(f"<!-- measured: {name} -->")
        _, closing, after = rest.partition("<!-- end -->")
        if not closing:
            raise SystemExit(f'{page} has no place for "{name}"')
        text = f"{before}{opening}\n\n{part}\n\n{closing}{after}"
    page.write_text(text, encoding="utf-8")

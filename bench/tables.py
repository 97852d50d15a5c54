"""Tables that read well both in a terminal and in the docs."""

from collections.abc import Sequence


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are empty in every row are left out. The first is text, and the rest numbers."""
    columns = [each for each in zip(headings, *rows, strict=True) if any(each[1:])]
    padded = []
    for index, (heading, *cells) in enumerate(columns):
        width = max(3, *map(len, [heading, *cells]))
        pad, rule = (str.rjust, "-" * (width - 1) + ":") if index else (str.ljust, "-" * width)
        padded.append([pad(cell, width) for cell in [heading, rule, *cells]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))

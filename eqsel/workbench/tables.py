"""Rows of text in columns."""

from collections.abc import Iterable, Sequence


def columns(rows: Iterable[Sequence[object]], indent: str = "  ") -> list[str]:
    texts = [[f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in texts]

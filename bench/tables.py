"""Markdown tables, ready to paste into the docs."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are shown with `str`, so format numbers first."""
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        if len(row) != len(header):
            raise ValueError(f"the header has {len(header)} cells, but this row has {len(row)}: {row}")
        lines.append("| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |")
    return "\n".join(lines)

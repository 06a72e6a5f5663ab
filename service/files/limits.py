"""How large a file may be. Each limit is checked before the memory is asked for."""

from softgauge.service.errors import BadInput

MOST_BYTES = 1_000_000_000
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000
MOST_WORKBOOK_CELLS = 30_000_000


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"it holds more than the limit of {MOST_BYTES:,} bytes; export a shorter time or fewer tags")


def check_shape(rows: int, columns: int, workbook: bool = False) -> None:
    if columns > MOST_COLUMNS:
        raise BadInput(f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}; export fewer tags")
    if rows * columns > (most := MOST_WORKBOOK_CELLS if workbook else MOST_CELLS):
        raise BadInput(
            f"{rows:,} rows of {columns:,} columns are past the limit of {most:,} cells; "
            "export a shorter time, fewer tags, or values at a fixed period"
        )

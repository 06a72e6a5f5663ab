"""Time the reader on a year of one-minute data for 50 tags, against pandas.read_csv on the clean file.

Run: python -m bench.reading [--days N] [--repeats N]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from bench.tables import table
from softgauge.service.files.options import DateOrder, ReadOptions
from softgauge.service.files.reader import read_table

TAGS = [f"TI{100 + number}" for number in range(50)]
OPTIONS = ReadOptions(date_order=DateOrder.DMY)  # Twelve days or fewer do not show it.


def plant(days: int) -> pl.DataFrame:
    random, rows = np.random.default_rng(0), days * 1440
    times = np.datetime64("2025-01-01", "us") + np.arange(rows) * np.timedelta64(1, "m")
    tags = {tag: (random.uniform(1, 900) + random.normal(size=rows)).round(4) for tag in TAGS}
    return pl.DataFrame({"time": times, **tags})


def write_awkward(frame: pl.DataFrame, path: Path) -> None:
    """Semicolons, decimal commas, day first, date and clock apart, newest first, and a state in every tag."""
    state = pl.int_range(pl.len()) % 1000 == 500
    frame.select(
        pl.col("time").dt.to_string("%d.%m.%Y").alias("Date"),
        pl.col("time").dt.to_string("%H:%M:%S").alias("Time"),
        *(
            pl.when(state)
            .then(pl.lit("Bad Data"))
            .otherwise(pl.col(tag).cast(pl.String).str.replace(r"\.", ","))
            .alias(tag)
            for tag in TAGS
        ),
    ).reverse().write_csv(path, separator=";", line_terminator="\r\n")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    frame = plant(arguments.days)
    with tempfile.TemporaryDirectory() as folder:
        clean, awkward = Path(folder, "clean.csv"), Path(folder, "awkward.csv")
        frame.write_csv(clean, datetime_format="%Y-%m-%d %H:%M:%S")
        write_awkward(frame, awkward)
        print(f"{len(frame):,} rows, {len(TAGS)} tags, {clean.stat().st_size / 1e6:.0f} MB, {os.cpu_count()} cores\n")
        for path in (clean, awkward):
            found = read_table(path, OPTIONS)
            expected = np.where(found.quality == 1, frame[TAGS].to_numpy(), np.nan)
            assert np.array_equal(found.values, expected, equal_nan=True)
            assert np.array_equal(found.times, frame["time"].to_physical().to_numpy())
            assert (found.quality == 1).mean() > 0.99
        del found, expected
        runs: dict[str, Callable[[], object]] = {
            "pandas.read_csv, clean": partial(pd.read_csv, clean),
            "softgauge, clean": partial(read_table, clean, OPTIONS),
            "softgauge, awkward": partial(read_table, awkward, OPTIONS),
        }
        # In turns, so that a busy moment does not fall on one reader alone.
        best = np.min([[seconds(run) for run in runs.values()] for _ in range(arguments.repeats)], axis=0)
    rows = [(name, f"{taken:.2f}", f"{taken / best[0]:.2f}") for name, taken in zip(runs, best, strict=True)]
    print(table(["Reader and file", "Seconds", "Ratio"], rows))


if __name__ == "__main__":
    main()

"""The one reader of tag and lab files."""

from pathlib import Path

import numpy as np
import pandas as pd

from softgauge.service.files.options import ReadOptions
from softgauge.service.files.table import Table


def read_table(path: Path, options: ReadOptions) -> Table:
    frame = pd.read_csv(path, float_precision="round_trip")
    timed = "time" in frame
    times = (
        pd.DatetimeIndex(pd.to_datetime(frame.pop("time"), utc=True)).as_unit("us").asi8
        if timed
        else np.arange(len(frame))
    )
    values = np.ascontiguousarray(frame.to_numpy(float))
    return Table(list(frame.columns), times, values, np.isfinite(values).astype(np.uint8), not timed)


def read_moment(text: str, options: ReadOptions) -> int:
    """A time typed on the command line, read as the files' times are."""
    return int(pd.to_datetime(text, utc=True).value // 1000)

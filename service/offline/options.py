"""The options of the commands that work on history."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


@dataclass(frozen=True)
class Files:
    tags: Annotated[Path, Argument(help="A historian export.")]
    labs: Annotated[Path | None, Option(help="A file of labs. Default: the target's column in TAGS.")] = None
    lab_delay: Annotated[
        str, Option(help="How long after it is drawn a lab arrives, such as 8min; in rows if the file has no times.")
    ] = "0"
    lab_every: Annotated[int, Option(min=1, help="Use only every Nth lab.")] = 1
    start: Annotated[str | None, Option(help="For a file with no times: the time of its first row.")] = None


@dataclass(frozen=True)
class SpecOptions:
    target: Annotated[str | None, Option(help="The column to estimate.")] = None
    inputs: Annotated[str | None, Option(help="Columns, with commas. Default: every other numeric one.")] = None
    period: Annotated[str | None, Option(help="Such as 1min. Default: the file's own.")] = None
    spec: Annotated[Path | None, Option(help="A spec in TOML.")] = None

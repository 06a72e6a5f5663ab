"""The command that shows how a file is read."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from softgauge.service.cli.command import Output, columns
from softgauge.service.files.options import ReadOptions

_FIGURES = ("unit", "count", "blank", "bad", "mean", "min", "max")
_FINDINGS = ("gaps", "flat", "outliers")


def inspect(
    file: Annotated[Path, Argument(help="A historian export or a file of labs.")], reading: ReadOptions
) -> Output:
    """Show how a file is read, and each tag's gaps, flat stretches and outliers."""
    from softgauge.core.times import SECOND, format_duration
    from softgauge.service.files.reader import read_table
    from softgauge.service.files.survey import survey
    from softgauge.service.files.wording import counted

    found = survey(read_table(file, reading))
    tags = found["tags"]
    heading = f"{counted(found['rows'], 'row')} of {counted(len(tags), 'tag')}"
    if not found["counts_in_rows"]:
        heading += f", from {found['start']} to {found['end']}"
        if found["period"]:
            heading += f", usually {format_duration(round(found['period'] * SECOND))} apart"
    rows = [
        [name, *(tag[figure] for figure in _FIGURES), *(tag[finding]["count"] for finding in _FINDINGS)]
        for name, tag in tags.items()
    ]
    worst = [[name, *line] for name, tag in tags.items() for line in _worst(tag)]
    parts = [
        "\n".join([f"{heading}.", *found["notes"]]),
        columns([["tag", *_FIGURES, *_FINDINGS], *rows]),
        columns([["tag", "finding", "where"], *worst]) if worst else "",
    ]
    return Output(found, "\n\n".join(filter(None, parts)))


def _worst(tag: dict[str, Any]) -> list[list[str]]:
    stretches = [
        [title, f"{stretch['start']} to {stretch['end']}"]
        for finding, title in (("gaps", "longest gap"), ("flat", "longest flat stretch"))
        for stretch in tag[finding]["longest"][:1]
    ]
    outliers = tag["outliers"]["farthest"][:1]
    return stretches + [["farthest outlier", f"{far['time']}: {far['value']:.6g}"] for far in outliers]

"""What a user can say about how a file is to be read. One set of options serves all of a command's files."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from softgauge.service.quality import QualityScheme


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class TimeUnit(StrEnum):
    MILLISECOND = "ms"
    SECOND = "s"
    MINUTE = "min"
    HOUR = "h"
    DAY = "d"


class Censored(StrEnum):
    BAD = "bad"
    LIMIT = "limit"
    HALF = "half"


def _option(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Files")


@dataclass(frozen=True)
class ReadOptions:
    timezone: Annotated[
        str | None, _option("The zone of times that have none, such as Europe/Berlin. Default: UTC.", "ZONE")
    ] = None
    date_order: Annotated[DateOrder | None, _option("Settles dates such as 02/10/2025.")] = None
    decimal: Annotated[DecimalMark | None, _option("Settles numbers such as 1,234 and 1.234.")] = None
    encoding: Annotated[
        list[str] | None,
        _option("Such as cp1252, gbk or utf-16; labs.csv=gbk for one file only. Default: UTF-8.", "NAME"),
    ] = None
    missing: Annotated[
        list[str] | None, _option("A code that stands for no value, such as -200. May be repeated.", "CODE")
    ] = None
    censored: Annotated[
        Censored, _option("What a result such as <0.05 becomes: no value, its limit, or half of that.")
    ] = Censored.BAD
    separator: Annotated[str | None, _option("One character, or tab, or space.", "CHARACTER")] = None
    sheet: Annotated[
        list[str] | None, _option("The sheet to read, in a workbook that has several. May be repeated.", "NAME")
    ] = None
    header_row: Annotated[int | None, _option("Which of the rows above the values has the names, from 1.", "ROW")] = (
        None
    )
    time_column: Annotated[
        str | None, _option("The column of times, or DATE,CLOCK for two; for labs, the draw time.", "NAME")
    ] = None
    time_unit: Annotated[TimeUnit | None, _option("The unit of a time column that counts 0, 1, 2...")] = None
    arrival_column: Annotated[str | None, _option("When each lab became known.", "NAME")] = None
    tag_column: Annotated[
        str | None, _option("With a row per tag and time: the column of tags, or A,B to join two.", "NAME")
    ] = None
    value_column: Annotated[str | None, _option("With a row per tag and time: the column of values.", "NAME")] = None
    quality_scheme: Annotated[QualityScheme | None, _option("What the codes in a quality column mean.")] = None

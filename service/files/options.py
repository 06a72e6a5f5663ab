"""What a user can say about how a file is to be read."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option


@dataclass(frozen=True)
class ReadOptions:
    timezone: Annotated[
        str | None,
        Option(help="The zone of times that have none, such as Europe/Berlin.", rich_help_panel="Files"),
    ] = None

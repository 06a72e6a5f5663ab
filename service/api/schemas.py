"""The shapes of requests and replies."""

from typing import Annotated, Any, Literal, NotRequired

import orjson
from fastapi import Path, Request, Response
from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema, with_config
from typing_extensions import TypedDict

from softgauge.core.events import LARGEST_VALUE
from softgauge.core.labs.record import Outcome
from softgauge.core.spec import TagName
from softgauge.core.values import Value
from softgauge.service.clock import parse_past_time, parse_time
from softgauge.service.hub.hub import Hub
from softgauge.service.settings import MOST_TAGS

NAME_PATTERN = r"^\w[\w.\-]{0,63}$"

_DATE_TIME = WithJsonSchema({"type": "string", "format": "date-time"})
Time = Annotated[int, PlainValidator(parse_time), _DATE_TIME]
PastTime = Annotated[int, PlainValidator(parse_past_time), _DATE_TIME]
Number = Annotated[float, Field(allow_inf_nan=False, gt=-LARGEST_VALUE, lt=LARGEST_VALUE)]
Name = Annotated[str, Path(pattern=NAME_PATTERN, description="Letters, digits, _, . and -; at most 64")]
LabId = Annotated[str, Path(max_length=128, pattern=r"^[^\x00-\x1f\x7f]+$")]


@with_config(ConfigDict(extra="forbid"))
class SampleIn(TypedDict):
    time: PastTime
    values: Annotated[dict[Annotated[str, Field(max_length=256)], Number | None], Field(max_length=MOST_TAGS)]
    quality: NotRequired[dict[str, Literal["good", "uncertain", "bad"]] | None]


class LabIn(Value):
    time: PastTime
    """When it was drawn."""
    value: Annotated[Number, Field(strict=True)]


class WhatIf(Value):
    values: dict[TagName, Number]


class Span(Value):
    start: Time = Field(alias="from")
    end: Time = Field(alias="to")


class Renaming(Value):
    old: TagName = Field(alias="from")
    new: TagName = Field(alias="to")


class Explanation(TypedDict):
    baseline: float
    contributions: dict[str, float]
    learned_since: float
    gains: dict[str, float]


class Estimate(TypedDict):
    sensor: str
    time: str | None
    value: float | None
    lower: float | None
    upper: float | None
    status: Literal["good", "uncertain", "bad"]
    reasons: list[str]
    revision: int | None
    explanation: NotRequired[Explanation | None]


class LabOut(TypedDict):
    sensor: str
    id: str
    time: str
    value: float
    outcome: Outcome
    reason: str
    delta: float | None
    threshold: float | None
    estimate: float | None
    error: float | None
    by: str | None


class Rejection(TypedDict):
    index: int
    reason: str


class SamplesReply(TypedDict):
    accepted: int
    rejected: list[Rejection]
    estimates: list[Estimate]


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """JSON, in which a number that is not finite is null."""
    return Response(orjson.dumps(content), status, headers, "application/json")


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.node.hub
    return hub

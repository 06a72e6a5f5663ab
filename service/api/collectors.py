"""Collectors' own formats. They send a failed batch again for ever, so no item's fault fails the request."""

from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import APIRouter, Request, Response

from softgauge.service.api.ingest import routed
from softgauge.service.api.schemas import SamplesReply, hub_of, reply
from softgauge.service.connectors.formats import FORMATS
from softgauge.service.connectors.items import shown
from softgauge.service.connectors.source import Source
from softgauge.service.connectors.tally import RejectedItem, Tally
from softgauge.service.errors import BadInput
from softgauge.service.hub.routing import Batch, TooLarge

router = APIRouter(tags=["collectors"])

_UNDECLARED = Source()
_SETTINGS = ("name", "strip_prefix", "quality", "quality_field", "precision")
_PARAMETERS = {
    "source": "A table of the file given to `serve --sources`.",
    "bucket": "Stands for `source`, if there is a source of this name.",
} | {key: Source.model_fields[key].description or "" for key in _SETTINGS}
_OF_INFLUXDB = ("org", "orgID", "consistency")


def _source(request: Request, name: str) -> Source:
    sources: dict[str, Source] = request.app.state.sources
    query = request.query_params
    # A mistyped key must not pass for the defaults.
    if unknown := query.keys() - {*_PARAMETERS, *_OF_INFLUXDB}:
        raise BadInput(f"{shown(min(unknown))} is not a query parameter here; these are: {', '.join(_PARAMETERS)}")
    if "source" in query and not name:
        raise BadInput(f"source: {shown(query['source'])} is not in the file given to `serve --sources`")
    return sources.get(name, _UNDECLARED).overridden({key: query[key] for key in _SETTINGS if key in query})


def _receiver(format: str) -> Callable[[Request], Awaitable[Response]]:
    wire = FORMATS[format]

    async def receive(request: Request) -> Response:
        hub, body, state = hub_of(request), await request.body(), request.app.state
        name = request.query_params.get("source", request.query_params.get("bucket", ""))
        name = name if name in state.sources else ""
        tally: Tally = state.tally
        try:
            read = partial(wire.read, body, _source(request, name))
            batch, routes = await routed(hub, len(body), read, request.user)
        except (BadInput, TooLarge) as error:
            tally.note(format, name, request.user.name, 0, {0: f"the whole request: {error}"})
            raise
        answer = await hub.ingest(Batch(batch.samples), routes)
        rejected = batch.rejected_with((entry["index"], entry["reason"]) for entry in answer["rejected"])
        accepted = batch.items - len(rejected)
        tally.note(format, name, request.user.name, accepted, rejected)
        headers = {"Softgauge-Rejected": str(len(rejected))}
        if wire.status == 204:
            return Response(status_code=204, headers=headers)
        listed = [{"index": index, "reason": reason} for index, reason in rejected.items()]
        return reply(answer | {"accepted": accepted, "rejected": listed}, headers=headers)

    return receive


for _format, _wire in FORMATS.items():
    router.add_api_route(
        _wire.path,
        _receiver(_format),
        methods=["POST"],
        name=f"post_{_format}",
        summary=_wire.title,
        description="The reply waits for the disk. Bad items do not fail it: see /v1/rejections.",
        status_code=_wire.status,
        response_model=None if _wire.status == 204 else SamplesReply,
        openapi_extra={
            "parameters": [
                {"name": key, "in": "query", "description": about, "schema": {"type": "string"}}
                for key, about in _PARAMETERS.items()
            ],
            "requestBody": {
                "content": {
                    _wire.media_type: {"schema": {"type": "object" if "json" in _wire.media_type else "string"}}
                }
            },
        },
    )


@router.get("/v1/rejections", response_model=list[RejectedItem])
async def rejections(request: Request) -> Response:
    """The latest 1,000 items from collectors that could not be used, newest first."""
    return reply(list(request.app.state.tally.latest))

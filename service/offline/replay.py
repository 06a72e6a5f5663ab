"""Sending a recording to a running service."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from softgauge.core.events import ABSENT, BAD, UNCERTAIN, Samples
from softgauge.core.times import format_time
from softgauge.service.client import Client, sensor_path
from softgauge.service.offline.recording import LateLab

_REASONS_SHOWN = 5


@dataclass
class Sender:
    client: Client
    sensors_by_target: Mapping[str, Sequence[str]]
    patience: float = 60.0
    """Seconds to wait for a service that is away."""
    accepted: int = 0
    rejected: int = 0
    reasons: list[str] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)

    def send(self, event: Samples | LateLab) -> list[dict[str, Any]]:
        """Gives the estimates or the lab outcomes in the replies."""
        if isinstance(event, Samples):
            reply = self.client.call_patiently(self.patience, "POST", "/v1/samples", content=_body(event))
            self.accepted += reply["accepted"]
            self.rejected += len(reply["rejected"])
            self.reasons += [item["reason"] for item in reply["rejected"][: _REASONS_SHOWN - len(self.reasons)]]
            return list(reply["estimates"])
        body = {"time": format_time(event.lab.time), "value": event.lab.value}
        replies = [
            self.client.call_patiently(self.patience, "PUT", sensor_path(name, "labs", event.lab.id), json=body)
            for name in self.sensors_by_target[event.target]
        ]
        self.outcomes.update(reply["outcome"] for reply in replies)
        return replies


def _body(samples: Samples) -> bytes:
    items = []
    for time, values, codes in zip(
        samples.times.tolist(), samples.values.tolist(), samples.quality.tolist(), strict=True
    ):
        readings = [reading for reading in zip(samples.tags, values, codes, strict=True) if reading[2] != ABSENT]
        items.append(
            {
                "time": format_time(time),
                "values": {tag: None if code == BAD else value for tag, value, code in readings},
                "quality": {tag: "uncertain" for tag, _, code in readings if code == UNCERTAIN},
            }
        )
    return orjson.dumps(items)

"""What became of the collectors' items. A collector is told that all went well, so this is where faults show."""

import logging
from collections import deque
from itertools import islice

from prometheus_client import CollectorRegistry, Counter
from typing_extensions import TypedDict

from softgauge.core.times import MINUTE, NEVER, format_time
from softgauge.service.clock import now

MOST_KEPT = 1000
_MOST_FROM_ONE_BODY = 100  # So that one body cannot push out all the others

_log = logging.getLogger(__name__)


class RejectedItem(TypedDict):
    time: str
    format: str
    source: str
    by: str
    index: int
    reason: str


class Tally:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.latest: deque[RejectedItem] = deque(maxlen=MOST_KEPT)
        self._items = Counter(
            "softgauge_collector_items", "Items from collectors", ["format", "source", "outcome"], registry=registry
        )
        self._warned = NEVER

    def note(self, format: str, source: str, by: str, accepted: int, rejected: dict[int, str]) -> None:
        """`source` is a declared one or empty, so callers cannot add series."""
        self._items.labels(format, source, "accepted").inc(accepted)
        self._items.labels(format, source, "rejected").inc(len(rejected))
        if not rejected:
            return
        time = now()
        self.latest.extendleft(
            RejectedItem(time=format_time(time), format=format, source=source, by=by, index=index, reason=reason)
            for index, reason in islice(rejected.items(), _MOST_FROM_ONE_BODY)
        )
        if time - self._warned > MINUTE:
            self._warned, first = time, next(iter(rejected.values()))
            _log.warning("%d %s items rejected, such as %r; see /v1/rejections", len(rejected), format, first)

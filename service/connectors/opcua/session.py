"""One session with the server. When it fails it is thrown away, and nothing in it outlives it.

A subscription is silent about a steady node, and just as silent about one that was deleted. So a
node that has not reported since the last scan is read, and no value is ever repeated from memory.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.common.subscription import DataChangeNotif, Subscription
from asyncua.common.ua_utils import data_type_to_variant_type
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.uaerrors import UaStatusCodeError

T = TypeVar("T")
_NODES_PER_CALL = 100  # Small controllers refuse more.
_CHANGES_QUEUED = 10
_SERVER_STATE = "i=2259"


class Session:
    """Nodes are named as in the configuration."""

    _subscription: Subscription

    def __init__(self, client: Client, milliseconds: float, on_change: Callable[[str, ua.DataValue], None]) -> None:
        self._client, self._milliseconds, self._on_change = client, milliseconds, on_change
        self._namespaces: list[str] = []
        self._names: dict[ua.NodeId, set[str]] = {}
        self._handles: dict[str, int] = {}
        self._reported: dict[str, ua.DataValue] = {}
        self._types: dict[str, ua.VariantType] = {}

    async def start(self) -> Self:
        self._namespaces = await self._client.get_namespace_array()
        self._subscription = await self._client.create_subscription(self._milliseconds / 2, self)
        return self

    def datachange_notification(self, node: Node, val: Any, data: DataChangeNotif) -> None:
        for name in self._names.get(node.nodeid, ()):
            self._reported[name] = data.monitored_item.Value
            self._on_change(name, data.monitored_item.Value)

    def status_change_notification(self, status: ua.StatusChangeNotification) -> None:
        self._reported.clear()

    async def scan(self, names: set[str]) -> dict[str, ua.DataValue]:
        """Every node's present value. Raises if the server does not answer."""
        reported, self._reported = self._reported, {}
        silent = await self._read([_SERVER_STATE, *(names - reported.keys())])
        if (state := silent[_SERVER_STATE].Value) is None or state.Value != ua.ServerState.Running:
            raise ConnectionError("the server says that it is not running")
        found = {name: reported.get(name) or silent[name] for name in names}
        missing = {name for name, value in found.items() if _is_missing(value)}
        await self._follow(names - missing)
        if missing:  # A server that is starting may add its namespaces later.
            self._namespaces = await self._client.get_namespace_array()
        return found

    async def write(self, name: str, value_for: Callable[[ua.VariantType], object]) -> str | None:
        """In the node's own type, and with no status or time, which many servers refuse. Gives the fault, if any."""
        try:
            node = self._client.get_node(self._node_id(name))
            if name not in self._types:
                self._types[name] = await data_type_to_variant_type(self._client.get_node(await node.read_data_type()))
            kind = ua.VariantType.Double if self._types[name] == ua.VariantType.Variant else self._types[name]
            await node.write_attribute(AttributeIds.Value, ua.DataValue(ua.Variant(value_for(kind), kind), None))
        except (UaStatusCodeError, ValueError) as error:
            self._types.pop(name, None)
            return ua.StatusCode(error.code).name if isinstance(error, UaStatusCodeError) else str(error)
        return None

    async def _read(self, names: list[str]) -> dict[str, ua.DataValue]:
        found: dict[str, ua.DataValue] = {}
        for some in _chunks(names):
            nodes = [ua.ReadValueId(self._node_id(name), AttributeIds.Value) for name in some]
            # The server may answer from a cache this fresh, and spare the controller.
            request = ua.ReadParameters(self._milliseconds, ua.TimestampsToReturn.Source, nodes)
            found |= zip(some, await self._client.uaclient.read(request), strict=True)
        return found

    async def _follow(self, names: set[str]) -> None:
        """A node that the server will not monitor is still read at each scan."""
        for name in self._handles.keys() - names:
            self._names.get(self._node_id(name), set()).discard(name)
            if handle := self._handles.pop(name):
                with suppress(UaStatusCodeError):
                    await self._subscription.unsubscribe(handle)
        for some in _chunks(names - self._handles.keys()):
            nodes = [self._client.get_node(self._node_id(name)) for name in some]
            for name, node in zip(some, nodes, strict=True):
                self._names.setdefault(node.nodeid, set()).add(name)
            self._handles |= dict.fromkeys(some, 0)
            with suppress(UaStatusCodeError):
                results = await self._subscription.subscribe_data_change(
                    nodes, queuesize=_CHANGES_QUEUED, sampling_interval=ua.Double(self._milliseconds / 2)
                )
                # A single node's failure comes back in the list, and is not raised.
                self._handles |= {name: got for name, got in zip(some, results, strict=True) if isinstance(got, int)}

    def _node_id(self, name: str) -> ua.NodeId:
        """The null id, which no server knows, if the namespace is not there."""
        if name.startswith("nsu="):
            uri, _, rest = name[4:].partition(";")
            if uri not in self._namespaces:
                return ua.NodeId()
            name = f"ns={self._namespaces.index(uri)};{rest}"
        return ua.NodeId.from_string(name)


def _is_missing(value: ua.DataValue) -> bool:
    return value.StatusCode is not None and value.StatusCode.name in ("BadNodeIdUnknown", "BadNodeIdInvalid")


def _chunks(names: Iterable[T]) -> Iterator[list[T]]:
    listed = list(names)
    return (listed[start : start + _NODES_PER_CALL] for start in range(0, len(listed), _NODES_PER_CALL))

"""The service through HTTP and WebSocket, beside a bare FastAPI echo route: python -m bench.service

The sensor has 10 inputs and a full budget. The load comes from this process, on loopback.
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count

import numpy as np
import orjson
import uvloop
from fastapi import FastAPI
from websockets.asyncio.client import connect

from bench.tables import table
from softgauge.core.state import model_file
from tests.plants import NOISE, Plant, feed, sensor, wandering
from tests.servers import RedisServer, Service

SECONDS, CONNECTIONS, TRAINING_ROWS, ROWS = 3, 32, 2000, 600_000

echo = FastAPI()


@echo.post("/echo")
async def echoed(body: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    return body


@echo.get("/readyz")
async def ready() -> None:
    return None


async def http_rate(port: int, path: str, body: Callable[[], bytes], connections: int) -> float:
    """Requests a second. Plain sockets, since an HTTP client in Python would be the slower side."""
    deadline, answered = time.perf_counter() + SECONDS, count()

    async def load() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()
        while time.perf_counter() < deadline:
            content = body()
            writer.write(head + b"Content-Length: %d\r\n\r\n" % len(content) + content)
            headers = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(headers.split(b"content-length: ")[1].split(b"\r")[0]))
            if not headers.startswith(b"HTTP/1.1 200") or b'"reason":' in reply:
                raise RuntimeError(reply)
            next(answered)
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(load() for _ in range(connections)))
    return next(answered) / (time.perf_counter() - started)


async def stream_rate(url: str, body: Callable[[], bytes]) -> float:
    """Messages a second, with four under way."""
    async with connect(url, proxy=None, compression=None) as stream:
        for _ in range(4):
            await stream.send(body())
        started, answered = time.perf_counter(), 0
        while time.perf_counter() < started + SECONDS:
            if orjson.loads(await stream.recv())["rejected"]:
                raise RuntimeError("samples were rejected")
            await stream.send(body())
            answered += 1
        return answered / (time.perf_counter() - started)


def rates(service: Service, plant: Plant, question: bytes) -> Iterator[tuple[str, float]]:
    sent = TRAINING_ROWS

    def batches(size: int) -> Callable[[], bytes]:
        def body() -> bytes:
            nonlocal sent
            sent += size
            return orjson.dumps(plant.items(sent - size, sent))

        return body

    port = service.port
    yield "What-if", uvloop.run(http_rate(port, "/v1/sensors/s/predict", lambda: question, CONNECTIONS))
    yield "One durable sample a request", uvloop.run(http_rate(port, "/v1/samples", batches(1), CONNECTIONS))
    yield "Batches of 100, REST", 100 * uvloop.run(http_rate(port, "/v1/samples", batches(100), 1))
    yield "Batches of 100, WebSocket", 100 * uvloop.run(stream_rate(service.stream_url, batches(100)))


def main() -> None:
    rng = np.random.default_rng(0)
    inputs = wandering(rng, ROWS, 10)
    truth = np.sin(inputs[:, 0]) + inputs[:, 1:4].sum(axis=1)
    plant = Plant(inputs, truth, truth + NOISE * rng.normal(size=ROWS), [f"T{column}" for column in range(10)])
    trained = sensor(inputs=plant.tags)
    feed(trained, plant.events(0, TRAINING_ROWS))
    question = orjson.dumps({"values": plant.items(0)[0]["values"]})
    with tempfile.TemporaryDirectory() as folder:
        peer = Service(folder)
        peer.command = [sys.executable, "-m", "uvicorn", "bench.service:echo", "--no-access-log", f"--port={peer.port}"]
        with peer:
            reference = uvloop.run(http_rate(peer.port, "/echo", lambda: question, CONNECTIONS))
        rows = [["FastAPI echo", "", round(reference), "1"]]
        for store in ("SQLite", "Redis"):
            with ExitStack() as stack:
                url = stack.enter_context(RedisServer(folder)).url if store == "Redis" else None
                service = stack.enter_context(Service(folder, url))
                service.call("PUT", "/v1/sensors/s/model", content=model_file(trained.state()))
                found = rates(service, plant, question)
                rows += [[work, store, round(rate), f"{rate / reference:.2f}"] for work, rate in found]
    print(table(["Work", "Store", "Requests or samples a second", "Of the echo's rate"], rows))


if __name__ == "__main__":
    main()

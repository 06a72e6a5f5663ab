"""Small simulated plants, and ways to drive a sensor with them."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from softgauge.core.events import GOOD, Lab, Samples
from softgauge.core.sensor import Sensor
from softgauge.core.spec import Spec
from softgauge.core.times import MINUTE, format_time
from softgauge.service.clock import now

START = 1_700_000_040_000_000
TAGS = ["FI101", "PI102", "TI103"]
NOISE = 0.05


def spec(**extra):
    return {"target": "AI401", "period": "1min", "inputs": TAGS} | extra


def sensor(**extra):
    return Sensor(Spec.model_validate(spec(**extra)))


def wandering(rng, rows, columns, memory=0.9):
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(rows, columns)), axis=0)


@dataclass
class Plant:
    inputs: np.ndarray
    truth: np.ndarray
    labs: np.ndarray
    tags: list
    start: int = START

    @classmethod
    def simulate(cls, rows, seed=0, start=START):
        """FI101 has a gain of +0.2, PI102 of about −0.1, and TI103 hardly matters."""
        rng = np.random.default_rng(seed)
        z = wandering(rng, rows, 3)
        truth = 50 + 2 * z[:, 0] - 0.5 * z[:, 1] + 0.3 * np.sin(z[:, 0]) * z[:, 1] + 0.01 * z[:, 2]
        return cls(z * (10, 5, 2) + (100, 400, 250), truth, truth + NOISE * rng.normal(size=rows), TAGS, start)

    def time(self, row):
        return self.start + row * MINUTE

    def samples(self, start, stop=None):
        rows = np.arange(start, start + 1 if stop is None else stop)
        return Samples(self.tags, self.time(rows), self.inputs[rows], np.full(self.inputs[rows].shape, GOOD, np.uint8))

    def lab(self, row, value=None):
        return Lab(f"L{row}", self.time(row), float(self.labs[row] if value is None else value))

    def events(self, start, stop, every=2, delay=3):
        for row in range(start, stop):
            yield self.samples(row)
            if row >= delay and (row - delay) % every == 0:
                yield self.lab(row - delay)

    def items(self, start, stop=None):
        """As JSON."""
        return [
            {
                "time": format_time(self.time(row)),
                "values": dict(zip(self.tags, self.inputs[row].tolist(), strict=True)),
            }
            for row in range(start, start + 1 if stop is None else stop)
        ]


def feed(sensor, events):
    """Gives the bands of the estimates issued, by time."""
    issued = {}
    for event in events:
        for run in sensor.apply(event).estimates:
            issued |= zip(run.times.tolist(), run.bands.tolist(), strict=True)
    return issued


def bands(sensor, events):
    return np.array(list(feed(sensor, events).values()))


def trained(plant, rows=200, **extra):
    live = sensor(**extra)
    feed(live, plant.events(0, rows))
    return live


def outcome(sensor, id):
    return sensor.desk.ledger.by_id[id].verdict.outcome


def recent_plant(rows, seed=0):
    """Its last row is now."""
    return Plant.simulate(rows, seed, (now() // MINUTE - rows + 1) * MINUTE)


def lab_body(lab):
    return {"time": format_time(lab.time), "value": lab.value}


def post(service, plant, start, stop, names=("s",), every=4):
    """Samples in small batches, each followed by a lab for its first row."""
    for row in range(start, stop, every):
        service.call("POST", "/v1/samples", plant.items(row, min(row + every, stop)))
        for name in names:
            service.call("PUT", f"/v1/sensors/{name}/labs/L{row}", lab_body(plant.lab(row)))


def as_posted(plant, start, stop, every=4):
    """The events that `post` makes."""
    for row in range(start, stop, every):
        yield from (plant.samples(row, min(row + every, stop)), plant.lab(row))


def values_of(estimates):
    return np.array([[item["value"], item["lower"], item["upper"]] for item in estimates], float)

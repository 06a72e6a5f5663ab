"""Runs every compiled loop once, so that no live request pays for compiling it or loading it."""

import numpy as np

from softgauge.core.events import GOOD, Samples
from softgauge.core.sensor import Sensor
from softgauge.core.spec import Spec
from softgauge.core.times import SECOND


def compile_everything() -> None:
    learner = {"budget": 2}  # Small enough that labs are unlearned too.
    sensor = Sensor(Spec.model_validate({"target": "y", "period": "1s", "inputs": ["a", "b"], "learner": learner}))
    values = np.arange(15.0).reshape(5, 3) ** 2
    sensor.apply(Samples(["a", "b", "y"], np.arange(5) * SECOND, values, np.full(values.shape, GOOD, np.uint8)))
    Sensor.restore(sensor.state())

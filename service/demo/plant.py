"""A simulated fuel-gas system of a cracking plant.

The plant's own methane and hydrogen fill a drum, from which the furnaces draw. In an upset that
off-gas falls away, the pressure sags, and a controller makes it up with LPG. Each gas is conserved in
the well-mixed drum, and the pressure follows from the ideal-gas law. The furnaces' controllers hold
their heat duty, so they draw less of a richer gas. A calorimeter reports late and with noise.

In the second regime the LPG is mostly butane, the off-gas has less hydrogen and the duty is higher. No tag
shows these: the same readings then mean another heating value.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from softgauge.core.arrays import Floats

TAGS = {"FI101": "Nm3/h", "PI102": "kPa", "PI103": "kPa"}  # Fuel-gas flow, drum pressure, LPG pressure
TARGET, UNIT = "AI401", "MJ/Nm3"
PERIOD = 2  # Seconds, like all times here
CALORIMETER_CYCLE, CALORIMETER_DELAY = 30, 60

# Hydrogen, methane, propane, butane.
_HEATING_VALUES = np.array([10.8, 35.8, 91.2, 118.6])  # MJ/Nm³, lower
_ATMOSPHERE = 101.325  # kPa
_DRUM_VOLUME = 90.0  # m³, headers included
_NORMAL_OVER_DRUM_TEMPERATURE = 273.15 / 303.15
_DUTY = 170.0  # MJ/s
_MAKE_UP_BELOW = 400.0  # kPa, gauge
_MAKE_UP_GAIN = 0.012  # Nm³/s for each kPa below that
_EXPORT_ABOVE, _EXPORT_GAIN = 410.0, 0.03
_LPG_SUPPLY, _LPG_LINE_LOSS = 780.0, 450.0  # kPa, and kPa for the square of Nm³/s
_FIRING_RESPONSE = 20.0
_METER_NOISE = np.array([25.0, 0.3, 1.0])
_CALORIMETER_NOISE = 0.15


@dataclass(frozen=True)
class Reading:
    tags: Floats
    heating_value: float
    """The truth, which no instrument shows."""
    calorimeter: float
    """What the calorimeter will report if it draws gas now."""


class FuelGasPlant:
    def __init__(self, in_second_regime: Callable[[int], bool], seed: int = 0) -> None:
        self.seconds = 0
        self._in_second_regime, self._random = in_second_regime, np.random.default_rng(seed)
        normal_volume = _DRUM_VOLUME * _NORMAL_OVER_DRUM_TEMPERATURE * (1 + _MAKE_UP_BELOW / _ATMOSPHERE)
        self._held = normal_volume * np.array([0.2, 0.8, 0, 0])  # Nm³ of each gas in the drum
        self._draw = _DUTY / (self._held @ _HEATING_VALUES / normal_volume)  # Nm³/s
        self._wander = np.zeros(4)  # Of the duty, the off-gas flow, its hydrogen and the LPG supply
        self._shortfall = self._upset = 0.0

    def step(self) -> Reading:
        """Advance by one period."""
        random, second = self._random, self._in_second_regime(self.seconds)
        self.seconds += PERIOD
        memory = np.exp(-PERIOD / np.array([1800, 400, 1200, 900]))
        self._wander = memory * self._wander + np.sqrt(1 - memory**2) * random.normal(size=4)
        duty, flow, hydrogen, supply = self._wander * (0.012, 0.03, 0.015, 8.0)
        if random.random() < PERIOD / (240 if self._upset else 360):
            self._upset = 0.0 if self._upset else random.uniform(0.15, 0.4)
        self._shortfall += (self._upset - self._shortfall) * PERIOD / 40
        hydrogen += 0.14 if second else 0.2
        off_gas = 5.8 * (1 + flow) * (1 - self._shortfall) * np.array([hydrogen, 1 - hydrogen, 0, 0])

        total = self._held.sum()
        pressure = _ATMOSPHERE * (total / (_DRUM_VOLUME * _NORMAL_OVER_DRUM_TEMPERATURE) - 1)
        heating_value = float(self._held @ _HEATING_VALUES / total)
        make_up = max(_MAKE_UP_BELOW - pressure, 0) * _MAKE_UP_GAIN
        export = max(pressure - _EXPORT_ABOVE, 0) * _EXPORT_GAIN
        self._draw += (_DUTY * (1 + duty + 0.04 * second) / heating_value - self._draw) * PERIOD / _FIRING_RESPONSE
        lpg = make_up * np.array([0, 0, 0.2, 0.8] if second else [0, 0, 0.9, 0.1])
        self._held += PERIOD * (off_gas + lpg - (self._draw + export) * self._held / total)

        tags = np.array([3600 * self._draw, pressure, _LPG_SUPPLY + supply - _LPG_LINE_LOSS * make_up**2])
        calorimeter = heating_value + _CALORIMETER_NOISE * random.normal()
        return Reading(tags + _METER_NOISE * random.normal(size=3), heating_value, calorimeter)

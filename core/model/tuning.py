import numpy as np
from softgauge.core.arrays import Floats
from softgauge.core.kernels import *
from softgauge.core.values import Value


class Tuning(Value):
    origin: int
    period: int
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    ym: float
    ys: float
    kernel: AnyKernel
    noise: float
    C: float
    epsilon: float
    ridge: float

    @property
    def width(self):
        return len(self.centre) * 4 + 1

    def points(self, features, times):
        z = (
            np.nan_to_num((features - np.array(self.centre)) / np.array(self.scale))
            .clip(-8, 8)
            .reshape(len(times), -1)
        )
        return np.c_[z, (times - self.origin) / self.period]

    def warp(self, y):
        return (y - self.ym) / self.ys

    def unwarp(self, y):
        return y * self.ys + self.ym


def tune(spec, features, times, values, previous):
    d = features.shape[1] * features.shape[2]
    w = (1 / d,) * d + (0,)
    k = (
        Linear(weights=w)
        + 0.3 * RBF(weights=w, gamma=0.2)
        + 0.05 * Exponential(weights=(0,) * d + (1,), gamma=0.02)
        + 3
    )
    s = np.nan_to_num(features[:, 0]).std(0)
    return Tuning(
        origin=int(times[0]),
        period=spec.period,
        centre=np.nan_to_num(features[:, 0]).mean(0),
        scale=np.where(s > 0, s, 1e30),
        ym=values.mean(),
        ys=values.std() or 1,
        kernel=k,
        noise=0.01,
        C=20,
        epsilon=0.01,
        ridge=0.01,
    )

"""The pure part of softgauge: models and sensors, with no I/O, clock or thread."""

from softgauge.core.kernels import RBF, Constant, Exponential, Kernel, Linear, Matern, Polynomial
from softgauge.core.learners.svr import OnlineSVR

__all__ = ["RBF", "Constant", "Exponential", "Kernel", "Linear", "Matern", "OnlineSVR", "Polynomial"]

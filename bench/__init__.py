"""Benchmarks. Run each from the checkout, as `python -m bench.NAME`."""

import os

# BLAS reads this once, when numpy loads. With one thread, times compare methods and not core counts.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

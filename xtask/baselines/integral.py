"""Sums the benchmark formula over [1, 1000] by the midpoint rule, with NumPy or with Numba.

`cargo xtask compare kernel` runs it with the library and the depth. It prints the value and the seconds of
CPU time that the sum took.
"""

import argparse
import math
import time
from collections.abc import Callable

import numba
import numpy as np

FROM, TO = 1.0, 1000.0

# Arrays of this many points stay in the cache, which suits NumPy better than one large array.
CHUNK = 8192


def array_sum(count: int) -> float:
    width = (TO - FROM) / count
    total = 0.0
    for start in range(0, count, CHUNK):
        x = FROM + np.arange(start + 0.5, min(start + CHUNK, count)) * width
        wave = 0.5 * np.cos(x) ** 2 * np.sin(np.sqrt(x))
        damped = np.sin(3 * x) * np.exp(-x / 500)
        total += float(np.sum(wave + damped + np.log(1 + x * x) / x))
    return total * width


def loop_sum(count: int) -> float:
    width = (TO - FROM) / count
    total = 0.0
    for panel in range(count):
        x = FROM + (panel + 0.5) * width
        wave = 0.5 * math.cos(x) ** 2 * math.sin(math.sqrt(x))
        damped = math.sin(3 * x) * math.exp(-x / 500)
        total += wave + damped + math.log(1 + x * x) / x
    return total * width


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("library", choices=["numpy", "numba"])
    parser.add_argument("depth", type=int)
    arguments = parser.parse_args()

    midpoint_sum: Callable[[int], float] = array_sum
    if arguments.library == "numba":
        midpoint_sum = numba.njit(fastmath=True, error_model="numpy")(loop_sum)
    midpoint_sum(1)  # Numba compiles on the first call, which stays off the clock.

    started = time.process_time()
    value = midpoint_sum(2**arguments.depth)
    print(value, time.process_time() - started)


if __name__ == "__main__":
    main()

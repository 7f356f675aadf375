"""Prints true values of the special functions: a formula, x, the value, and its stated error."""

import random
from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 50
random.seed(1)
EPSILON = 2.0**-52


def scale(low: float, high: float) -> float:
    return float(10 ** random.uniform(low, high))


def row(formula: str, x: float, truth: mp.mpf, units: float, size: mp.mpf | None = None) -> None:
    if 1e-300 < abs(truth) < 1e300:
        allowed = units * EPSILON * abs(size or truth)
        print(f"{formula}\t{x!r}\t{float(truth)!r}\t{float(allowed):.2e}")


SIMPLE: list[tuple[str, Callable[[float], mp.mpf], int, Callable[[], float]]] = [
    ("asinh", mp.asinh, 2, lambda: random.choice([-1, 1]) * scale(-9, 9)),
    ("acosh", mp.acosh, 2, lambda: 1 + scale(-15, 3)),
    ("atanh", mp.atanh, 2, lambda: 1 - scale(-15, 0.3)),
    ("erfc", mp.erfc, 4, lambda: scale(-1, 1.45) - 2),
    ("gamma", mp.gamma, 8, lambda: random.choice([-1, 1]) * scale(-3, 2.23)),
    ("lgamma", mp.loggamma, 4, lambda: scale(-3, 6)),
    ("ellipk", mp.ellipk, 4, lambda: 1 - scale(-16, 20)),
    ("ellipe", mp.ellipe, 32, lambda: 1 - scale(-16, 20)),
]
for name, function, units, draw in SIMPLE:
    for x in [draw() for _ in range(20)]:
        row(f"{name}(x)", x, function(x), units)

for _ in range(20):
    x = -scale(-2, 2)
    truth = mp.log(abs(mp.gamma(x)))
    row("lgamma(x)", x, truth, 4, max(abs(truth), 32))
    a, x = scale(-3, 3), scale(-3, 5)
    row(f"beta({a!r}, x)", x, mp.beta(a, x), 128 + 16 * abs(mp.log(mp.beta(a, x))))

for order in [0, 1, 2, 0.001, 0.25, 0.5, 0.999, 7.3, 60, 250.5, 999.5, -3, -0.3, -4.5]:
    turn = abs(order) + 1
    for x in [scale(-200, -3), scale(-3, 0), 1.0, scale(0, 0.5), 0.7 * turn, 1.1 * turn, 9 * turn]:
        options = {"maxprec": 30000, "maxterms": 50000} if order > 100 else {}
        j, y = mp.besselj(order, x, **options), mp.bessely(order, x, **options)
        i, k = mp.besseli(order, x, **options), mp.besselk(order, x, **options)
        units, modulus = int(24 + 2 * abs(order)), mp.hypot(j, y)
        is_mixed = order < 0 and order != int(order)
        row(f"besselj({order}, x)", x, j, units, modulus if x > turn or is_mixed else j)
        row(f"bessely({order}, x)", x, y, units, modulus)
        row(f"besseli({order}, x)", x, i, units, abs(i) + k if is_mixed else i)
        row(f"besselk({order}, x)", x, k, units)

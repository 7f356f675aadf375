"""Prints true values: a formula, x, the nearest double, and how many ULP the truth lies above it."""

import math
import random

import mpmath as mp

mp.mp.prec = 1200
random.seed(1)

HUGE, TINY = 1.7976931348623157e308, 5e-324
# Doubles that lie very close to a multiple of pi/2, and the ends of the fast reduction.
ANGLES = [math.pi, math.pi / 2, 45.553093477052, 355.0, 6381956970095103 * 2.0**797]
ANGLES += [29 * 2**19 * math.pi / 2, 2.0**26 - 0.5, 2.0**26, 1e22, -HUGE]
NEAR_ONE = [1 - 2**-53, 1 + 2**-52, 0.7071067811865475, 1.4142135623730951, HUGE]

# Each has a range to draw from, and arguments that are hard for it.
CASES = [
    ("sin(x)", mp.sin, (-40, 40), ANGLES),
    ("cos(x)", mp.cos, (-40, 40), ANGLES),
    ("tan(x)", mp.tan, (-40, 40), ANGLES),
    ("asin(x)", mp.asin, (-1, 1), [1.0, 1 - 2**-53]),
    ("acos(x)", mp.acos, (-1, 1), [-1.0, 1 - 2**-53]),
    ("atan(x)", mp.atan, (-4, 4), [HUGE]),
    ("atan2(x, -3)", lambda x: mp.atan2(x, -3), (-9, 9), [HUGE]),
    ("sinh(x)", mp.sinh, (-2, 2), [22.0, 710.4]),
    ("cosh(x)", mp.cosh, (-2, 2), [707.9, -710.4]),
    ("tanh(x)", mp.tanh, (-1.2, 1.2), [0.875, 0.8749999, 18.0, 353.0, -700.0]),
    ("exp(x)", mp.exp, (-40, 40), [707.99, -707.99, 709.78, -720.0, -745.0]),
    ("ln(x)", mp.log, (0, 3), NEAR_ONE),
    ("log2(x)", lambda x: mp.log(x, 2), (0, 3), NEAR_ONE),
    ("log10(x)", mp.log10, (0, 3), NEAR_ONE),
    ("sqrt(x)", mp.sqrt, (0, 9), [HUGE]),
    ("cbrt(x)", lambda x: mp.sign(x) * mp.cbrt(abs(x)), (-9, 9), [HUGE]),
    ("erf(x)", mp.erf, (-3, 3), [5.9]),
    ("x^1.7", lambda x: x ** mp.mpf(1.7), (0, 9), [1e180, 1e-185]),
    ("1.3^x", lambda x: mp.mpf(1.3) ** x, (-99, 99), [2700.0, -2800.0]),
]
for n in (3, 4, 5, 13, 64, 65, -1, -2, -7, -64):
    extremes = [1.1 * 2 ** (power / abs(n)) for power in (-1010, -890, 890, 1010)]
    CASES.append((f"x^({n})", lambda x, n=n: x**n, (-3, 3), extremes))
for n in (6, 7, 8):
    extremes = [1.1 * 2 ** (power / n) for power in (-1070, -1022, 1022)]
    CASES.append((f"x^({n})", lambda x, n=n: x**n, (-3, 3), extremes))

# Where the vector code changes its method, and the worst that sweeps of a million points found.
CASES += [
    ("tan(x)", mp.tan, (0.7, 1.2), [math.pi / 4, 1.1070433621691018, 1851.499815059106]),
    ("asin(x)", mp.asin, (0.49, 0.55), [0.5, 0.5 + 2**-53, 0.5203036344309564]),
    ("acos(x)", mp.acos, (-0.55, -0.49), [0.5, -0.5, 0.5637021146333265]),
    ("atan(x)", mp.atan, (0.5, 0.6), [0.55, 0.5638845268902575, 2.0156, 2.0157, -1e160]),
    ("sinh(x)", mp.sinh, (0.9, 1.5), [1.0, 1 - 2**-53, -1.4407898165959645, 707.9]),
    ("erf(x)", mp.erf, (0.9, 1.1), [1.0, 1 + 2**-52, 0.968920639274585, -6.0, HUGE]),
    ("cbrt(x)", mp.cbrt, (0, 1e30), [1e-290, 9e-291, 1e290, 2e290]),
    ("x^-7.9", lambda x: x ** mp.mpf(-7.9), (1, 1.04), [1 + 2**-7, 2e-35, 9e34, 2e35]),
    ("x^24.5", lambda x: x ** mp.mpf(24.5), (0.69, 0.73), [1.414, 3e12, 3e-13]),
    ("2^x", lambda x: 2**x, (-99, 99), [1021.0, 1023.5, -1021.0, -1070.5]),
    ("x^x", lambda x: x**x, (0, 40), [22.7, 143.0]),
    ("log2(x)", lambda x: mp.log(x, 2), (0.98, 1.02), [1 + 2**-7, 1 - 2**-8, 9e279, 2e-280]),
    ("log10(x)", mp.log10, (0.98, 1.02), [1 + 2**-7, 1 - 2**-8, 9e279, 2e-280]),
]

for formula, function, (low, high), hard in CASES:
    for x in [random.uniform(low, high) for _ in range(12)] + [TINY, 1e-300, 3e-9] + hard:
        truth = function(mp.mpf(x))
        nearest = float(truth)
        if math.isfinite(nearest):
            offset = float((truth - nearest) / math.ulp(nearest))
            print(f"{formula}\t{x!r}\t{nearest!r}\t{offset:.3f}")

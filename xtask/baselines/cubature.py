"""Prints SciPy's value of an integral and its median seconds, at the default tolerance.

The arguments are a formula, and a range such as `y=0..x` for each variable, outermost first.
"""

import math
import statistics
import sys
import timeit
from collections.abc import Callable

from scipy import integrate

ROUNDS = 5


def function(variables: list[str], formula: str) -> Callable[..., float]:
    source = f"lambda {', '.join(variables)}: {formula.replace('^', '**')}"
    compiled: Callable[..., float] = eval(source, vars(math).copy())
    return compiled


def main() -> None:
    formula, *axes = sys.argv[1:]
    variables: list[str] = []
    bounds: list[float | Callable[..., float]] = []
    for axis in axes:
        name, ends = axis.split("=")
        for end in ends.split(".."):
            bound = function(variables, end)
            bounds.append(bound if variables else bound())
        variables.append(name)
    rule = integrate.dblquad if len(axes) == 2 else integrate.tplquad
    integrand = function(variables[::-1], formula)
    value, _ = rule(integrand, *bounds)
    seconds = timeit.repeat(lambda: rule(integrand, *bounds), repeat=ROUNDS, number=1)
    print(value, statistics.median(seconds))


if __name__ == "__main__":
    main()

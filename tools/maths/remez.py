"""Minimax polynomials, by Remez's exchange algorithm on a grid."""

from collections.abc import Callable
from itertools import count, groupby
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

Real = Any
Function = Callable[[Real], Real]

# Even, so that no point is the middle of the interval, where a function may be 0 / 0.
GRID_POINTS = 600
MAX_EXCHANGES = 30


def minimax(
    function: Function, weight: Function, ends: tuple[Real, Real], goal: Real
) -> list[Real]:
    """The shortest polynomial p with weight * |p - function| under goal, lowest power first."""
    low, high = map(mp.mpf, ends)
    angles = (mp.pi * (at + 0.5) / GRID_POINTS for at in range(GRID_POINTS))
    grid = [(low + high) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles]
    samples = [(x, function(x), abs(weight(x))) for x in grid]
    return next(fit for terms in count(1) if (fit := best_fit(samples, terms, goal)))


def best_fit(samples: list[tuple[Real, Real, Real]], terms: int, goal: Real) -> list[Real] | None:
    """The minimax polynomial with that many terms, if it meets the goal."""
    reference = [len(samples) * (2 * at + 1) // (2 * terms + 2) for at in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        points = [samples[at] for at in reference]
        rows = [
            [x**power for power in range(terms)] + [(-1) ** row / weight]
            for row, (x, _, weight) in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(rows, [value for _, value, _ in points])
        # No polynomial of this length does better than an error that alternates.
        if abs(level) > goal:
            return None
        errors = [weight * (mp.polyval(coefficients[::-1], x) - y) for x, y, weight in samples]
        if max(map(abs, errors)) < 1.001 * abs(level):
            return list(coefficients)
        reference = alternating_peaks(errors, terms + 1)
    raise ArithmeticError("the exchange does not converge")


def alternating_peaks(errors: list[Real], wanted: int) -> list[int]:
    """The places of the largest errors, with signs that alternate."""
    runs = groupby(range(len(errors)), key=lambda at: errors[at] > 0)
    peaks = [max(run, key=lambda at: abs(errors[at])) for _, run in runs]
    while len(peaks) > wanted:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks

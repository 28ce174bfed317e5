"""The prior of how much a scenario takes, as masses on cells of the loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from kingpost.inference import Marginal

LARGEST_LOSS, LARGEST_GAIN = 0.9999, 0.9
LEAST_LEFT = 1e-8
GONE = 0.999
"""Losses from here on stand for a member that is no longer there."""
_EDGES = np.array(
    [
        *(-LARGEST_GAIN, -0.5, -0.25, -0.1, 0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6),
        *(0.7, 0.78, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.996, GONE, LARGEST_LOSS),
    ]
)
CELLS = len(_EDGES) - 1
# By judgement: no survey of the sizes of damage is known to us.
_EVEN = 0.15  # of mild losses, spread evenly; the rest fall off as the square of what is left
_STIFFENED = 0.04  # a repair, or a baseline and data that were exchanged
_WIDEST_SCORE = 4.0  # deviations of a stated prior that the cells cover
_TRACE = 1e-6  # of width, kept by cells that the limits have closed


@dataclass(frozen=True, eq=False)
class Severity:
    """`masses` add up to one, and lie between `edges`."""

    edges: np.ndarray
    masses: np.ndarray


def weakening(severe: float, gone: float) -> Severity:
    """Small losses are the likelier, but these shares are severe, or total."""
    losses = _EDGES.clip(0, GONE)
    mild = (1 - _EVEN) * (1 - (1 - losses) ** 3) + _EVEN * losses
    weakened = (1 - severe - gone) * mild + severe * np.log1p(-losses) / np.log1p(-GONE)
    masses = (1 - _STIFFENED) * np.diff(weakened + gone * (_EDGES > GONE))
    masses += _STIFFENED * np.diff((1 + _EDGES.clip(max=0)) ** 2)
    return Severity(_EDGES, masses / masses.sum())


def between(
    least: float, most: float, spacing: Callable[..., np.ndarray] = np.linspace
) -> Severity:
    """Even between two losses, or in their logarithm with `np.geomspace`."""
    return Severity(spacing(least, most, CELLS + 1), np.full(CELLS, 1 / CELLS))


def by_decades(least: float, most: float) -> Severity:
    """Even in the logarithm of the stiffness left, between two losses."""
    return Severity(1 - np.geomspace(1 - least, 1 - most, CELLS + 1), np.full(CELLS, 1 / CELLS))


def stated(stiffness: Marginal) -> Severity:
    """A study's own prior on the stiffness left."""
    scores = np.linspace(_WIDEST_SCORE, -_WIDEST_SCORE, CELLS + 1)
    edges = np.clip(1 - stiffness.value(scores), -LARGEST_GAIN, LARGEST_LOSS - _TRACE)
    masses = -np.diff(ndtr(scores))
    return Severity(edges + np.linspace(0, _TRACE, CELLS + 1), masses / masses.sum())

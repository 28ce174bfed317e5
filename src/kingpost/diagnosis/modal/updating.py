"""Fit the exact model for one set of suspects by Gauss-Newton, and weigh it by Laplace's method.

The spreads are learned with the fit. Whatever a set leaves unexplained therefore costs it
evidence, and widens its answer.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import lsq_linear

from kingpost.diagnosis.modal.comparison import Comparison, Linearised, Match, Point, residuals
from kingpost.diagnosis.modal.sets import Quadratic, scores
from kingpost.diagnosis.modal.weighting import Weighting, better_ratios, weigh

_SETTLED = 0.15
_MOST_STEPS = 40


@dataclass(frozen=True)
class Fit:
    """`score` is the log of prior times evidence; `height` leaves out the suspects' share in it."""

    chosen: tuple[int, ...]
    point: Point
    unknowns_sd: np.ndarray
    ratios: np.ndarray
    likelihood: Quadratic
    height: float
    score: float
    solves: int


@dataclass(frozen=True)
class _Local:
    """The model made linear at a point, under one weighting, with the suspects `which` free."""

    comparison: Comparison
    which: np.ndarray
    point: Point
    matches: list[Match]
    linear: Linearised
    weighting: Weighting

    @cached_property
    def optimum(self) -> tuple[Point, np.ndarray]:
        return self.solve(self.linear.target, self.point)

    @cached_property
    def misfit(self) -> float:
        """Infinite while a suspect outside the set is still damaged."""
        if np.delete(self.point.sizes, self.which).any():
            return np.inf
        return self.weighting.misfit(self.point, residuals(self.matches))

    @cached_property
    def unreached(self) -> float:
        """The log evidence that the linear model promises beyond this point."""
        best, pull = self.optimum
        promised = pull @ (self.linear.target - self.linear.by_size @ best.sizes)
        return max(self.misfit - promised, 0.0) / 2

    @property
    def height(self) -> float:
        return self.weighting.log_height - self.misfit / 2

    def solve(self, target: np.ndarray, near: Point) -> tuple[Point, np.ndarray]:
        """The linear model's best point, and the residuals there times the inverse covariance."""
        suspects, which, sizes = self.comparison.suspects, self.which, np.zeros(len(near.sizes))
        if len(which):
            white = self.weighting.whiten(np.column_stack([target, self.linear.by_size[:, which]]))
            # A suspect that the data hardly see stays near where it is.
            hold = 0.3 / (np.abs(near.sizes[which]) + suspects.traits.typical_size[which])
            design = np.vstack([white[:, 1:], np.diag(hold)])
            wanted = np.concatenate([white[:, 0], hold * near.sizes[which]])
            sizes[which] = lsq_linear(design, wanted, suspects.limits(which), "bvls").x
        pull = self.weighting.solve(target - self.linear.by_size @ sizes)
        return Point(self.weighting.variances * (pull @ self.linear.by_unknown), sizes), pull


def fit(
    comparison: Comparison,
    chosen: tuple[int, ...],
    point: Point,
    ratios: np.ndarray,
    hopeless: float = -np.inf,
) -> Fit:
    """Start from any point. The fit gives up once it cannot reach the height `hopeless`."""
    which, solves, heights = np.array(chosen, int), 1, []
    local = _localise(comparison, which, point, comparison.match(point), ratios)
    for step in range(_MOST_STEPS):
        ratios, gain = better_ratios(comparison, local.linear, local.weighting, local.optimum[1])
        ahead = local.unreached + gain
        heights.append(local.height)
        stalled = step > 3 and max(heights[-3:]) < max(heights[:-3]) + _SETTLED
        if stalled and ahead < 10 * _SETTLED:
            break
        if ahead < _SETTLED or (step > 1 and local.height + 3 * ahead < hopeless):
            break
        if gain > _SETTLED / 2:
            local = replace(local, weighting=weigh(comparison, local.linear, ratios))
        if local.unreached > _SETTLED / 2:
            point, matches, tries = _step(local)
            solves += tries
            if point is not local.point:
                local = _localise(comparison, which, point, matches, local.weighting.ratios)
            elif gain < _SETTLED:
                break
    return _conclude(local, chosen, solves * len(comparison.records))


def linear_likelihood(comparison: Comparison, point: Point, ratios: np.ndarray) -> Quadratic:
    """The likelihood of every suspect's size near a point, with nothing fitted."""
    none = np.zeros(0, int)
    return _quadratic(_localise(comparison, none, point, comparison.match(point), ratios))


def _localise(
    comparison: Comparison,
    which: np.ndarray,
    point: Point,
    matches: list[Match],
    ratios: np.ndarray,
) -> _Local:
    linear = comparison.linearise(point, matches)
    return _Local(comparison, which, point, matches, linear, weigh(comparison, linear, ratios))


def _step(local: _Local) -> tuple[Point, list[Match], int]:
    """A point that the exact model fits better, or else the same one, and the tries that took."""
    linear, least, best = local.linear, local.misfit, (local.point, local.matches)
    trial = full = local.optimum[0]
    for attempt in range(6):
        tried = local.comparison.match(trial)
        if (value := local.weighting.misfit(trial, residuals(tried))) < least:
            least, best = value, (trial, tried)
        if best[0] is not local.point and (attempt or local.misfit - least > 1.6 * local.unreached):
            break
        if attempt == 0:
            # Precise data leave a narrow, curved valley. Solving again on the same slopes with the
            # exact residuals brings a full step back into it.
            target = linear.by_unknown @ trial.unknowns + linear.by_size @ trial.sizes
            trial = local.solve(target + residuals(tried), trial)[0]
        else:
            trial = local.point.toward(full, 0.4**attempt)
    return *best, attempt + 1


def _quadratic(local: _Local) -> Quadratic:
    weighting = local.weighting
    target, by_size = weighting.whiten(local.linear.target), weighting.whiten(local.linear.by_size)
    # What the linear model promised and the exact one did not deliver is not credited.
    constant = weighting.log_height - local.unreached - target @ target / 2
    return Quadratic(float(constant), target @ by_size, by_size.T @ by_size, local.point.sizes)


def _conclude(local: _Local, chosen: tuple[int, ...], solves: int) -> Fit:
    weighting, likelihood = local.weighting, _quadratic(local)
    sd = np.sqrt(weighting.variances * (1 - weighting.determined(local.linear.by_unknown)).clip(0))
    score = float(scores(likelihood, local.comparison.suspects, local.which[None])[0])
    return Fit(chosen, local.point, sd, weighting.ratios, likelihood, local.height, score, solves)

"""Fit the exact model for one set of suspects, by Gauss-Newton, and weigh it by Laplace's method.

The spreads of the nuisances and errors are learned with the fit, and so is a share of extra noise
for each mode. Whatever a set leaves unexplained therefore costs it evidence, and widens its answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import lsq_linear

from kingpost.diagnosis.comparison import Comparison, Linearised, Match, Point, residuals
from kingpost.diagnosis.sets import Quadratic, scores

MODE_NOISE = 0.25
"""The typical extra noise of a single mode, as a share of its stated noise."""
_LOG_RATIOS = np.linspace(-12, 24, 721)
_SETTLED = 0.2
_MOST_STEPS = 25


@dataclass(frozen=True)
class Fit:
    """`ratios` holds each spread's variance over its typical one, then each mode's."""

    chosen: tuple[int, ...]
    point: Point
    unknowns_sd: np.ndarray
    ratios: np.ndarray
    likelihood: Quadratic
    score: float
    solves: int


@dataclass(frozen=True)
class _Weighting:
    """The covariance of the residuals at some ratios, with and without the unknowns' share."""

    variances: np.ndarray
    errors: np.ndarray
    root: np.ndarray

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        return cho_solve((self.root, True), vectors, check_finite=False)

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        return solve_triangular(self.root, vectors, lower=True, check_finite=False)


def start_ratios(comparison: Comparison, spreads: Mapping[str, float]) -> np.ndarray:
    """Ratios with the spreads named set as given, and all others typical."""
    named = [(spreads.get(s.name, s.typical) / s.typical) ** 2 for s in comparison.spreads]
    learned = [spread.learned for spread in comparison.spreads]
    return np.concatenate([np.where(learned, named, 1), np.ones(comparison.mode_of_row[-1] + 1)])


def learned_spreads(comparison: Comparison, ratios: np.ndarray) -> dict[str, float]:
    pairs = zip(comparison.spreads, ratios, strict=False)
    return {spread.name: spread.typical * float(np.sqrt(ratio)) for spread, ratio in pairs}


def fit(comparison: Comparison, chosen: tuple[int, ...], point: Point, ratios: np.ndarray) -> Fit:
    """Start from any point; suspects outside `chosen` are made sound by the first step."""
    which = np.array(chosen, int)
    matches, solves = comparison.match(point), 1
    for step in range(_MOST_STEPS):
        linear = comparison.linearise(point, matches)
        weighting = _weigh(comparison, linear, ratios)
        best, pull = _optimum(comparison, linear, weighting, which, point, linear.target)
        misfit = _Misfit(weighting)
        now = misfit(point, residuals(matches))
        if np.delete(point.sizes, which).any():
            now = np.inf
        left = now - misfit(best, weighting.errors @ pull)
        better, gain = _better_ratios(comparison, linear, weighting, pull, ratios)
        if (left < _SETTLED and gain < _SETTLED / 2) or step == _MOST_STEPS - 1:
            break
        ratios = better
        if left >= _SETTLED:
            # The step is taken under the new ratios, which know better how far it can be trusted.
            weighting = _weigh(comparison, linear, ratios)
            moved, matches, used = _step(comparison, linear, weighting, which, point, matches)
            solves += used
            if moved is point and gain < _SETTLED / 2:
                break
            point = moved
    return _conclude(comparison, linear, weighting, chosen, point, ratios, max(left, 0), solves)


def linear_likelihood(comparison: Comparison, point: Point, ratios: np.ndarray) -> Quadratic:
    """The likelihood of every suspect's size near a point, with nothing fitted."""
    linear = comparison.linearise(point, comparison.match(point))
    return _quadratic(linear, _weigh(comparison, linear, ratios), point, 0.0)


class _Misfit:
    """Twice the negative log posterior of a point, given its residuals."""

    def __init__(self, weighting: _Weighting) -> None:
        self.variances = weighting.variances
        self.root = cholesky(weighting.errors, lower=True, check_finite=False)

    def __call__(self, point: Point, left: np.ndarray) -> float:
        white = solve_triangular(self.root, left, lower=True, check_finite=False)
        return float(white @ white + np.sum(point.unknowns**2 / self.variances))


def _variances(comparison: Comparison, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance for each spread, and the extra noise of each row's mode."""
    count = len(comparison.spreads)
    typical = np.array([spread.typical for spread in comparison.spreads])
    return typical**2 * ratios[:count], MODE_NOISE**2 * ratios[count:][comparison.mode_of_row]


def _own_noise(comparison: Comparison) -> np.ndarray:
    return comparison.noise * (comparison.mode_of_row[:, None] == comparison.mode_of_row)


def _weigh(comparison: Comparison, linear: Linearised, ratios: np.ndarray) -> _Weighting:
    variances, extra = _variances(comparison, ratios)
    split = len(comparison.nuisances)
    errors = comparison.noise + extra[:, None] * _own_noise(comparison)
    for variance, part in zip(variances[split:], linear.parts[split:], strict=True):
        errors += variance * part
    total = errors.copy()
    for variance, part in zip(variances[:split], linear.parts, strict=False):
        total += variance * part
    # Rounding in the large shared terms must not swamp the small difference between records.
    for matrix in errors, total:
        np.fill_diagonal(matrix, matrix.diagonal() + 1e-12 * total.diagonal())
    root = cholesky(total, lower=True, overwrite_a=True, check_finite=False)
    return _Weighting(variances[comparison.owners], errors, root)


def _optimum(
    comparison: Comparison,
    linear: Linearised,
    weighting: _Weighting,
    which: np.ndarray,
    near: Point,
    target: np.ndarray,
) -> tuple[Point, np.ndarray]:
    """The linear model's best point, and the residuals there times the inverse covariance."""
    suspects, sizes = comparison.suspects, np.zeros(len(near.sizes))
    if len(which):
        white = weighting.whiten(np.column_stack([target, linear.by_size[:, which]]))
        # A suspect that the data hardly see stays near where it is.
        hold = 0.3 / (np.abs(near.sizes[which]) + suspects.traits.typical_size[which])
        design = np.vstack([white[:, 1:], np.diag(hold)])
        wanted = np.concatenate([white[:, 0], hold * near.sizes[which]])
        sizes[which] = lsq_linear(design, wanted, suspects.limits(which), "bvls").x
    pull = weighting.solve(target - linear.by_size @ sizes)
    return Point(weighting.variances * (pull @ linear.by_unknown), sizes), pull


def _step(
    comparison: Comparison,
    linear: Linearised,
    weighting: _Weighting,
    which: np.ndarray,
    point: Point,
    matches: list[Match],
) -> tuple[Point, list[Match], int]:
    """A point that the exact model fits better, or else the same one."""
    misfit, stray = _Misfit(weighting), np.delete(point.sizes, which).any()
    least = np.inf if stray else misfit(point, residuals(matches))
    full = trial = _optimum(comparison, linear, weighting, which, point, linear.target)[0]
    best = point, matches
    for attempt in range(6):
        tried = comparison.match(trial)
        if (value := misfit(trial, residuals(tried))) < least:
            least, best = value, (trial, tried)
        if attempt and best[0] is not point:
            break
        if attempt == 0:
            # Precise data leave a narrow, curved valley. Solving again on the same slopes with the
            # exact residuals brings a full step back into it.
            target = linear.by_unknown @ trial.unknowns + linear.by_size @ trial.sizes
            target += residuals(tried)
            trial = _optimum(comparison, linear, weighting, which, trial, target)[0]
        else:
            trial = point.toward(full, 0.4**attempt)
    return *best, attempt + 1


def _log_hyperprior(log_ratios: np.ndarray) -> np.ndarray:
    """A half-Cauchy density on a standard deviation, per unit of log variance; zero at its peak."""
    return log_ratios / 2 - np.logaddexp(0, log_ratios) + np.log(2)


def _better_ratios(
    comparison: Comparison,
    linear: Linearised,
    weighting: _Weighting,
    pull: np.ndarray,
    ratios: np.ndarray,
) -> tuple[np.ndarray, float]:
    """One round of MacKay's fixed point for the ratios, and the evidence that it should gain."""
    lower = lapack.dpotri(weighting.root, lower=1)[0]
    inverse = lower + np.tril(lower, -1).T
    variances, extra = _variances(comparison, ratios)
    own, modes = extra[:, None] * _own_noise(comparison), comparison.mode_of_row
    # For each part: how many of its directions the data determine, and their sum of squares.
    counts = variances * [np.vdot(inverse, part) for part in linear.parts]
    squares = variances * [pull @ part @ pull for part in linear.parts]
    counts = np.append(counts, np.bincount(modes, np.einsum("ij,ij->i", inverse, own)))
    squares = np.append(squares, np.bincount(modes, pull * (own @ pull)))
    moves = _LOG_RATIOS - np.log(ratios)[:, None]
    gains = -counts[:, None] / 2 * moves - squares[:, None] / 2 * np.expm1(-moves)
    gains += _log_hyperprior(_LOG_RATIOS) - _log_hyperprior(np.log(ratios))[:, None]
    learned = np.ones(len(ratios), bool)
    learned[: len(variances)] = [spread.learned for spread in comparison.spreads]
    better = np.where(learned, np.exp(_LOG_RATIOS[gains.argmax(axis=1)]), 1.0)
    return better, float(gains.max(axis=1)[learned].clip(0).sum())


def _quadratic(linear: Linearised, weighting: _Weighting, point: Point, offset: float) -> Quadratic:
    target, by_size = weighting.whiten(linear.target), weighting.whiten(linear.by_size)
    volume = np.log(np.sqrt(2 * np.pi) * weighting.root.diagonal()).sum()
    constant = offset - volume - target @ target / 2
    return Quadratic(float(constant), target @ by_size, by_size.T @ by_size, point.sizes)


def _conclude(
    comparison: Comparison,
    linear: Linearised,
    weighting: _Weighting,
    chosen: tuple[int, ...],
    point: Point,
    ratios: np.ndarray,
    unreached: float,
    solves: int,
) -> Fit:
    # What the linear model promised and the exact one did not deliver is not credited.
    offset = _log_hyperprior(np.log(ratios)).sum() - unreached / 2
    likelihood = _quadratic(linear, weighting, point, offset)
    seen = np.sum(weighting.whiten(linear.by_unknown) ** 2, axis=0) * weighting.variances
    sd = np.sqrt(weighting.variances * (1 - seen).clip(0))
    score = scores(likelihood, comparison.suspects, np.array([chosen], int))[0]
    return Fit(
        chosen, point, sd, ratios, likelihood, float(score), solves * len(comparison.records)
    )

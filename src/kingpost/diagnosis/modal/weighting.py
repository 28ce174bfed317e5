"""The covariance of the residuals, and the spreads in it that the data favour.

Each spread of a comparison has a ratio, its variance over the typical one, and so has the extra
noise of each measured mode. All have half-Cauchy priors: they shrink where the data allow, and grow
at a modest cost in evidence where the data demand.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, cho_solve, cholesky, lapack, solve_triangular
from scipy.special import expit

from kingpost.diagnosis.modal.comparison import Comparison, Linearised, Point

_MODE_NOISE = 0.1
_LOG_RATIOS = np.linspace(-12, 24, 361)
_NEWTON_FROM = 3.0


@dataclass(frozen=True)
class Weighting:
    """`root` factors the whole covariance; `errors` leaves out the share of the unknowns."""

    ratios: np.ndarray
    variances: np.ndarray
    errors: np.ndarray
    root: np.ndarray

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        return cho_solve((self.root, True), vectors, check_finite=False)

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        return solve_triangular(self.root, vectors, lower=True, check_finite=False)

    def determined(self, by_unknown: np.ndarray) -> np.ndarray:
        """The share of each unknown's prior variance that the data remove."""
        return np.sum(self.whiten(by_unknown) ** 2, axis=0) * self.variances

    def misfit(self, point: Point, residuals: np.ndarray) -> float:
        """Twice the negative log posterior of a point, less a constant."""
        white = solve_triangular(self._errors_root, residuals, lower=True, check_finite=False)
        return float(white @ white + np.sum(point.unknowns**2 / self.variances))

    @property
    def log_height(self) -> float:
        """The log of prior times evidence that a misfit of zero would have."""
        volume = np.log(np.sqrt(2 * np.pi) * self.root.diagonal()).sum()
        return float(_log_prior(np.log(self.ratios)).sum() - volume)

    @cached_property
    def _errors_root(self) -> np.ndarray:
        return cholesky(self.errors.T, lower=True, check_finite=False)


def start_ratios(comparison: Comparison, spreads: Mapping[str, float]) -> np.ndarray:
    """Ratios with the spreads named set as given, and all others typical."""
    named = [(spreads.get(s.name, s.typical) / s.typical) ** 2 for s in comparison.spreads]
    return np.concatenate([named, np.ones(comparison.mode_of_row[-1] + 1)])


def learned_spreads(comparison: Comparison, ratios: np.ndarray) -> dict[str, float]:
    pairs = zip(comparison.spreads, ratios, strict=False)
    return {spread.name: spread.typical * float(np.sqrt(ratio)) for spread, ratio in pairs}


def weigh(comparison: Comparison, linear: Linearised, ratios: np.ndarray) -> Weighting:
    variances, extra = _variances(comparison, ratios)
    split = len(comparison.nuisances)
    errors = comparison.noise + extra[:, None] * comparison.own_noise
    for variance, part in zip(variances[split:], linear.errors, strict=True):
        errors += variance * part
    scaled = linear.by_unknown * np.sqrt(variances[comparison.owners])
    total = blas.dsyrk(1.0, scaled.T, 1.0, errors.T, trans=1, lower=1) if split else errors.copy()
    # Rounding in the large shared terms must not swamp the small difference between records.
    for matrix in errors, total:
        np.fill_diagonal(matrix, matrix.diagonal() + 1e-12 * total.diagonal())
    root = cholesky(total, lower=True, overwrite_a=True, check_finite=False)
    return Weighting(ratios, variances[comparison.owners], errors, root)


def better_ratios(
    comparison: Comparison, linear: Linearised, weighting: Weighting, pull: np.ndarray
) -> tuple[np.ndarray, float]:
    """Ratios of higher evidence, and the gain expected. `pull` is the weighted residual.

    Far from the best, MacKay's fixed point takes long strides. Near it, that crawls along the
    ridges between spreads that act alike, so Newton's method on the average information takes over.
    """
    counts, pushes = _counts_and_pushes(comparison, linear, weighting, pull)
    learned = np.ones(len(counts), bool)
    learned[: len(comparison.spreads)] = [spread.learned for spread in comparison.spreads]
    logs, counts, pushes = np.log(weighting.ratios), counts[learned], pushes[learned]
    squares, now = pushes @ pull, logs[learned]
    moves = _LOG_RATIOS - now[:, None]
    gains = -counts[:, None] / 2 * moves - squares[:, None] / 2 * np.expm1(-moves)
    gains += _log_prior(_LOG_RATIOS) - _log_prior(now)[:, None]
    step, gain = _LOG_RATIOS[gains.argmax(axis=1)] - now, gains.max(axis=1).clip(0).sum()
    if gain < _NEWTON_FROM:
        white, slope = weighting.whiten(pushes.T), (squares - counts) / 2 + 0.5 - expit(now)
        damping = expit(now) * expit(-now) + np.abs(slope) / 2 + (counts - squares).clip(0) / 2
        step = np.linalg.solve(white.T @ white / 2 + np.diag(damping), slope).clip(-2, 2)
        gain = step @ slope / 2
    logs[learned] += step
    return np.exp(logs), float(gain)


def _counts_and_pushes(
    comparison: Comparison, linear: Linearised, weighting: Weighting, pull: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each ratio: how many of its directions the data determine, and its part times `pull`."""
    # Half of the inverse, with half of its diagonal, gives any trace against a symmetric part.
    half = lapack.dpotri(weighting.root, lower=1)[0].T
    np.fill_diagonal(half, half.diagonal() / 2)
    variances, extra = _variances(comparison, weighting.ratios)
    modes, own = comparison.mode_of_row, comparison.own_noise
    by_unknown, owners = linear.by_unknown, comparison.owners
    counts = [
        np.bincount(owners, weighting.determined(by_unknown)),
        2
        * variances[len(comparison.nuisances) :]
        * [np.vdot(half, part) for part in linear.errors],
        2 * np.bincount(modes, extra * np.einsum("ij,ij->i", half, own)),
    ]
    of_nuisances = _one_hot(owners) * (pull @ by_unknown) @ by_unknown.T
    of_spreads = variances[:, None] * np.vstack([of_nuisances, *(e @ pull for e in linear.errors)])
    return np.concatenate(counts), np.vstack([of_spreads, _one_hot(modes) * extra * (own @ pull)])


def _one_hot(labels: np.ndarray) -> np.ndarray:
    return labels == np.unique(labels)[:, None]


def _variances(comparison: Comparison, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance for each spread, and the extra noise of each row's mode."""
    count = len(comparison.spreads)
    typical = np.array([spread.typical for spread in comparison.spreads])
    return typical**2 * ratios[:count], _MODE_NOISE**2 * ratios[count:][comparison.mode_of_row]


def _log_prior(log_ratios: np.ndarray) -> np.ndarray:
    """A half-Cauchy density on a standard deviation, per unit of log variance; zero at its peak."""
    return log_ratios / 2 - np.logaddexp(0, log_ratios) + np.log(2)

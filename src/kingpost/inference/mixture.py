"""Mixtures of Student t densities, fitted to particles to propose moves and to draw from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

# The values in this file are by judgement, unless they say otherwise.
LOOK_AHEAD = 2
"""Cuts that may gain nothing before one does: a ring looks normal until it is quartered."""
OVERLAP = 0.12
"""A hard cut through a smooth density costs 0.19 a point that the mixture does not pay."""
# Degrees of freedom: tails that bound importance weights, at a like cost in any dimension.
_FREEDOM, _FREEDOM_PER_DIMENSION = 6, 2
_OVERLAPPING_STEPS = 4  # of expectation-maximisation
_LIGHTEST = 2  # points' worth of membership, at which a component is dropped
_FEWEST_POINTS, _FEWEST_PER_DIMENSION = 3, 1.5  # in a cluster; the two add up
_PRICE_PER_PARAMETER, _PRICE_PER_CLUSTER = 2, 4  # in log likelihood
_LONGEST_AXES = 3  # along which a gap is sought
_CLEAR_GAP = 5  # the log likelihood that a cut must gain

# Against rounding.
_TINY = 1e-300
_LOG_TINY = -690  # its logarithm
_TINY_DEVIATION = 1e-150  # its square root
_FLATTEST = 1e-15  # the least variance in any direction, over the most
_LEAST_SPREAD = 1e-14  # the variance on one side of a cut, over the whole


def log_sum(terms: np.ndarray) -> np.ndarray:
    """`logsumexp` over the first axis; SciPy's own costs ten times as much on small arrays."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


@dataclass(frozen=True)
class Mixture:
    """Component k is `means[k] + roots[k] @ t`, for a spherical Student t variable t."""

    shares: np.ndarray
    means: np.ndarray
    roots: np.ndarray

    @property
    def freedom(self) -> int:
        return _FREEDOM + _FREEDOM_PER_DIMENSION * self.means.shape[1]

    @cached_property
    def inverse_roots(self) -> np.ndarray:
        return np.linalg.inv(self.roots)

    @cached_property
    def _log_peaks(self) -> np.ndarray:
        half, freedom = self.means.shape[1] / 2, self.freedom
        scale = gammaln(freedom / 2 + half) - gammaln(freedom / 2) - half * np.log(np.pi * freedom)
        return scale + np.log(self.shares) - np.linalg.slogdet(self.roots)[1]

    def whitened(self, points: np.ndarray) -> np.ndarray:
        """Every point in every component's own coordinates: [component, point, coordinate]."""
        return (points - self.means[:, None]) @ self.inverse_roots.mT

    def log_terms(self, points: np.ndarray) -> np.ndarray:
        """Each component's part of the density: [component, point]."""
        white = self.whitened(points)
        falls = np.log1p(np.vecdot(white, white) / self.freedom)
        return self._log_peaks[:, None] - (self.freedom + points.shape[1]) / 2 * falls

    def memberships(self, points: np.ndarray) -> np.ndarray:
        terms = self.log_terms(points)
        return np.exp(terms - log_sum(terms))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return log_sum(self.log_terms(points))

    def gradient(self, points: np.ndarray) -> np.ndarray:
        white = self.whitened(points)
        pulls = (self.freedom + points.shape[1]) / (self.freedom + np.vecdot(white, white))
        return -np.einsum(
            "kn,knd->nd", self.memberships(points) * pulls, white @ self.inverse_roots
        )

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        chosen = random.choice(len(self.shares), count, p=self.shares)
        white = random.standard_normal((count, self.means.shape[1]))
        white *= np.sqrt(self.freedom / random.chisquare(self.freedom, (count, 1)))
        return self.means[chosen] + each_times(white, self.roots.mT, chosen)


def each_times(rows: np.ndarray, matrices: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Each row times its own component's matrix."""
    return (rows @ matrices)[chosen, np.arange(len(rows))]


def blend(parts: Sequence[tuple[float, Mixture, float]]) -> Mixture:
    """One mixture from several, each given with its share and a factor on its width."""
    return Mixture(
        np.concatenate([share * mixture.shares for share, mixture, _ in parts]),
        np.concatenate([mixture.means for _, mixture, _ in parts]),
        np.concatenate([width * mixture.roots for _, mixture, width in parts]),
    )


def fit(points: np.ndarray) -> Mixture:
    """Cut the points into as many clusters as they warrant, then let the clusters overlap."""
    _, first, counts = np.unique(points.sum(axis=1), return_index=True, return_counts=True)
    points = points[first]  # Copies from resampling would pass for tight clusters.
    clusters = _divide(points, np.arange(len(points)), _score(points), LOOK_AHEAD)[1]
    memberships = np.zeros((len(clusters), len(points)))
    for row, cluster in zip(memberships, clusters, strict=True):
        row[cluster] = 1
    mixture = _estimate(points, memberships * counts)
    if len(clusters) == 1:
        return mixture
    for _ in range(_OVERLAPPING_STEPS):
        memberships = mixture.memberships(points)
        mixture = _estimate(points, memberships[memberships.sum(axis=1) > _LIGHTEST] * counts)
    return mixture


def _estimate(points: np.ndarray, weights: np.ndarray) -> Mixture:
    """The mixture with the moments that these weights [component, point] give."""
    totals = weights.sum(axis=1)
    weights = weights / totals[:, None]
    means = weights @ points
    centred = points - means[:, None]
    covariances = (weights[..., None] * centred).mT @ centred
    return Mixture(totals / totals.sum(), means, _roots(covariances, 1 / (weights**2).sum(axis=1)))


def _roots(covariances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Square roots, without the correlations that chance alone would give so few points."""
    deviations = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)) + _TINY_DEVIATION
    variances, axes = np.linalg.eigh(covariances / deviations[..., None] / deviations[:, None])
    reach = np.sqrt(covariances.shape[1] / counts)[:, None]
    chance = np.abs(np.sqrt(np.abs(variances)) - 1) <= reach  # The Marchenko-Pastur band.
    level = (variances * chance).sum(axis=1) / np.maximum(chance.sum(axis=1), 1)
    variances = np.maximum(np.where(chance, level[:, None], variances), _FLATTEST) * (1 + reach**2)
    return deviations[..., None] * axes * np.sqrt(variances)[:, None]


def _divide(
    points: np.ndarray, rows: np.ndarray, score: float, patience: int
) -> tuple[float, list[np.ndarray]]:
    """The best score of these rows as one cluster or several, and those clusters."""
    fewest = int(_FEWEST_PER_DIMENSION * points.shape[1]) + _FEWEST_POINTS
    if not patience or len(rows) < 2 * fewest:
        return score, [rows]
    halves = [rows[side] for side in _cut(points[rows], fewest)]
    scores = [_score(points[half]) for half in halves]
    refund = OVERLAP * min(map(len, halves)) * 2
    patience = LOOK_AHEAD if sum(scores) + refund > score else patience - 1
    left, right = (_divide(points, *each, patience) for each in zip(halves, scores, strict=True))
    divided = left[0] + right[0] + refund
    return (divided, left[1] + right[1]) if divided > score else (score, [rows])


def _score(points: np.ndarray) -> float:
    """A cluster's part of the log likelihood, less a price on its parameters."""
    count, size = points.shape
    centred = points - points.mean(axis=0)
    volume = np.linalg.slogdet(centred.T @ centred / count + _TINY * np.eye(size))[1]
    parameters = (size + 1) * (size + 2) / 2
    price = _PRICE_PER_PARAMETER * parameters + _PRICE_PER_CLUSTER
    return count * (np.log(count) - max(volume, _LOG_TINY * size) / 2) - price


def _cut(points: np.ndarray, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Split at the clearest gap along any promising direction, or else halve the longest axis."""
    count = len(points)
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / count)
    white = centred @ axes / np.sqrt(np.maximum(variances, _FLATTEST * variances[-1]))
    stressed = white * np.vecdot(white, white)[:, None]
    # Unequal modes show as skewness, and equal ones as the least kurtosis.
    telling = np.column_stack([stressed.sum(axis=0), np.linalg.eigh(stressed.T @ white)[1][:, 0]])
    views = np.vstack([white.T[::-1][:_LONGEST_AXES], (white @ telling).T, centred.T])
    ordered = np.sort(views, axis=1)
    sums, squares = ordered.cumsum(axis=1), (ordered**2).cumsum(axis=1)
    sizes = np.arange(fewest, count - fewest + 1)
    whole = squares[:, -1:] / count + _TINY

    def worth(total: np.ndarray, square: np.ndarray, size: np.ndarray) -> np.ndarray:
        spread = np.maximum((square / size - (total / size) ** 2) / whole, _LEAST_SPREAD)
        return size * (np.log(size / count) - np.log(spread) / 2)

    total, square = sums[:, sizes - 1], squares[:, sizes - 1]
    gains = worth(total, square, sizes) + worth(-total, squares[:, -1:] - square, count - sizes)
    view, at = np.unravel_index(gains.argmax(), gains.shape)
    if gains[view, at] > _CLEAR_GAP:
        order, size = np.argsort(views[view]), int(sizes[at])
    else:
        order, size = np.argsort(views[0]), count // 2
    return order[:size], order[size:]

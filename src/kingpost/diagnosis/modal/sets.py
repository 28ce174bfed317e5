"""Evidence for sets of scenarios, under a likelihood that is Gaussian in their sizes.

The prior of a size is constant on each of a few cells, so an integral over one size is exact.
Sets are integrated one size after another, by sequential importance sampling.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri, ndtri_exp

from kingpost.diagnosis.scenarios import Scenarios

Chosen = tuple[int, ...]
_QUANTILES = (np.arange(32) + 0.5) / 32
_EVIDENCE_DRAWS = 96
_PROPAGATIONS, _DAMPING = 4, 0.6  # rounds of expectation propagation; its step after the first
_LEAST_CURVATURE = 1e-6  # over the prior's whole range, for a scenario that no sensor sees


@dataclass(frozen=True)
class Quadratic:
    """A log likelihood `constant + slope @ size - size @ curvature @ size / 2`.

    Of the curvature it holds the diagonal, and the columns `cross` of the `chosen` scenarios.
    `centre` is the sizes about which the model was made linear.
    """

    constant: float
    slope: np.ndarray
    diagonal: np.ndarray
    chosen: Chosen
    cross: np.ndarray
    centre: np.ndarray

    def columns(self, base: Chosen) -> np.ndarray:
        return self.cross[:, [self.chosen.index(each) for each in base]]


@dataclass(frozen=True, eq=False)
class Tilted:
    """For each row, one scenario's prior times `exp(slope * size - curvature * size**2 / 2)`."""

    scenarios: Scenarios
    which: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray

    @cached_property
    def _standard(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likelihood's precision's root, its peak and the cells' edges, in its deviations."""
        edges = self.scenarios.edges[self.which]
        root = np.sqrt(np.maximum(self.curvature, _LEAST_CURVATURE / np.ptp(edges, axis=1) ** 2))
        peak = self.slope / root
        return root, peak, root[:, None] * edges - peak[:, None]

    @cached_property
    def _log_masses(self) -> np.ndarray:
        root, peak, edges = self._standard
        scale = peak**2 / 2 + np.log(np.sqrt(2 * np.pi) / root)
        within = _tails(edges[:, :-1], edges[:, 1:])[2]
        return self.scenarios.log_densities[self.which] + within + scale[:, None]

    @cached_property
    def log_integral(self) -> np.ndarray:
        highest = self._log_masses.max(axis=1)
        return highest + np.log(np.exp(self._log_masses - highest[:, None]).sum(axis=1))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Sizes [row, level] at levels [row or 1, level]."""
        root, peak, edges = self._standard
        masses = np.exp(self._log_masses - self.log_integral[:, None])
        above, rows = np.cumsum(masses, axis=1), np.arange(len(masses))[:, None]
        cell = np.sum(above[:, None, :-1] < levels[..., None], axis=2)
        within = 1 - (above[rows, cell] - levels) / masses[rows, cell].clip(1e-300)
        low, high = edges[rows, cell], edges[rows, cell + 1]
        flip, below, log_mass = _tails(low, high)
        within = np.where(flip > 0, within, 1 - within).clip(1e-9, 1 - 1e-9)
        scores = flip * ndtri_exp(np.logaddexp(below, log_mass + np.log(within)))
        return (scores.clip(low, high) + peak[:, None]) / root[:, None]


def _tails(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sign that moves an interval to the lower tail, where the normal keeps its digits; and
    there, the log probabilities below it and within it."""
    flip = np.where(low + high > 0, -1.0, 1.0)
    below = log_ndtr(np.where(flip > 0, low, -high))
    above = log_ndtr(np.where(flip > 0, high, -low))
    return flip, below, above + np.log(-np.expm1(np.minimum(below - above, -1e-300)))


@dataclass(frozen=True, eq=False)
class Base:
    """The posterior of some of a likelihood's chosen scenarios, with all others absent."""

    likelihood: Quadratic
    scenarios: Scenarios
    chosen: Chosen

    @cached_property
    def which(self) -> np.ndarray:
        return np.array(self.chosen, int)

    @cached_property
    def _stand_ins(self) -> tuple[np.ndarray, np.ndarray]:
        """Precisions and slopes of Gaussians that act as the priors do, by moment matching."""
        which, likelihood = self.which, self.likelihood
        curvature, slope = likelihood.columns(self.chosen)[which], likelihood.slope[which]
        least = np.ptp(self.scenarios.edges[which], axis=1) ** -2.0
        precision, pull = least, least * likelihood.centre[which]
        for turn in range(_PROPAGATIONS if len(which) > 1 else len(which)):
            covariance = np.linalg.inv(curvature + np.diag(precision))
            variance, mean = covariance.diagonal(), covariance @ (slope + pull)
            own, own_slope = (1 / variance - precision).clip(0), mean / variance - pull
            sizes = Tilted(self.scenarios, which, own_slope, own).quantiles(_QUANTILES[None])
            spread = sizes.var(axis=1).clip(1e-12 / least) / ndtri(_QUANTILES).var()
            wanted = np.maximum(1 / spread - own, least)
            step = _DAMPING if turn else 1.0
            pull = pull + step * (sizes.mean(axis=1) * (own + wanted) - own_slope - pull)
            precision = precision + step * (wanted - precision)
        return precision, pull

    def draw(self, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sizes [draw, scenario], and log weights whose mean is the set's prior times evidence."""
        which, (precision, pull) = self.which, self._stand_ins
        curvature, slope = self.likelihood.columns(self.chosen)[which], self.likelihood.slope[which]
        sizes, weights = np.zeros(uniforms.shape), np.zeros(len(uniforms))
        for at, scenario in enumerate(which):
            later = slice(at + 1, None)
            slopes = slope - sizes @ curvature
            whole = curvature[later, later] + np.diag(precision[later])
            follow = np.linalg.solve(whole, curvature[later, at])
            own = np.full(len(sizes), max(curvature[at, at] - curvature[at, later] @ follow, 0))
            own_slope = slopes[:, at] - (slopes[:, later] + pull[later]) @ follow
            tilted = Tilted(self.scenarios, np.full(len(sizes), scenario), own_slope, own)
            size = sizes[:, at] = tilted.quantiles(uniforms[:, [at]])[:, 0]
            weights += tilted.log_integral
            weights += size * (slopes[:, at] - own_slope - size * (curvature[at, at] - own) / 2)
        return sizes, weights + self.likelihood.constant + self.scenarios.log_prior(self.chosen)

    @cached_property
    def score(self) -> float:
        """The log of prior times evidence."""
        count = _EVIDENCE_DRAWS if len(self.chosen) > 1 else 1
        return float(logsumexp(self.draw(_lattice(count, len(self.chosen)))[1]) - np.log(count))

    @cached_property
    def _conditioned(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each scenario's slope and curvature with the base free, and how the base follows it.

        Where following would take the base far past its limits, the base is held instead. Such an
        addition is really an exchange, and is weighed as one.
        """
        likelihood, cross = self.likelihood, self.likelihood.columns(self.chosen)
        whole = cross[self.which] + np.diag(self._stand_ins[0])
        follow, slope = np.linalg.solve(whole, cross.T).T, likelihood.slope - cross @ self._mean
        free = (likelihood.diagonal - np.sum(follow * cross, axis=1)).clip(1e-12)
        sizes = (slope / free).clip(*self.scenarios.limits(np.arange(len(slope))))
        moved = self._mean - follow * sizes[:, None]
        past = np.abs(moved - moved.clip(*self.scenarios.limits(self.which)))
        held = (past * np.sqrt(whole.diagonal()) > 1).any(axis=1)
        return slope, np.where(held, likelihood.diagonal, free), follow * ~held[:, None]

    @cached_property
    def _mean(self) -> np.ndarray:
        (precision, pull), likelihood = self._stand_ins, self.likelihood
        whole = likelihood.columns(self.chosen)[self.which] + np.diag(precision)
        return np.linalg.solve(whole, likelihood.slope[self.which] + pull)

    def added(self, which: np.ndarray) -> Tilted:
        """The posterior of the size of one scenario more."""
        slope, curvature, _ = self._conditioned
        return Tilted(self.scenarios, which, slope[which], curvature[which])

    def expected_with(
        self, added: np.ndarray, sizes: np.ndarray, alone: np.ndarray | None = None
    ) -> np.ndarray:
        """The base's sizes [addition, base] beside additions, from their mean or draws `alone`."""
        alone = self._mean if alone is None else alone
        given_up = self._conditioned[2][added] * sizes[:, None]
        return (alone - given_up).clip(*self.scenarios.limits(self.which))

    @cached_property
    def addition_scores(self) -> np.ndarray:
        """The score with each scenario added; minus infinity for the likelihood's chosen."""
        scenarios, count = self.scenarios, len(self.chosen)
        prior = scenarios.log_prior_of_count(count + 1) - scenarios.log_prior_of_count(count)
        gains = self.added(np.arange(len(scenarios))).log_integral + np.log(scenarios.odds)
        gains[list(self.likelihood.chosen)] = -np.inf
        return self.score + prior + gains


def _lattice(count: int, dimensions: int) -> np.ndarray:
    """Evenly spread points, the same for every set, so that comparisons carry little noise."""
    order = np.random.default_rng(0).permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1)
    return (order.T + 0.5) / count

"""Each parameter's better coordinate: its normal score, or its share of the prior's mass.

A parameter that the data leave alone is normal in its score. But two that trade off against each
other, as look-alike members do, lie on a straight ridge only in their shares.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from kingpost.inference.path import Particles
from kingpost.inference.priors import Prior, log_normal

# All by judgement.
MOST_COMPARED = 60  # parameters
LEAST_GAIN = 0.03
"""What each share must add to a particle's log density under one fitted normal."""
_FURTHEST_SCORE = 6  # a share rounds to 1 from a score of 8.2, and the particles need room to move
_LEAST_SHARE, _MOST_SHARE = 1e-300, 1 - 1e-16  # whose scores are still finite
_PASSES = 2  # over the parameters


@dataclass(frozen=True)
class Reparameterisation:
    """`shared` marks the coordinates of `scored` that become shares."""

    scored: Prior
    shared: np.ndarray

    def shares(self, scores: np.ndarray) -> np.ndarray:
        return np.where(self.shared, np.clip(ndtr(scores), _LEAST_SHARE, _MOST_SHARE), scores)

    def scores(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.shared, ndtri(points), points)

    def stretch(self, scores: np.ndarray) -> np.ndarray:
        """The derivative of each score by its new coordinate."""
        return np.exp(np.where(self.shared, -log_normal(scores), 0))

    @property
    def prior(self) -> Prior:
        def log_density(points: np.ndarray) -> np.ndarray:
            flat = np.where((points > 0) & (points < 1), 0, -np.inf)
            return np.where(self.shared, flat, log_normal(points)).sum(axis=1)

        def slopes(points: np.ndarray) -> np.ndarray:
            scores = self.scores(points)
            return self.scored.slopes(scores) * self.stretch(scores)

        return Prior(
            self.scored.names,
            lambda random, count: self.shares(self.scored.draw(random, count)),
            log_density,
            lambda points: np.where(self.shared, 0, -points),
            lambda points: self.scored.values(self.scores(points)),
            slopes,
        )

    def forward(self, particles: Particles) -> Particles:
        """Particles whose base is the prior, in the new coordinates."""
        points = self.shares(particles.points)
        return _recast(particles, points, self.prior, self.stretch(particles.points))

    def back(self, particles: Particles) -> Particles:
        scores = self.scores(particles.points)
        return _recast(particles, scores, self.scored, 1 / self.stretch(scores))


def _recast(
    particles: Particles, points: np.ndarray, prior: Prior, stretch: np.ndarray
) -> Particles:
    gradient = particles.ratio_gradient
    gradient = gradient * stretch if particles.has_gradient else gradient
    return Particles(points, prior.log_density(points), particles.log_ratio, gradient)


def reparameterise(prior: Prior, scores: np.ndarray) -> Reparameterisation | None:
    """The coordinates in which these points are most nearly normal, unless they are the scores."""
    size = scores.shape[1]
    if not prior.standardised or size > MOST_COMPARED:
        return None
    covariance = np.cov(np.hstack([scores, ndtr(scores)]).T)
    gains = log_normal(scores).mean(axis=0)

    def merit(shared: np.ndarray) -> float:
        columns = np.arange(size) + np.where(shared, size, 0)
        volume = np.linalg.slogdet(covariance[np.ix_(columns, columns)])[1]
        return (gains - LEAST_GAIN) @ shared - volume / 2

    # A ridge needs both its parameters as shares, so the search starts from all and gives back.
    shared = np.abs(scores).max(axis=0) < _FURTHEST_SCORE
    for _ in range(_PASSES):
        for at in range(size):
            without = shared & (np.arange(size) != at)
            if merit(without) >= merit(shared):
                shared = without
    return (
        Reparameterisation(prior, shared) if merit(shared) > merit(np.zeros(size, bool)) else None
    )

"""Evidence for sets of suspects under a likelihood that is Gaussian in their sizes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from kingpost.diagnosis.suspects import Suspects


@dataclass(frozen=True)
class Quadratic:
    """A log likelihood `constant + slope @ size - size @ curvature @ size / 2`."""

    constant: float
    slope: np.ndarray
    curvature: np.ndarray
    centre: np.ndarray
    """The sizes about which the model was made linear."""

    def restricted(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope and curvature with every suspect outside a set held sound."""
        return self.slope[sets], self.curvature[sets[..., :, None], sets[..., None, :]]


def weigh(
    likelihood: Quadratic, suspects: Suspects, sets: np.ndarray, uniforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of sizes [set, draw, suspect] and their log weights [set, draw].

    A set's mean weight is its prior probability times its evidence. The draws come from the
    Gaussian, cut to the sizes allowed one suspect at a time (Geweke, Hajivassiliou and Keane).
    """
    count = sets.shape[1]
    slope, curvature = likelihood.restricted(sets)
    # A broad Gaussian keeps the draws of a barely seen suspect in range; the weights undo it.
    centre = likelihood.centre[sets] + suspects.traits.typical_size[sets]
    spread = np.abs(centre) + 1.5 * suspects.traits.typical_size[sets]
    covariance = np.linalg.inv(curvature + np.eye(count) / spread[:, None] ** 2)
    mean = np.einsum("sij,sj->si", covariance, slope + centre / spread**2)
    root = np.linalg.cholesky(covariance)
    normals, log_inside = _cut_normals(mean, root, suspects.limits(sets), uniforms)
    sizes = mean[:, None] + normals @ root.transpose(0, 2, 1)
    log_likelihood = np.sum(sizes * (slope[:, None] - sizes @ curvature / 2), axis=2)
    log_scale = np.log(np.sqrt(2 * np.pi) * np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
    log_drawn = -0.5 * np.sum(normals**2, axis=2) - log_scale[:, None] - log_inside
    log_prior = suspects.log_density(sets[:, None], sizes) + suspects.log_prior(sets)[:, None]
    return sizes, likelihood.constant + log_likelihood + log_prior - log_drawn


def _cut_normals(
    mean: np.ndarray, root: np.ndarray, limits: tuple[np.ndarray, np.ndarray], uniforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    normals = np.zeros((len(mean), len(uniforms), mean.shape[1]))
    log_inside = np.zeros(normals.shape[:2])
    for at in range(mean.shape[1]):
        centre = mean[:, None, at] + np.einsum("sdj,sj->sd", normals, root[:, at])
        low, high = ((limit[:, None, at] - centre) / root[:, None, at, at] for limit in limits)
        # The normal distribution keeps its digits in the lower tail only.
        flip = np.where(low + high > 0, -1.0, 1.0)
        below, above = log_ndtr(np.sort([flip * low, flip * high], axis=0))
        log_mass = above + np.log(-np.expm1(np.minimum(below - above, -1e-300)))
        normals[..., at] = flip * ndtri_exp(np.logaddexp(below, log_mass + np.log(uniforms[:, at])))
        log_inside += log_mass
    return normals, log_inside


def scores(likelihood: Quadratic, suspects: Suspects, sets: np.ndarray) -> np.ndarray:
    """Each set's log of prior times evidence."""
    if not len(sets):
        return np.zeros(0)
    draws = 32 if len(sets) > 1 else 1024
    _, log_weights = weigh(likelihood, suspects, sets, _lattice(draws, sets.shape[1]))
    return logsumexp(log_weights, axis=1) - np.log(draws)


def _lattice(count: int, dimensions: int) -> np.ndarray:
    """Evenly spread points, the same for every set, so that comparisons carry little noise."""
    order = np.random.default_rng(0).permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1)
    return (order.T + 0.5) / count

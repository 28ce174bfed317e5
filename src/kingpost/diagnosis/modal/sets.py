"""Evidence for sets of suspects under a likelihood that is Gaussian in their sizes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp

from kingpost.diagnosis.suspects import Suspects

Limits = tuple[np.ndarray, np.ndarray]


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
    limits = suspects.limits(sets)
    slope, curvature = likelihood.restricted(sets)
    # A broad Gaussian keeps the draws of a barely seen suspect in range; the weights undo it.
    centre = likelihood.centre[sets] + suspects.traits.typical_size[sets]
    spread = np.abs(centre) + 1.5 * suspects.traits.typical_size[sets]
    precision = curvature + _diagonal(spread**-2)
    mean, root = _leaning_inside(precision, slope + centre / spread**2, limits)
    normals, log_inside = _cut_normals(mean, root, limits, uniforms)
    sizes = mean[:, None] + normals @ root.transpose(0, 2, 1)
    log_likelihood = np.sum(sizes * (slope[:, None] - sizes @ curvature / 2), axis=2)
    log_scale = np.log(np.sqrt(2 * np.pi) * np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
    log_drawn = -0.5 * np.sum(normals**2, axis=2) - log_scale[:, None] - log_inside
    log_prior = suspects.log_density(sets[:, None], sizes) + suspects.log_prior(sets)[:, None]
    return sizes, likelihood.constant + log_likelihood + log_prior - log_drawn


def _diagonal(values: np.ndarray) -> np.ndarray:
    return values[..., None] * np.eye(values.shape[-1])


def _leaning_inside(
    precision: np.ndarray, shift: np.ndarray, limits: Limits
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and root of a Gaussian that sits where this one, cut to the limits, has its mass.

    Expectation propagation finds it. Without that, look-alikes that are all at a limit, such as a
    storey's missing braces, would get hardly a useful draw.
    """
    added, pushed, mean = np.zeros((3, *shift.shape))
    for _ in range(12 if shift.shape[1] > 1 else 1):
        covariance = np.linalg.inv(precision + _diagonal(added))
        mean = np.einsum("sij,sj->si", covariance, shift + pushed)
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        alone = (1 / variance - added).clip(1e-9 / variance)
        centre = (mean / variance - pushed) / alone
        moved, narrowed = _cut_moments(*((limit - centre) * np.sqrt(alone) for limit in limits))
        wanted = alone / narrowed
        added += 0.6 * (wanted - alone - added)
        pushed += 0.6 * ((centre + moved / np.sqrt(alone)) * wanted - centre * alone - pushed)
    # One suspect is drawn exactly as it is. A cut Gaussian has longer tails than its moments tell.
    added *= shift.shape[1] > 1
    return mean, np.linalg.cholesky(np.linalg.inv(precision + _diagonal(added / 3)))


def _tails(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sign that moves an interval to the lower tail, where the normal keeps its digits; and
    there, the log probabilities below it and within it."""
    flip = np.where(low + high > 0, -1.0, 1.0)
    below, above = log_ndtr(np.sort([flip * low, flip * high], axis=0))
    return flip, below, above + np.log(-np.expm1(np.minimum(below - above, -1e-300)))


def _cut_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of a standard normal between two limits."""
    log_mass = _tails(low, high)[2] + np.log(2 * np.pi) / 2
    at_low, at_high = (np.exp(np.minimum(-(end**2) / 2 - log_mass, 30)) for end in (low, high))
    mean = at_low - at_high
    return mean.clip(low, high), (1 + low * at_low - high * at_high - mean**2).clip(1e-5, 1)


def _cut_normals(
    mean: np.ndarray, root: np.ndarray, limits: Limits, uniforms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    normals = np.zeros((len(mean), len(uniforms), mean.shape[1]))
    log_inside = np.zeros(normals.shape[:2])
    for at in range(mean.shape[1]):
        centre = mean[:, None, at] + np.einsum("sdj,sj->sd", normals, root[:, at])
        low, high = ((limit[:, None, at] - centre) / root[:, None, at, at] for limit in limits)
        flip, below, log_mass = _tails(low, high)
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

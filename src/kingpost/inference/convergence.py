"""Checks that a run's last particles are draws of the posterior, and did not just get stuck.

Particles that are stuck agree with each other, so the error that they give is small and wrong.
"""

import numpy as np

from kingpost.errors import InputError
from kingpost.inference.path import TemperingPath
from kingpost.inference.priors import Prior
from kingpost.inference.tempering import Population

# All by judgement.
_BULK = (0.05, 0.5, 0.95)  # the quantiles at which each parameter is looked at
_FAR_SCORE = 5.0  # nearer than this, the prior itself has mass on any value that rounding merges
_LARGEST_STEP = 0.01  # in scores; over it, no quantile function's slope changes by much
_SLOPE_TOLERANCE = 0.1  # of the quantile function's slope, against what the density implies
_FEWEST_FLOATS = 100  # floating-point numbers across the bulk of the draws
_LARGEST_FAMILY = 0.9  # the share of the particles from one ancestor at which the rest are lost
# The rise in log density over one deviation of the draws, as a root mean square over the
# parameters. It is 0 for a normal posterior, and 1 for an exponential one against a bound.
_STEEPEST_RISE = 2.0
_PROBED_SCORES = np.arange(4.0, 20.0)
_LINEAR = 0.9  # the share of the log likelihood's variance that a plane must explain
_DECISIVE_GAIN = 10.0  # in log density, over that at the prior's median


class PiledUpError(InputError):
    """The posterior lies where floating-point numbers no longer follow a parameter."""


def refuse_piled_up(prior: Prior, population: Population) -> None:
    """Raise `PiledUpError` if the particles have met a numerical bound in any parameter."""
    points = population.particles.points
    with np.errstate(all="ignore"):
        piled = _past_quantiles(prior, points) if prior.standardised else _too_narrow(prior, points)
    if piled.any():
        at = int(piled.argmax())
        value = np.median(prior.values(points)[:, at])
        raise PiledUpError(
            f"The draws of '{prior.names[at]}' pile up at {value:.8g}, where rounding stops them, "
            "so neither they nor the evidence can be trusted",
            remedy="Widen or move its prior to cover what the data say, and check their units",
        )


def _past_quantiles(prior: Prior, scores: np.ndarray) -> np.ndarray:
    """[parameter]: whether its quantile function fails at the draws, or a deviation beyond them.

    Far in a tail it overflows, stalls or moves in steps, and its slope then belies the density.
    """
    low, middle, high = np.quantile(scores, _BULK, axis=0)
    spread = scores.std(axis=0)
    probes = np.array([low - spread, low, middle, high, high + spread])
    step = np.minimum(spread, _LARGEST_STEP)
    slopes = (prior.values(probes + step) - prior.values(probes - step)) / (2 * step)
    faithful = np.abs(slopes / prior.slopes(probes) - 1) < _SLOPE_TOLERANCE
    discrete = list(prior.discrete)
    faithful[:, discrete] = np.isfinite(slopes[:, discrete])
    return np.any(~faithful & (np.abs(probes) > _FAR_SCORE), axis=0)


def _too_narrow(prior: Prior, values: np.ndarray) -> np.ndarray:
    """[parameter]: whether its draws differ only in their last digits."""
    low, middle, high = np.quantile(values, _BULK, axis=0)
    narrow = high - low < _FEWEST_FLOATS * np.spacing(np.abs(middle))
    narrow[list(prior.discrete)] = False
    return narrow


def refuse_stalled(population: Population) -> None:
    """Raise if TMCMC's particles come from one ancestor and lie on a steep flank of the posterior.

    Its steps shrink with the particles' spread, so it stalls on the way to a distant posterior.
    """
    points, log_density = population.particles.points, population.particles.log_density(1.0)
    if np.bincount(population.families).max() < _LARGEST_FAMILY * len(points):
        return
    centred = points - points.mean(axis=0)
    scaled = centred / np.where(centred.any(axis=0), centred.std(axis=0), 1)
    trend = scaled @ np.linalg.lstsq(scaled, log_density - log_density.mean())[0]
    if trend.var() > _STEEPEST_RISE**2 * points.shape[1]:
        raise InputError(
            "TMCMC stalled before it reached the posterior, which lies far from the prior's draws",
            remedy="Use the default sampler, 'auto', or a prior that covers what the data say",
        )


def refuse_unreached(scored: TemperingPath, values: np.ndarray, log_likelihood: np.ndarray) -> None:
    """Raise if a likelihood that barely tilts the prior's draws outweighs the prior further out.

    Under a heavy tail, distant data make a second mode that no draw touches. Where the tilt
    foretells one, a single call looks for it. `values` are the prior's draws, and `scored` is the
    path from the prior in normal scores.
    """
    if not (scored.prior.standardised and np.isfinite(log_likelihood).all()):
        return
    centred, levels = values - values.mean(axis=0), log_likelihood - log_likelihood.mean()
    sizes = np.where(centred.any(axis=0), centred.std(axis=0), 1)
    tilt = np.linalg.lstsq(centred / sizes, levels)[0] / sizes
    if np.var(centred @ tilt) < _LINEAR * levels.var():
        return
    for at, name in enumerate(scored.prior.names):
        probes = np.zeros((len(_PROBED_SCORES), len(tilt)))
        probes[:, at] = np.copysign(_PROBED_SCORES, tilt[at])
        with np.errstate(all="ignore"):
            far = scored.prior.values(probes)[:, at]
        needed = _PROBED_SCORES**2 / 2 + _DECISIVE_GAIN
        # The likelihood bends away from its tangent, so twice the gain is asked of the tangent.
        foretold = np.flatnonzero(tilt[at] * (far - values[:, at].mean()) > 2 * needed)[:1]
        gain = scored.at(probes[foretold]).log_ratio - log_likelihood.mean()
        if (gain > needed[foretold]).any():
            raise InputError(
                f"The data put '{name}' near or beyond {far[foretold[0]]:.3g}, "
                "too far in its prior's tail for any draw to reach",
                remedy="Widen or move its prior to cover what the data say, and check their units",
            )

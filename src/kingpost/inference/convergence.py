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
# The search beyond the draws, on rungs at growing distances from the best of them.
_RUNG_RATIO, _RUNGS = 1.05, 700  # which reach 10¹⁵ times as far as the first
_MISSED_SHARE = 0.02  # the mass around one rung, over that of the draws

_WIDEN = "Widen or move its prior to cover what the data say, and check their units"
_USE_AUTO = "Use the default sampler, 'auto', or a prior that covers what the data say"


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
            remedy=_WIDEN,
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
            remedy=_USE_AUTO,
        )


def refuse_unreached(
    path: TemperingPath,
    best: np.ndarray,
    draws: np.ndarray,
    prior_draws: np.ndarray,
    published: bool,
) -> None:
    """Raise if the posterior has mass in a tail of the prior, beyond every draw.

    Under a heavy tail, distant data make a second mode that no draw touches. Each parameter in
    turn is moved outward from `best`, the likeliest draw. All are values, as are `path`'s points.
    The draws are TMCMC's if `published`.
    """
    low, _, high = np.quantile(draws, _BULK, axis=0)
    widths = high - low
    discrete = list(path.prior.discrete)
    widths[discrete] = np.maximum(widths[discrete], 1)
    offsets = np.vstack([draws, prior_draws]) - best
    start = _log_likelihood(path, best)
    for at in np.flatnonzero(widths):
        for sign in (-1, 1):
            reach = max((sign * offsets[:, at]).max(), widths[at])
            distances = reach * _RUNG_RATIO ** np.arange(_RUNGS)
            if at in discrete:
                distances = np.unique(distances.round())
            rungs = np.tile(best, (len(distances), 1))
            rungs[:, at] += sign * distances
            with np.errstate(all="ignore"):
                prior_shares = path.prior.log_density(rungs) - path.prior.log_density(best[None])
                prior_shares += np.log(np.gradient(distances) / widths[at])
            needed = start + np.log(_MISSED_SHARE) - prior_shares
            missed = _first_rung_above(needed, path, rungs, distances, start)
            if missed is not None:
                raise InputError(
                    f"The data put '{path.prior.names[at]}' near or beyond {missed[at]:.3g}, "
                    "too far in its prior's tail for any draw to reach",
                    remedy=_USE_AUTO if published else _WIDEN,
                )


def _first_rung_above(
    needed: np.ndarray, path: TemperingPath, rungs: np.ndarray, distances: np.ndarray, start: float
) -> np.ndarray | None:
    """The nearest rung past the first whose log likelihood is above `needed`, if one is found.

    `start` is the log likelihood at distance 0. It is taken to bend down from any chord, so it is
    called only at rungs where the last chord, carried on, would be high enough.
    """
    at, last_distance, last_level = 0, 0.0, start
    while (level := _log_likelihood(path, rungs[at])) > last_level:
        if at > 0 and level > needed[at]:
            return rungs[at]
        slope = (level - last_level) / (distances[at] - last_distance)
        further = distances - distances[at]
        hopeful = (further > 0) & (level + slope * further > needed)
        if not hopeful.any():
            break
        at, last_distance, last_level = int(hopeful.argmax()), distances[at], level
    return None


def _log_likelihood(path: TemperingPath, values: np.ndarray) -> float:
    """At one point that the sampler did not need, and where the model is therefore free to fail."""
    try:
        with np.errstate(all="ignore"):
            return float(path.at(values[None]).log_ratio[0])
    except Exception:
        return -np.inf

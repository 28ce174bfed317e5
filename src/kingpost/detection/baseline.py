"""What a declared change or a decision does to a channel's filters.

`bank` is one channel's FilterBank, and `filters` are its ChannelFilters. Sizes are in their unit.
"""

import numpy as np

from kingpost.detection.records import DRIFT, LEVEL, SLOPE, STATES, STEP, STEPS, WANDER

# By judgement.
_WANDER_READINGS = 3  # over which the wander is compared with an abrupt step
_SHORT_MEMORY, _SPARED = (
    0.9,
    6,
)  # a model of less memory loses this much of twice its log likelihood
_BENDING = 0.01  # a day's variance of a drift's rate, over the rate squared
_LEAST_SQUARES = 0.9  # of those before an onset, that remain once its change is adopted
_MAY_DIE_AWAY = 1 / 3  # the standard deviation of the share of an abrupt step that is wander
_FREE_LEVEL = 1e6  # the level's variance after a reset, in swings squared


def variance(filters: np.ndarray) -> np.ndarray:
    """The estimated variance that each filter's own variances are multiples of."""
    return filters["squares"] / filters["freedom"]


def estimate(bank: np.void, filters: np.ndarray, state: int) -> tuple[float, float]:
    """A state's mean and standard deviation under the best model."""
    model = filters[bank["best"]]
    spread = max(model["covariance"][state, state] * variance(model), 1e-18)
    return float(model["mean"][state]), float(spread**0.5)


def wander(bank: np.void, filters: np.ndarray) -> float:
    """How far the level strays over a few readings, under the best model."""
    model = filters[bank["best"]]
    kept = model["memory"] ** 2
    strayed = model["wander"] * (1 - kept**_WANDER_READINGS) / (1 - kept)
    return float(((model["noise"] + strayed) * variance(model)) ** 0.5)


def fold(filters: np.ndarray, state: int) -> None:
    """Make the step or drift measured so far part of the level, to measure the next from zero."""
    mean, covariance = filters["mean"], filters["covariance"]
    mean[:, LEVEL] += mean[:, state]
    covariance[:, LEVEL] += covariance[:, state]
    covariance[:, :, LEVEL] += covariance[:, :, state]
    _clear(filters, state)


def halt(filters: np.ndarray) -> None:
    """End a drift: its size joins the level, and any further movement is news."""
    fold(filters, DRIFT)
    _clear(filters, SLOPE)
    filters["bending"] = 0.0


def expect_wander(filters: np.ndarray) -> None:
    """Count a change that died away against the models whose wander is too brief to explain it."""
    filters["logs"][filters["memory"] < _SHORT_MEMORY] += _SPARED


def let_bend(bank: np.void, filters: np.ndarray) -> None:
    """A drift's rate may change in proportion to itself, so that its size follows the readings."""
    slope = filters["mean"][bank["best"], SLOPE]
    filters["bending"] = _BENDING * slope**2 / variance(filters)


def _clear(filters: np.ndarray, state: int) -> None:
    filters["mean"][:, state] = 0.0
    filters["covariance"][:, state] = filters["covariance"][:, :, state] = 0.0


def adopt(bank: np.void, filters: np.ndarray, slot: int, anew: bool = True) -> None:
    """Make a candidate part of every model, as if it had been there from its onset.

    `anew` measures it from zero, and otherwise it adds to the change being measured.
    """
    error = filters["error"][:, slot].copy()
    if anew:
        state = STEP if slot < STEPS else DRIFT
        own = 1.0 if slot < STEPS else float(bank["tick"] - bank["since"][slot])
        fold(filters, state)
        error[:, LEVEL] += error[:, state] - own
        error[:, state] = own
    information = np.maximum(filters["information"][:, slot], 1e-12)
    size = filters["evidence"][:, slot] / information
    filters["mean"] += size[:, None] * error
    filters["covariance"] += error[:, :, None] * error[:, None, :] / information[:, None, None]
    floor = _LEAST_SQUARES * filters["squares_before"][:, slot]
    filters["squares"] = np.maximum(filters["squares"] - size**2 * information, floor)
    bank["best"] = bank["model"][slot]
    forget_candidates(bank)


def impose(bank: np.void, filters: np.ndarray, size: float, doubt: float, seen: bool) -> None:
    """Add a step that the other bank found. If `seen`, these filters have felt some of it."""
    filters["mean"][:, STEP] += size
    filters["covariance"][:, STEP, STEP] += doubt**2 / variance(filters)
    # The jump is certain, but not how much of it is wander that will die away.
    split = np.zeros(STATES)
    split[[STEP, WANDER]] = _MAY_DIE_AWAY * size, -_MAY_DIE_AWAY * size
    filters["covariance"] += np.outer(split, split) / variance(filters)[:, None, None]
    if seen:
        filters["covariance"][:, WANDER, WANDER] += size**2 / variance(filters)
    forget_candidates(bank)


def release(bank: np.void, filters: np.ndarray, swing: float) -> None:
    """Take the next readings, whatever their level, as the baseline."""
    fold(filters, STEP)
    halt(filters)
    filters["covariance"][:, LEVEL, LEVEL] += _FREE_LEVEL * swing**2 / variance(filters)
    forget_candidates(bank)


def forget_candidates(bank: np.void) -> None:
    """Drop every onset being weighed, and start none at the next reading."""
    bank["born"], bank["z"], bank["score"], bank["quiet"] = -1, 0.0, 0.0, 1

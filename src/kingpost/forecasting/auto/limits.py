"""The chance of passing a limit at any time within a horizon.

Paths drawn from the bank say how the errors at different steps move together. The calibrated
forecast says how large each is. A limit is therefore turned into a normal score at each step,
and compared with the paths in the same units.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from . import processes
from .records import STATES
from .stages import Known
from .state import ForecastState
from .update import forecast

# By judgement.
PATHS = 1000  # from each member
REMOTE = 0.005  # paths are too few to see a smaller chance, so its upper bound is given
SCORES = np.linspace(-4.5, 4.5, 37)  # normal scores at which the forecast's quantiles are taken
_WEIGHT_POWER = 20  # a member's weight falls as this power of its errors,
_LEAST_WEIGHT = 0.02  # and below this share of the best's it draws no paths


def passing(
    state: ForecastState,
    steps: int,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    known: Known | None = None,
    seed: int = 0,
) -> np.ndarray:
    """The probability `[target, step]` that some reading up to that step is beyond a limit.

    A limit is one number or one for each target, with NaN for none.
    """
    quantiles = forecast(state, steps, probabilities=ndtr(SCORES), known=known).quantiles
    high = _scores(upper, quantiles)
    low = -_scores(-np.array(lower, float), -quantiles[..., ::-1])  # The same, upside down.
    each = np.where(np.isnan(quantiles[..., 0]), np.nan, ndtr(low) + ndtr(-high))
    # The chance by a step is at least that of the likeliest step, and at most the sum over steps.
    least, most = np.maximum.accumulate(each, 1), each.cumsum(1).clip(max=1)
    near = np.flatnonzero(most[:, -1] > REMOTE)
    chances = most.copy()
    chances[near] = _simulated(state, near, low, high, seed)
    return np.minimum(np.maximum(chances, least), most)


def _scores(limits: ArrayLike | None, quantiles: np.ndarray) -> np.ndarray:
    """The normal score of upper limits at each step; infinite beyond the forecast's reach."""
    limits = np.array(limits, float).reshape(-1, 1, 1)
    count = (quantiles <= limits).sum(-1, keepdims=True)
    inside = (count > 0) & (count < len(SCORES))
    index = count.clip(1, len(SCORES) - 1)
    below, above = (np.take_along_axis(quantiles, index - back, -1) for back in (1, 0))
    share = (limits - below) / np.where(inside, above - below, 1)
    scores = np.interp(index - 1 + share, np.arange(len(SCORES)), SCORES)
    return np.where(inside, scores, np.where(limits < below, -np.inf, np.inf))[..., 0]


def _simulated(
    state: ForecastState, targets: np.ndarray, low: np.ndarray, high: np.ndarray, seed: int
) -> np.ndarray:
    """The share of joint paths that have left the scores `low` to `high` by each step."""
    members = state.arrays["members"][np.array(state.places(state.targets))[targets]]
    weights, steps = _weights(members), low.shape[1]
    observations, added = processes.observations(state.step, np.arange(1, steps + 1))
    chances = np.zeros((len(targets), steps))
    for member in np.flatnonzero(weights.any(0)).tolist():
        generator = np.random.default_rng([seed, member])
        starts = generator.standard_normal((STATES, PATHS), np.float32)
        wander = _wander(state.step, steps, member, generator).astype(np.float32)
        for index in np.flatnonzero(weights[:, member]):
            sizes, directions = np.linalg.eigh(members["covariance"][index, member])
            root = observations[:-1, member] @ (directions * np.sqrt(sizes.clip(0))) @ directions.T
            paths = root.astype(np.float32) @ starts + wander
            sd = np.sqrt((root**2).sum(1) + added[:-1, member])
            bottom = (low[targets[index]] * sd).astype(np.float32)[:, None]
            top = (high[targets[index]] * sd).astype(np.float32)[:, None]
            passed = np.logical_or.accumulate((paths < bottom) | (paths > top))
            chances[index] += weights[index, member] * passed.mean(1)
    return chances


def _weights(members: np.ndarray) -> np.ndarray:
    """Each target's weights on the members, by their errors one reading ahead."""
    misses = np.where(members["count"] > 0, members["miss"] + np.finfo(float).tiny, np.inf)
    weights = (misses.min(1, keepdims=True) / misses) ** _WEIGHT_POWER
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum(1, keepdims=True)


def _wander(step: float, steps: int, member: int, generator: np.random.Generator) -> np.ndarray:
    """Paths `[step, path]` of what is yet to happen to a member whose present is known."""
    transition, process_noise = (
        part[0, member] for part in processes.motion(step, np.array([step]))
    )
    sizes, directions = np.linalg.eigh(process_noise)
    root = directions * np.sqrt(sizes.clip(0))[:, None]
    paths = generator.standard_normal((steps, PATHS)) * np.sqrt(processes.bank(step).noise[member])
    blocks = np.zeros((len(transition), 2, PATHS))
    for row in paths:
        blocks = transition @ blocks + root @ generator.standard_normal(blocks.shape)
        row += blocks[:, 0].sum(0)
    return paths

"""The chance of passing a limit at any time within a horizon.

Paths drawn from the bank say how the errors at different steps move together. The calibrated
forecast says how large each is. A limit is therefore turned into a normal score at each step,
and compared with the paths in the same units.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from . import processes
from .kalman import STATES
from .processes import MEMBERS
from .stages import Known
from .state import State
from .stepping import forecast

PATHS = 1000  # from each member
SCORES = np.linspace(-4.5, 4.5, 37)


def passing(
    state: State,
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
    lows, highs = (np.broadcast_to(np.array(x, float), len(state.targets)) for x in (lower, upper))
    chances = np.where(np.isnan(quantiles[..., 0]), np.nan, 0.0)
    places, (views, added) = (
        state.places(state.targets),
        processes.views(state.step, np.arange(1, steps + 1)),
    )
    scores = {
        index: (
            -_scores(-lows[index], -quantiles[index, :, ::-1]),
            _scores(highs[index], quantiles[index]),
        )
        for index in np.flatnonzero(~np.isnan(np.fmin(lows, highs) + chances[:, 0]))
    }
    near = {i: pair for i, pair in scores.items() if np.isfinite(pair).any()}
    weights, generator = _weights(state), np.random.default_rng(seed)
    for member in range(MEMBERS if near else 0):
        starts, view = generator.standard_normal((STATES, PATHS)), views[:-1, member]
        wander = _wander(state.step, steps, member, generator)
        for index, (low, high) in near.items():
            covariance = state.arrays["members"]["covariance"][places[index], member]
            sizes, directions = np.linalg.eigh(covariance)
            root = view @ (directions * np.sqrt(sizes.clip(0))) @ directions.T
            paths = (root @ starts + wander) / np.sqrt((root**2).sum(1) + added[:-1, member])[
                :, None
            ]
            beyond = (paths < low[:, None]) | (paths > high[:, None])
            chances[index] += weights[index, member] * np.logical_or.accumulate(beyond).mean(1)
    for index, (low, high) in scores.items():
        # Paths are too few to see a small chance, which is at least that of the worst step.
        chances[index] = np.fmax(chances[index], np.maximum.accumulate(ndtr(low) + ndtr(-high)))
    return chances.clip(0, 1)


def _scores(limit: float, quantiles: np.ndarray) -> np.ndarray:
    """The normal score of an upper limit at each step; infinite beyond the forecast's reach."""
    if np.isnan(limit):
        return np.full(len(quantiles), np.inf)
    scores = [np.interp(limit, row, SCORES, left=-np.inf) for row in quantiles]
    return np.where(limit >= quantiles[:, -1], np.inf, scores)


def _weights(state: State) -> np.ndarray:
    """Each target's weights on the members, by their errors one reading ahead."""
    members = state.arrays["members"][state.places(state.targets)]
    misses = np.where(members["count"] > 0, members["miss"], np.inf) + np.finfo(float).tiny
    misses[:, 0] = members["miss"][:, 0] + np.finfo(float).tiny
    weights = (misses.min(1, keepdims=True) / misses) ** 20
    return weights / weights.sum(1, keepdims=True)


def _wander(step: float, steps: int, member: int, generator: np.random.Generator) -> np.ndarray:
    """Paths `[step, path]` of what is yet to happen to a member whose present is known."""
    move, spread = (part[0, member] for part in processes.motion(step, np.array([step])))
    sizes, directions = np.linalg.eigh(spread)
    root = directions * np.sqrt(sizes.clip(0))[:, None]
    paths = generator.standard_normal((steps, PATHS)) * np.sqrt(processes.bank(step).noise[member])
    blocks = np.zeros((len(move), 2, PATHS))
    for row in paths:
        blocks = move @ blocks + root @ generator.standard_normal(blocks.shape)
        row += blocks[:, 0].sum(0)
    return paths

"""Limits as users write them (120, -80:120, -80: or NAME=120), and leaps past them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kingpost.errors import InputError
from kingpost.names import match_names

_RECENT, _LEAP, _RECURRING = 2000, 20, 3  # readings; times the median miss; leaps


def read_limits(
    limit: Any, readings: Mapping[str, np.ndarray], inputs: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """Each limited channel's (lower, upper), NaN where open. Unnamed limits skip the `inputs`."""
    everywhere = [name for name in readings if name not in inputs] or list(readings)
    limits: dict[str, tuple[float, float]] = {}
    for name, written in _entries(limit):
        for channel in match_names(name, list(readings)) if name else everywhere:
            lower, upper = _sides(written, readings[channel])
            # Of two limits on one side, the nearer is the one that is passed first.
            earlier = limits.get(channel, (np.nan, np.nan))
            limits[channel] = lower, upper = np.fmax(lower, earlier[0]), np.fmin(upper, earlier[1])
            if lower >= upper:
                problem = (
                    f"The lower limit of '{channel}', {lower:g}, is not below the upper, {upper:g}"
                )
                raise InputError(problem, place="limit", remedy="Write LOWER:UPPER")
    return limits


def chance_by_leaps(
    misses: np.ndarray, mean: np.ndarray, lower: float, upper: float, stride: int
) -> np.ndarray:
    """The chance by each step that a leap like the recent ones takes `mean` past a limit.

    The model sets wild readings aside, but those that recur, as under heavy lorries, will come
    again. `misses` are its errors one step ahead, and a reading comes every `stride` steps.
    """
    misses = misses[np.isfinite(misses)][-_RECENT:]
    leaps = np.sort(misses[abs(misses) > _LEAP * np.median(abs(misses))] if len(misses) else misses)
    if len(leaps) < _RECURRING:
        return np.zeros(len(mean))
    below = 0 if np.isnan(lower) else np.searchsorted(leaps, lower - mean)
    above = len(leaps) - np.searchsorted(leaps, upper - mean, side="right")
    return 1 - np.cumprod(1 - (below + above) / len(misses) / stride)


def _entries(limit: Any) -> list[tuple[str, Any]]:
    if isinstance(limit, Mapping):
        return list(limit.items())
    texts = [limit] if isinstance(limit, str) else limit
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        return [(text.rpartition("=")[0].strip(), text.rpartition("=")[2]) for text in texts]
    return [] if limit is None else [("", limit)]


def _sides(written: Any, readings: np.ndarray) -> tuple[float, float]:
    sides = written.split(":") if isinstance(written, str) else np.ravel(written).tolist()
    try:
        numbers = [np.nan if side in (None, "") else float(side) for side in sides]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) not in (1, 2) or not np.isfinite(numbers).any():
        remedy = "Write it in the channel's own unit, as 120, -80:120, -80: or NAME=120"
        raise InputError(f"'{written}' is not a limit", place="limit", remedy=remedy)
    if len(numbers) == 2:
        return numbers[0], numbers[1]
    compression = numbers[0] < min(0, np.median(readings))
    return (numbers[0], np.nan) if compression else (np.nan, numbers[0])

"""Limits as users write them: 120, -80:120, -80: or NAME=120."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kingpost import units
from kingpost.errors import InputError


def read_limits(
    limit: Any, readings: Mapping[str, np.ndarray], inputs: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """Each limited channel's (lower, upper), NaN where open. Unnamed limits skip the `inputs`."""
    everywhere = [name for name in readings if name not in inputs] or list(readings)
    limits: dict[str, tuple[float, float]] = {}
    for name, written in _entries(limit):
        for channel in units.match_names(name, list(readings)) if name else everywhere:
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

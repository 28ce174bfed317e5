"""Take the default model's step through a record, a block of rows at a time."""

from typing import Any

import numpy as np
import pandas as pd

from kingpost.forecasting import auto
from kingpost.forecasting.job import Job, LongTable
from kingpost.forecasting.kernels import Columns
from kingpost.forecasting.limits import chance_by_leaps
from kingpost.parallel import Map
from kingpost.progress import track

Explanation = tuple[pd.DataFrame, str]  # the parts of each reading, and what the model found
_FORECASTS_AT_ONCE = 2_000_000


def follow(
    job: Job, step: float, past: LongTable, ahead: LongTable | None, map_: Map
) -> dict[str, Explanation]:
    """Fill both tables for the channels that have this step, and explain those shown."""
    numbers = [number for number, plan in enumerate(job.schedules) if plan.step == step]
    plans, stride = [job.schedules[number] for number in numbers], round(step / job.step)
    seconds, values = job.record.seconds, job.record.frame.to_numpy(float)
    origins = [np.searchsorted(seconds, plan.seconds[plan.origins]) for plan in plans]
    asked = (stride * plans[0].horizons).tolist()
    state = auto.start(
        job.record.channels,
        job.step,
        auto.ladder(asked[-1], also=asked) if ahead else asked,
        targets=[plan.channel for plan in plans],
        temperatures=job.temperatures,
        drivers=list(job.drivers),
    )
    shown = {name: target for target, name in enumerate(state.targets) if name in job.shown}
    ends = np.array([rows[-1] + 1 for rows in origins])
    picked = np.searchsorted(state.horizons, asked)
    # Blocks bound the memory, and stop at each last reading that is to be forecast from.
    size = np.clip(_FORECASTS_AT_ONCE // (len(plans) * len(state.horizons)), 1, 20_000)
    edges = np.union1d(np.arange(0, ends.max(), size), ends if ahead else ends.max())
    given, parts = _given(job), []
    columns = state.places(state.targets)
    expected = np.full((ends.max() + 1, len(plans) if job.limits else 0), np.nan)
    for first, end in track(list(zip(edges[:-1], edges[1:], strict=True)), "Learning"):
        state, made = auto.advance(state, seconds[first:end], values[first:end], map_=map_, **given)
        parts.append(made.parts[:, list(shown.values())])
        if job.limits:
            expected[first + 1 : end + 1] = made.mean[:, :, 0]
        for target, rows in enumerate(origins):
            own = slice(*np.searchsorted(rows, [first, end]))
            for name, column in _band(made).items():
                past.part(numbers[target], name)[own] = column[rows[own] - first, target][:, picked]
        if ahead and (ending := ends == end).any():
            curves = _band(auto.forecast(state, asked[-1], **given))
            if job.limits:
                misses = values[:end, columns] - expected[:end]
                curves |= _chances(job, state, ending, curves["mean"], misses, stride)
            for target in np.flatnonzero(ending).tolist():
                own = slice(stride - 1, None, stride)
                ahead.put(numbers[target], {name: curves[name][target, own] for name in curves})
    findings, times = auto.describe(state), job.record.frame.index[: edges[-1]]
    return {
        name: (pd.DataFrame(split, times, list(auto.PARTS)).dropna(), findings[name])
        for name, split in zip(shown, np.concatenate(parts).swapaxes(0, 1), strict=True)
    }


def _given(job: Job) -> dict[str, Any]:
    tail, drivers = (1 - job.method.level) / 2, job.drivers
    known = None if drivers.empty else (drivers.index.to_numpy(), drivers.to_numpy(float))
    return {"probabilities": (tail, 1 - tail), "known": known}


def _band(made: auto.Forecasts) -> Columns:
    lower, upper = np.moveaxis(made.quantiles, -1, 0)
    return {"mean": made.mean, "sd": made.sd, "lower": lower, "upper": upper}


def _chances(
    job: Job,
    state: auto.State,
    chosen: np.ndarray,
    mean: np.ndarray,
    misses: np.ndarray,
    stride: int,
) -> Columns:
    """The probability of having passed a limit by each step, for the chosen targets."""
    limits = np.array([job.limits.get(name, (np.nan, np.nan)) for name in state.targets])
    limits[~chosen], steps, known = np.nan, max(state.horizons), _given(job)["known"]
    chances = auto.passing(state, steps, *limits.T, known=known, seed=job.seed)
    for target in np.flatnonzero(np.isfinite(limits).any(axis=1)):
        low, high = limits[target]
        leaping = chance_by_leaps(misses[:, target], mean[target], low, high, stride)
        chances[target] = np.maximum(chances[target], leaping)
    lower, upper = np.repeat(limits.T[:, :, None], steps, axis=2)
    chances = np.where(np.isnan(lower) & np.isnan(upper), np.nan, chances)
    return {"p_limit": chances, "limit_lower": lower, "limit_upper": upper}

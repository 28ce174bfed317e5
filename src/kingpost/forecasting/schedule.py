"""What is to be forecast: each channel's step, horizons and origins, and what was then read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.record import Record
from kingpost.series.timing import own_step

LONGEST_HORIZON = 50_000  # steps; by judgement, to bound the time and memory
# A reading this close to a forecast's time, in steps, is the reading that it forecast.
# By judgement, as is the share by which a duration may miss a whole number of steps.
_NEAR = 0.3
_WHOLE = 0.01

_STEP_OR_RANGE = re.compile(r"0*([1-9]\d{0,4})(?:\.0)?(?:(?:-|\.\.)([1-9]\d{0,4}))?")
_DURATION = re.compile(r"[\d.]+ *[^\W\d]+")


@dataclass(frozen=True)
class Horizons:
    """The horizons that were asked for in steps, and those asked for as durations."""

    steps: tuple[int, ...]
    seconds: tuple[float, ...]

    def fit(self, step: float) -> bool:
        """Whether every duration is a whole number of steps of this length."""
        exact = np.array(self.seconds) / step
        return np.allclose(exact, np.rint(exact).clip(min=1), rtol=_WHOLE, atol=0)

    def in_steps(self, step: float) -> np.ndarray:
        steps = np.unique([*self.steps, *np.rint(np.array(self.seconds) / step)])
        if steps[-1] > LONGEST_HORIZON:
            problem = f"The horizon is {steps[-1]:,.0f} steps of {units.spell_duration(step)}"
            remedy = f"The most is {LONGEST_HORIZON:,}: take longer steps with --every"
            raise InputError(problem, place="horizon", remedy=remedy)
        return steps.astype(int)


@dataclass(frozen=True)
class Schedule:
    """A channel's readings, of which `origins` numbers those to forecast from.

    With `pooled`, the horizons make up one run of the published protocol, and share one score.
    """

    channel: str
    seconds: np.ndarray
    values: np.ndarray
    step: float
    horizons: np.ndarray
    origins: np.ndarray
    pooled: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.origins), len(self.horizons)

    def keep(self, chosen: np.ndarray | slice) -> "Schedule":
        return replace(self, origins=self.origins[chosen])

    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The time of each forecast [origin, horizon], and the reading then (NaN if none)."""
        due = self.seconds[self.origins, None] + self.horizons * self.step
        nearest = np.searchsorted((self.seconds[1:] + self.seconds[:-1]) / 2, due)
        found = abs(self.seconds[nearest] - due) <= _NEAR * self.step
        observed = np.where(found, self.values[nearest], np.nan)
        return np.where(found, self.seconds[nearest], due), observed

    def in_steps(self, seconds: np.ndarray) -> np.ndarray:
        # Rounding lets an even record be seen as even, although 0.1 s has no exact float.
        return np.round((seconds - self.seconds[0]) / self.step, 9)


def read_horizons(horizon: object) -> Horizons:
    """From a number, a duration, a list of them, or text such as "1,3,24h" or "1-48"."""
    items = [horizon]
    if isinstance(horizon, Iterable) and not isinstance(horizon, str):
        items = list(horizon)
    words = [word.strip() for item in items for word in _spelled(item).split(",")]
    steps: list[int] = []
    seconds = []
    for word in words or [""]:
        if span := _STEP_OR_RANGE.fullmatch(word):
            first, last = sorted((int(span[1]), int(span[2] or span[1])))
            steps += range(first, last + 1)
        elif _DURATION.fullmatch(word):
            seconds.append(units.duration(word))
        else:
            remedy = "Give whole steps from 1, or durations, as in 1,3,5 or 1-48 or 30min,24h,7d"
            raise InputError(f"'{word}' is not a horizon", place="horizon", remedy=remedy)
    return Horizons(tuple(steps), tuple(seconds))


def _spelled(item: object) -> str:
    timed = hasattr(item, "total_seconds") or isinstance(item, np.timedelta64)
    return f"{pd.Timedelta(item).total_seconds():f}s" if timed else str(item)


def schedules(
    record: Record,
    channels: Sequence[str],
    horizons: Horizons,
    step: float,
    fewest: int,
    fixed: bool,
) -> list[Schedule]:
    """A schedule for each channel with at least `fewest` readings, starting from that reading.

    Unless the step is `fixed`, a sparse channel takes its own where the horizons allow that.
    """
    if not horizons.fit(step):
        problem = f"A horizon is not a whole number of steps of {units.spell_duration(step)}"
        remedy = "Give a multiple of the step, or steps as plain numbers, or set --step"
        raise InputError(problem, file=record.origin, remedy=remedy)
    made, times = [], record.seconds
    for channel in channels:
        values = record.frame[channel].to_numpy(float)
        seconds, values = times[np.isfinite(values)], values[np.isfinite(values)]
        if len(values) >= fewest:
            own = own_step(seconds, step)
            if fixed or not horizons.fit(own):
                own = step
            origins = np.arange(fewest - 1, len(values))
            made.append(Schedule(channel, seconds, values, own, horizons.in_steps(own), origins))
    return made

"""What is to be forecast: each channel's step, horizons and origins, and what was then read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.record import Record

LONGEST_HORIZON = 50_000
_ROUND_STEPS = np.concatenate(
    [
        np.outer([1e-4, 1e-3, 1e-2, 0.1], [1, 2, 2.5, 4, 5]).ravel(),
        np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]).ravel(),
        3600 * np.array([1, 2, 3, 4, 6, 8, 12, 24, 48, 7 * 24, 14 * 24, 30 * 24]),
    ]
)
# A reading this close to a forecast's time, in steps, is the reading that it forecast.
_NEAR = 0.3


@dataclass(frozen=True)
class Horizons:
    steps: tuple[int, ...]
    seconds: tuple[float, ...]

    def fit(self, step: float) -> bool:
        """Whether every duration is a whole number of steps of this length."""
        exact = np.array(self.seconds) / step
        return np.allclose(exact, np.rint(exact).clip(min=1), rtol=0.01, atol=0)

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
    listed = (
        horizon if isinstance(horizon, Iterable) and not isinstance(horizon, str) else [horizon]
    )
    words = [word.strip() for item in listed for word in _spelled(item).split(",")]
    steps: list[int] = []
    seconds = []
    for word in words or [""]:
        if span := re.fullmatch(r"0*([1-9]\d{0,4})(?:\.0)?(?:(?:-|\.\.)([1-9]\d{0,4}))?", word):
            first, last = sorted((int(span[1]), int(span[2] or span[1])))
            steps += range(first, last + 1)
        elif re.fullmatch(r"[\d.]+ *[^\W\d]+", word):
            seconds.append(units.duration(word))
        else:
            remedy = "Give whole steps from 1, or durations, as in 1,3,5 or 1-48 or 30min,24h,7d"
            raise InputError(f"'{word}' is not a horizon", place="horizon", remedy=remedy)
    return Horizons(tuple(steps), tuple(seconds))


def _spelled(item: object) -> str:
    timed = hasattr(item, "total_seconds") or isinstance(item, np.timedelta64)
    return f"{pd.Timedelta(item).total_seconds():f}s" if timed else str(item)


def usual_step(seconds: np.ndarray) -> float:
    """The median interval, or the round duration that uneven intervals scatter about."""
    intervals = np.diff(seconds)
    low, median, high = np.quantile(intervals, [0.25, 0.5, 0.75], method="lower")
    near = _ROUND_STEPS[np.argmin(abs(np.log(_ROUND_STEPS / median)))]
    scattered = low * 0.9999 <= near <= high * 1.0001 and abs(near / median - 1) < 0.2
    # Stamps are rounded to microseconds, which an average undoes at rates such as 30 Hz.
    rounding = intervals[abs(intervals - median) < 2e-6] - median
    return float(near if scattered else median + rounding.mean())


def record_step(record: Record, written: str | float | None) -> float:
    usual = usual_step(record.seconds)
    step = usual if written is None else units.duration(written)
    if step > 2 * usual:
        problem = f"The rows come every {units.spell_duration(usual)}, far more often than the step"
        raise InputError(problem, file=record.origin, remedy="Average them with --every instead")
    return step


def own_step(seconds: np.ndarray, step: float) -> float:
    """A channel that is read far less often than the table has rows takes longer steps."""
    intervals = np.diff(seconds) / step
    if len(intervals) < 2 or (np.median(intervals) < 2.5 and np.quantile(intervals, 0.1) < 1.5):
        return step
    return step * round(usual_step(seconds) / step)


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
            own = own if horizons.fit(own) and not fixed else step
            origins = np.arange(fewest - 1, len(values))
            made.append(Schedule(channel, seconds, values, own, horizons.in_steps(own), origins))
    return made


def stamps(seconds: np.ndarray, record: Record) -> pd.Index:
    """Times in the record's own form: dates, in its zone if it has one, or seconds."""
    return zoned(ticks(seconds, record), record)


def ticks(seconds: np.ndarray, record: Record) -> np.ndarray:
    return (
        np.rint(seconds * 1e6).astype(np.int64).view("M8[us]") if record.dated else seconds.round(9)
    )


def zoned(times: np.ndarray, record: Record) -> pd.Index:
    index, zone = pd.Index(times, copy=False), getattr(record.frame.index, "tz", None)
    return index.tz_localize("UTC").tz_convert(zone) if zone else index


def moment(written: object, record: Record) -> float:
    """The seconds of a time that the user wrote, on the record's own clock."""
    try:
        if not record.dated:
            return float(str(written))
        stamp, zone = pd.Timestamp(str(written)), record.frame.index.tz
        return (stamp.tz_localize(zone) if not (stamp.tz and zone) else stamp).timestamp()
    except ValueError as error:
        remedy = "Write it as 2024-06-01 or 2024-06-01T12:00" if record.dated else "Give seconds"
        raise InputError(f"'{written}' is not a time in this record", remedy=remedy) from error

"""What the pages need of the whole past, kept as it goes by so that they never have to read it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from kingpost.states import Arrays

_MOST_PERIODS = 400  # about as many as a chart on a phone has pixels across; by judgement
_PREFIX = "site "  # before the names of its arrays in a saved state


@dataclass(frozen=True)
class Trail:
    """Each channel's history, in periods that double in length as it grows.

    `times` are the starts of the periods that have rows, and `width` their length in seconds.
    `lows` and `highs` [period, channel] are the extreme readings, so no peak is averaged away.
    `last` is the time of each channel's last reading,
    and `latest` that reading.
    """

    times: np.ndarray
    width: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    last: np.ndarray
    latest: np.ndarray

    @classmethod
    def empty(cls, channels: int) -> Self:
        none, unknown = np.empty((0, channels)), np.full(channels, np.nan)
        return cls(np.empty(0), np.array(0.0), none, none, unknown, unknown)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[_PREFIX + each.name] for each in fields(cls)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {_PREFIX + name: array for name, array in vars(self).items()}

    def extended(self, rows: pd.DataFrame, step: float) -> "Trail":
        """With later rows, indexed by seconds."""
        if rows.empty:
            return self
        times = np.concatenate([self.times, rows.index])
        width = max(float(self.width), step)
        while times[-1] // width - times[0] // width >= _MOST_PERIODS:
            width *= 2
        periods, starts = np.unique(times // width, return_index=True)

        def merged(how: np.ufunc, old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return how.reduceat(np.vstack([old, new]), starts).astype(np.float32)

        readings = rows.to_numpy(float)
        is_read = np.isfinite(readings)
        last_rows = len(rows) - 1 - is_read[::-1].argmax(axis=0)
        newest = readings[last_rows, np.arange(len(last_rows))]
        return Trail(
            times=periods * width,
            width=np.array(width),
            lows=merged(np.fmin, self.lows, readings),
            highs=merged(np.fmax, self.highs, readings),
            last=np.where(is_read.any(axis=0), rows.index[last_rows], self.last),
            latest=np.where(is_read.any(axis=0), newest, self.latest),
        )

    def tables(
        self, departures: pd.DataFrame, dates: Callable[[Any], pd.DatetimeIndex]
    ) -> dict[str, pd.DataFrame]:
        """`lows`, `highs` and `trail`, the mean departures, by the middles of the periods."""
        means = departures.groupby(departures.index // self.width * self.width).mean()
        arrays = {
            "lows": self.lows,
            "highs": self.highs,
            "trail": means.reindex(self.times).to_numpy(),
        }
        # The last period is under way, so its middle may be yet to come.
        middles = dates(np.fmin(self.times + self.width / 2, np.fmax.reduce(self.last)))
        return {
            name: pd.DataFrame(array, middles, departures.columns) for name, array in arrays.items()
        }

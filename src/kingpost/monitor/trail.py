"""What the pages need of the long past, kept as it goes by so that they never have to read it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from kingpost.states import Arrays

# A mean for each day of hourly rows, over two years. By judgement.
_STEPS_IN_A_MEAN, _MEANS_KEPT = 24, 730
_PREFIX = "site "  # before the names of its arrays in a saved state


@dataclass(frozen=True)
class Trail:
    """The `sums` and `counts` [period, channel] of the departures from the baseline.

    `times` are the starts of the periods, and `last` the time of each channel's last reading.
    """

    times: np.ndarray
    sums: np.ndarray
    counts: np.ndarray
    last: np.ndarray

    @classmethod
    def empty(cls, channels: int) -> Self:
        no_periods = np.empty((0, channels))
        return cls(np.empty(0), no_periods, no_periods, np.full(channels, np.nan))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[_PREFIX + name] for name in ("times", "sums", "counts", "last")))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {_PREFIX + name: array for name, array in vars(self).items()}

    def extended(self, rows: pd.DataFrame, departures: pd.DataFrame, step: float) -> "Trail":
        """With further rows and their departures, both indexed by seconds."""
        width = _STEPS_IN_A_MEAN * step
        # Every period with rows has a place, even if no day ended in it.
        new = departures.reindex(rows.index).to_numpy()
        periods = np.concatenate([self.times, rows.index // width * width])
        sums = pd.DataFrame(np.vstack([self.sums, new])).groupby(periods).sum()
        counts = pd.DataFrame(np.vstack([self.counts, np.isfinite(new)])).groupby(periods).sum()
        read = np.where(rows.notna(), rows.index.to_numpy()[:, None], np.nan)
        return Trail(
            times=sums.index.to_numpy()[-_MEANS_KEPT:],
            sums=sums.to_numpy(np.float32)[-_MEANS_KEPT:],
            counts=counts.to_numpy(np.uint16)[-_MEANS_KEPT:],
            last=np.fmax.reduce(np.vstack([self.last, read])),
        )

    def means(self) -> np.ndarray:
        """The mean departure [period, channel], NaN where there is none."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.counts

"""A record: readings of named channels over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kingpost.errors import InputError, nearest


@dataclass(frozen=True)
class Record:
    """Float columns, NaN where missing, on a sorted and unique index named `time`.

    The index holds dates, or seconds where the source has no date. `notes` lists the decisions
    taken in reading, and `sources` the files read.
    """

    frame: pd.DataFrame
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()

    @property
    def channels(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def dated(self) -> bool:
        return isinstance(self.frame.index, pd.DatetimeIndex)

    @property
    def seconds(self) -> np.ndarray:
        """Each row's time in seconds: since 1970 for a dated record, else as written."""
        index = self.frame.index
        if isinstance(index, pd.DatetimeIndex):
            return index.as_unit("us").asi8 / 1e6
        return index.to_numpy(float)

    @property
    def step(self) -> float:
        """The usual number of seconds between rows; NaN with fewer than two."""
        return float(np.median(np.diff(self.seconds))) if len(self.frame) > 1 else np.nan

    @property
    def origin(self) -> str:
        """Where the record came from, for messages."""
        if not self.sources:
            return "the record"
        return f"{self.sources[0]}{' and others' if len(self.sources) > 1 else ''}"

    def select(self, channels: Sequence[str]) -> "Record":
        for name in channels:
            if name not in self.frame.columns:
                remedy = nearest(name, self.channels)
                raise InputError(f"There is no channel '{name}'", file=self.origin, remedy=remedy)
        return replace(self, frame=self.frame[list(channels)])

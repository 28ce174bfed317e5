"""A whole record with its gaps filled, the rows that its logger skipped among them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError, blaming
from kingpost.forecasting.gaps import filling
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.record import Record
from kingpost.series.channels import Names, find_channels
from kingpost.series.timing import record_step, stamps

MOST_CELLS = 100_000_000  # By judgement, to bound the memory.
_ROUNDING = 1.01  # A gap just as long as the longest allowed is filled, however it was rounded.


@dataclass(frozen=True)
class FilledRecord:
    """`record` has a row at every step that may be filled, and `fillings` are by channel."""

    record: Record
    fillings: Mapping[str, filling.Filling]
    step: float
    level: float

    def table(self) -> pd.DataFrame:
        """Each channel with its filled values, then their flag and their interval."""
        frame, columns = self.record.frame, {}
        for name, made in self.fillings.items():
            values, flag = frame[name].to_numpy(copy=True), np.zeros(len(frame), np.int8)
            lower, upper = np.full((2, len(frame)), np.nan)
            values[made.rows], flag[made.rows] = made.values, 1
            lower[made.rows], upper[made.rows] = made.values - made.half, made.values + made.half
            columns[name] = values
            columns[f"{name} [filled]"] = flag
            columns[f"{name} [lower]"] = lower
            columns[f"{name} [upper]"] = upper
        return pd.DataFrame(columns, frame.index)


def fill_record(
    record: Record, chosen: Names, level: float, step: Any, longest: Any, map_: Map
) -> FilledRecord:
    """Fill the chosen channels, or all. `step` and `longest` are durations as written, or None."""
    with blaming(record.origin):
        channels = find_channels(chosen, record.channels) or record.channels
    seconds = record_step(record, step)
    reach = None if longest is None else units.duration(longest)
    record = _with_absent_rows(record, seconds, reach)
    made = filling.fill(record.seconds, record.frame, channels, seconds, level, reach, map_)
    fillings = dict(zip(channels, track(made, "Channels", len(channels)), strict=True))
    return FilledRecord(record, fillings, seconds, level)


def _with_absent_rows(record: Record, step: float, longest: float | None) -> Record:
    """The record with an empty row at each step that the logger skipped."""
    seconds = record.seconds
    skipped = np.floor(np.diff(seconds) / step - 0.5).clip(min=0)
    covered = len(seconds) * max(step, record.step)
    skipped[skipped * step > _ROUNDING * (longest or covered)] = 0
    cells = (len(seconds) + skipped.sum()) * len(record.channels)
    if cells > MOST_CELLS:
        problem = (
            f"The filled record would hold {cells:,.0f} values, and the most is {MOST_CELLS:,}"
        )
        raise InputError(problem, file=record.origin, remedy="Use --every, or a shorter --longest")
    counts = skipped.astype(int)
    # Each absent row's number within its own gap, from 1.
    numbers = np.arange(1, counts.sum() + 1) - np.repeat(counts.cumsum() - counts, counts)
    absent = stamps(np.repeat(seconds[:-1], counts) + numbers * step, record)
    index = record.frame.index.union(absent).rename("time")
    return replace(record, frame=record.frame.reindex(index))

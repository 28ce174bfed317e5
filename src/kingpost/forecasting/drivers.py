"""Drivers that are known in advance, such as a weather forecast or a planned water level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError, blaming
from kingpost.forecasting.job import Job
from kingpost.names import match_name
from kingpost.read_options import LoadOptions
from kingpost.record import Record
from kingpost.series.loading import load_record
from kingpost.series.timing import stamps


def load_future(source: Any, record: Record, reading: LoadOptions) -> Record:
    """The supplied future values, under the record's names and in its units."""
    future = load_record(source, LoadOptions(timezone=reading.timezone, dates=reading.dates))
    if future.frame.empty or _kind_of_time(future) != _kind_of_time(record):
        problem = f"The future values need rows with {_kind_of_time(record)}, as the record has"
        raise InputError(problem, file=future.origin, remedy="Write them alike, or give --timezone")
    columns = {}
    for name, values in future.frame.items():
        with blaming(future.origin):
            # The unit is converted, so it need not be the one in the record's heading.
            meant = name if name in record.channels else units.split_unit(name)[0]
            own = match_name(meant, record.channels, "channel")
            columns[own] = units.convert(values, future.units.get(name), record.units.get(own))
    return Record(pd.DataFrame(columns), sources=future.sources, caveats=future.caveats)


def _kind_of_time(record: Record) -> str:
    if not record.dated:
        return "times in seconds"
    return "dates without a zone" if record.frame.index.tz is None else "dates with a zone"


def known_drivers(record: Record, drivers: Sequence[str], future: Record | None) -> pd.DataFrame:
    """The drivers' values by seconds: as measured, and after their last reading as supplied."""
    supplied = future.frame.set_axis(future.seconds) if future else pd.DataFrame()
    columns = {}
    for name in drivers:
        measured = record.frame[name].set_axis(record.seconds).dropna()
        if measured.empty:
            problem = f"The driver '{name}' has no readings to learn from"
            raise InputError(problem, file=record.origin, remedy="Leave it out")
        columns[name] = measured
        if name in supplied:
            later = supplied.loc[supplied.index > measured.index[-1], name]
            columns[name] = pd.concat([measured, later.dropna()])
    return pd.DataFrame(columns).sort_index()


def check_drivers_reach(job: Job, future: Record | None) -> None:
    """Refuse a forecast that runs past the last known value of a driver."""
    furthest = max(plan.seconds[-1] + plan.horizons[-1] * plan.step for plan in job.schedules)
    for name, values in job.drivers.items():
        last = values.last_valid_index()
        if last < furthest - job.step / 2:
            end, needed = stamps(np.array([last, furthest]), job.record)
            problem = f"The driver '{name}' is known until {end}, but the forecast runs to {needed}"
            remedy = "Give its later values with --future, or shorten --horizon"
            raise InputError(problem, file=(future or job.record).origin, remedy=remedy)

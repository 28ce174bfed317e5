"""Drivers that are known in advance, such as a weather forecast or a planned water level."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.commands import records
from kingpost.commands.analysis import named
from kingpost.errors import InputError
from kingpost.forecasting import schedule
from kingpost.forecasting.job import Job
from kingpost.record import Record


def load_future(source: Any, record: Record, reading: Mapping[str, Any]) -> Record:
    """The supplied values, under the record's names and in its units."""
    clock = {key: reading[key] for key in ("timezone", "dates") if key in reading}
    future = records.load(source, **clock)
    if future.frame.empty or _kind_of_time(future) != _kind_of_time(record):
        problem = f"The future values need rows with {_kind_of_time(record)}, as the record has"
        raise InputError(problem, file=future.origin, remedy="Write them alike, or give --timezone")
    columns = {
        own: units.convert(values, future.units.get(name), record.units.get(own))
        for name, values in future.frame.items()
        for own in named(record, name)
    }
    return Record(pd.DataFrame(columns), sources=future.sources)


def _kind_of_time(record: Record) -> str:
    zoned = getattr(record.frame.index, "tz", None) is not None
    return f"dates with{'' if zoned else 'out'} a zone" if record.dated else "times in seconds"


def known_drivers(
    record: Record, driver: str | Sequence[str] | None, future: Record | None
) -> pd.DataFrame:
    """The drivers' values by seconds: as measured, and after their last reading as supplied."""
    supplied = future.frame.set_axis(future.seconds) if future else pd.DataFrame()
    columns = {}
    for name in [*named(record, driver), *supplied]:
        columns[name] = measured = record.frame[name].set_axis(record.seconds).dropna()
        if measured.empty:
            problem = f"The driver '{name}' has no readings to learn from"
            raise InputError(problem, file=record.origin, remedy="Leave it out")
        if name in supplied:
            later = supplied.loc[supplied.index > measured.index[-1], name]
            columns[name] = pd.concat([measured, later.dropna()])
    return pd.DataFrame(columns).sort_index()


def check_drivers_reach(job: Job, future: Record | None) -> None:
    furthest = max(plan.seconds[-1] + plan.horizons[-1] * plan.step for plan in job.schedules)
    for name, values in job.drivers.items():
        if (last := values.last_valid_index()) < furthest - job.step / 2:
            end, needed = schedule.stamps(np.array([last, furthest]), job.record)
            problem = f"The driver '{name}' is known until {end}, but the forecast runs to {needed}"
            remedy = "Give its later values with --future, or shorten --horizon"
            raise InputError(problem, file=(future or job.record).origin, remedy=remedy)

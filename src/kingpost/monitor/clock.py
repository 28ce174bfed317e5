"""The store's clock: UTC where the readings have a zone, and the time as written where not."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from kingpost import read_options
from kingpost.errors import InputError
from kingpost.monitor.site import DAY, HOUR, Site
from kingpost.monitor.store import Store, fact, set_fact
from kingpost.series.timing import after


@dataclass(frozen=True)
class Clock:
    """`zone` is for showing times. Readings from `latest` on are dated in the future, and wait."""

    now: float
    latest: float
    zone: tzinfo | None

    def dates(self, seconds: Any) -> pd.DatetimeIndex:
        microseconds = np.round(np.asarray(seconds, float) * 1e6).astype("datetime64[us]")
        dates = pd.DatetimeIndex(microseconds, name="time")
        return dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates

    def dated(self, table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """The table with these columns turned from seconds into dates."""
        return table.assign(**{name: self.dates(table[name].astype(float)) for name in columns})

    def words(self, seconds: float) -> str:
        return f"{self.dates([seconds])[0]:%Y-%m-%d %H:%M}"

    def iso(self, seconds: float | None) -> str | None:
        return None if seconds is None else self.dates([seconds])[0].isoformat()


def read_clock(store: Store, site: Site, now: Any = None) -> Clock:
    """The present, or the moment `now` that stands for it."""
    name = site.keys.timezone or ("UTC" if fact(store, "zoned") else None)
    zone = read_options.zone(name) if name else None
    if now is None:
        seconds = pd.Timestamp.now(zone).timestamp()
        # Without a zone, the logger's clock may be any number of hours ahead of this machine's.
        return Clock(seconds, seconds + (HOUR if zone else DAY), zone)
    try:
        moment = pd.Timestamp(now)
        if moment.tz is None or zone is None:
            moment = on_wall_clock(moment, zone)
        seconds = moment.timestamp()
    except ValueError as error:
        remedy = "Write it as 2025-03-31T08:00"
        raise InputError(f"'{now}' is not a date and time", place="now", remedy=remedy) from error
    return Clock(seconds, after(seconds), zone)


def on_wall_clock(moment: pd.Timestamp, zone: tzinfo | None) -> pd.Timestamp:
    """The moment at which a clock in the zone reads so; of a repeated hour, the first."""
    return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def agree_on_zone(store: Store, zoned: bool) -> None:
    """Stamps with and without a zone cannot share a time axis."""
    if fact(store, "zoned", zoned) != zoned:
        problem = f"Its times have {'a' if zoned else 'no'} zone, unlike those stored so far"
        raise InputError(problem, remedy="Give the site a timezone, and start a new store")
    set_fact(store, "zoned", zoned)

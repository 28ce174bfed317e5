"""The store's clock: UTC where the readings have a zone, and the time as written where not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from kingpost import read_options
from kingpost.errors import InputError
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact
from kingpost.series.timing import after
from kingpost.units.durations import DAY, HOUR


@dataclass(frozen=True)
class Clock:
    """`zone` is for showing times. Readings from `latest` on are dated in the future.

    In a replay, `now` stands for the present, and the true one is `present`.
    """

    now: float
    latest: float
    zone: tzinfo | None
    present: float

    @property
    def is_replay(self) -> bool:
        return self.now != self.present

    @property
    def arrived_until(self) -> float:
        """The end of the readings that count as arrived. A replay has yet to come to the rest."""
        return self.latest if self.is_replay else np.inf

    def seconds(self, written: Any, place: str) -> float:
        """The time that a user wrote, which is on the site's clock unless it states a zone."""
        try:
            moment = pd.Timestamp(written)
            if moment.tz is None or self.zone is None:
                moment = on_wall_clock(moment, self.zone)
            return moment.timestamp()
        except ValueError as error:
            problem, remedy = f"'{written}' is not a date and time", "Write it as 2025-03-31T08:00"
            raise InputError(problem, place=place, remedy=remedy) from error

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
    present = pd.Timestamp.now(zone).timestamp()
    # Without a zone, the logger's clock may be any number of hours ahead of this machine's.
    clock = Clock(present, present + (HOUR if zone else DAY), zone, present)
    if now is None:
        return clock
    seconds = clock.seconds(now, "now")
    return replace(clock, now=seconds, latest=after(seconds))


def on_wall_clock(moment: pd.Timestamp, zone: tzinfo | None) -> pd.Timestamp:
    """The moment at which a clock in the zone reads so; of a repeated hour, the first."""
    return moment.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")

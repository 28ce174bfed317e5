"""The store's clock: UTC where the readings have a zone, and the time as written where not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.monitor.site import DAY, HOUR, Site
from kingpost.monitor.store import Store, fact, set_fact
from kingpost.readers import options


@dataclass(frozen=True)
class Clock:
    """`zone` is for showing times. Readings from `latest` on are dated in the future, and wait."""

    now: float
    latest: float
    zone: Any

    def dates(self, seconds: Any) -> pd.DatetimeIndex:
        microseconds = np.round(np.asarray(seconds, float) * 1e6).astype("datetime64[us]")
        dates = pd.DatetimeIndex(microseconds, name="time")
        return dates.tz_localize("UTC").tz_convert(self.zone) if self.zone else dates

    def words(self, seconds: float) -> str:
        return f"{self.dates([seconds])[0]:%Y-%m-%d %H:%M}"

    def iso(self, seconds: float | None) -> str | None:
        return None if seconds is None else self.dates([seconds])[0].isoformat()


def read_clock(store: Store, site: Site, now: Any = None) -> Clock:
    """The present, or the moment `now` that stands for it."""
    name = site.keys.timezone or ("UTC" if fact(store, "zoned") else None)
    zone = name and options.zone(name)
    if now is None:
        seconds = pd.Timestamp.now(zone).timestamp()
        # Without a zone, the logger's clock may be any number of hours ahead of this machine's.
        return Clock(seconds, seconds + (HOUR if zone else DAY), zone)
    try:
        moment = pd.Timestamp(now)
        moment = moment.tz_localize(zone, True, "shift_forward") if moment.tz is None else moment
        seconds = (moment if zone else moment.tz_localize(None)).timestamp()
    except ValueError as error:
        remedy = "Write it as 2025-03-31T08:00"
        raise InputError(f"'{now}' is not a date and time", place="now", remedy=remedy) from error
    return Clock(seconds, after(seconds), zone)


def after(seconds: float) -> float:
    """The exclusive end of a span whose last moment is `seconds`."""
    return float(np.nextafter(seconds, np.inf))


def agree_on_zone(store: Store, zoned: bool) -> None:
    """Stamps with and without a zone cannot share a time axis."""
    if fact(store, "zoned", zoned) != zoned:
        problem = f"Its times have {'a' if zoned else 'no'} zone, unlike those stored so far"
        raise InputError(problem, remedy="Give the site a timezone, and start a new store")
    set_fact(store, "zoned", zoned)

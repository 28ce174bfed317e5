"""The site's channels as the analyses see them: folders joined, gauges applied, rows averaged."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kingpost import gauges
from kingpost.errors import nearest
from kingpost.files import digest
from kingpost.forecasting.schedule import usual_step
from kingpost.monitor import readings
from kingpost.monitor.clock import Clock, after
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store
from kingpost.record import Record


@dataclass(frozen=True)
class Series:
    """`names` gives each folder's headings their names in the site; `units` is by final channel.

    Readings from `start` up to `stop` are ready. `settings` changes whenever their meaning does.
    """

    names: Mapping[str, Mapping[str, str]]
    raw_units: Mapping[str, str]
    units: Mapping[str, str]
    gauges: Any
    every: float | None
    step: float
    start: float
    stop: float
    clock: Clock
    settings: str

    @property
    def channels(self) -> list[str]:
        return list(self.units)

    def floor(self, seconds: Any) -> Any:
        return seconds // self.every * self.every if self.every else seconds


def open_series(store: Store, site: Site, clock: Clock) -> Series | None:
    """None until two rows have arrived."""
    names, units = _names(store, site)
    early, late = (
        [readings.stamps(store, name, clock.latest, newest=newest, count=200) for name in names]
        for newest in (False, True)
    )
    steps = [usual_step(times) for times in early if len(times) > 1]
    if not steps:
        return None
    keys, every = site.keys, site.keys.every
    start = min(times[0] for times in early if len(times))
    newest = max((times for times in late if len(times)), key=lambda times: times[-1])
    # A period is complete once its last reading is in, or else once the next period has begun.
    spacing = np.median(np.diff(newest[-10:])) if len(newest) > 1 else 0
    stop = (newest[-1] + min(spacing, every)) // every * every if every else after(newest[-1])
    step = max(every or 0, min(steps))
    settings = repr((names, keys.gauges and digest(keys.gauges), every, step))
    table = keys.gauges and gauges.read_gauges(keys.gauges)
    series = Series(names, units, units, table, every, step, start, float(stop), clock, settings)
    sample = _converted(store, series, newest[-1], after(newest[-1]))
    units = {name: sample.units.get(name, "") for name in sample.channels}
    return replace(series, units=units, start=series.floor(start))


def _names(store: Store, site: Site) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """A heading that a second folder brings too is another sensor, called folder/heading."""
    names: dict[str, dict[str, str]] = {folder.name: {} for folder in site.keys.folders}
    units: dict[str, str] = {}
    for _, folder, heading, unit in store.execute("SELECT * FROM channels ORDER BY number"):
        if folder in names:
            names[folder][heading] = name = f"{folder}/{heading}" if heading in units else heading
            units[name] = unit
    return names, units


def _converted(store: Store, series: Series, start: float, stop: float) -> Record:
    frames = [
        readings.read(store, folder, start, stop).rename(columns=names)
        for folder, names in series.names.items()
    ]
    frame = pd.concat(frames, axis=1).sort_index().reindex(columns=list(series.raw_units))
    record = Record(frame.set_axis(series.clock.dates(frame.index)), series.raw_units)
    return gauges.apply(record, series.gauges) if series.gauges else record


def edges(store: Store, series: Series, start: float, marks: Sequence[float] = ()) -> list[float]:
    """From `start` to the end, in slices that fit in memory and that also break at `marks`."""
    cuts = readings.cuts(store, list(series.names), start, series.stop)
    inner = {series.floor(cut) for cut in (*cuts, *marks)}
    return sorted({start, series.stop, *(cut for cut in inner if start < cut < series.stop)})


def rows(store: Store, series: Series, start: float, stop: float) -> pd.DataFrame:
    """One slice, indexed by seconds."""
    record = _converted(store, series, start, stop)
    frame = pd.DataFrame(record.frame.to_numpy(float), record.seconds, record.frame.columns)
    if series.every:
        frame = frame.groupby(series.floor(record.seconds)).mean()
    return frame[series.channels].dropna(how="all")


def slices(store: Store, series: Series, start: float) -> Iterator[pd.DataFrame]:
    start = min(series.floor(start), series.stop - series.step)
    return (rows(store, series, *span) for span in pairwise(edges(store, series, start)))


@dataclass(frozen=True)
class Roles:
    """What the site file says of the channels. Temperatures of None are guessed from the names."""

    watched: list[str]
    temperatures: list[str] | None
    drivers: list[str]
    limits: dict[str, tuple[float | None, float | None]]


def read_roles(site: Site, series: Series) -> Roles:
    keys = site.keys

    def named(place: str) -> list[str]:
        return [
            found for name in getattr(keys, place) for found in _meant(site, series, name, place)
        ]

    limits = {
        channel: (limit.lower, limit.upper)
        for name, limit in keys.limits.items()
        for channel in _meant(site, series, name, "limits")
    }
    chosen = {*named("channels"), *limits} if keys.channels else series.channels
    drivers = list(dict.fromkeys(named("drivers")))
    if not {*chosen} - {*drivers} or limits.keys() & drivers:
        problem = "A driver is an input, and is not forecast"
        raise site.error(problem, "drivers", "Give it no limit, and watch some other channel")
    temperatures = None if keys.temperatures is None else list(dict.fromkeys(named("temperatures")))
    return Roles(
        [name for name in series.channels if name in chosen], temperatures, drivers, limits
    )


def _meant(site: Site, series: Series, name: str, place: str) -> list[str]:
    """The channel of that name, in any letter case, or all that a name with a `*` matches."""
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE)
    found = [name] if name in series.units else list(filter(pattern.fullmatch, series.channels))
    if not found:
        problem = f"No file has brought a channel '{name}'"
        raise site.error(problem, place, nearest(name, series.channels))
    return found

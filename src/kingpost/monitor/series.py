"""The site's channels as the analyses see them: folders joined, gauges applied, rows averaged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kingpost import gauges
from kingpost.errors import InputError
from kingpost.forecasting.schedule import usual_step
from kingpost.gauges import Gauges
from kingpost.monitor import readings, replay
from kingpost.monitor.clock import Clock, after
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, transaction
from kingpost.names import match_names
from kingpost.record import Record
from kingpost.units import guess_temperatures

_MOST_CHANNELS = 2000


@dataclass(frozen=True)
class Series:
    """`names` gives each folder's headings their names in the site; `units` is by final channel.

    Readings from `start` up to `stop` are ready. `settings` changes whenever their meaning does.
    A period of `every` seconds takes readings from `early` seconds before its start.
    """

    names: Mapping[str, Mapping[str, str]]
    raw_units: Mapping[str, str]
    clock: Clock
    step: float
    every: float | None
    early: float
    settings: str
    start: float = -np.inf
    stop: float = np.inf
    units: Mapping[str, str] = field(default_factory=dict)
    gauges: Gauges | None = None
    gauge_ends: np.ndarray | None = None

    @property
    def channels(self) -> list[str]:
        return list(self.units)

    def floor(self, seconds: Any) -> Any:
        """The first moment of the period that holds these times."""
        if not self.every:
            return seconds
        return (seconds + self.early) // self.every * self.every - self.early


def open_series(store: Store, site: Site, clock: Clock) -> Series | None:
    """None until two rows have arrived and one period is complete."""
    names, units = _names(store, site)
    early, late = (
        [readings.stamps(store, name, clock.latest, newest=newest, count=200) for name in names]
        for newest in (False, True)
    )
    steps = [usual_step(times) for times in early if len(times) > 1]
    if not steps:
        return None
    every, step = site.keys.every, max(site.keys.every or 0, min(steps))
    # With one reading a period, 17:59 is the reading of 18:00.
    lead = every // 10 if every and min(steps) > 0.75 * every else 0.0
    table = gauges.read_gauges(site.keys.gauges) if site.keys.gauges else None
    settings = repr((names, table and table.members, every, step, lead))
    series = Series(names, units, clock, step, every, lead, settings, gauges=table)
    start = series.floor(min(times[0] for times in early if len(times)))
    newest = max((times for times in late if len(times)), key=lambda times: times[-1])
    # A period is complete once its last reading is in, or else once the next period has begun.
    spacing = usual_step(newest[-10:]) if len(newest) > 1 else 0
    stop = series.floor(newest[-1] + min(spacing, every)) if every else after(newest[-1])
    if stop <= start:
        return None
    series = replace(series, start=float(start), stop=float(stop))
    if table and table.needs_history:
        series = _with_gauge_ends(store, series, table)
    sample = _finished(series, _raw(store, series, newest[-1], after(newest[-1])))
    if len(sample.channels) > _MOST_CHANNELS:
        problem = f"There are {len(sample.channels):,} channels; the most is {_MOST_CHANNELS:,}"
        raise site.error(problem, "folders", "Make a site of each part of the structure")
    return replace(series, units={name: sample.units.get(name, "") for name in sample.channels})


def _with_gauge_ends(store: Store, series: Series, table: Gauges) -> Series:
    """A zero may be the first reading, and a replacement goes on from the last before it."""
    start, saved = replay.latest(store, "gauges", series, lambda until: None) or (series.start, {})
    ends = saved.get("ends")
    for begin, end in pairwise(edges(store, series, start, replay.marks(series))):
        ends = gauges.find_ends(_raw(store, series, begin, end), table, ends)
        with transaction(store):
            replay.save(store, "gauges", series, end, None, {"ends": ends})
    assert ends is not None
    replaced = [at for at, (a, b) in enumerate(pairwise(table.members)) if a.label == b.label]
    settings = repr((series.settings, ends[:, 0].tolist(), ends[replaced, 1].tolist()))
    return replace(series, gauge_ends=ends, settings=settings)


def _names(store: Store, site: Site) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """A heading that a second folder brings too is another sensor, called folder/heading."""
    names: dict[str, dict[str, str]] = {folder.name: {} for folder in site.keys.folders}
    units: dict[str, str] = {}
    for _, folder, heading, unit in store.execute("SELECT * FROM channels ORDER BY number"):
        if folder in names:
            names[folder][heading] = name = f"{folder}/{heading}" if heading in units else heading
            units[name] = unit
    return names, units


def _raw(store: Store, series: Series, start: float, stop: float) -> Record:
    frames = [
        readings.read(store, folder, start, stop).rename(columns=names)
        for folder, names in series.names.items()
    ]
    frame = pd.concat(frames, axis=1).sort_index().reindex(columns=list(series.raw_units))
    return Record(frame.set_axis(series.clock.dates(frame.index)), series.raw_units)


def _finished(series: Series, record: Record) -> Record:
    if series.gauges:
        record = gauges.convert(record, series.gauges, series.gauge_ends)
    if series.every:
        means = record.frame.groupby(series.floor(record.seconds) + series.early).mean()
        record = replace(record, frame=means.set_axis(series.clock.dates(means.index)))
    return gauges.add_principal_stresses(record, series.gauges) if series.gauges else record


def edges(store: Store, series: Series, start: float, marks: Sequence[float] = ()) -> list[float]:
    """From `start` to the end, in slices that fit in memory and that also break at `marks`."""
    cuts = readings.cuts(store, list(series.names), start, series.stop)
    inner = {series.floor(cut) for cut in (*cuts, *marks)}
    return sorted({start, series.stop, *(cut for cut in inner if start < cut < series.stop)})


def rows(store: Store, series: Series, start: float, stop: float) -> pd.DataFrame:
    """One slice, indexed by seconds."""
    record = _finished(series, _raw(store, series, start, stop))
    return record.frame.set_axis(record.seconds)[series.channels].dropna(how="all")


def slices(store: Store, series: Series, start: float) -> Iterator[pd.DataFrame]:
    start = series.floor(start)
    return (rows(store, series, *span) for span in pairwise(edges(store, series, start)))


@dataclass(frozen=True)
class Roles:
    """What the site file says of the channels."""

    watched: list[str]
    temperatures: list[str]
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
    if keys.temperatures is None:
        temperatures = guess_temperatures(series.channels, series.units)
    else:
        temperatures = list(dict.fromkeys(named("temperatures")))
    return Roles(
        [name for name in series.channels if name in chosen], temperatures, drivers, limits
    )


def _meant(site: Site, series: Series, name: str, place: str) -> list[str]:
    """The channel of that name, in any letter case, or all that a name with a `*` matches."""
    try:
        return match_names(name, series.channels)
    except InputError as error:
        raise site.error(error.problem, place, error.remedy) from error

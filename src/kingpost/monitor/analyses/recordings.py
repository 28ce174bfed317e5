"""Vibration files, each kept as its modes, and the temperatures at which they were taken."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import partial
from sqlite3 import Row
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import read_options, readers
from kingpost.diagnosis.measuring import measure
from kingpost.diagnosis.study import Source, Study, read_study
from kingpost.errors import InputError
from kingpost.monitor import logbook
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.clock import Clock, on_wall_clock
from kingpost.monitor.intake import changes, dating, zoning
from kingpost.monitor.intake.files import Arrival, Keep, Kept, take_folder
from kingpost.monitor.site import Folder, Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction
from kingpost.record import Caveat
from kingpost.series.over_range import runs
from kingpost.states import pack, unpack
from kingpost.units.durations import DAY, HOUR
from kingpost.vibration import IdentifiedModes

_KEPT = "frequencies", "damping", "damping_sd", "shapes", "covariance"
# All by judgement.
_NEWEST, _OLDER = 150, 450  # records used: all the newest, and an even choice of the older ones
_REACH, _REACH_STEPS = 3 * HOUR, 2  # A record's temperature comes from within the longer of these.
_SETTLED = 7 * DAY  # Temperatures that are still missing after this are not waited for.

_GOLDEN_RATIO = (5**0.5 - 1) / 2
# A date, perhaps a time, and perhaps a zone. "-0100" and "_Z" could be a count and an axis.
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)"
    r"(?:[-_T /]*(\d\d)[-_:.h]?(\d\d)?[-_:.m]?(\d\d)?"
    r"((?<=\d)Z(?![a-zA-Z])|\+\d\d:?\d\d|[-_ ]?(?i:utc|gmt)(?:\+\d\d?(?::?\d\d)?)?)?)?"
)


@dataclass(frozen=True)
class Recordings:
    """`temperatures` is [record, thermometer]. `waiting` counts the newest that have none.

    `stored` counts these records with any that the study would now read otherwise.
    """

    modes: list[IdentifiedModes]
    times: np.ndarray
    temperatures: np.ndarray
    waiting: int
    stored: int
    digest: str


def read_site_study(site: Site) -> Study:
    """The study, with the folder's reading options, and the site's zone unless it has its own."""
    if not site.keys.study or not site.keys.vibration:
        remedy = (
            'Add: study = "study.toml". Its [sensors] name the channels, and a model is optional'
        )
        raise site.error("Vibration files need a study", "vibration", remedy)
    study = read_study(site.keys.study)
    if not study.keys.sensors:
        raise study.error("There are no sensors", remedy='Add [sensors], as in a1 = "BF3.z"')
    zone = study.keys.reading.get("timezone") or site.keys.timezone
    own = {"timezone": zone} if zone else {}
    return read_study(
        site.keys.study, reading=study.keys.reading | own | site.keys.vibration.reading
    )


def take(store: Store, site: Site, study: Study, folder: Folder, clock: Clock) -> int:
    """Identify the modes of each new file, or of every file if the study now reads them anew."""
    settings = _settings(study)
    if fact(store, "identification") != settings:
        with transaction(store):
            store.execute("DELETE FROM files WHERE folder = ?", [folder.name])
            set_fact(store, "identification", settings)
    parse = partial(_parse, study, clock)
    count = take_folder(store, site, folder, parse, clock.now, rows_only=False)
    query = "SELECT DISTINCT time FROM modes WHERE time < ? AND NOT ahead ORDER BY time"
    times = np.array([row[0] for row in store.execute(query, [clock.latest])])
    with transaction(store):
        dating.believe(store, site, folder.name, runs(times, dating.LONG_GAP), times, clock)
    return count


def _settings(study: Study) -> str:
    """What the modes of a file depend on. A sensor's place does not change them."""
    sensors = [(name, each.quantity, each.unit) for name, each in study.keys.sensors.items()]
    return repr((sensors, list(study.keys.loads), study.keys.band, study.keys.reading))


def _parse(study: Study, clock: Clock, store: Store, folder: Folder, arrival: Arrival) -> Keep:
    modes = measure(study, Source(file=arrival.path)).modes
    moment, caveats = _moment(study, clock, arrival)
    arrays = pack({name: getattr(modes, name) for name in _KEPT})

    def keep() -> Kept:
        if problem := zoning.mismatch(store, moment.tz is not None):
            return Kept(problem=problem)
        time, name = moment.timestamp(), arrival.name
        # A logger may write every record under one name. Only one of the same time replaces.
        statement = (
            "UPDATE OR REPLACE modes SET name = name || ' ' || time WHERE name = ? AND time != ?"
        )
        store.execute(statement, [name, time])
        known = store.execute("SELECT 1 FROM modes WHERE name = ?", [name]).fetchone()
        put(
            store,
            "modes",
            name=name,
            time=time,
            ahead=time > max(clock.present + dating.AHEAD, clock.latest),
            settings=_settings(study),
            size=len(arrays),
            arrays=arrow.compress(arrays, "zstd", asbytes=True),
        )
        if known and not arrival.grown:
            changes.note(store, folder.name, time, time)
            return Kept(revised=1, caveats=caveats)
        return Kept(added=0 if known else 1, caveats=caveats)

    return keep


def _moment(
    study: Study, clock: Clock, arrival: Arrival
) -> tuple[pd.Timestamp, tuple[Caveat, ...]]:
    """When the record was taken, by its rows or else its name, and the caveats of reading it.

    Never by the file's own date, which a copy changes, and with it the record's temperature.
    """
    caveats: tuple[Caveat, ...] = ()
    if not readers.holds_modes(arrival.path):
        record = readers.read_record(arrival.path, **study.keys.reading)
        caveats = record.caveats
        if record.dated:
            return record.frame.index[0], caveats
    stamps = _STAMP.findall(arrival.name)
    if not stamps:
        remedy = "Put it in the file's name, as in deck-2025-03-31T0800.csv"
        raise InputError("Neither its rows nor its name say when it was recorded", remedy=remedy)
    *numbers, stated = stamps[-1]
    moment = pd.Timestamp(*(int(number or 0) for number in numbers))
    if clock.zone is None:  # The whole site keeps its times as they are written.
        return moment, caveats
    name = stated.lstrip("-_ ") or study.keys.reading.get("timezone") or "UTC"
    return on_wall_clock(moment, read_options.zone(name)), caveats


def load(
    store: Store,
    study: Study,
    series: SiteSeries | None,
    names: list[str],
    span: tuple[float, float],
) -> Recordings:
    """The records within `span`, with the readings of the thermometers `names`."""
    query = """SELECT name, time, temperatures, settings FROM modes
        WHERE time >= ? AND time < ? AND NOT ahead ORDER BY time, name"""
    left_out = [entry for entry in logbook.entries(store, "exclude") if entry.covers(logbook.MODES)]
    stored = [
        row
        for row in store.execute(query, span).fetchall()
        if not any(entry.time <= row["time"] < entry.until for entry in left_out)
    ]
    settings = _settings(study)
    found = [row for row in stored if row["settings"] == settings]
    older = found[:-_NEWEST]
    # A stride could fall at one time of day. The golden ratio cannot, and keeps its choices.
    ranks = np.argsort(np.arange(len(older)) * _GOLDEN_RATIO % 1)
    found = [older[at] for at in np.sort(ranks[:_OLDER])] + found[-_NEWEST:]
    heat = np.empty((len(found), 0))
    if series and names and found:
        with transaction(store):
            heat = np.array([_temperatures(store, series, names, row) for row in found])
    times, modes = np.array([row["time"] for row in found]), []
    hashed = hashlib.sha256(times.tobytes() + heat.tobytes())
    for row in found:
        query = "SELECT arrays, size FROM modes WHERE name = ?"
        blob, size = store.execute(query, [row["name"]]).fetchone()
        arrays: dict[str, Any] = unpack(arrow.decompress(blob, size, "zstd"))
        modes.append(IdentifiedModes(**arrays))
        hashed.update(modes[-1].values.tobytes())
    warm = np.flatnonzero(np.isfinite(heat).any(axis=1))
    waiting = len(found) - 1 - int(max(warm, default=-1)) if names else 0
    return Recordings(modes, times, heat, waiting, len(stored), hashed.hexdigest())


def _temperatures(store: Store, series: SiteSeries, names: list[str], row: Row) -> list[float]:
    """Interpolated between the readings on either side, and kept once all of them are in."""
    key = hashlib.sha256(repr((series.settings, names, *series.corrections())).encode()).hexdigest()
    kept = json.loads(row["temperatures"] or "{}")
    if key in kept:
        return kept[key]
    time, reach = row["time"], max(_REACH, _REACH_STEPS * series.step)
    stop = min(series.floor(time + reach), series.stop)
    frame = series.rows(store, series.floor(time - reach), stop)
    # A mean is labelled by the start of its period, but stands for the middle.
    centres = frame.index.to_numpy() + (series.step / 2 if series.is_averaged else 0.0)
    values = []
    for column in frame[names].to_numpy().T:
        known = np.isfinite(column)
        value = np.nan
        if known.any():
            value = np.interp(time, centres[known], column[known], left=np.nan, right=np.nan)
        values.append(float(value))
    # A thermometer that has died must not have every record looked up again each hour.
    settled = time < series.stop - _SETTLED and np.isfinite(values).any()
    if settled or np.isfinite(values).all():
        statement = "UPDATE modes SET temperatures = ? WHERE name = ?"
        store.execute(statement, [json.dumps({key: values}), row["name"]])
    return values

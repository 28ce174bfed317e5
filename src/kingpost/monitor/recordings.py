"""Vibration files, each kept as its modes, and the temperatures at which they were taken."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import partial
from sqlite3 import Row

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import readers
from kingpost.diagnosis.measuring import measure
from kingpost.diagnosis.study import Source, Study, read_study
from kingpost.errors import InputError
from kingpost.monitor.clock import Clock, agree_on_zone
from kingpost.monitor.intake import Arrival, Keep, take_folder
from kingpost.monitor.readings import Merged
from kingpost.monitor.series import Series, rows
from kingpost.monitor.site import DAY, HOUR, Folder, Site
from kingpost.monitor.store import Store, fact, pack, put, set_fact, transaction, unpack
from kingpost.vibration import IdentifiedModes

_KEPT = "frequencies", "damping", "damping_sd", "shapes", "covariance"
_NEWEST, _OLDER = 150, 450
"""Records used at a time: all of the newest, and of the older ones an even selection."""
_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)"
    r"(?:[-_T /]*(\d\d)[-_:.h]?(\d\d)?[-_:.m]?(\d\d)?)?"
)


@dataclass(frozen=True)
class Recordings:
    """`temperatures` is [record, thermometer]. `waiting` counts the newest that have none."""

    modes: list[IdentifiedModes]
    times: np.ndarray
    temperatures: np.ndarray
    waiting: int
    digest: str


def read_site_study(site: Site) -> Study:
    if not site.keys.study or not site.keys.vibration:
        remedy = (
            'Add: study = "study.toml". Its [sensors] name the channels, and a model is optional'
        )
        raise site.error("Vibration files need a study", "vibration", remedy)
    study = read_study(site.keys.study)
    if not study.keys.sensors:
        raise study.error("There are no sensors", remedy='Add [sensors], as in a1 = "BF3.z"')
    own = {key: value for key, value in site.keys.vibration.reading.items() if value is not None}
    return read_study(site.keys.study, reading=study.keys.reading | own)


def take(store: Store, site: Site, study: Study, folder: Folder, clock: Clock) -> int:
    if fact(store, "identification") != (settings := _settings(study)):
        with transaction(store):
            store.execute("DELETE FROM files WHERE folder = ?", [folder.name])
            set_fact(store, "identification", settings)
    return take_folder(store, site, folder, partial(_parse, study, clock), clock.now)


def _settings(study: Study) -> str:
    """What the modes of a file depend on. A sensor's place does not change them."""
    sensors = [(name, each.quantity, each.unit) for name, each in study.keys.sensors.items()]
    return repr((sensors, list(study.keys.loads), study.keys.band, study.keys.reading))


def _parse(study: Study, clock: Clock, store: Store, folder: Folder, arrival: Arrival) -> Keep:
    modes = measure(study, Source(file=arrival.path)).modes
    moment = _moment(study, clock, arrival)
    arrays = pack({name: getattr(modes, name) for name in _KEPT})

    def keep() -> Merged:
        agree_on_zone(store, moment.tz is not None)
        known = store.execute("SELECT 1 FROM modes WHERE name = ?", [arrival.name]).fetchone()
        put(
            store,
            "modes",
            name=arrival.name,
            time=moment.timestamp(),
            settings=_settings(study),
            size=len(arrays),
            arrays=arrow.compress(arrays, "zstd", asbytes=True),
        )
        return Merged(added=int(not known), revised=int(bool(known) and not arrival.grown))

    return keep


def _moment(study: Study, clock: Clock, arrival: Arrival) -> pd.Timestamp:
    """Never the file's own date, which a copy changes, and with it the record's temperature."""
    if not readers.holds_modes(arrival.path):
        record = readers.read_record(arrival.path, **study.keys.reading)
        if record.dated:
            return record.frame.index[0]
    if not (stamps := _STAMP.findall(arrival.name)):
        remedy = "Put it in the file's name, as in deck-2025-03-31T0800.csv"
        raise InputError("Neither its rows nor its name say when it was recorded", remedy=remedy)
    moment = pd.Timestamp(*(int(part or 0) for part in stamps[-1]))
    return moment.tz_localize(clock.zone, True, "shift_forward")


def load(
    store: Store, study: Study, series: Series | None, names: list[str], span: tuple[float, float]
) -> Recordings:
    """The records within `span`, with the readings of the thermometers `names`."""
    query = """SELECT name, time, temperatures FROM modes
        WHERE settings = ? AND time >= ? AND time < ? ORDER BY time, name"""
    found = store.execute(query, [_settings(study), *span]).fetchall()
    older = found[:-_NEWEST]
    # A stride could fall at one time of day. The golden ratio cannot, and keeps its choices.
    ranks = np.argsort(np.arange(len(older)) * (5**0.5 - 1) / 2 % 1)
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
        modes.append(IdentifiedModes(**unpack(arrow.decompress(blob, size, "zstd"))))  # type: ignore[arg-type]
        hashed.update(modes[-1].values.tobytes())
    warm = np.flatnonzero(np.isfinite(heat).any(axis=1))
    waiting = len(found) - 1 - int(max(warm, default=-1)) if names else 0
    return Recordings(modes, times, heat, waiting, hashed.hexdigest())


def _temperatures(store: Store, series: Series, names: list[str], row: Row) -> list[float]:
    """Interpolated between the readings on either side, and kept once all of them are in."""
    key = hashlib.sha256(repr((series.settings, names)).encode()).hexdigest()
    if (kept := json.loads(row["temperatures"] or "{}").get(key)) is not None:
        return kept
    reach, values = max(3 * HOUR, 2 * series.step), []
    span = series.floor(row["time"] - reach), min(series.floor(row["time"] + reach), series.stop)
    frame = rows(store, series, *span)
    centres = frame.index.to_numpy() + (0 if series.early else (series.every or 0) / 2)
    for column in frame[names].to_numpy().T:
        known = np.isfinite(column)
        ends = {"left": np.nan, "right": np.nan}
        found = (
            np.interp(row["time"], centres[known], column[known], **ends) if any(known) else np.nan
        )
        values.append(float(found))
    # A thermometer that has died must not have every record looked up again each hour.
    settled = row["time"] < series.stop - 7 * DAY and np.isfinite(values).any()
    if settled or np.isfinite(values).all():
        statement = "UPDATE modes SET temperatures = ? WHERE name = ?"
        store.execute(statement, [json.dumps({key: values}), row["name"]])
    return values

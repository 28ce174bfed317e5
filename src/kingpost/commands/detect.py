"""`detect`: sensor faults and structural changes in a record."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection, outputs, units
from kingpost.commands.analysis import CommonKeys, begin, load_all
from kingpost.detection.state import RESPONSE
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.forecasting.limits import read_limits
from kingpost.forecasting.schedule import moment
from kingpost.progress import track
from kingpost.record import Record
from kingpost.report.events import events_answer, events_page
from kingpost.settings import as_list

_BLOCK = 2000


class _Keys(CommonKeys):
    false_alarms: float = 1.0
    limit: Any = None
    temperature: str | list[str] | None = None
    driver: str | list[str] | None = None
    stale: Any = None
    reset: str | list[str] | Mapping[str, Any] | None = None


def detect(source: Any, *, out: PathLike | None = None, **options: Any) -> pd.DataFrame:
    """Find episodes of spikes, steps, drifts, stuck, noisy and stale sensors, and passed limits.

    Keywords: false_alarms, limit, temperature, driver, stale, reset, report, and those of `read`.
    """
    keys, reading, run = begin("detect", _Keys, options)
    record, channels = load_all(source, reading)
    state = _start(record, channels or record.channels, keys)
    state, episodes, departures = _walk(state, record, _decisions(keys.reset, record))
    events = detection.table(episodes, record.dated, getattr(record.frame.index, "tz", None))
    answer = events_answer(events, state)
    if out is not None:
        page = events_page(events, state, record, departures, answer) if keys.report else None
        outputs.publish(out, run, {"events.csv": events, "report.html": page}, record.sources)
    events.attrs = {"answer": answer, "units": dict(record.units)}
    return events


def _start(record: Record, channels: list[str], keys: _Keys) -> detection.State:
    def names(given: str | list[str]) -> list[str]:
        return record.select(as_list(given)).channels

    settings: dict[str, Any] = {
        "channels": channels,
        "temperatures": None if keys.temperature is None else names(keys.temperature),
        "drivers": names(keys.driver or []),
        "units": record.units,
        "false_alarms": keys.false_alarms,
        "stale": None if keys.stale is None else units.duration(keys.stale),
    }
    state = detection.start(record.channels, record.step, **settings)
    if keys.limit in (None, [], ()):
        return state
    inputs = [name for name in channels if state.roles[state.column(name)] != RESPONSE]
    readings = {name: record.frame[name].dropna().to_numpy() for name in channels}
    limits = read_limits(keys.limit, readings, inputs)
    return detection.start(record.channels, record.step, limits=limits, **settings)


def _decisions(given: Any, record: Record) -> dict[int, list[str]]:
    """The channels to reset before each row."""
    if isinstance(given, Mapping):
        pairs = [(name, time) for name, times in given.items() for time in np.ravel(times).tolist()]
    else:
        pairs = [text.rpartition("=")[::2] for text in as_list(given or [])]
    decisions: dict[int, list[str]] = {}
    for name, time in pairs:
        row = int(np.searchsorted(record.seconds, moment(time, record), "right"))
        if row == 0:
            remedy = "Give the time of the decision, within the record or after it"
            raise InputError(f"{time} is before the record starts", place="reset", remedy=remedy)
        names = record.select([name.strip()]).channels if name else record.channels
        decisions.setdefault(row, []).extend(names)
    return decisions


def _walk(
    state: detection.State, record: Record, decisions: Mapping[int, list[str]]
) -> tuple[detection.State, list[detection.Episode], pd.DataFrame]:
    """The last state, every version of every episode, and the daily departures from baseline."""
    seconds, values, episodes, days = record.seconds, record.frame.to_numpy(float), [], []
    edges = sorted({*range(0, len(seconds), _BLOCK), len(seconds), *decisions})
    for first, stop in track(list(pairwise(edges)), "Detecting"):
        departures = np.full((stop - first, len(state.columns)), np.nan)
        state, found = detection.advance(
            state, seconds[first:stop], values[first:stop], compensated=departures
        )
        episodes += found
        block = pd.DataFrame(departures, record.frame.index[first:stop], state.columns)
        days.append(block.dropna(how="all"))
        for name in decisions.get(stop, []):
            state, closed = detection.reset(state, name)
            episodes += closed
    return state, episodes, pd.concat(days)

"""Detection, carried on from its saved state over the rows that are new."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.monitor import alarms, replay
from kingpost.monitor.alarms import Finding
from kingpost.monitor.clock import after
from kingpost.monitor.series import Roles, Series, edges, rows
from kingpost.monitor.store import Store, fact, put, set_fact, transaction
from kingpost.progress import track

_TRAIL_STEPS, _TRAIL_LENGTH = 24, 730
_FIRST_LOOK_STEPS = 168
"""Of the history that the first update finds, episodes that ended earlier raise no alarm."""


@dataclass(frozen=True)
class Detected:
    """`trail` holds means of the readings less their baselines, and `last` each channel's time."""

    findings: list[Finding]
    learning: list[str]
    trail: pd.DataFrame
    last: pd.Series


def detect(store: Store, series: Series, roles: Roles, options: dict) -> Detected:
    resets = [each for each in alarms.resets(store, of_modes=False) if each[1] in roles.watched]

    def settings(until: float) -> object:
        return detection.VERSION, roles, options, [each for each in resets if each[0] < until]

    start, saved = replay.latest(store, "detection", series, settings) or (series.start, {})
    state, memory = _restored(saved, series, roles, options)
    with transaction(store):
        store.execute("DELETE FROM events WHERE known > ?", [start if saved else -np.inf])
        _record(store, json.loads(str(saved.get("site open", "[]"))), start)
    marks = [*replay.marks(series), *(time for time, _ in resets)]
    for begin, end in track(list(pairwise(edges(store, series, start, marks))), "Detecting"):
        state, closed = _reset(state, resets, begin, end)
        frame = rows(store, series, begin, end)
        times, departures = frame.index.to_numpy(), np.full(frame.shape, np.nan)
        state, episodes = detection.advance(state, times, frame.to_numpy(), compensated=departures)
        memory = _remembered(memory, frame, departures, series.step)
        with transaction(store):
            _record(store, map(asdict, [*closed, *episodes]), end)
            unfinished = store.execute("SELECT * FROM events WHERE end IS NULL ORDER BY id")
            opened = {"site open": np.array(json.dumps([dict(row) for row in unfinished]))}
            arrays = detection.to_arrays(state) | memory | opened
            replay.save(store, "detection", series, end, settings(end), arrays)
    # A decision taken since the last row counts at once, and is applied again with the next row.
    state, closed = _reset(state, resets, series.stop, after(series.stop))
    with transaction(store):
        _record(store, map(asdict, closed), after(series.stop))
        set_fact(store, "detection until", series.stop)
        since = fact(store, "alarms since", series.stop - _FIRST_LOOK_STEPS * series.step)
        set_fact(store, "alarms since", since)
    with np.errstate(invalid="ignore"):
        means = memory["site sums"] / memory["site counts"]
    trail = pd.DataFrame(means, memory["site times"], series.channels)
    last = pd.Series(memory["site last"], series.channels)
    return Detected(_findings(store, series, since), detection.learning(state), trail, last)


def _restored(saved: dict, series: Series, roles: Roles, options: dict) -> tuple[Any, dict]:
    if saved:
        own = {name: array for name, array in saved.items() if name.startswith("site ")}
        return detection.from_arrays({name: saved[name] for name in saved.keys() - own}), own
    state = detection.start(
        series.channels,
        series.step,
        channels=roles.watched,
        temperatures=roles.temperatures,
        drivers=roles.drivers,
        units=series.units,
        limits=roles.limits,
        **options,
    )
    width = len(series.channels)
    tallies = {name: np.empty((0, width)) for name in ("site sums", "site counts")}
    return state, tallies | {"site times": np.empty(0), "site last": np.full(width, np.nan)}


def _reset(
    state: Any, resets: Sequence[tuple[float, str]], start: float, stop: float
) -> tuple[Any, list]:
    closed = []
    for time, channel in resets:
        if start <= time < stop:
            state, episodes = detection.reset(state, channel)
            closed += episodes
    return state, closed


def _record(store: Store, episodes: Iterable[dict], known: float) -> None:
    for episode in episodes:
        put(store, "events", **episode | {"known": known})


def _remembered(memory: dict, frame: pd.DataFrame, departures: np.ndarray, step: float) -> dict:
    """What the pages need of the long past, so that they never have to read it."""
    width = _TRAIL_STEPS * step
    periods = np.concatenate([memory["site times"], frame.index // width * width])
    sums, counts = (
        pd.DataFrame(np.vstack([memory[name], new])).groupby(periods).sum().tail(_TRAIL_LENGTH)
        for name, new in (("site sums", departures), ("site counts", np.isfinite(departures)))
    )
    seen = np.where(frame.notna(), frame.index.to_numpy()[:, None], np.nan)
    return {
        "site times": sums.index.to_numpy(),
        "site sums": sums.to_numpy(np.float32),
        "site counts": counts.to_numpy(np.uint16),
        "site last": np.fmax.reduce(np.vstack([memory["site last"], seen])),
    }


def _findings(store: Store, series: Series, since: float) -> list[Finding]:
    query = """SELECT * FROM events WHERE kind != 'spike' AND (end IS NULL OR end >= ?)
        ORDER BY start, id"""
    episodes = store.execute(query, [since]).fetchall()
    starts = series.clock.dates([row["start"] for row in episodes]).strftime("%Y-%m-%d %H:%M")
    return [
        Finding(
            key=row["id"],
            subject=row["channel"],
            text=f"{row['channel']}: {_described(row)} from {start}. {row['reason']}",
            **{key: row[key] for key in ("kind", "cause", "start", "end", "size", "probability")},
        )
        for row, start in zip(episodes, starts, strict=True)
    ]


def _described(row: Any) -> str:
    if row["kind"] in ("step", "drift"):
        return f"a {row['kind']} of {row['size']:+.3g} {row['unit']}".strip()
    return {"limit": "past its limit", "stale": "no readings"}.get(row["kind"], row["kind"])

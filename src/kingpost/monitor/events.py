"""Detection, carried on from its saved state over the rows that are new."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from sqlite3 import Row
from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.detection import walk
from kingpost.detection.walk import Reset
from kingpost.monitor import alarms, replay
from kingpost.monitor.alarms import Finding
from kingpost.monitor.over_range import OverRangeSpell
from kingpost.monitor.series import SiteSeries
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction
from kingpost.monitor.trail import Trail
from kingpost.progress import track
from kingpost.series.limits import Limit
from kingpost.series.roles import Roles
from kingpost.series.timing import after

# Of the history that the first update finds, what ended earlier raises no alarm. By judgement.
_FIRST_LOOK_STEPS = 168
_EDITION = 5  # Raise it only when the saved states must be discarded.
_OPEN_EVENTS = "site open"  # the saved array with the rows of the events that were then open


@dataclass(frozen=True)
class Detected:
    """`learning` names the channels that are too young to be searched for steps and drifts."""

    findings: list[Finding]
    learning: list[str]
    trail: Trail


def detect(
    store: Store, site: Site, series: SiteSeries, roles: Roles, limits: Mapping[str, Limit]
) -> Detected:
    """Bring the store's events up to the last ready row."""
    resets = [Reset(*each) for each in alarms.resets(store, of_modes=False)]
    resets = [each for each in resets if each.channel in roles.watched]

    def settings(until: float) -> str:
        return _settings(site, roles, limits, [each for each in resets if each.time < until])

    saved = replay.latest(store, "detection", series, settings)
    if saved:
        start, state = saved.until, detection.from_arrays(saved.arrays)
        trail = Trail.from_arrays(saved.arrays)
    else:
        keys, start, trail = site.keys, series.start, Trail.empty(len(series.channels))
        state = walk.start(roles, series.step, series.units, limits, keys.false_alarms, keys.stale)
    _rewind(store, saved)

    for begin, end in track(series.spans(store, start, replay.marks(series)), "Detecting"):
        frame = series.rows(store, begin, end)
        due = [each for each in resets if begin <= each.time < end]
        state, episodes, departures = walk.walk(
            state, frame.index.to_numpy(), frame.to_numpy(), due
        )
        trail = trail.extended(frame, departures, series.step)
        with transaction(store):
            _record(store, map(asdict, episodes), end)
            arrays = detection.to_arrays(state) | trail.to_arrays() | _open_events(store)
            replay.save(store, "detection", series, end, settings(end), arrays)

    # A decision taken since the last row counts at once, and is applied again with the next row.
    fresh = [each.channel for each in resets if 0 <= each.time - series.stop <= series.step]
    state, closed = walk.reset_channels(state, fresh)
    with transaction(store):
        _record(store, map(asdict, closed), after(series.stop))
        set_fact(store, "detection until", series.stop)
        since = fact(store, "alarms since", series.stop - _FIRST_LOOK_STEPS * series.step)
        set_fact(store, "alarms since", since)
    return Detected(_findings(store, series, since), detection.learning(state), trail)


def _settings(
    site: Site, roles: Roles, limits: Mapping[str, Limit], resets: Sequence[Reset]
) -> str:
    """All that a state depends on besides the rows. Its form is part of the store's format."""
    sides = {
        name: tuple(None if math.isnan(side) else side for side in limit)
        for name, limit in limits.items()
    }
    options = {"false_alarms": site.keys.false_alarms, "stale": site.keys.stale}
    return (
        f"({_EDITION}, Roles(watched={roles.watched}, temperatures={roles.temperatures},"
        f" drivers={roles.drivers}, limits={sides}), {options}, {[tuple(each) for each in resets]})"
    )


def _rewind(store: Store, saved: replay.ResumePoint | None) -> None:
    """Put the events back as they were when the state was saved."""
    with transaction(store):
        store.execute("DELETE FROM events WHERE known > ?", [saved.until if saved else -np.inf])
        if saved:
            _record(store, json.loads(str(saved.arrays[_OPEN_EVENTS])), saved.until)


def _open_events(store: Store) -> dict[str, np.ndarray]:
    rows = store.execute("SELECT * FROM events WHERE end IS NULL ORDER BY id")
    return {_OPEN_EVENTS: np.array(json.dumps([dict(row) for row in rows]))}


def _record(store: Store, episodes: Iterable[dict[str, Any]], known: float) -> None:
    for episode in episodes:
        put(store, "events", **episode | {"known": known})


def event_table(store: Store, series: SiteSeries, spells: Iterable[OverRangeSpell]) -> pd.DataFrame:
    """Every episode so far, with the `spells` over range, in order of onset."""
    columns = ["channel", "kind", "start", "end", "size", "probability", "unit", "cause", "reason"]
    rows = [dict(row) for row in store.execute("SELECT * FROM events")]
    for _, channel, start, end in spells:
        unit = series.units.get(channel, "")
        rows.append(asdict(walk.over_range_episode(channel, unit, start, end)))
    rows.sort(key=lambda row: (row["start"], row["id"]))
    table = pd.DataFrame(rows, columns=columns)
    return series.clock.dated(table, ["start", "end"]).astype({"size": float, "probability": float})


def _findings(store: Store, series: SiteSeries, since: float) -> list[Finding]:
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


def _described(row: Row) -> str:
    if row["kind"] in detection.STRUCTURAL:
        return f"a {row['kind']} of {row['size']:+.3g} {row['unit']}".strip()
    return {"limit": "past its limit", "stale": "no readings"}.get(row["kind"], row["kind"])

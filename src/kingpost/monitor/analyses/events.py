"""Detection, carried on from its saved state over the rows that are new."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from sqlite3 import Row
from typing import Any

import numpy as np
import pandas as pd

from kingpost import detection
from kingpost.detection import walk
from kingpost.detection.coverage import early_jump_words
from kingpost.detection.walk import Reset
from kingpost.monitor import ledger, logbook
from kingpost.monitor.analyses import backlog, replay
from kingpost.monitor.analyses.over_range import OverRangeSpell
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.analyses.trail import Trail
from kingpost.monitor.findings import Finding, Survey, basis_of
from kingpost.monitor.intake import changes
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, put, set_fact, transaction
from kingpost.progress import track
from kingpost.series.channels import known_channels
from kingpost.series.roles import Roles
from kingpost.series.timing import after
from kingpost.units.durations import YEAR
from kingpost.words import spoken

_EDITION = 9  # Raise it only when the saved states must be discarded.
_OPEN_EVENTS = "site open"  # the saved array with the rows of the events that were then open
_KINDS = (*detection.STRUCTURAL, "stuck", "noisy", "stale")  # that raise alarms
_LATELY = YEAR / 2  # for which a jump in a channel's first readings is named; by judgement
_PAST_A_LIMIT = "Readings passed the limit; the size is the furthest beyond it."


@dataclass(frozen=True)
class Detected:
    """`learning` names the channels that are too young to be searched for steps and drifts.

    `resets` are all that apply, and `basis` stands for them and for every other setting.
    """

    learning: list[str]
    jumped_early: list[str]
    just_jumped: list[str]
    unjudged: list[str]
    departures: pd.DataFrame
    trail: Trail
    resets: list[Reset]
    basis: str


def detect(
    store: Store, site: Site, series: SiteSeries, roles: Roles, workers: int | None
) -> Detected:
    """Bring the store's events up to the last ready row."""
    resets = _resets(store, roles)
    settings = partial(_settings, site, roles, resets)
    saved = replay.latest(store, "detection", series, settings)
    start, state = _resumed(site, series, roles, saved)
    trail = Trail.from_arrays(saved.arrays) if saved else Trail.empty(len(series.channels))
    _rewind(store, saved)

    spans = series.spans(store, start, replay.marks(series))
    for count, (begin, end) in enumerate(track(spans, "Detecting"), 1):
        frame = series.rows(store, begin, end)
        state, episodes = _walk_span(state, frame, begin, end, resets, workers)
        trail = trail.extended(frame, series.step)
        with transaction(store):
            _record(store, map(asdict, episodes), end)
            if replay.is_worth_saving(series, end, count):
                arrays = detection.to_arrays(state) | trail.to_arrays() | _open_events(store)
                replay.save(store, "detection", series, end, settings(end), arrays)

    # A decision taken since the last row counts at once, and is applied again with the next row.
    fresh = [each.channel for each in resets if 0 <= each.time - series.stop <= series.step]
    state, closed = walk.reset_channels(state, fresh)
    with transaction(store):
        _record(store, map(asdict, closed), after(series.stop))
        set_fact(store, "detection until", series.stop)
    basis = basis_of(series.settings, series.starts, series.corrections(), settings(np.inf))
    early = detection.jumped_early(state, state.time - _LATELY)
    return Detected(
        detection.learning(state),
        early,
        detection.jumped(state),
        early_jump_words(early) + detection.unjudged(state),
        detection.departures(state),
        trail,
        resets,
        basis,
    )


def episodes_so_far(
    store: Store, site: Site, series: SiteSeries, roles: Roles, workers: int | None
) -> walk.Walked:
    """What `detect` knew at the series' end, which may be in the past. Nothing is stored."""
    resets = _resets(store, roles)
    saved = replay.latest(store, "detection", series, partial(_settings, site, roles, resets))
    start, state = _resumed(site, series, roles, saved)
    rows = []
    if saved:
        query = "SELECT * FROM events WHERE raised < :start AND end < :start"
        rows = [dict(row) for row in store.execute(query, {"start": start})]
        rows += json.loads(str(saved.arrays[_OPEN_EVENTS]))
    names = [each.name for each in fields(detection.Episode)]
    episodes = [detection.Episode(**{name: row[name] for name in names}) for row in rows]
    for begin, end in track(series.spans(store, start), "Detecting"):
        frame = series.rows(store, begin, end)
        state, found = _walk_span(state, frame, begin, end, resets, workers)
        episodes += found
    return walk.Walked(state, episodes)


def _walk_span(
    state: detection.DetectionState,
    frame: pd.DataFrame,
    begin: float,
    end: float,
    resets: Sequence[Reset],
    workers: int | None,
) -> walk.Walked:
    due = [each for each in resets if begin <= each.time < end]
    return walk.walk(state, frame.index.to_numpy(), frame.to_numpy(), due, workers=workers)


def _resumed(
    site: Site, series: SiteSeries, roles: Roles, saved: replay.ResumePoint | None
) -> tuple[float, detection.DetectionState]:
    """The time from which to go on, and the state then."""
    if saved:
        return saved.until, detection.from_arrays(saved.arrays)
    return series.start, walk.start(
        roles,
        series.step,
        series.units,
        {},
        site.keys.false_alarms,
        site.keys.stale,
        _smallest(site, roles),
        series.sensors,
    )


def _resets(store: Store, roles: Roles) -> list[Reset]:
    """Those of decisions on alarms, and those of the works in the log."""
    decided = [Reset(*each) for each in ledger.resets(store, of_modes=False)]
    logged = [
        Reset(entry.until, channel)
        for entry in logbook.entries(store, "works")
        for channel in filter(entry.covers, roles.watched)
    ]
    return sorted(each for each in {*decided, *logged} if each.channel in roles.watched)


def _smallest(site: Site, roles: Roles) -> dict[str, float]:
    """A name that means no channel yet is passed over, which only makes the search finer."""
    return {
        channel: size
        for name, size in site.keys.smallest.items()
        for channel in known_channels(name, roles.channels)
    }


def _settings(site: Site, roles: Roles, resets: Sequence[Reset], until: float) -> str:
    """All but the rows that a state at `until` depends on. Its form is in the store's format."""
    options = site.keys.false_alarms, site.keys.stale, site.keys.smallest
    channels = roles.watched, roles.temperatures, roles.drivers
    return repr(
        (_EDITION, channels, options, [tuple(each) for each in resets if each.time < until])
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


def event_table(
    store: Store, series: SiteSeries, spells: Iterable[OverRangeSpell], passed: Iterable[Finding]
) -> pd.DataFrame:
    """Every episode, with the `spells` over range and the limits `passed`, in order of onset."""
    columns = "channel kind start end size probability unit cause reason incident"
    rows = [dict(row) for row in store.execute("SELECT * FROM events")]
    rows = list(filter(detection.is_listed, rows))
    for _, channel, start, end in spells:
        unit = series.units.get(channel, "")
        rows.append(asdict(walk.over_range_episode(channel, unit, start, end)))
    for spell in passed:
        rows.append(
            vars(spell) | {"id": spell.key, "channel": spell.subject, "reason": _PAST_A_LIMIT}
        )
    rows.sort(key=lambda row: (row["start"], row["id"]))
    table = pd.DataFrame(
        [row | {"incident": row.get("incident") or ""} for row in rows], columns=columns.split()
    )
    return series.clock.dated(table, ["start", "end"]).astype({"size": float, "probability": float})


def survey(
    store: Store,
    series: SiteSeries,
    detected: Detected,
    latest: pd.DataFrame,
    explained: Collection[str],
) -> Survey:
    """`latest` has each channel's last `reading` and its `time`.

    The silence of the `explained` channels has an alarm already, so they are not stale as well.
    """
    query = "SELECT * FROM events WHERE end IS NULL OR end >= ? ORDER BY start, id"
    episodes = [row for row in store.execute(query, [backlog.end(store)]) if row["kind"] in _KINDS]
    findings = [_finding(store, row, series, detected, latest) for row in episodes]
    known, amendments = ledger.standing(store, "stale"), changes.amendments(store)

    def is_explained(finding: Finding) -> bool:
        if finding.kind != "stale" or finding.subject in known:
            return False
        return finding.subject in explained or any(
            entry.covers(finding.subject) and entry.time < series.stop <= entry.until
            for entry in series.exclusions
        )

    def is_over(earlier: Finding) -> bool:
        if earlier.kind == "stale" and earlier.subject in latest.index:
            return latest["time"][earlier.subject] > earlier.last
        return earlier.basis == detected.basis and amendments.bear_on(earlier)

    return Survey(_KINDS, [each for each in findings if not is_explained(each)], is_over)


def _finding(
    store: Store, row: Row, series: SiteSeries, detected: Detected, latest: pd.DataFrame
) -> Finding:
    channel, lasts = row["channel"], row["end"] is None
    time, reading = latest["time"].get(channel, np.nan), latest["reading"].get(channel, np.nan)
    shows_reading = lasts and row["kind"] != "stale" and np.isfinite(reading)
    text = f"{channel}: {_described(row)} from {series.clock.words(row['start'])}"
    if row["kind"] in detection.STRUCTURAL:
        text += f" (probability {spoken(row['probability'])})"
    shared = ("kind", "cause", "start", "end", "size", "unit", "probability")
    return Finding(
        key=row["id"],
        subject=channel,
        text=f"{text}. {row['reason']}",
        reading=reading if shows_reading else None,
        read_at=time if shows_reading else None,
        until=time if lasts and np.isfinite(time) else None,
        incident=row["incident"] or "",
        basis=detected.basis,
        accepted=not lasts and _ended_by_reset(store, row, series, detected.resets),
        **{name: row[name] for name in shared},
    )


def _ended_by_reset(store: Store, row: Row, series: SiteSeries, resets: Sequence[Reset]) -> bool:
    """Whether a reset of its channel came after an episode's end, with no reading between."""
    own = [
        each.time for each in resets if each.channel == row["channel"] and each.time >= row["end"]
    ]
    if not own or row["kind"] in ("stuck", "stale"):
        return False
    spans = series.spans(store, series.floor(row["end"] + series.step), stop=series.floor(own[0]))
    return not any(series.rows(store, *span)[row["channel"]].notna().any() for span in spans)


def _described(row: Row) -> str:
    if row["kind"] in detection.STRUCTURAL:
        return detection.describe(row["kind"], row["size"], row["unit"])
    return "no readings" if row["kind"] == "stale" else row["kind"]

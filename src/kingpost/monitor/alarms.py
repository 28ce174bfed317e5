"""Findings become alarms, each raised once, and stay open until they pass or are acknowledged."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from kingpost.detection import STRUCTURAL
from kingpost.errors import InputError, nearest
from kingpost.monitor.clock import Clock
from kingpost.monitor.delivery import outbox
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction

RESETTABLE = (*STRUCTURAL, "noisy", "modes")
# An alarm holds down to this share of the risk, so that a chance near the risk does not raise one
# every hour. By judgement.
_HOLDING_SHARE = 0.5
# Raise it when a release may judge stored readings otherwise. Kingpost 0.1 stored none.
_EDITION = 1
_NEEDING_A_DECISION = (*STRUCTURAL, "limit", "modes", "damage")
_HELD = "An earlier version of Kingpost raised this, and this one does not find it again."


@dataclass(frozen=True)
class Finding:
    """Something that calls for a person, under a `key` that lasts as long as it does."""

    key: str
    subject: str
    kind: str
    cause: str
    start: float
    text: str
    end: float | None = None
    size: float | None = None
    probability: float | None = None

    @property
    def passed(self) -> bool:
        """A fault of a sensor needs nobody once it is over. What the structure did still does."""
        return self.end is not None and self.cause == "sensor" and self.kind != "limit"


def is_at_risk(probability: float, risk: float, standing: bool) -> bool:
    """Whether a probability of passing a limit raises an alarm, or keeps a `standing` one."""
    return probability >= (_HOLDING_SHARE * risk if standing else risk)


def reconcile(store: Store, site: Site, findings: Sequence[Finding], clock: Clock) -> None:
    """Bring the alarms into line with all that is now found, and queue a message per change."""
    with transaction(store):
        query = "SELECT * FROM alarms WHERE key IS NOT NULL"
        alarms = {row["key"]: dict(row) for row in store.execute(query)}
        keys = {finding.key for finding in findings}
        orphans = [alarm for key, alarm in alarms.items() if key not in keys]
        for finding in findings:
            alarm = alarms.get(finding.key) or _adopted(orphans, finding)
            if alarm:
                _revise(store, site, alarm, finding, clock)
            elif not finding.passed:
                alarm = asdict(finding) | {"id": _name(store, site, finding), "raised": clock.now}
                _change(store, site, alarm, "raised", "open", clock)
        held = _held(store, orphans)
        for alarm in (each for each in orphans if each["id"] not in held):
            alarm |= {"key": None, "end": alarm["end"] or clock.now}
            if alarm["state"] == "open":
                _change(store, site, alarm, "cleared", "cleared", clock)
            else:
                put(store, "alarms", **alarm)


def _held(store: Store, orphans: list[dict[str, Any]]) -> list[str]:
    """The open alarms whose finding went with an upgrade. They wait for a person all the same."""
    waiting = [
        alarm
        for alarm in orphans
        if alarm["state"] == "open" and alarm["kind"] in _NEEDING_A_DECISION
    ]
    earlier = fact(store, "held alarms", [])
    upgraded = fact(store, "alarm edition") != _EDITION
    held = [alarm for alarm in waiting if upgraded or alarm["id"] in earlier]
    for alarm in held:
        if alarm["id"] not in earlier:
            put(store, "alarms", **alarm | {"text": f"{alarm['text']} {_HELD}"})
    names = [alarm["id"] for alarm in held]
    set_fact(store, "held alarms", names)
    set_fact(store, "alarm edition", _EDITION)
    return names


def _adopted(orphans: list[dict[str, Any]], finding: Finding) -> dict[str, Any] | None:
    """Late readings can move an episode's onset, and so its key. It is still the same alarm."""
    for alarm in orphans:
        kinds = {alarm["kind"], finding.kind}
        alike = alarm["subject"] == finding.subject and (len(kinds) == 1 or kinds <= {*STRUCTURAL})
        ends = [end for end in (alarm["end"], finding.end) if end is not None]
        if alike and all(max(alarm["start"], finding.start) <= end for end in ends):
            orphans.remove(alarm)
            return alarm
    return None


def _revise(
    store: Store, site: Site, alarm: dict[str, Any], finding: Finding, clock: Clock
) -> None:
    revised = alarm | asdict(finding)
    # A decision taken about a faulty sensor does not cover a change in the structure.
    graver = (alarm["cause"], finding.cause) == ("sensor", "structure")
    if alarm["state"] == "open" and finding.passed:
        _change(store, site, revised, "cleared", "cleared", clock)
    elif graver or (alarm["state"] == "cleared" and not finding.passed):
        _change(store, site, revised, "reopened", "open", clock)
    elif revised != alarm:
        put(store, "alarms", **revised)


def _name(store: Store, site: Site, finding: Finding) -> str:
    """A new alarm's id, which is the same if a killed update is run again."""
    query = "SELECT count(*) FROM alarms WHERE subject = ? AND kind = ?"
    earlier = store.execute(query, [finding.subject, finding.kind]).fetchone()[0]
    identity = repr((site.name, finding.subject, finding.kind, earlier, float(finding.start)))
    # The letter keeps a spreadsheet from reading 12e45678 as a number.
    return "k" + hashlib.sha256(identity.encode()).hexdigest()[:9]


def _change(
    store: Store,
    site: Site,
    alarm: Mapping[str, Any],
    event: str,
    state: str,
    clock: Clock,
    **more: str,
) -> None:
    """Store the alarm in its new `state`, and queue the message that tells of the `event`."""
    number = alarm.get("changes", 0) + 1
    put(store, "alarms", **{**alarm, "state": state, "changes": number})
    told = {key: alarm[key] for key in ("subject", "kind", "cause", "size", "probability")}
    times = {key: clock.iso(alarm[key]) for key in ("start", "end")}
    text, level = f"{site.name}: alarm {alarm['id']} {event}. {alarm['text']}", site.keys.levels[-1]
    message = {"alarm": alarm["id"], "event": event, "site": site.name, "text": text}
    message |= told | times | more | {"level": level}
    outbox.queue(store, site, f"{alarm['id']}-{number}", message, level)


def acknowledge(
    store: Store, site: Site, names: Sequence[str], who: str, why: str, reset: bool, clock: Clock
) -> list[str]:
    """Record a decision on the named alarms, or with "all" on every open one."""
    with transaction(store):
        alarms = {row["id"]: dict(row) for row in store.execute("SELECT * FROM alarms")}
        waiting = [name for name, alarm in alarms.items() if alarm["state"] == "open"]
        chosen = list(dict.fromkeys(name.strip().lower() for name in names))
        if chosen == ["all"]:
            chosen = waiting
        for name in chosen:
            if name not in alarms:
                remedy = nearest(name, waiting or alarms)
                raise InputError(f"There is no alarm '{name}'", file=site.store, remedy=remedy)
        lasting = [n for n in chosen if alarms[n]["kind"] in RESETTABLE and not alarms[n]["end"]]
        if reset and not lasting:
            remedy = "Leave out --reset: it is for a step, drift, noise or change of modes"
            raise InputError("No lasting change is named, so no baseline to reset", remedy=remedy)
        for name in chosen:
            since = _analysed(store, alarms[name]["kind"]) if reset and name in lasting else None
            put(
                store, "acknowledgements", alarm=name, who=who, time=clock.now, why=why, reset=since
            )
            _change(
                store, site, alarms[name], "acknowledged", "acknowledged", clock, who=who, why=why
            )
    return chosen


def _analysed(store: Store, kind: str) -> float:
    """A reset takes force where the analysis stood, so that a replay puts it in the same place."""
    return float(fact(store, "modes until" if kind == "modes" else "detection until"))


def resets(store: Store, *, of_modes: bool) -> list[tuple[float, str]]:
    """The time and the subject of each recorded reset, in order."""
    query = """SELECT DISTINCT reset, subject FROM acknowledgements JOIN alarms ON alarm = id
        WHERE reset IS NOT NULL AND (kind = 'modes') = ? ORDER BY reset, subject"""
    return [tuple(row) for row in store.execute(query, [of_modes])]


def standing(store: Store, kind: str) -> dict[str, float]:
    """The subjects that have an alarm of this kind whose finding lasts, and since when."""
    query = "SELECT subject, start FROM alarms WHERE kind = ? AND key IS NOT NULL"
    return dict(store.execute(query, [kind]).fetchall())


def alarm_table(store: Store, clock: Clock) -> pd.DataFrame:
    """Every alarm, newest first, with the last decision taken on it."""
    query = """SELECT id, state, subject, kind, cause, start, end, size, probability, text, raised,
            who, time AS acknowledged, why
        FROM alarms LEFT JOIN (SELECT *, max(number) FROM acknowledgements GROUP BY alarm)
        ON alarm = id ORDER BY start DESC, id"""
    table = clock.dated(pd.read_sql_query(query, store), ["start", "end", "raised", "acknowledged"])
    return table.astype({"size": float, "probability": float})

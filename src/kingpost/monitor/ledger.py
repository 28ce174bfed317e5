"""The alarms and their history.

The table `ledger` is only ever added to, which the store itself enforces. The table `alarms` has
each alarm as it now stands, and changes state only together with an entry in the ledger.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from sqlite3 import Row

import pandas as pd

from kingpost.monitor.clock import Clock
from kingpost.monitor.delivery import outbox
from kingpost.monitor.findings import Condition, Finding
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, put

_NUMBERS = ("size", "reading", "limit", "probability")
_UNSENT = ("ended", "unconfirmed")  # the events that change no state and tell of nothing graver


@dataclass(frozen=True)
class Alarm:
    """An alarm with its latest `finding`, and the one of which people were last `told`.

    `state` is open, acknowledged or cleared. `changes` counts its entries in the ledger, and
    `highest` is the highest rank that it has had. It is `pinned` once it has been found under
    other settings than raised it, and from then on only later readings revise it.
    """

    id: str
    state: str
    condition: Condition
    level: str
    raised: float
    finding: Finding
    told: Finding
    changes: int = 0
    highest: int = 0
    pinned: bool = False

    @classmethod
    def of(cls, row: Row) -> "Alarm":
        own = {each.name: row[each.name] for each in fields(cls)}
        for name in ("finding", "told"):
            own[name] = Finding(**json.loads(own[name]))
        return cls(**own)


def alarms(store: Store, kinds: Collection[str] | None = None) -> list[Alarm]:
    """The alarms of these kinds, or of all, oldest first."""
    rows = store.execute("SELECT * FROM alarms ORDER BY raised, id")
    return [Alarm.of(row) for row in rows if kinds is None or row["kind"] in kinds]


def standing(store: Store, kind: str) -> set[str]:
    """The subjects that have an alarm of this kind whose cause is not over."""
    query = "SELECT subject FROM alarms WHERE kind = ? AND condition != 'ended'"
    return {subject for (subject,) in store.execute(query, [kind])}


def began(store: Store, key: str, otherwise: float) -> float:
    """The start of the alarm that has this key, for a finding that has no time of its own."""
    query = "SELECT * FROM alarms WHERE json_extract(finding, '$.key') = ?"
    row = store.execute(query, [key]).fetchone()
    return Alarm.of(row).finding.start if row else otherwise


def save(store: Store, alarm: Alarm) -> None:
    """Store what is now known of an alarm whose state stays as it was."""
    texts = {name: json.dumps(vars(getattr(alarm, name))) for name in ("finding", "told")}
    names = {"subject": alarm.finding.subject, "kind": alarm.finding.kind}
    put(store, "alarms", **vars(alarm) | texts | names)


def record(
    store: Store,
    site: Site,
    clock: Clock,
    alarm: Alarm,
    event: str,
    why: str = "",
    who: str | None = None,
    reset: float | None = None,
) -> None:
    """Store an alarm in its new state, add the `event` to the ledger, and queue its message.

    Call this inside a transaction. `reset` is the time from which a new baseline holds.
    """
    finding, levels = alarm.finding, site.keys.levels
    rank = finding.rank_among(levels)
    told = alarm.told if event in _UNSENT else finding
    alarm = replace(alarm, told=told, changes=alarm.changes + 1, level=levels[rank])
    alarm = replace(alarm, highest=min(max(alarm.highest, rank), len(levels) - 1))
    save(store, alarm)
    seen = {name: getattr(finding, name) for name in ("subject", "kind", "unit", *_NUMBERS)}
    seen["level"] = alarm.level
    signed = {"time": clock.now, "who": who, "why": why or None, "reset": reset}
    put(store, "ledger", alarm=alarm.id, event=event, text=finding.text, **seen, **signed)
    if event in _UNSENT:
        return
    event = "acknowledged" if who else event
    sentences = [f"{site.name}: alarm {alarm.id} {event}.", "" if who else why, finding.text]
    message = {
        "alarm": alarm.id,
        "event": event,
        "site": site.name,
        "text": " ".join(filter(None, sentences)),
        "cause": finding.cause,
        "start": clock.iso(finding.start),
        "end": clock.iso(finding.end),
        "rank": rank,
        **seen,
        **({"who": who, "why": why} if who else {}),
    }
    outbox.queue(store, site, f"{alarm.id}-{alarm.changes}", message, levels[alarm.highest])


def resets(store: Store, *, of_modes: bool) -> list[tuple[float, str]]:
    """The time and the subject of each reset that a decision made, in order."""
    query = """SELECT DISTINCT reset, subject FROM ledger
        WHERE reset IS NOT NULL AND (kind = 'modes') = ? ORDER BY reset, subject"""
    return [tuple(row) for row in store.execute(query, [of_modes])]


def alarm_table(store: Store, clock: Clock) -> pd.DataFrame:
    """Every alarm, gravest first, with the last decision taken on it and the size then `seen`."""
    query = """SELECT alarm, who, time AS acknowledged, why, size AS seen FROM ledger
        WHERE who IS NOT NULL ORDER BY number"""
    decisions = {row["alarm"]: dict(row) for row in store.execute(query)}
    rows = [
        vars(alarm.finding) | vars(alarm) | decisions.get(alarm.id, {})
        for alarm in sorted(alarms(store), key=_gravity)
    ]
    columns = """id state subject kind cause start end size probability text raised who acknowledged
        why level rank condition unit reading read_at limit seen incident"""
    table = pd.DataFrame(rows, columns=columns.split())
    table = clock.dated(table, ["start", "end", "raised", "acknowledged", "read_at"])
    return table.astype(dict.fromkeys([*_NUMBERS, "seen"], float))


def _gravity(alarm: Alarm) -> tuple[bool, bool, int, float, float, str]:
    """Sorts the open alarms first, and then the acknowledged ones whose cause is still there."""
    finding, is_open = alarm.finding, alarm.state == "open"
    lasts = is_open or alarm.condition == "active"
    probability = 1.0 if finding.probability is None else finding.probability
    return not is_open, not lasts, -(finding.rank or 0), -probability, -finding.start, alarm.id


def entry_table(store: Store, clock: Clock) -> pd.DataFrame:
    """The whole ledger, oldest first. The rows with `who` are decisions."""
    table = pd.read_sql_query("SELECT * FROM ledger ORDER BY number", store).drop(columns="reset")
    return clock.dated(table, ["time"]).astype(dict.fromkeys(_NUMBERS, float))

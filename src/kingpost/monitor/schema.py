"""The store's tables, and the migration from the format before.

Times are seconds since 1970: in UTC, or as written where the readings have no zone.
"""

import json
import re
from dataclasses import replace
from sqlite3 import Connection, Row
from typing import Any

from kingpost.monitor.findings import KINDS, USUAL_LEVELS, Finding

FORMAT = 2

_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE files (
    folder TEXT, name TEXT, size INTEGER, modified INTEGER, seen REAL,
    taken INTEGER, digest TEXT, added INTEGER, revised INTEGER, problem TEXT, note TEXT,
    PRIMARY KEY (folder, name));
CREATE INDEX files_by_content ON files (digest);
CREATE TABLE channels (
    number INTEGER PRIMARY KEY, folder TEXT, heading TEXT, unit TEXT, UNIQUE (folder, heading));
CREATE TABLE readings (
    folder TEXT, first REAL, last REAL, rows INTEGER, cells INTEGER, channels TEXT, block BLOB,
    PRIMARY KEY (folder, first));
CREATE INDEX readings_by_span ON readings (folder, last, first, cells);
CREATE TABLE modes (
    name TEXT PRIMARY KEY, time REAL, settings TEXT, temperatures TEXT, size INTEGER, arrays BLOB);
CREATE TABLE states (job TEXT, until REAL, settings TEXT, arrays BLOB, PRIMARY KEY (job, until));
CREATE TABLE events (
    id TEXT PRIMARY KEY, channel TEXT, kind TEXT, start REAL, end REAL, raised REAL, size REAL,
    unit TEXT, probability REAL, cause TEXT, reason TEXT, known REAL);
CREATE TABLE alarms (
    id TEXT PRIMARY KEY, key TEXT, subject TEXT, kind TEXT, cause TEXT, start REAL, end REAL,
    size REAL, probability REAL, text TEXT, raised REAL, state TEXT, changes INTEGER);
CREATE TABLE acknowledgements (
    number INTEGER PRIMARY KEY, alarm TEXT, who TEXT, time REAL, why TEXT, reset REAL);
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, body TEXT, attempts INTEGER DEFAULT 0,
    problem TEXT, delivered REAL)
"""
# A new store is made as format 1 and then migrated, so that the two cannot differ.
_FORMAT_2 = """
ALTER TABLE events ADD COLUMN incident TEXT;
ALTER TABLE files ADD COLUMN first REAL;
ALTER TABLE files ADD COLUMN last REAL;
ALTER TABLE files ADD COLUMN lost TEXT;
ALTER TABLE modes ADD COLUMN ahead INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN recipient TEXT NOT NULL DEFAULT 'webhook';
CREATE TABLE IF NOT EXISTS over_range (folder TEXT, heading TEXT, first REAL, last REAL);
CREATE TABLE held (
    number INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT, file TEXT, reason TEXT, arrived REAL,
    first REAL, last REAL, rows INTEGER, cells INTEGER, channels TEXT, block BLOB);
CREATE INDEX held_by_span ON held (folder, last, first);
CREATE TABLE changes (folder TEXT, first REAL, last REAL);
CREATE TABLE passages (
    channel TEXT, facet TEXT, held INTEGER, before REAL, first REAL, last REAL, readings INTEGER,
    peak REAL, peak_at REAL, final REAL);
CREATE INDEX passages_by_time ON passages (held, first);
INSERT INTO facts SELECT 'old spells', json_group_array(json_array(channel, start, end, size))
    FROM events WHERE kind = 'limit'
    AND end < (SELECT CAST(value AS REAL) FROM facts WHERE name = 'alarms since')
    GROUP BY kind;
DROP TABLE alarms;
DROP TABLE acknowledgements;
CREATE TABLE alarms (
    id TEXT PRIMARY KEY, subject TEXT, kind TEXT, state TEXT, condition TEXT, level TEXT,
    raised REAL, changes INTEGER, highest INTEGER, pinned INTEGER, finding TEXT, told TEXT);
CREATE INDEX alarms_by_subject ON alarms (subject, kind);
CREATE TABLE ledger (
    number INTEGER PRIMARY KEY, time REAL, alarm TEXT, event TEXT, who TEXT, why TEXT,
    subject TEXT, kind TEXT, level TEXT, size REAL, unit TEXT, reading REAL, "limit" REAL,
    probability REAL, text TEXT, reset REAL);
CREATE TABLE log (
    number INTEGER PRIMARY KEY, time REAL, until REAL, kind TEXT, channels TEXT, offset REAL,
    who TEXT, why TEXT, recorded REAL, withdraws INTEGER)
"""
TABLES = set(re.findall(r"CREATE TABLE (?:IF NOT EXISTS )?(\w+)", _FORMAT_1 + _FORMAT_2))
TABLES.remove("acknowledgements")
APPEND_ONLY = ("ledger", "log")


def create(store: Connection) -> None:
    """Make the tables of an empty store. Call this inside a transaction."""
    _run(store, _FORMAT_1)
    migrate(store)


def migrate(store: Connection) -> None:
    """From format 1, inside a transaction. Readings, saved states and messages stay as they are."""
    alarms = store.execute("SELECT * FROM alarms ORDER BY raised, id").fetchall()
    decisions = store.execute("SELECT * FROM acknowledgements ORDER BY number").fetchall()
    _run(store, _FORMAT_2)
    for table in APPEND_ONLY:
        for action in ("UPDATE", "DELETE"):
            store.execute(
                f"""CREATE TRIGGER no_{action}_in_{table} BEFORE {action} ON {table}
                BEGIN SELECT RAISE(ABORT, 'The {table} is only ever added to'); END"""
            )
    _carry_over(store, alarms, decisions)
    store.execute(f"PRAGMA user_version = {FORMAT}")


def _run(store: Connection, statements: str) -> None:
    """One by one, since `executescript` would commit the transaction."""
    for statement in statements.split(";"):
        store.execute(statement)


def _carry_over(store: Connection, alarms: list[Row], decisions: list[Row]) -> None:
    """Format 1 kept the size at a decision only in its message, if the site had a webhook."""
    query = "SELECT name, value FROM facts WHERE name IN ('detection until', 'modes until')"
    analysed = {name: json.loads(value) for name, value in store.execute(query)}
    sizes_sent: dict[tuple[str, str], list[float | None]] = {}
    for (body,) in store.execute("SELECT body FROM outbox ORDER BY number"):
        message = json.loads(body)
        sizes_sent.setdefault((message["alarm"], message["event"]), []).append(message["size"])

    entries: list[dict[str, Any]] = []
    for row in alarms:
        finding = _finding(row, analysed)
        level, told = USUAL_LEVELS[finding.rank_among(USUAL_LEVELS)], finding
        common = {"alarm": row["id"], "subject": row["subject"], "kind": row["kind"]}
        common |= {"level": level, "unit": "", "text": row["text"]}
        size = sizes_sent.get((row["id"], "raised"), [None])[0]
        entries.append(common | {"time": row["raised"], "event": "raised", "size": size})
        own = [decision for decision in decisions if decision["alarm"] == row["id"]]
        sizes = sizes_sent.get((row["id"], "acknowledged"), [])
        if len(sizes) != len(own):
            sizes = [None] * len(own)
        for decision, size in zip(own, sizes, strict=True):
            signed = {name: decision[name] for name in ("time", "who", "why", "reset")}
            event = "acknowledged" if decision["reset"] is None else "reset"
            entries.append(common | signed | {"event": event, "size": size})
            if size is not None and row["state"] == "acknowledged":
                told = replace(finding, size=size)
        if row["state"] == "cleared":
            time = max(row["raised"], row["end"] or row["raised"])
            entries.append(common | {"time": time, "event": "cleared", "size": row["size"]})
        names = row["id"], row["subject"], row["kind"], row["state"], finding.condition, level
        texts = json.dumps(vars(finding)), json.dumps(vars(told))
        store.execute(
            "INSERT INTO alarms VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)",
            [*names, row["raised"], row["changes"], finding.rank, *texts],
        )
    for entry in sorted(entries, key=lambda entry: entry["time"]):
        marks = ", ".join("?" * len(entry))
        store.execute(
            f"INSERT INTO ledger ({', '.join(entry)}) VALUES ({marks})", [*entry.values()]
        )


def _finding(row: Row, analysed: dict[str, float]) -> Finding:
    """An alarm of format 1. Its `basis` is unknown, so no replay can clear it."""
    names = ("subject", "kind", "cause", "start", "end", "size", "probability", "text")
    finding = Finding(key=row["key"] or "", **{name: row[name] for name in names})
    if row["kind"] == "limit":
        finding = replace(finding, facet="lower" if row["size"] < 0 else "upper")
    if row["kind"] == "silent":
        finding = replace(finding, read_at=row["start"])
    if row["kind"] == "modes":
        finding = replace(finding, unit="%")
    if row["end"] is None and KINDS[row["kind"]].topic != "data":
        of_modes = row["kind"] in ("modes", "damage", "stress")
        finding = replace(
            finding, until=analysed.get("modes until" if of_modes else "detection until")
        )
    return replace(finding, rank=finding.rank_among(USUAL_LEVELS), basis="format 1")

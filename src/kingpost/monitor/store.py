"""The one SQLite file that holds all that the monitor knows.

Each piece of work is computed first and then written in one short transaction that leaves the
store consistent. A kill or a full disk can therefore only undo work that the next update redoes,
and an acknowledgement never waits long.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kingpost.errors import InputError

FORMAT = 1
_PATIENCE = 60  # seconds to wait for another process's transaction, by judgement
Store = sqlite3.Connection

# Times are seconds since 1970: in UTC, or as written where the readings have no zone.
_TABLES = """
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
# Kingpost 0.1 neither makes nor reads this table, so adding it leaves the format as it is.
_OVER_RANGE = """
CREATE TABLE IF NOT EXISTS over_range (folder TEXT, heading TEXT, first REAL, last REAL)
"""


@contextmanager
def opened(path: Path) -> Iterator[Store]:
    """The store at `path`, made if absent. Faults of the disk or the file become `InputError`."""
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as store:
            store.row_factory = sqlite3.Row
            _prepare(store, path)
            yield store
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            remedy = "Restore it from a backup, or move it away to start again from the files"
        elif name.startswith(
            ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
        ):
            remedy = "Nothing is lost. Check the free space and the permissions, and run again"
        else:
            raise
        raise InputError(f"The store cannot be used: {error}", file=path, remedy=remedy) from error


def _prepare(store: Store, path: Path) -> None:
    if not store.execute("SELECT 1 FROM sqlite_master").fetchone():
        with transaction(store):
            for statement in _TABLES.split(";"):
                store.execute(statement)
            store.execute(f"PRAGMA user_version = {FORMAT}")
    found = store.execute("PRAGMA user_version").fetchone()[0]
    if found != FORMAT:
        problem = f"The store has format {found}, and this Kingpost reads format {FORMAT}"
        remedy = "Use the version that wrote it, or give another folder for the results"
        raise InputError(problem, file=path, remedy=remedy)
    store.execute(_OVER_RANGE)
    if "recipient" not in [row["name"] for row in store.execute("PRAGMA table_info(outbox)")]:
        store.execute("ALTER TABLE outbox ADD COLUMN recipient TEXT NOT NULL DEFAULT 'webhook'")


@contextmanager
def transaction(store: Store) -> Iterator[None]:
    """All that is written inside is kept, or on any error none of it."""
    store.execute("BEGIN IMMEDIATE")
    with store:
        yield


def put(store: Store, table: str, **values: Any) -> None:
    """Insert a row, replacing any with the same key."""
    marks = ", ".join("?" * len(values))
    statement = f"INSERT OR REPLACE INTO {table} ({', '.join(values)}) VALUES ({marks})"
    store.execute(statement, list(values.values()))


def fact(store: Store, name: str, default: Any = None) -> Any:
    """A named value that `set_fact` stored as JSON."""
    row = store.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else default


def set_fact(store: Store, name: str, value: Any) -> None:
    put(store, "facts", name=name, value=json.dumps(value))

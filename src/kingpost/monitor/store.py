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
from kingpost.monitor import schema

_PATIENCE = 60  # seconds to wait for another process's transaction, by judgement
_IF_DAMAGED = "Restore it from a backup, or run kingpost watch to save what can be saved"
Store = sqlite3.Connection


class DamagedStore(InputError):
    """The store's file, or a part of it that cannot be made again, is not what was written."""


@contextmanager
def opened(path: Path) -> Iterator[Store]:
    """The store at `path`, made if absent. Faults of the disk or the file become `InputError`."""
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None)) as store:
            store.row_factory = sqlite3.Row
            # Some builds overwrite what is deleted, which doubles the cost of each saved state.
            store.execute("PRAGMA secure_delete = OFF")
            _prepare(store, path)
            yield store
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        problem = f"The store cannot be used: {error}"
        # Text that cannot be decoded is Python's own error, and so has no name.
        is_garbled = not name and isinstance(error, sqlite3.OperationalError)
        if is_garbled or name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise DamagedStore(problem, file=path, remedy=_IF_DAMAGED) from error
        if name.startswith(
            ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
        ):
            remedy = "Nothing is lost. Check the free space and the permissions, and run again"
            raise InputError(problem, file=path, remedy=remedy) from error
        raise


def _prepare(store: Store, path: Path) -> None:
    if _format(store) == schema.FORMAT:
        if lost := schema.TABLES - {
            row[0] for row in store.execute("SELECT name FROM sqlite_master")
        }:
            problem = f"The store has no table '{min(lost)}'"
            raise DamagedStore(problem, file=path, remedy=_IF_DAMAGED)
        return
    with transaction(store):
        # Asked again, since another process may have been first.
        found = _format(store)
        if not store.execute("SELECT 1 FROM sqlite_master").fetchone():
            schema.create(store)
        elif found == 1:
            schema.migrate(store)
        elif found != schema.FORMAT:
            problem = f"The store has format {found}, and this Kingpost reads {schema.FORMAT}"
            remedy = "Use the version that wrote it, or give another folder for the results"
            raise InputError(problem, file=path, remedy=remedy)


def _format(store: Store) -> int:
    return store.execute("PRAGMA user_version").fetchone()[0]


@contextmanager
def transaction(store: Store) -> Iterator[None]:
    """All that is written inside is kept, or on any error none of it."""
    store.execute("BEGIN IMMEDIATE")
    with store:
        yield


def put(store: Store, table: str, **values: Any) -> None:
    """Insert a row, replacing any with the same key."""
    columns, marks = ", ".join(f'"{name}"' for name in values), ", ".join("?" * len(values))
    statement = f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({marks})"
    store.execute(statement, list(values.values()))


def fact(store: Store, name: str, default: Any = None) -> Any:
    """A named value that `set_fact` stored as JSON."""
    row = store.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else default


def set_fact(store: Store, name: str, value: Any) -> None:
    """One that has not changed is not written, which spares the disk a flush."""
    statement = """INSERT INTO facts VALUES (?, ?)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value != excluded.value"""
    store.execute(statement, [name, json.dumps(value)])

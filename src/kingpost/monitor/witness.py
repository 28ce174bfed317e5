"""A copy of the alarms, the ledger and the log beside the store, which shows if the store is lost.

A store that is missing, emptied or put back from an older backup knows less than the copy. It is
given what it lacks, and raises an alarm.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from kingpost.files import write_together
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.intake import readings
from kingpost.monitor.schema import APPEND_ONLY
from kingpost.monitor.site import Site
from kingpost.monitor.store import DamagedStore, Store, fact, put, set_fact, transaction
from kingpost.words import counted

FILE = "store-copy.json"
_FORMAT = 1
_MEASUREMENTS = ("channels", "readings", "held", "over_range", "modes")  # tables


def write(store: Store, site: Site) -> None:
    """Call this after each update and each decision."""
    with transaction(store):
        copy: dict[str, Any] = {"format": _FORMAT, "writes": fact(store, "copies written", 0) + 1}
        set_fact(store, "copies written", copy["writes"])
        for table in ("alarms", *APPEND_ONLY):
            copy[table] = [dict(row) for row in store.execute(f"SELECT * FROM {table}")]
    write_together(site.out, {FILE: json.dumps(copy)})


def restore(store: Store, site: Site, clock: Clock) -> None:
    """Call this before anything else is written. It does nothing to a store that is whole."""
    copy = _read(site)
    with transaction(store):
        is_blank = not store.execute("SELECT 1 FROM facts").fetchone()
        is_behind = copy.get("writes", 0) > fact(store, "copies written", 0)
        if not is_behind and not (is_blank and (site.out / "alarms.csv").exists()):
            return
        for row in copy.get("alarms", []):
            put(store, "alarms", **row)
        for table in APPEND_ONLY:
            known = store.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for row in copy.get(table, [])[known:]:
                put(store, table, **row)
        set_fact(store, "copies written", copy.get("writes", 0))
        what = "was lost or damaged" if is_blank else "is older than the results beside it"
        kept = "Its alarms, decisions and log are restored" if copy else "Its alarms are lost"
        text = f"The store {what}. {kept}, and the files still in the folders are read again."
        if is_blank and (aside := sorted(site.out.glob("store-damaged-*.sqlite"))):
            rows = counted(_salvage(store, aside[-1]), "row")
            text += f" It is kept as {aside[-1].name}, from which {rows} could be saved."
        text += " Any other readings are missing, so a baseline may now include a change."
        set_fact(
            store, "losses", [*fact(store, "losses", []), (clock.now, copy.get("writes"), text)]
        )


def _salvage(store: Store, path: Path) -> int:
    """Copy the measurements that can still be read from a damaged store. Returns their rows."""
    with closing(sqlite3.connect(path)) as damaged:
        damaged.row_factory = sqlite3.Row
        for table in _MEASUREMENTS:
            for row in _readable(damaged, table):
                with suppress(DamagedStore):
                    if table in ("readings", "held"):
                        readings.unpacked(row)
                    put(store, table, **dict(row))
        for row in _readable(damaged, "facts"):
            if row["name"] in ("zoned", "identification"):
                put(store, "facts", **dict(row))
    return int(store.execute("SELECT total(rows) FROM readings").fetchone()[0])


def _readable(damaged: Store, table: str) -> Iterator[sqlite3.Row]:
    """Row by row, so that one bad page costs only the rows on it."""
    numbers = []
    with suppress(sqlite3.DatabaseError):
        for (number,) in damaged.execute(f"SELECT rowid FROM {table}"):
            numbers.append(number)
    for number in numbers:
        try:
            yield from damaged.execute(
                f"SELECT * FROM {table} WHERE rowid = ?", [number]
            ).fetchall()
        except sqlite3.DatabaseError:
            continue


def _read(site: Site) -> dict[str, Any]:
    """A copy that is absent or damaged is written anew from the store."""
    try:
        return dict(json.loads((site.out / FILE).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def set_aside(site: Site) -> None:
    """Move a damaged store out of the way, with its journal. Nothing is deleted."""
    names = (f"store-damaged-{number:03}.sqlite" for number in count(1))
    name = next(name for name in names if not (site.out / name).exists())
    for path in list(site.out.glob(f"{site.store.name}*")):
        path.rename(site.out / path.name.replace(site.store.name, name))


def survey(store: Store) -> Survey:
    """A finding for each loss. Nothing but a decision closes one."""
    findings = [
        Finding(
            f"store {time} {writes}",
            "store",
            "store",
            "monitor",
            time,
            text,
            end=time,
            facet=str(writes),
        )
        for time, writes, text in fact(store, "losses", [])
    ]
    return Survey(["store"], findings)

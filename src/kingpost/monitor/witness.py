"""A copy of the alarms, the ledger and the log beside the store, which shows if the store is lost.

A store that is missing, emptied or put back from an older backup knows less than the copy. It is
given what it lacks, and raises an alarm.
"""

import json
from itertools import count
from typing import Any

from kingpost.files import write_together
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.schema import APPEND_ONLY
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction

FILE = "store-copy.json"
_FORMAT = 1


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
        text = (
            f"The store {what}. {kept}, and the files that are still in the folders are read"
            " again. Other readings are missing, so a baseline may now include a change."
        )
        if aside := sorted(path.name for path in site.out.glob("store-damaged-*.sqlite")):
            text += f" The damaged file is kept as {aside[-1]}."
        set_fact(
            store, "losses", [*fact(store, "losses", []), (clock.now, copy.get("writes"), text)]
        )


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

"""Spells in which a logger wrote that a sensor was over range, and the alarms that they raise.

Such a reading has no value, but it is not missing: the structure may be far past its limit.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.gauges import Gauges
from kingpost.monitor import readings
from kingpost.monitor.alarms import OVER_RANGE, Finding
from kingpost.monitor.clock import Clock
from kingpost.monitor.series import NamesByFolder
from kingpost.monitor.site import DAY
from kingpost.monitor.store import Store, fact, put
from kingpost.names import match_name
from kingpost.record import Record

_BREAK = DAY  # A spell ends after this long in range, as an episode past a limit does.


def keep(store: Store, folder: str, record: Record, *, replace: bool) -> None:
    """Store a file's spells. With `replace`, its readings in range undo the spells they correct."""
    if replace:
        _drop_corrected(store, folder, record)
    for heading, index in record.over_range.items():
        times = pd.DatetimeIndex(index).as_unit("us").asi8 / 1e6
        for spell in np.split(times, np.flatnonzero(np.diff(times) > _BREAK) + 1):
            _join(store, folder, heading, spell[0], spell[-1])


def _join(store: Store, folder: str, heading: str, first: float, last: float) -> None:
    """Make one spell of this and of any that lie near it."""
    near = "FROM over_range WHERE folder = ? AND heading = ? AND last >= ? AND first <= ?"
    values = [folder, heading, first - _BREAK, last + _BREAK]
    for row in store.execute(f"SELECT first, last {near}", values).fetchall():
        first, last = min(first, row["first"]), max(last, row["last"])
    store.execute(f"DELETE {near}", values)
    put(store, "over_range", folder=folder, heading=heading, first=first, last=last)


def _drop_corrected(store: Store, folder: str, record: Record) -> None:
    seconds = record.seconds
    query = "SELECT rowid, * FROM over_range WHERE folder = ? AND first >= ? AND last <= ?"
    for row in store.execute(query, [folder, seconds[0], seconds[-1]]).fetchall():
        if row["heading"] in record.channels:
            read = seconds[record.frame[row["heading"]].notna()]
            if row["first"] in read and row["last"] in read:
                store.execute("DELETE FROM over_range WHERE rowid = ?", [row["rowid"]])


def findings(
    store: Store,
    names: NamesByFolder,
    gauges: Gauges | None,
    unwatched: Collection[str],
    clock: Clock,
) -> list[Finding]:
    """One for each spell. It lasts until the folder has a later row."""
    query = "SELECT * FROM over_range WHERE first < ? ORDER BY first, folder, heading"
    spells = store.execute(query, [clock.latest]).fetchall()
    if not spells:
        return []
    since, labels = fact(store, "alarms since", -np.inf), _gauge_labels(names, gauges)
    newest = {
        folder: readings.stamps(store, folder, clock.latest, newest=True, count=1)
        for folder in names
    }
    found = []
    for folder, heading, first, last in spells:
        if folder not in names:
            continue
        name = names[folder][heading]
        subject = labels.get(name, name)
        ended = bool((newest[folder] > last).any())
        if subject in unwatched or (ended and last < since):
            continue
        until = f" to {clock.words(last)}" if ended else ""
        found.append(
            Finding(
                key=f"{OVER_RANGE} {name} {first}",
                subject=subject,
                kind=OVER_RANGE,
                cause="unknown",
                start=first,
                end=last if ended else None,
                text=f"{subject}: over range from {clock.words(first)}{until}. The reading was"
                " beyond what the sensor can measure, or the sensor has failed.",
            )
        )
    return found


def _gauge_labels(names: NamesByFolder, gauges: Gauges | None) -> dict[str, str]:
    """The name that the gauge file gives to each logged channel that is a gauge's."""
    logged = [name for headings in names.values() for name in headings.values()]
    labels = {}
    for gauge in gauges.members if gauges else ():
        with suppress(InputError):  # A replacement's channel may not have been logged yet.
            labels[match_name(gauge.channel, logged, "channel")] = gauge.label
    return labels

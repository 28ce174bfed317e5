"""The stored channel that each of a file's headings continues, and likewise its folder."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.monitor.intake import readings
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, put
from kingpost.names import bare_name
from kingpost.record import Caveat, Record
from kingpost.words import listed

_MOST_CHANNELS = 2000  # of a site, by judgement
_TABLES_BY_FOLDER = ("files", "channels", "readings", "held", "over_range", "changes")


class Placement(NamedTuple):
    """For each of a file's headings, the stored `heading` and `unit` that it goes under."""

    headings: dict[str, str]
    units: dict[str, str]
    caveats: list[Caveat]

    def frame(self, record: Record) -> pd.DataFrame:
        """A record of that file under the stored headings, in their units, indexed by seconds."""
        frame = record.frame.set_axis(record.seconds)
        for heading in record.channels:
            stated, stored = record.units.get(heading, ""), self.units[heading]
            if stated != stored:
                frame = frame.assign(**{heading: units.convert(frame[heading], stated, stored)})
        return frame.rename(columns=self.headings)


def place(store: Store, folder: str, record: Record) -> Placement:
    """As `convert` joins files, a heading continues one that differs only in case or unit."""
    query = "SELECT heading, unit FROM channels WHERE folder = ?"
    stored = dict(store.execute(query, [folder]).fetchall())
    absent = [heading for heading in stored if heading not in record.frame.columns]
    alike = Counter(map(bare_name, record.channels))
    placement = Placement({}, {}, [])
    for heading in record.channels:
        name, unit = heading, record.units.get(heading, "")
        if heading not in stored and alike[bare_name(heading)] == 1:
            earlier = [each for each in absent if bare_name(each) == bare_name(heading)]
            name = earlier[0] if len(earlier) == 1 else heading
        if name in stored and not units.convertible(unit, stored[name]):
            apart = f"'{heading}' is in {unit}, which cannot be converted to {stored[name]}."
            name = f"{heading} ({unit})" if name == heading else heading
            if name not in stored:
                text = f"{apart} It is a new channel, so check its limits."
                placement.caveats.append(Caveat("not applied", text))
        placement.headings[heading], placement.units[heading] = name, stored.get(name) or unit
    placement.caveats.extend(_replacements(store, folder, record, placement, stored))
    return placement


def _replacements(
    store: Store, folder: str, record: Record, placement: Placement, stored: Collection[str]
) -> Iterator[Caveat]:
    """A file that carries the record on under other headings would leave the limits behind."""
    new = [name for name in placement.headings.values() if name not in stored]
    if not new:
        return
    times = readings.stamps(store, folder, np.inf, newest=True, count=2)
    if placement.caveats or len(times) < 2 or record.seconds[0] <= times[-1]:
        return
    latest = readings.read(store, folder, times[0], np.inf).dropna(axis=1).columns
    gone = [name for name in latest if name not in placement.headings.values()]
    if len(gone) == len(new):
        text = (
            f"It has {listed(new)} in place of {listed(gone)}. Check the limits of the new names."
        )
        yield Caveat("not applied", text)


def register(store: Store, folder: str, placement: Placement) -> None:
    """Add the channels that are new, and the unit of any that had none."""
    query = "SELECT heading, unit FROM channels WHERE folder = ?"
    stored = dict(store.execute(query, [folder]).fetchall())
    for heading, name in placement.headings.items():
        unit = placement.units[heading]
        if name not in stored:
            put(store, "channels", folder=folder, heading=name, unit=unit)
        elif unit != stored[name]:
            statement = "UPDATE channels SET unit = ? WHERE folder = ? AND heading = ?"
            store.execute(statement, [unit, folder, name])
    count = store.execute("SELECT count(*) FROM channels").fetchone()[0]
    if count > _MOST_CHANNELS:
        problem = f"With it there are {count:,} channels; the most is {_MOST_CHANNELS:,}"
        raise InputError(problem, remedy="Make a site of each part of the structure")


def follow_renaming(store: Store, site: Site, folder: str, record: Record) -> None:
    """Give a new folder the past of the one that has left the site file, if it has its headings."""
    stored: dict[str, set[str]] = {}
    for name, heading in store.execute("SELECT folder, heading FROM channels"):
        stored.setdefault(name, set()).add(heading)
    if folder in stored:
        return
    named = {each.name for each in site.folders}
    departed = [
        name
        for name, headings in stored.items()
        if name not in named
        and 2 * len(headings.intersection(record.channels)) > len(record.channels)
    ]
    if len(departed) == 1:
        for table in _TABLES_BY_FOLDER:
            statement = f"UPDATE OR REPLACE {table} SET folder = ? WHERE folder = ?"
            store.execute(statement, [folder, departed[0]])
        statement = "UPDATE OR REPLACE facts SET name = ? WHERE name = ?"
        for name in ("believed from", "punctual from", "archive until", "began"):
            store.execute(statement, [f"{name} {folder}", f"{name} {departed[0]}"])

"""The site's log: dated, signed entries on what was done to the sensors or the structure."""

import json
from typing import NamedTuple

import pandas as pd

from kingpost.monitor.clock import Clock
from kingpost.monitor.store import Store, fact

NEW_ZERO = ("replaced", "zeroed")  # the kinds of entry after which an offset is carried
ENTRY_KINDS = (*NEW_ZERO, "exclude", "works", "note", "withdraw")
MODES = "modes"  # stands for the vibration records, among an entry's channels
OFFSETS = "offsets carried"  # a fact in the store: by entry and channel, as last estimated


class LogEntry(NamedTuple):
    """It happened between `time` and `until`, to these `channels`, or with none to the whole site.

    `offset` is what is added to the readings of a new zero; None if it is to be estimated.
    """

    number: int
    time: float
    until: float
    kind: str
    channels: list[str]
    offset: float | None

    def covers(self, channel: str) -> bool:
        return not self.channels or channel in self.channels


def entries(store: Store, *kinds: str) -> list[LogEntry]:
    """The entries of these kinds that have not been withdrawn, in order of time."""
    query = """SELECT number, time, until, kind, channels, offset FROM log
        WHERE number NOT IN (SELECT withdraws FROM log WHERE withdraws IS NOT NULL)
        ORDER BY time, number"""
    found = [LogEntry(**dict(row)) for row in store.execute(query) if row["kind"] in kinds]
    return [entry._replace(channels=json.loads(str(entry.channels))) for entry in found]


def log_table(store: Store, clock: Clock) -> pd.DataFrame:
    """A row for each entry and channel, in the order recorded."""
    rows, carried = [], fact(store, OFFSETS, {})
    stored = store.execute("SELECT * FROM log ORDER BY number").fetchall()
    withdrawn = {row["withdraws"] for row in stored}
    for row in stored:
        for channel in json.loads(row["channels"]) or [""]:
            offset = carried.get(f"{row['number']} {channel}", row["offset"])
            own = {"channel": channel, "offset": offset, "withdrawn": row["number"] in withdrawn}
            rows.append(dict(row) | own)
    columns = "number time until kind channel offset who why recorded withdrawn"
    table = pd.DataFrame(rows, columns=columns.split()).astype({"offset": float, "withdrawn": bool})
    return clock.dated(table, ["time", "until", "recorded"])

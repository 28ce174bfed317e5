"""Rows that are held apart: kept, and checked against the limits, but never analysed."""

from collections.abc import Iterator
from itertools import groupby
from sqlite3 import Row
from typing import Literal

import numpy as np
import pandas as pd

from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding
from kingpost.monitor.intake import readings
from kingpost.monitor.store import Store, put
from kingpost.series.over_range import BREAK
from kingpost.words import counted, listed

Reason = Literal["conflict", "back", "ahead", "repeat", "zone", "corrected"]
"""A row lost to another file's at its time; its clock went back; it is dated in the future; the
site's rule for `repeats` passed it over; its time has a zone where the others have none; or its
own file has corrected it. Only a corrected row no longer counts against the limits.
"""

# The kind of alarm for each reason that is one, and what it says of the rows.
_ALARMS = {
    "conflict": (
        "conflict",
        "conflict with another file's of the same time",
        "Check the clock. If two loggers write here, give each its own entry in 'folders'.",
    ),
    "back": (
        "clock",
        "repeat or go back in time",
        "Check the logger's clock. If it follows summer time, give the site a 'timezone'.",
    ),
    "ahead": ("clock", "were dated in the future when they came", "Check the logger's clock."),
}


def hold(
    store: Store, folder: str, file: str, reason: Reason, rows: pd.DataFrame, now: float
) -> None:
    """Keep rows, indexed by seconds that may repeat, unless they are held already."""
    rows = without_known(store, folder, rows.dropna(how="all").sort_index(kind="stable"))
    spells = np.cumsum(np.diff(rows.index, prepend=-np.inf) > BREAK)
    for _, spell in rows.groupby(spells):
        for block in readings.packed(spell):
            put(store, "held", folder=folder, file=file, reason=reason, arrived=now, **block)


def without_known(store: Store, folder: str, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows less those that are held, which a growing or repeated file brings again."""
    known = [
        _hashes(readings.unpacked(block).reindex(columns=rows.columns))
        for block in _blocks(store, folder, rows.index)
    ]
    return rows[~np.isin(_hashes(rows), np.concatenate(known))] if known else rows


def _hashes(rows: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(rows.astype(float).fillna(np.inf)).to_numpy()


def _blocks(store: Store, folder: str, times: pd.Index) -> list[Row]:
    if not len(times):
        return []
    query = """SELECT * FROM held
        WHERE folder = ? AND last >= ? AND first <= ? AND reason != 'corrected'"""
    return store.execute(query, [folder, times.min(), times.max()]).fetchall()


def contested(store: Store, folder: str, times: pd.Index) -> np.ndarray:
    """Whether two files have disagreed at each of these times."""
    blocks = [block for block in _blocks(store, folder, times) if block["reason"] == "conflict"]
    return times.isin([time for block in blocks for time in readings.unpacked(block).index])


def withdraw(store: Store, folder: str, file: str) -> list[tuple[float, float]]:
    """Mark as corrected the rows that a file held against itself, now that it comes anew.

    Returns the first and last times of those rows.
    """
    own = "WHERE folder = ? AND file = ? AND reason IN ('back', 'repeat')"
    spans = store.execute(f"SELECT first, last FROM held {own}", [folder, file]).fetchall()
    store.execute(f"UPDATE held SET reason = 'corrected' {own}", [folder, file])
    return [tuple(span) for span in spans]


def findings(store: Store, folder: str, clock: Clock) -> Iterator[Finding]:
    """One for each spell of a folder's held rows. It lasts while such rows keep coming."""
    query = """SELECT reason, file, first, last, rows, arrived FROM held
        WHERE folder = ? AND reason IN ('conflict', 'back', 'ahead') ORDER BY reason, first"""
    for _, blocks in groupby(store.execute(query, [folder]).fetchall(), lambda row: row["reason"]):
        spells: list[list[Row]] = []
        reached = -np.inf
        for block in blocks:
            if block["first"] > reached + BREAK:
                spells.append([])
            spells[-1].append(block)
            reached = max(reached, block["last"])
        for spell in spells:
            yield _finding(folder, spell, clock)


def _finding(folder: str, spell: list[Row], clock: Clock) -> Finding:
    reason, start = spell[0]["reason"], spell[0]["first"]
    kind, what, remedy = _ALARMS[reason]
    last, count = max(block["last"] for block in spell), sum(block["rows"] for block in spell)
    is_over = clock.now - max(block["arrived"] for block in spell) > BREAK
    files = listed(dict.fromkeys(block["file"] for block in spell if block["file"]), most=3)
    where = f"The folder '{folder}', in {files}" if files else f"The folder '{folder}'"
    times = listed(dict.fromkeys(map(clock.words, (start, last))), "to")
    return Finding(
        key=f"{reason} {folder} {start}",
        subject=folder,
        kind=kind,
        cause="sensor",
        start=start,
        end=last if is_over else None,
        until=last,
        size=count,
        unit="rows",
        facet=reason,
        text=f"{where}: readings {what}, in {counted(count, 'row')} dated {times}."
        " All are checked against the limits, but these are left out of the"
        f" analyses. {remedy}",
    )

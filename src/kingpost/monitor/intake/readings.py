"""Raw readings in compressed blocks of rows, so that an hour's work touches one or two blocks."""

import json
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Row
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost.monitor.store import DamagedStore, Store, put
from kingpost.series.over_range import runs

# Sizes, by judgement.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 60_000, 16
_SLICE_CELLS = 1_000_000
_ROUNDING = 1e-6  # A reading sent again may differ by this share, as in single precision.


class Merged(NamedTuple):
    """What became of the readings offered: how many were `added`, and how many `agreed` with
    stored ones or `differed`. `rivals` are the stored rows with any that differed, as they were.
    `changed` has the times of the rows that now hold something else.
    """

    added: int
    agreed: int
    differed: int
    rivals: pd.DataFrame
    changed: np.ndarray


def merge(store: Store, folder: str, frame: pd.DataFrame, *, replace: bool) -> Merged:
    """Add readings indexed by seconds. Where one is stored already, `replace` says which stays."""
    added, agreed, differed, rivals, times = 0, 0, 0, [frame.iloc[:0]], [np.empty(0)]
    for first, block, rows in _by_block(store, folder, frame.dropna(how="all")):
        stored, offered = block.align(rows)
        old, new = stored.to_numpy(float), offered.to_numpy(float)
        fresh, different = np.isnan(old) & ~np.isnan(new), _differ(old, new)
        added, differed = added + int(fresh.sum()), differed + int(different.sum())
        agreed += int((~np.isnan(new) & ~fresh & ~different).sum())
        if different.any():
            rivals.append(stored[different.any(axis=1)])
        changed = fresh | (different & replace)
        if changed.any():
            times.append(stored.index[changed.any(axis=1)])
            merged = pd.DataFrame(np.where(changed, new, old), stored.index, stored.columns)
            _rewrite(store, folder, first, merged)
    return Merged(added, agreed, differed, pd.concat(rivals), np.concatenate(times))


def compared(store: Store, folder: str, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For rows in order of time, which may repeat: whether a row is stored at each one's time,
    and whether any of its readings differs from that row's.
    """
    known: list[Any] = [np.empty(0, bool)]
    different = known.copy()
    for _, block, rows in _by_block(store, folder, frame):
        old = block.reindex(index=rows.index, columns=rows.columns).to_numpy(float)
        known.append(rows.index.isin(block.index))
        different.append(_differ(old, rows.to_numpy(float)).any(axis=1))
    return np.concatenate(known), np.concatenate(different)


def _differ(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.abs(old - new) > _ROUNDING * np.abs(old)


def _by_block(
    store: Store, folder: str, frame: pd.DataFrame
) -> Iterator[tuple[float | None, pd.DataFrame, pd.DataFrame]]:
    """The first time and the readings of each block, with the rows that belong in it."""
    query = "SELECT first FROM readings WHERE folder = ? ORDER BY first"
    firsts = [row[0] for row in store.execute(query, [folder])]
    # A row goes to the last block that starts no later, or else to the first.
    homes = np.maximum(np.searchsorted(firsts, frame.index, "right") - 1, 0)
    for home, rows in frame.groupby(homes):
        first, query = (
            firsts[home] if firsts else None,
            "SELECT * FROM readings WHERE folder = ? AND first = ?",
        )
        row = store.execute(query, [folder, first]).fetchone()
        yield first, unpacked(row) if row else rows.iloc[:0], rows


def take_out(store: Store, folder: str, start: float) -> pd.DataFrame:
    """Remove a folder's readings from `start` on, and return them."""
    taken = read(store, folder, start, np.inf)
    query = "SELECT * FROM readings WHERE folder = ? AND last >= ?"
    for row in store.execute(query, [folder, start]).fetchall():
        block = unpacked(row)
        _rewrite(store, folder, row["first"], block[block.index < start])
    return taken


def _rewrite(store: Store, folder: str, first: float | None, frame: pd.DataFrame) -> None:
    store.execute("DELETE FROM readings WHERE folder = ? AND first = ?", [folder, first])
    for block in packed(frame):
        put(store, "readings", folder=folder, **block)


def packed(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Rows in order of time, as the columns of one or more blocks."""
    length = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (frame.shape[1] + 1))
    for start in range(0, len(frame), length):
        part = frame.iloc[start : start + length].dropna(axis=1, how="all")
        matrix = np.vstack([part.index, part.to_numpy().T]).astype("<f8")
        yield {
            "first": part.index[0],
            "last": part.index[-1],
            "rows": len(part),
            "cells": matrix.size,
            "channels": json.dumps(list(part.columns)),
            "block": arrow.compress(matrix.tobytes(), "zstd", asbytes=True),
        }


def unpacked(row: Row) -> pd.DataFrame:
    """The readings of a block, indexed by seconds."""
    try:
        data = arrow.decompress(row["block"], 8 * row["cells"], "zstd")
        matrix = np.frombuffer(data, "<f8").reshape(-1, row["rows"])
        return pd.DataFrame(matrix[1:].T, matrix[0], json.loads(row["channels"]))
    except (OSError, ValueError, TypeError) as error:
        raise DamagedStore("A block of the store's readings is damaged") from error


def read(store: Store, folder: str, start: float, stop: float) -> pd.DataFrame:
    """A folder's readings from `start` up to but not including `stop`, under their headings."""
    query = "SELECT * FROM readings WHERE folder = ? AND first < ? AND last >= ? ORDER BY first"
    blocks = [unpacked(row) for row in store.execute(query, [folder, stop, start])]
    frame = pd.concat(blocks) if blocks else pd.DataFrame(index=np.empty(0))
    return frame[(frame.index >= start) & (frame.index < stop)]


def stamps(
    store: Store, folder: str, stop: float, *, newest: bool, count: int, start: float = -np.inf
) -> np.ndarray:
    """The times of the first or the last `count` rows from `start` up to `stop`."""
    query = "SELECT rowid FROM readings WHERE folder = ? AND first < ? AND last >= ? ORDER BY first"
    found = np.empty(0)
    for (number,) in store.execute(query + (" DESC" if newest else ""), [folder, stop, start]):
        times = _block(store, number).index.to_numpy()
        found = np.union1d(found, times[(times >= start) & (times < stop)])
        if len(found) >= count:
            break
    return found[-count:] if newest else found[:count]


def _block(store: Store, number: int) -> pd.DataFrame:
    return unpacked(store.execute("SELECT * FROM readings WHERE rowid = ?", [number]).fetchone())


def latest_rows(store: Store, folder: str, stop: float, headings: Iterable[str]) -> pd.DataFrame:
    """The rows that hold the last reading of each heading before `stop`, however long ago."""
    wanted, found = set(headings), [pd.DataFrame(index=np.empty(0))]
    query = (
        "SELECT rowid, channels FROM readings WHERE folder = ? AND first < ? ORDER BY first DESC"
    )
    for number, channels in store.execute(query, [folder, stop]):
        if wanted.isdisjoint(json.loads(channels)):
            continue
        block = _block(store, number)
        block = block[block.index < stop]
        present = block.notna().to_numpy() & block.columns.isin(wanted)
        last = len(block) - 1 - present[::-1].argmax(axis=0)
        found.insert(0, block.iloc[np.unique(last[present.any(axis=0)])])
        wanted -= set(block.columns[present.any(axis=0)])
        if not wanted:
            break
    return pd.concat(found)


def stretches(
    store: Store, folder: str, start: float, stop: float, gap: float
) -> list[tuple[float, float]]:
    """The first and last times of the runs of rows that longer gaps part, within a span."""
    times: list[float] = []
    query = """SELECT rowid, first, last FROM readings WHERE folder = ? AND first < ? AND last >= ?
        ORDER BY first"""
    for number, first, last in store.execute(query, [folder, stop, start]).fetchall():
        # A block that is shorter than the gap can hide none.
        is_plain = last - first <= gap and start <= first and last < stop
        times += [first, last] if is_plain else _block(store, number).index.tolist()
    known = np.array(times)
    return runs(known[(known >= start) & (known < stop)], gap)


def cuts(store: Store, folders: Sequence[str], start: float, stop: float) -> Iterator[float]:
    """Times that split a span into slices that fit in memory, whatever the loggers' rates."""
    cells = 0
    query = "SELECT folder, first, cells FROM readings WHERE first > ? AND first < ? ORDER BY first"
    for folder, first, size in store.execute(query, [start, stop]).fetchall():
        if cells >= _SLICE_CELLS:
            cells = 0
            yield first
        if folder in folders:
            cells += size

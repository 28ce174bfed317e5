"""Raw readings in compressed blocks of rows, so that an hour's work touches one or two blocks."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Row

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost.monitor.store import Store, put

# Sizes, by judgement.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 60_000, 16
_SLICE_CELLS = 1_000_000
_ROUNDING = 1e-12  # A reading sent again may differ by this share, after a change of unit.


@dataclass(frozen=True)
class Merged:
    """How many readings were new and how many replaced others, and the time of the first.

    `note` holds what the reader had to say of the file, and `empty` that it has no rows.
    """

    added: int = 0
    revised: int = 0
    first: float = np.inf
    note: str = ""
    empty: bool = False


def merge(store: Store, folder: str, frame: pd.DataFrame, *, replace: bool) -> Merged:
    """Add readings indexed by seconds. Where one is stored already, `replace` says which stays."""
    frame = frame.dropna(how="all")
    query = "SELECT first FROM readings WHERE folder = ? ORDER BY first"
    firsts = [row[0] for row in store.execute(query, [folder])]
    # A row goes to the last block that starts no later, or else to the first.
    homes = np.maximum(np.searchsorted(firsts, frame.index, "right") - 1, 0)
    added, revised, first = 0, 0, np.inf
    for home, rows in frame.groupby(homes):
        key = [folder, firsts[home] if firsts else None]
        row = store.execute("SELECT * FROM readings WHERE folder = ? AND first = ?", key).fetchone()
        stored, offered = (_unpacked(row) if row else rows.iloc[:0]).align(rows)
        old, new = stored.to_numpy(float), offered.to_numpy(float)
        fresh = np.isnan(old) & ~np.isnan(new)
        different = (np.abs(old - new) > _ROUNDING * np.abs(old)) & replace
        changed = fresh | different
        if changed.any():
            added, revised = added + int(fresh.sum()), revised + int(different.sum())
            first = min(first, stored.index[changed.any(axis=1)][0])
            store.execute("DELETE FROM readings WHERE folder = ? AND first = ?", key)
            block = pd.DataFrame(np.where(changed, new, old), stored.index, stored.columns)
            _write(store, folder, block)
    return Merged(added, revised, first)


def _write(store: Store, folder: str, frame: pd.DataFrame) -> None:
    length = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // (frame.shape[1] + 1))
    for start in range(0, len(frame), length):
        part = frame.iloc[start : start + length].dropna(axis=1, how="all")
        matrix = np.vstack([part.index, part.to_numpy().T]).astype("<f8")
        put(
            store,
            "readings",
            folder=folder,
            first=part.index[0],
            last=part.index[-1],
            rows=len(part),
            cells=matrix.size,
            channels=json.dumps(list(part.columns)),
            block=arrow.compress(matrix.tobytes(), "zstd", asbytes=True),
        )


def _unpacked(row: Row) -> pd.DataFrame:
    data = arrow.decompress(row["block"], 8 * row["cells"], "zstd")
    matrix = np.frombuffer(data, "<f8").reshape(-1, row["rows"])
    return pd.DataFrame(matrix[1:].T, matrix[0], json.loads(row["channels"]))


def read(store: Store, folder: str, start: float, stop: float) -> pd.DataFrame:
    """A folder's readings from `start` up to but not including `stop`, under their headings."""
    query = "SELECT * FROM readings WHERE folder = ? AND first < ? AND last >= ? ORDER BY first"
    blocks = [_unpacked(row) for row in store.execute(query, [folder, stop, start])]
    frame = pd.concat(blocks) if blocks else pd.DataFrame(index=np.empty(0))
    return frame[(frame.index >= start) & (frame.index < stop)]


def stamps(store: Store, folder: str, stop: float, *, newest: bool, count: int) -> np.ndarray:
    """The times of the first or the last `count` rows before `stop`."""
    query = "SELECT * FROM readings WHERE folder = ? AND first < ? ORDER BY first"
    found = np.empty(0)
    for row in store.execute(query + (" DESC" if newest else ""), [folder, stop]):
        times = _unpacked(row).index.to_numpy()
        found = np.union1d(found, times[times < stop])
        if len(found) >= count:
            break
    return found[-count:] if newest else found[:count]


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

"""A file of the model's answers so far.

A run follows from its seed and those answers alone, so replaying them resumes it exactly, on any
number of workers. The sampler has no state of its own to save.
"""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kingpost import __version__
from kingpost.errors import InputError, blaming
from kingpost.parallel import Map
from kingpost.states import pack_array, unpack_array

FORMAT = 1
SECONDS_BETWEEN_WRITES = 5.0  # by judgement
_TABLE = f"kingpost_answers_{FORMAT}"


class Checkpoint:
    """Without a file it remembers nothing. A run of a few seconds never writes one."""

    def __init__(self, file: Path | None) -> None:
        self.file, self.replayed = file, 0
        self._unwritten: list[tuple[bytes, bytes]] = []
        self._written_at, self._lock = time.monotonic(), threading.Lock()
        self._resuming = file is not None and file.exists()
        self._trusted: dict[str, bool] = {}

    def remembering(self, run: Map, label: str) -> Map:
        """`run`, for one function from arrays to arrays. `label` tells it from any other."""

        def remembered(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            blocks = list(items)
            prefix = f"{__version__} {label}".encode()
            keys = [hashlib.sha256(prefix + block.tobytes()).digest() for block in blocks]
            known = self._read(keys) if self._trusted.get(label, self._resuming) else {}
            if known and label not in self._trusted:
                # The model may rest on code that the label cannot see, so one answer is redone.
                key, answer = next(iter(known.items()))
                (again,) = run(function, [blocks[keys.index(key)]])
                self._trusted[label] = np.array_equal(again, answer, equal_nan=True)
                known = known if self._trusted[label] else {}
            pairs = list(zip(keys, blocks, strict=True))
            fresh = run(function, [block for key, block in pairs if key not in known])
            for key, block in pairs:
                if key in known:
                    self.replayed += len(block)
                    yield known[key]
                else:
                    yield self._keep(key, next(fresh))

        return remembered if self.file else run

    def write(self) -> None:
        with self._lock:
            rows, self._unwritten, self._written_at = self._unwritten, [], time.monotonic()
            if rows:
                with self._opened() as store:
                    store.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?)", rows)

    def _keep(self, key: bytes, answer: np.ndarray | None) -> np.ndarray | None:
        if answer is not None:
            self._unwritten.append((key, pack_array(answer)))
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self.write()
        return answer

    def _read(self, keys: list[bytes]) -> dict[bytes, np.ndarray]:
        with self._lock, self._opened() as store:
            query = f"SELECT key, answer FROM {_TABLE} WHERE key = ?"
            rows = [row for key in keys for row in store.execute(query, (key,))]
        with blaming(self.file):
            return {key: unpack_array(packed) for key, packed in rows}

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        assert self.file
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file)) as store, store:
                store.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key BLOB PRIMARY KEY, answer)")
                yield store
        except sqlite3.Error as error:
            problem, remedy = f"The checkpoint cannot be used: {error}", "Delete it to start afresh"
            raise InputError(problem, file=self.file, remedy=remedy) from error


@contextmanager
def checkpoint(out: Any) -> Iterator[Checkpoint]:
    """The checkpoint of an output folder. It stays if the run stops, and goes when it ends."""
    store = Checkpoint(None if out is None else Path(out) / "checkpoint.sqlite")
    try:
        yield store
    except KeyboardInterrupt:
        store.write()
        raise
    if store.file:
        store.file.unlink(missing_ok=True)

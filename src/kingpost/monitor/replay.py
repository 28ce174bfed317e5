"""Saved states of a running analysis. A late reading deletes those it predates (see `intake`),
and the analysis goes on from the newest one left, so results do not depend on the order of arrival.
"""

import hashlib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kingpost.monitor.store import Arrays, Store, pack, put, unpack

if TYPE_CHECKING:
    from kingpost.monitor.series import Series

_SPREAD = 5
"""One state is kept for each power of this in its age, counted in steps."""


def latest(
    store: Store, job: str, series: "Series", settings: Callable[[float], object]
) -> tuple[float, dict[str, np.ndarray]] | None:
    """The newest state that still holds. `settings(until)` is all else that it depended on."""
    query = "SELECT until, settings FROM states WHERE job = ? ORDER BY until DESC"
    for until, saved in store.execute(query, [job]).fetchall():
        if until <= series.stop and saved == _hashed(series, settings(until)):
            query = "SELECT arrays FROM states WHERE job = ? AND until = ?"
            return until, unpack(store.execute(query, [job, until]).fetchone()[0])
    return None


def save(
    store: Store, job: str, series: "Series", until: float, settings: object, arrays: Arrays
) -> None:
    hashed = _hashed(series, settings)
    put(store, "states", job=job, until=until, settings=hashed, arrays=pack(arrays))
    query = "SELECT until FROM states WHERE job = ? AND until != ? ORDER BY until"
    kept = set()
    for (other,) in store.execute(query, [job, until]).fetchall():
        age = int(math.log(max(1, (until - other) / series.step), _SPREAD) + 1e-9)
        if other > until or age in kept:
            store.execute("DELETE FROM states WHERE job = ? AND until = ?", [job, other])
        kept.add(age)


def marks(series: "Series") -> list[float]:
    """Where a long catch-up should leave states, so that the first late file costs little."""
    return [series.stop - series.step * _SPREAD**power for power in (1, 2, 3, 4)]


def _hashed(series: "Series", settings: object) -> str:
    return hashlib.sha256(repr((series.settings, settings)).encode()).hexdigest()

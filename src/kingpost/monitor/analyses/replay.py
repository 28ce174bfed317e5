"""Saved states of a running analysis.

A late reading deletes the states that it predates (see `changes`), and the analysis goes on from
the newest one left. So results do not depend on the order of arrival.

Each state is stored with a hash of the `settings` text that it depended on. A change in that text,
even in its form, makes the analysis start again from the readings.
"""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kingpost.errors import InputError
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.store import Store, put
from kingpost.states import Arrays, pack, unpack

# One state is kept for each power of `_SPREAD` in its age, counted in steps. By judgement.
_SPREAD = 5
_MARKED_POWERS = (1, 2, 3, 4)
_SLICES_A_SAVE = (
    8  # in a long catch-up, before its first mark; a large site's state is slow to write
)


class ResumePoint(NamedTuple):
    """An analysis's arrays after all the readings before `until`."""

    until: float
    arrays: Arrays


def latest(
    store: Store, job: str, series: SiteSeries, settings: Callable[[float], str]
) -> ResumePoint | None:
    """The newest state that still holds. `settings(until)` is all else that it depended on."""
    query = "SELECT until, settings FROM states WHERE job = ? ORDER BY until DESC"
    for until, saved in store.execute(query, [job]).fetchall():
        if until <= series.stop and saved == _hashed(series, until, settings(until)):
            query = "SELECT arrays FROM states WHERE job = ? AND until = ?"
            # A damaged state is passed over, since it can be made again from the readings.
            with suppress(InputError):
                return ResumePoint(until, unpack(store.execute(query, [job, until]).fetchone()[0]))
    return None


def save(
    store: Store, job: str, series: SiteSeries, until: float, settings: str, arrays: Arrays
) -> None:
    """Store a state, delete any later ones, and thin out the earlier."""
    hashed = _hashed(series, until, settings)
    put(store, "states", job=job, until=until, settings=hashed, arrays=pack(arrays))
    query = "SELECT until FROM states WHERE job = ? AND until != ? ORDER BY until"
    kept = set()
    for (other,) in store.execute(query, [job, until]).fetchall():
        steps = max(1, (until - other) / series.step)
        power = int(math.log(steps, _SPREAD) + 1e-9)  # An exact power must not round down.
        if other > until or power in kept:
            store.execute("DELETE FROM states WHERE job = ? AND until = ?", [job, other])
        kept.add(power)


def marks(series: SiteSeries) -> list[float]:
    """Where a long catch-up should leave states, so that the first late file costs little."""
    return [series.stop - series.step * _SPREAD**power for power in _MARKED_POWERS]


def is_worth_saving(series: SiteSeries, until: float, count: int) -> bool:
    """Whether to save the state after so many slices. Most early ones would only be thinned out."""
    return until >= series.floor(min(marks(series))) or count % _SLICES_A_SAVE == 0


def _hashed(series: SiteSeries, until: float, settings: str) -> str:
    corrections = "".join(map(repr, series.corrections(until)))
    return hashlib.sha256(f"({series.settings!r}, {settings}){corrections}".encode()).hexdigest()

"""Which dates to believe: rows dated in the future, or long before the record, are misdated."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kingpost.monitor import ledger
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding
from kingpost.monitor.intake import changes, held, readings
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, set_fact, transaction
from kingpost.record import usual_step
from kingpost.series.timing import after
from kingpost.units.durations import DAY

# All by judgement.
AHEAD = DAY  # Rows that are dated up to this far ahead wait for their time. The rest are misdated.
_JUMP_STEPS = 3  # A replay's rows run on into the future if none is further from the one before.
# The oldest rows are misdated if the gap after them is longer than all of these: a time, so many
# steps, and so many times their own length.
LONG_GAP, _GAP_STEPS, _GAP_LENGTHS = 180 * DAY, 20, 2
_SHORT_GAP = 7 * DAY  # in place of the long one, for rows that come after the record has begun
_PUNCTUAL = 2 * DAY  # A row that came within this of its date is never taken for misdated.
_LATEST_ROWS = 50  # from which the step is taken


def settle_dates(store: Store, site: Site, folder: str, clock: Clock) -> None:
    """Hold apart a logger folder's rows from the future, and decide where its record begins."""
    with transaction(store):
        latest = readings.stamps(store, folder, clock.latest, newest=True, count=_LATEST_ROWS)
        if clock.is_replay:
            _release(store, folder, latest, clock)
        _hold_ahead(store, folder, latest, clock)
        latest = readings.stamps(store, folder, clock.latest, newest=True, count=_LATEST_ROWS)
        began = fact(store, f"began {folder}", -np.inf)
        stretches = [
            *readings.stretches(store, folder, -np.inf, began, _SHORT_GAP),
            *readings.stretches(store, folder, began, clock.latest, LONG_GAP),
        ]
        believe(store, site, folder, stretches, latest, clock)
        believed = [first for first, _ in stretches if first >= believed_from(store, folder)]
        set_fact(store, f"began {folder}", min(believed, default=-np.inf))


def _hold_ahead(store: Store, folder: str, latest: np.ndarray, clock: Clock) -> None:
    """A replay has the rest of its record ahead of it, but that runs on from the present."""
    start = clock.present + AHEAD
    if clock.is_replay and fact(store, f"archive until {folder}", -np.inf) < clock.latest:
        coming = readings.stamps(store, folder, np.inf, newest=False, count=1, start=clock.latest)
        has_both = len(coming) and len(latest) > 1
        if has_both and coming[0] - latest[-1] > _JUMP_STEPS * usual_step(latest):
            start = clock.latest
    start = max(start, clock.latest)
    held.hold(store, folder, "", "ahead", readings.take_out(store, folder, start), clock.now)
    last = store.execute("SELECT max(last) FROM readings WHERE folder = ?", [folder]).fetchone()[0]
    if last is not None:
        set_fact(store, f"archive until {folder}", last)


def _release(store: Store, folder: str, latest: np.ndarray, clock: Clock) -> None:
    """A replay that began in a gap of the record has now come to the rows after the gap."""
    query = """SELECT * FROM held WHERE folder = ? AND reason = 'ahead' AND arrived >= ?
        AND last < ? ORDER BY first"""
    newest = latest[-1] if len(latest) else -np.inf
    blocks = store.execute(query, [folder, newest, clock.present]).fetchall()
    if not blocks or blocks[0]["first"] >= clock.latest:
        return
    for block in blocks:
        store.execute("DELETE FROM held WHERE number = ?", [block["number"]])
        rows = readings.unpacked(block)
        clashing = readings.merge(store, folder, rows, replace=False).rivals.index
        held.hold(store, folder, "", "conflict", rows.loc[clashing], clock.now)
        changes.note(store, folder, block["first"], block["last"])
    set_fact(store, f"archive until {folder}", blocks[-1]["last"])


def believe(
    store: Store,
    site: Site,
    folder: str,
    stretches: Sequence[tuple[float, float]],
    latest: np.ndarray,
    clock: Clock,
) -> None:
    """Record the time from which a folder's dates are believed, which its first rows may precede.

    `stretches` are the runs of its rows that long gaps part, and `latest` its last times.
    """
    punctual = fact(store, f"punctual from {folder}", np.inf)
    if len(latest) and clock.now - _PUNCTUAL <= latest[-1] < punctual:
        set_fact(store, f"punctual from {folder}", punctual := latest[-1])
    start, step = -np.inf, usual_step(latest) if len(latest) > 1 else 0.0
    for (first, last), (following, _) in pairwise(stretches):
        least = max(_SHORT_GAP, _GAP_STEPS * step, _GAP_LENGTHS * (last - first))
        if last >= punctual or following - last <= least:
            break
        start = following
    if site.keys.since:
        start = clock.seconds(site.keys.since, "since")
    if start != believed_from(store, folder):
        store.execute("DELETE FROM states")
        set_fact(store, f"believed from {folder}", start)
    misdated = [span for span in stretches if span[1] < start and not site.keys.since]
    set_fact(store, f"misdated in {folder}", misdated)


def believed_from(store: Store, folder: str) -> float:
    return fact(store, f"believed from {folder}", -np.inf)


def findings(store: Store, folder: str, ahead: np.ndarray, clock: Clock) -> Iterator[Finding]:
    """For a folder's oldest rows if they are misdated, and for those that wait `ahead`."""
    for first, last in fact(store, f"misdated in {folder}", []):
        yield Finding(
            key=f"early {folder} {first}",
            subject=folder,
            kind="clock",
            cause="sensor",
            start=first,
            end=last,
            size=(after(last) - first) / DAY,
            unit="days",
            facet="early",
            text=f"The folder '{folder}' has readings dated {clock.words(first)} to"
            f" {clock.words(last)}, long before the rest. They are checked against the limits, but"
            " left out of the analyses. Check the logger's clock, or if the dates are right, give"
            f" the site since = {clock.words(first)[:10]}.",
        )
    if len(ahead):
        yield Finding(
            key=f"fast {folder}",
            subject=folder,
            kind="clock",
            cause="sensor",
            start=ledger.began(store, f"fast {folder}", clock.now),
            facet="fast",
            text=f"The folder '{folder}' has readings dated in the future, up to"
            f" {clock.words(ahead[-1])}. Check the logger's clock and the site's 'timezone'.",
        )

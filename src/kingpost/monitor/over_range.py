"""The stored spells in which a sensor was over range, and the alarms that they raise."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from kingpost.gauges import Gauges
from kingpost.monitor import changes, readings
from kingpost.monitor.backlog import condensed
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.site import NamesByFolder
from kingpost.monitor.store import Store, put
from kingpost.readers.codes import HELD_ROWS, without_codes
from kingpost.record import Record
from kingpost.series import over_range
from kingpost.series.channels import known_channels
from kingpost.series.over_range import BREAK, OVER_RANGE, REASON
from kingpost.series.timing import stamps

_EARLIER_ROWS = 200  # beside which a short file's codes are judged, by judgement


class OverRangeSpell(NamedTuple):
    """`name` is the logged channel's, and `channel` its gauge's. `end` is None while it lasts."""

    name: str
    channel: str
    start: float
    end: float | None


def judged_by_stored(store: Store, folder: str, record: Record) -> Record:
    """A file's record, less the codes that it has too few readings to show by itself."""
    counts = record.frame.count()
    if not counts.between(1, HELD_ROWS - 1).any():
        return record
    first = record.seconds[0]
    times = readings.stamps(store, folder, first, newest=True, count=_EARLIER_ROWS)
    if not len(times):
        return record
    earlier = readings.read(store, folder, times[0], first)
    earlier.index = stamps(earlier.index.to_numpy(), record)
    return without_codes(record, earlier)


def keep(store: Store, folder: str, record: Record, *, replace: bool) -> None:
    """Store a file's spells. With `replace`, its readings in range undo the spells they correct."""
    if replace:
        _drop_corrected(store, folder, record)
    for heading in record.over_range:
        for first, last in over_range.spells(record, heading):
            _join(store, folder, heading, first, last)


def _join(store: Store, folder: str, heading: str, first: float, last: float) -> None:
    """Make one spell of this and of any that lie near it."""
    near = "FROM over_range WHERE folder = ? AND heading = ? AND last >= ? AND first <= ?"
    values = [folder, heading, first - BREAK, last + BREAK]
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
                changes.note(store, folder, row["first"], row["last"])


def spells(
    store: Store, names: NamesByFolder, gauges: Gauges | None, clock: Clock
) -> list[OverRangeSpell]:
    """Every spell so far. One lasts until its folder has a later row."""
    query = "SELECT * FROM over_range WHERE first < ? OR first > ? ORDER BY first, folder, heading"
    rows = [
        row
        for row in store.execute(query, [clock.arrived_until, clock.present])
        if row["folder"] in names
    ]
    if not rows:
        return []
    labels = _gauge_labels(names, gauges)
    newest = {
        folder: readings.stamps(store, folder, clock.latest, newest=True, count=1)
        for folder in names
    }
    found = []
    for folder, heading, first, last in rows:
        name, ended = names[folder][heading], (newest[folder] > last).any()
        found.append(OverRangeSpell(name, labels.get(name, name), first, last if ended else None))
    return found


def survey(store: Store, found: Collection[OverRangeSpell], clock: Clock) -> Survey:
    """A finding for each spell. It is over only if its file has come again with readings."""
    by_name = defaultdict(list)
    for spell in found:
        by_name[spell.name].append(_finding(spell, clock))
    findings = [each for own in by_name.values() for each in condensed(store, own, clock)]
    amendments = changes.amendments(store)

    def is_over(earlier: Finding) -> bool:
        query = "SELECT 1 FROM over_range WHERE first <= ? AND last >= ? AND instr(?, heading)"
        is_stored = store.execute(query, [earlier.last, earlier.start, earlier.key]).fetchone()
        return not is_stored and amendments.bear_on(earlier)

    return Survey([OVER_RANGE], findings, is_over)


def _finding(spell: OverRangeSpell, clock: Clock) -> Finding:
    until = "" if spell.end is None else f" to {clock.words(spell.end)}"
    return Finding(
        key=f"{OVER_RANGE} {spell.name} {spell.start}",
        subject=spell.channel,
        kind=OVER_RANGE,
        cause="unknown",
        start=spell.start,
        end=spell.end,
        text=f"{spell.channel}: over range from {clock.words(spell.start)}{until}. {REASON}",
    )


def channels_lost(spell: OverRangeSpell, gauges: Gauges | None) -> set[str]:
    """The spell's own channel, and the stresses that are worked out from it."""
    lost = {spell.channel}
    for gauge in gauges.members if gauges else ():
        if gauge.thermal and known_channels(gauge.temperature, [spell.name]):
            lost.add(gauge.label)
    principal = over_range.principal_stresses(gauges)
    return lost.union(*(principal.get(name, ()) for name in lost))


def _gauge_labels(names: NamesByFolder, gauges: Gauges | None) -> dict[str, str]:
    """The name that the gauge file gives to each logged channel that is a gauge's."""
    logged = [name for headings in names.values() for name in headings.values()]
    return {
        name: gauge.label
        for gauge in (gauges.members if gauges else ())
        for name in known_channels(gauge.channel, logged)
    }

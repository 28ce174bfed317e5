"""The spells in which a logger wrote a code for over range, kept as its files come."""

from kingpost.monitor.intake import changes, readings
from kingpost.monitor.store import Store, put
from kingpost.readers.codes import HELD_ROWS, without_codes
from kingpost.record import Record
from kingpost.series import over_range
from kingpost.series.over_range import BREAK
from kingpost.series.timing import stamps

_EARLIER_ROWS = 200  # beside which a short file's codes are judged, by judgement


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

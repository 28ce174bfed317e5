"""Taking each file's content exactly once, whether it is new, growing, late or sent again."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from sqlite3 import DatabaseError, Row
from typing import Any, BinaryIO

import pandas as pd

from kingpost import __version__, units
from kingpost.errors import ForeignFile, InputError
from kingpost.monitor import over_range, readings
from kingpost.monitor.clock import agree_on_zone
from kingpost.monitor.readings import Merged
from kingpost.monitor.site import HOUR, Folder, Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction
from kingpost.progress import track
from kingpost.readers import is_logger_file, read_record
from kingpost.record import Caveat, Record

# Sizes in bytes. All here is by judgement.
_HEAD = 1 << 17  # enough for any header
_LARGE = 1 << 22  # A larger file that grew is read as its head and its new lines.
_SNIFFED = 4096  # A zero among these marks a binary file.
_SETTLED = HOUR  # A last line with no end is taken once it has stood so long.
_CAVEATS_KEPT, _LONGEST_PROBLEM = 3, 500  # of one file; in characters


@dataclass(frozen=True)
class Arrival:
    """A file's finished content, at `path`. `grown` means that earlier content is unchanged."""

    name: str
    path: Path
    grown: bool


Keep = Callable[[], Merged]
Parse = Callable[[Store, Folder, Arrival], Keep]
"""Reads a file, which may be slow, and returns what stores it, which must be quick."""


def take_folder(
    store: Store, site: Site, folder: Folder, parse: Parse, now: float, *, rows_only: bool
) -> int:
    """Take what has changed, and return the number of files that brought something.

    With `rows_only`, `parse` needs just the header and the new rows of a file that grew.
    """
    _retry_if_settings_changed(store, folder)
    query = "SELECT * FROM files WHERE folder = ?"
    known = {row["name"]: row for row in store.execute(query, [folder.name])}
    present = dict(_listing(site, folder))
    due = [name for name, status in present.items() if _due(known.get(name), status, now)]
    # Oldest first, so that of two files that disagree the later one stands.
    due.sort(key=lambda name: (present[name].st_mtime_ns, name))
    count = sum(
        _take(store, folder, name, present[name], known.get(name), parse, now, rows_only)
        for name in track(due, f"Reading {folder.name}")
    )
    for name in known.keys() - present.keys():
        if known[name]["problem"] or known[name]["digest"] is None:
            store.execute("DELETE FROM files WHERE folder = ? AND name = ?", [folder.name, name])
    return count


def _retry_if_settings_changed(store: Store, folder: Folder) -> None:
    """Files that gave no readings are tried again after a change of options or of version."""
    key, settings = f"settings of {folder.name}", repr((__version__, folder))
    if fact(store, key) != settings:
        with transaction(store):
            store.execute("UPDATE files SET size = -1 WHERE problem IS NOT NULL OR digest IS NULL")
            set_fact(store, key, settings)


def _listing(site: Site, folder: Folder) -> Iterator[tuple[str, os.stat_result]]:
    others = {site.out, *(each.path for each in site.folders if each is not folder)}
    others = {path.resolve() for path in others}
    for parent, children, names in os.walk(folder.path):
        here = Path(parent)
        children[:] = [c for c in children if c[0] != "." and (here / c).resolve() not in others]
        for name in names:
            path = here / name
            if _is_wanted(folder, path):
                try:
                    status = path.stat()
                except OSError:  # Moved away since the listing.
                    continue
                yield path.relative_to(folder.path).as_posix(), status


def _is_wanted(folder: Folder, path: Path) -> bool:
    if folder.pattern:
        return any(fnmatch(path.name.lower(), pattern.lower()) for pattern in folder.pattern)
    return is_logger_file(path)


def _unchanged(row: Row | None, status: os.stat_result) -> bool:
    if row is None:
        return False
    return row["size"] == status.st_size and row["modified"] == status.st_mtime_ns


def _due(row: Row | None, status: os.stat_result, now: float) -> bool:
    if row is None or not _unchanged(row, status):
        return True
    return not row["problem"] and row["taken"] < row["size"] and now - row["seen"] >= _SETTLED


def _take(
    store: Store,
    folder: Folder,
    name: str,
    status: os.stat_result,
    row: Row | None,
    parse: Parse,
    now: float,
    rows_only: bool,
) -> bool:
    """Take one file, and record how that went. Returns whether it brought anything."""
    entry: dict[str, Any] = dict(
        row or {"folder": folder.name, "name": name, "taken": 0, "added": 0, "revised": 0}
    )
    entry |= {"size": status.st_size, "modified": status.st_mtime_ns, "seen": now, "problem": None}
    with tempfile.TemporaryDirectory(prefix="kingpost-") as scratch:
        copy = Path(scratch) / Path(name).name
        try:
            with (folder.path / name).open("rb") as file:
                # A line with no end may be half written, unless the file has settled.
                end = status.st_size if _unchanged(row, status) else _finished(file, status.st_size)
                digest, grown = _digest(file, end, entry["taken"], entry.get("digest"))
                query = "SELECT 1 FROM files WHERE folder = ? AND digest = ?"
                is_new = end > 0 and not store.execute(query, [folder.name, digest]).fetchone()
                if is_new:
                    _copy(file, copy, entry["taken"] if grown and rows_only else 0, end)
            keep = parse(store, folder, Arrival(name, copy, grown)) if is_new else _nothing_to_keep
            with transaction(store):
                merged = keep()
                earlier_note = entry.get("note") if grown else None
                taken = {
                    "taken": end,
                    "digest": None if merged.empty or not end else digest,
                    "added": entry["added"] + merged.added,
                    "revised": entry["revised"] + merged.revised,
                    "note": merged.note.replace(f"{copy}: ", "") or earlier_note,
                }
                put(store, "files", **entry | taken)
            return bool(merged.added or merged.revised)
        except DatabaseError:
            raise
        except ForeignFile as error:
            # No readings are lost, so it is named but does not count as unread.
            note = f"set aside this file. {error.problem}."
            put(store, "files", **entry | {"taken": end, "digest": None, "note": note})
        except Exception as error:  # Whatever one file does to a reader, the rest go on.
            # A lock or a full disk passes without the file changing, so those are tried again.
            size = -1 if isinstance(error, OSError) else status.st_size
            put(store, "files", **entry | {"size": size, "problem": _explained(error, copy, name)})
    return False


def _nothing_to_keep() -> Merged:
    return Merged()


def note_of(caveats: Iterable[Caveat]) -> str:
    """What the status says of a file that was read."""
    return " ".join([caveat.text for caveat in caveats][:_CAVEATS_KEPT])


def _explained(error: Exception, copy: Path, name: str) -> str:
    if isinstance(error, InputError):
        text = str(InputError(error.problem, place=error.place, remedy=error.remedy))
    else:
        text = f"It could not be read ({type(error).__name__}: {error})."
    # A reader's remedy names options of the command line, which are keys in a site file.
    text = re.sub(r"(?<= )--([a-z-]+)", lambda option: f"'{option[1].replace('-', '_')}'", text)
    return text.replace(str(copy), name)[:_LONGEST_PROBLEM]


def _finished(file: BinaryIO, size: int) -> int:
    """The length up to the end of the last whole line; all of it for a binary file."""
    file.seek(0)
    if b"\0" in file.read(_SNIFFED):
        return size
    start = file.seek(max(0, size - _HEAD))
    tail = file.read(size - start)
    return start + max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1


def _chunks(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    for position in range(start, end, _LARGE):
        yield file.read(min(_LARGE, end - position))


def _digest(file: BinaryIO, end: int, taken: int, earlier: str | None) -> tuple[str, bool]:
    """The hash of the first `end` bytes, and whether they only add lines to those taken."""
    hashed, middle, chunk = hashlib.sha256(), min(taken, end), b""
    for chunk in _chunks(file, 0, middle):
        hashed.update(chunk)
    grown = hashed.hexdigest() == earlier and chunk.endswith((b"\n", b"\r"))
    for chunk in _chunks(file, middle, end):
        hashed.update(chunk)
    return hashed.hexdigest(), grown


def _copy(file: BinaryIO, copy: Path, taken: int, end: int) -> None:
    """A snapshot, since the logger may write on while it is read."""
    file.seek(0)
    head = file.read(_HEAD)
    head = head[: head.rfind(b"\n") + 1]
    shortened = taken > _LARGE and head and b"\0" not in head
    with copy.open("wb") as target:
        if shortened:
            target.write(head)
        target.writelines(_chunks(file, taken if shortened else 0, end))


def parse_readings(store: Store, folder: Folder, arrival: Arrival) -> Keep:
    """The `Parse` of a logger's file."""
    record = read_record(arrival.path, **folder.reading)
    if record.frame.empty:
        # A logger's new file often has only its header at first, which needs no caveat.
        news = [caveat for caveat in record.caveats if caveat.kind != "foreign file"]
        return lambda: Merged(note=note_of(news), empty=True)
    if not record.dated:
        remedy = "Give time_column and time_format, or a pattern that leaves this file out"
        raise InputError("Its rows have no dates", remedy=remedy)
    record = over_range.judged_by_stored(store, folder.name, record)

    def keep() -> Merged:
        agree_on_zone(store, pd.DatetimeIndex(record.frame.index).tz is not None)
        frame = _in_stored_units(store, folder, record).set_axis(record.seconds)
        # The old rows of a growing file must not undo corrections that came in other files.
        merged = readings.merge(store, folder.name, frame, replace=not arrival.grown)
        store.execute("DELETE FROM states WHERE until > ?", [merged.first])
        over_range.keep(store, folder.name, record, replace=not arrival.grown)
        return replace(merged, note=note_of(record.caveats))

    return keep


def _in_stored_units(store: Store, folder: Folder, record: Record) -> pd.DataFrame:
    query = "SELECT heading, unit FROM channels WHERE folder = ?"
    stored, frame = dict(store.execute(query, [folder.name]).fetchall()), record.frame.copy()
    for heading in record.channels:
        unit = record.units.get(heading, "")
        if heading not in stored:
            put(store, "channels", folder=folder.name, heading=heading, unit=unit)
        elif unit != stored[heading]:
            frame[heading] = units.convert(frame[heading], unit, stored[heading])
    return frame

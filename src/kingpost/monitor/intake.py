"""Taking each file's content exactly once, whether it is new, growing, late or sent again."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from sqlite3 import DatabaseError, Row
from typing import Any, BinaryIO

import pandas as pd

from kingpost import __version__, units
from kingpost.errors import InputError
from kingpost.monitor import readings
from kingpost.monitor.clock import agree_on_zone
from kingpost.monitor.readings import Merged
from kingpost.monitor.site import HOUR, Folder, Site
from kingpost.monitor.store import Store, fact, put, set_fact, transaction
from kingpost.progress import track
from kingpost.readers import is_logger_file, read_record
from kingpost.record import Record

_HEAD = 1 << 17
"""Bytes that hold any header. A large file that grew is read as its head and its new lines."""
_LARGE = 1 << 22
_LOST_ROWS = re.compile(r"set aside [\d,]+ rows? \(.*\): (?!titles)")


@dataclass(frozen=True)
class Arrival:
    """A file's finished content, at `path`. `grown` means that earlier content is unchanged."""

    name: str
    path: Path
    grown: bool


Keep = Callable[[], Merged]
Parse = Callable[[Store, Folder, Arrival], Keep]
"""Reads a file, which may be slow, and returns what stores it, which must be quick."""


def take_folder(store: Store, site: Site, folder: Folder, parse: Parse, now: float) -> int:
    """Take what has changed, and return the number of files that brought something."""
    _retry_if_settings_changed(store, folder)
    query = "SELECT * FROM files WHERE folder = ?"
    known = {row["name"]: row for row in store.execute(query, [folder.name])}
    present = dict(_listing(site, folder))
    due = [name for name, status in present.items() if _due(known.get(name), status, now)]
    # Oldest first, so that of two files that disagree the later one stands.
    due.sort(key=lambda name: (present[name].st_mtime_ns, name))
    count = sum(
        _take(store, folder, name, present[name], known.get(name), parse, now)
        for name in track(due, f"Reading {folder.name}")
    )
    for name in known.keys() - present.keys():
        if known[name]["problem"]:
            store.execute("DELETE FROM files WHERE folder = ? AND name = ?", [folder.name, name])
    return count


def _retry_if_settings_changed(store: Store, folder: Folder) -> None:
    key, settings = f"settings of {folder.name}", repr((__version__, folder))
    if fact(store, key) != settings:
        with transaction(store):
            store.execute("UPDATE files SET size = -1 WHERE problem IS NOT NULL")
            set_fact(store, key, settings)


def _listing(site: Site, folder: Folder) -> Iterator[tuple[str, os.stat_result]]:
    others = {site.out, *(each.path for each in site.folders if each is not folder)}
    others = {path.resolve() for path in others}
    for parent, children, names in os.walk(folder.path):
        here = Path(parent)
        children[:] = [c for c in children if c[0] != "." and (here / c).resolve() not in others]
        for name in names:
            path = here / name
            matched = any(fnmatch(name.lower(), pattern.lower()) for pattern in folder.pattern)
            if matched if folder.pattern else is_logger_file(path):
                try:
                    status = path.stat()
                except OSError:  # Moved away since the listing.
                    continue
                if status.st_size:
                    yield path.relative_to(folder.path).as_posix(), status


def _unchanged(row: Row | None, status: os.stat_result) -> bool:
    return row is not None and (row["size"], row["modified"]) == (
        status.st_size,
        status.st_mtime_ns,
    )


def _due(row: Row | None, status: os.stat_result, now: float) -> bool:
    if row is None or not _unchanged(row, status):
        return True
    return not row["problem"] and row["taken"] < row["size"] and now - row["seen"] >= HOUR


def _take(
    store: Store,
    folder: Folder,
    name: str,
    status: os.stat_result,
    row: Row | None,
    parse: Parse,
    now: float,
) -> bool:
    entry: dict[str, Any] = dict(
        row or {"folder": folder.name, "name": name, "taken": 0, "added": 0, "revised": 0}
    )
    entry |= {"size": status.st_size, "modified": status.st_mtime_ns, "seen": now, "problem": None}
    with tempfile.TemporaryDirectory(prefix="kingpost-") as scratch:
        copy = Path(scratch) / Path(name).name
        try:
            with (folder.path / name).open("rb") as file:
                # A line with no end may be half written, unless it has stood so for an hour.
                end = status.st_size if _unchanged(row, status) else _finished(file, status.st_size)
                digest, grown = _digest(file, end, entry["taken"], entry.get("digest"))
                query = "SELECT 1 FROM files WHERE folder = ? AND digest = ?"
                repeated = not end or store.execute(query, [folder.name, digest]).fetchone()
                if not repeated:
                    # A vibration record is analysed whole, however it arrived.
                    shorten = grown and parse is parse_readings
                    _copy(file, copy, entry["taken"] if shorten else 0, end)
            arrival = Arrival(name, copy, grown)
            keep = Merged if repeated else parse(store, folder, arrival)
            with transaction(store):
                merged = keep()
                counts = {key: entry[key] + getattr(merged, key) for key in ("added", "revised")}
                note = merged.note.replace(f"{copy}: ", "") or (
                    entry.get("note") if grown else None
                )
                put(
                    store,
                    "files",
                    **entry | counts | {"taken": end, "digest": digest, "note": note},
                )
            return bool(merged.added or merged.revised)
        except DatabaseError:
            raise
        except Exception as error:  # Whatever one file does to a reader, the rest go on.
            # A lock or a full disk passes without the file changing, so those are tried again.
            size = -1 if isinstance(error, OSError) else status.st_size
            put(store, "files", **entry | {"size": size, "problem": _explained(error, copy, name)})
            return False


def _explained(error: Exception, copy: Path, name: str) -> str:
    if isinstance(error, InputError):
        text = str(InputError(error.problem, place=error.place, remedy=error.remedy))
    else:
        text = f"It could not be read ({type(error).__name__}: {error})."
    # A reader's remedy names options of the command line, which are keys in a site file.
    text = re.sub(r"(?<= )--([a-z-]+)", lambda option: f"'{option[1].replace('-', '_')}'", text)
    return text.replace(str(copy), name)[:500]


def _finished(file: BinaryIO, size: int) -> int:
    """The length up to the end of the last whole line; all of it for a binary file."""
    file.seek(0)
    if b"\0" in file.read(4096):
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
    record = read_record(arrival.path, **folder.reading)
    if record.frame.empty:
        return Merged
    if not record.dated:
        remedy = "Give time_column and time_format, or a pattern that leaves this file out"
        raise InputError("Its rows have no dates", remedy=remedy)

    def keep() -> Merged:
        agree_on_zone(store, pd.DatetimeIndex(record.frame.index).tz is not None)
        frame = _in_stored_units(store, folder, record).set_axis(record.seconds)
        # The old rows of a growing file must not undo corrections that came in other files.
        merged = readings.merge(store, folder.name, frame, replace=not arrival.grown)
        store.execute("DELETE FROM states WHERE until > ?", [merged.first])
        aside = [note for note in record.notes if _LOST_ROWS.search(note)]
        return replace(merged, note=" ".join(aside[:3]))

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

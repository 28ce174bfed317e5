"""The bytes of a file that may still be growing: how many are finished, and which are new."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Sizes in bytes, all by judgement.
_HEAD = 1 << 17  # enough for any header
_LARGE = 1 << 22  # A larger file that grew is read as its head and its new lines.
_SNIFFED = 4096  # A zero among these marks a binary file.

# A number with decimals at the end of a line, which shows whether the line is whole.
_LAST_DECIMALS = re.compile(rb"\d\.(\d+)$")
_SEPARATORS = b",;\t"


def is_wiped(path: Path) -> bool:
    """Whether a file starts with nothing but zero bytes."""
    with path.open("rb") as file:
        return set(file.read(_SNIFFED)) == {0}


def finished_length(file: BinaryIO, size: int) -> int:
    """The length up to the end of the last whole line; all of it for a binary file."""
    file.seek(0)
    if b"\0" in file.read(_SNIFFED):
        return size
    start = file.seek(max(0, size - _HEAD))
    tail = file.read(size - start)
    if not tail.endswith((b"\n", b"\r")) and _is_whole(tail.splitlines()[-2:]):
        return size
    return start + max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1


def _is_whole(lines: list[bytes]) -> bool:
    """Whether two lines have as many cells, and as many decimals in the last of them."""
    decimals = [_LAST_DECIMALS.search(line) for line in lines]
    shapes = [
        (len(found[1]), *map(line.count, _SEPARATORS))
        for line, found in zip(lines, decimals, strict=True)
        if found
    ]
    return len(shapes) == 2 and shapes[0] == shapes[1]


def _chunks(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    for position in range(start, end, _LARGE):
        yield file.read(min(_LARGE, end - position))


def digest(file: BinaryIO, end: int, taken: int, earlier: str | None) -> tuple[str, bool]:
    """The hash of the first `end` bytes, and whether they only add lines to those taken."""
    hashed, middle, chunk = hashlib.sha256(), min(taken, end), b""
    for chunk in _chunks(file, 0, middle):
        hashed.update(chunk)
    joint = chunk[-1:] + file.read(1)
    grown = hashed.hexdigest() == earlier and (b"\n" in joint or b"\r" in joint)
    for chunk in _chunks(file, middle, end):
        hashed.update(chunk)
    return hashed.hexdigest(), grown


def snapshot(file: BinaryIO, copy: Path, taken: int, end: int) -> None:
    """A snapshot, since the logger may write on while it is read."""
    file.seek(0)
    head = file.read(_HEAD)
    head = head[: head.rfind(b"\n") + 1]
    shortened = taken > _LARGE and head and b"\0" not in head
    with copy.open("wb") as target:
        if shortened:
            target.write(head)
        target.writelines(_chunks(file, taken if shortened else 0, end))

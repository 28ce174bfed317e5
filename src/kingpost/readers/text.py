"""Delimited text of any size: its dialect and layout from the first lines, then its rows."""

import bz2
import gzip
import io
import json
import lzma
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from kingpost.errors import InputError, UnreadableFile
from kingpost.files import encoding_of
from kingpost.readers.blocks import Dialect, ends_cut, parse_ahead
from kingpost.readers.layout import Layout, blank_table, find_layout, names_time
from kingpost.readers.options import ReadOptions
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.readers.times import CLOCK
from kingpost.record import Record
from kingpost.tables import cells
from kingpost.tables.rows import Rows, decoding, find_separator, split_cells, split_lines

BLOCK_BYTES = 16 << 20
_COMPANION_FORMAT = 1
_HEAD_BYTES = 1 << 20
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "blanks"}


def unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(5)
    packers = [packer for mark, packer in _PACKERS.items() if start.startswith(mark)]
    return packers[0](path, "rb") if packers else path.open("rb")


def text_tables(path: Path, context: ReadContext) -> Iterator[RawTable]:
    origin, options = str(path), context.options
    context.applied.add("encoding")
    lines, encoding, by_bytes = _head(path, options)
    if not any(line.strip() for line in lines):
        context.warn("foreign file", origin, "the file is empty")
        return
    bare_commas = options.decimal == "comma" and '"' not in lines[-1]
    separator = find_separator(lines, ";\t| " if bare_commas else ",;\t| ")
    rows, layout = _arrange(lines, separator, path)
    sample = [cell for row in layout.sample for cell in row[:60]]
    dialect = _dialect(layout, separator, sample, options)
    marks = ", with decimal commas" if dialect.mark == "comma" else ""
    parting = _SEPARATOR_NAMES.get(separator, separator)
    context.decide(origin, f"{encoding} text, separated by {parting}{marks}")
    blank = _with_companion(blank_table(origin, layout, rows, context), path)
    blank = replace(blank, mark=options.decimal or cells.proven_mark(sample), separator=separator)
    # Times that count on from the row before need the whole file at once.
    stamps = [cell for cell in sample if cells.kind(cell) == "stamp"]
    size = -1 if options.rate or (stamps and all(map(CLOCK.fullmatch, stamps))) else BLOCK_BYTES
    chunks = _whole_lines(
        _chunks(path, encoding, by_bytes, layout.start, size), dialect, origin, context
    )
    count = 0
    for block in parse_ahead(chunks, dialect):
        if len(block.ragged) > max(8, len(block.rows) / 4):
            problem = f"{len(block.ragged):,} rows have more or fewer cells than the others"
            remedy = "If the columns change here, split the file in two"
            raise InputError(problem, file=path, place=f"row {min(block.ragged)}", remedy=remedy)
        context.set_aside(origin, "too few or too many cells", block.ragged)
        if len(block.rows):
            count += 1
            columns = dict(zip(layout.names, block.columns, strict=False))
            yield replace(blank, columns=columns, rows=block.rows)
    if not count:
        yield blank


def _head(path: Path, options: ReadOptions) -> tuple[list[str], str, bool]:
    """The first lines, their encoding, and whether the byte 10 ends each."""
    with decoding("text", path), unpacked(path) as file:
        head = file.read(_HEAD_BYTES)
    partial = len(head) == _HEAD_BYTES
    encoding = options.encoding or encoding_of(head.rpartition(b"\n")[0] if partial else head)
    text = head.decode(encoding, "replace")
    lines = split_lines(text)[: -1 if partial else None]
    if len(re.findall("[\x01-\x08\x0e-\x19]", text[:4096])) > 20 or (partial and len(lines) < 3):
        remedy = "Export it as CSV, TOA5, Excel, Parquet, TDMS, UFF or MAT"
        raise UnreadableFile("This is no table of a known kind", file=path, remedy=remedy)
    by_bytes = "a\n".encode(encoding).endswith(b"a\n") and not re.search("\r(?!\n|$)", text)
    enough = max(100, min(1000, 100_000 * len(lines) // max(len(text), 1)))
    return lines[:enough], encoding, by_bytes


def _arrange(lines: list[str], separator: str, path: Path) -> tuple[Rows, Layout]:
    """The rows and their layout, refused where cells could come under the wrong headings."""
    rows, spaced = split_cells(lines, separator), separator == " "
    layout = find_layout(rows, spaced)
    width = max(map(len, layout.sample), default=len(layout.names))
    if spaced and len(layout.names) > width:
        # The names have blanks in them, so wider blanks must be what parts them.
        for at in layout.header:
            rows[at] = re.split(r"\s{2,}|\t", lines[at].strip("# \t"))
        layout = find_layout(rows, spaced)
    longer = [row for row in layout.sample if any(row[layout.named :])]
    if layout.header and (
        2 * len(longer) > len(layout.sample) or (spaced and layout.named > width)
    ):
        problem = f"The rows have {width} cells, but the header has {layout.named}"
        remedy = (
            "Give each column one name. If commas mark the decimals, part cells by semicolons;"
            " if the columns change part way, split the file in two"
        )
        first = [*map(len, rows), width].index(width, layout.start)
        raise UnreadableFile(problem, file=path, place=f"row {first + 1}", remedy=remedy)
    return rows, layout


def companion(record: Record) -> str:
    """What record.csv has no place for, to be kept beside it as record.json."""
    facts = {
        "format": _COMPANION_FORMAT,
        "time": "dates" if record.dated else "seconds",
        "units": {name: record.units.get(name, "") for name in record.channels},
    }
    return json.dumps(facts, indent=2, ensure_ascii=False) + "\n"


def _with_companion(table: RawTable, path: Path) -> RawTable:
    """The units and the kind of time that `convert` left beside a record that it wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        facts = json.loads(path.with_suffix(".json").read_text("utf-8"))
        if facts["format"] == _COMPANION_FORMAT and ["time", *facts["units"]] == list(
            table.columns
        ):
            stated = {name: str(unit) for name, unit in facts["units"].items()}
            form = "s" if facts["time"] == "seconds" else None
            return replace(table, units=stated, time_format=form, verbatim=True)
    return table


def _dialect(layout: Layout, separator: str, sample: list[str], options: ReadOptions) -> Dialect:
    mark = options.decimal or cells.decimal_mark(sample, separator)
    widths = [len(row) for row in layout.sample] or [len(layout.names)]
    patterned = "%" in (options.time_format or "")  # Then 010224 must keep its first zero.
    numeric = [
        mark is not None
        and not (patterned and (at == 0 or names_time(name) or name == options.time_column))
        and not {cells.kind(row[at]) for row in layout.sample[:4] if row[at:]} & {"text", "stamp"}
        for at, name in enumerate(layout.names[: max(widths, key=widths.count)])
    ]
    words = tuple(code for code in options.missing if cells.kind(code) != "number")
    return Dialect(separator, mark, numeric, len(layout.names), cells.MISSING + words)


def _chunks(
    path: Path, encoding: str, by_bytes: bool, skip: int, size: int
) -> Iterator[tuple[bytes, range]]:
    """UTF-8 from the first row of readings on, with the numbers of each chunk's whole lines."""
    with decoding("text", path), unpacked(path) as raw:
        file: Any = raw if by_bytes else io.TextIOWrapper(raw, encoding, "replace")
        lines = range(skip + 1)
        for _ in range(skip):
            file.readline()
        while chunk := file.read(size) + file.readline():
            if by_bytes and not chunk.isascii():
                chunk = chunk.decode(encoding, "replace")
            chunk = chunk.encode() if isinstance(chunk, str) else chunk
            count = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))
            yield chunk, (lines := range(lines.stop, lines.stop + count))
            if not chunk.endswith(b"\n"):
                return  # What a logger adds from now on starts in the middle of a row.


def _whole_lines(
    chunks: Iterator[tuple[bytes, range]], dialect: Dialect, origin: str, context: ReadContext
) -> Iterator[tuple[bytes, range]]:
    for chunk, lines in chunks:
        end = chunk.rfind(b"\n") + 1
        if not chunk[end:].strip(b"\0\x1a\r\t ,;"):
            yield chunk[:end], lines
        elif not chunk.endswith(b"\r") and (context.options.growing or ends_cut(chunk, dialect)):
            reason = "the last line is cut off, or still being written"
            context.set_aside(origin, reason, [lines.stop])
            yield chunk[:end], lines
        else:
            context.decide(origin, "the last line has no line end, but looks whole")
            yield chunk + b"\n", range(lines.start, lines.stop + 1)

"""Delimited text of any size, parsed in blocks on every core."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as arrow
import pyarrow.csv

from kingpost.errors import InputError
from kingpost.files import encoding_of
from kingpost.readers.layout import Layout, find_layout, names_time
from kingpost.readers.reading import Reading, Table
from kingpost.readers.times import CLOCK
from kingpost.tables import cells
from kingpost.tables.rows import Rows, decoding, find_separator, split_cells, split_lines

BLOCK_BYTES = 16 << 20
COMPANION_FORMAT = 1
_HEAD_BYTES = 1 << 20
_PACKERS = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "blanks"}
Parsed = tuple[list[arrow.Array], np.ndarray, list[int]]


@dataclass(frozen=True)
class _Dialect:
    separator: str
    mark: cells.Mark | None
    numeric: list[bool]  # for each column that the rows have
    named: int  # columns in the header, which may have more
    missing: tuple[str, ...]


def unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(5)
    opener: Any = next(
        (packer for mark, packer in _PACKERS.items() if start.startswith(mark)), open
    )
    return opener(path, "rb")


def text_tables(path: Path, reading: Reading) -> Iterator[Table]:
    origin, options = str(path), reading.options
    with decoding("text", path), unpacked(path) as file:
        head = file.read(_HEAD_BYTES)
    encoding = options.encoding or encoding_of(
        head[: max(head.rfind(b"\n"), 0) or None] if len(head) == _HEAD_BYTES else head
    )
    text = head.decode(encoding, "replace")
    if len(re.findall("[\x01-\x08\x0e-\x19]", text[:4096])) > 20:
        remedy = "Export it as CSV, TOA5, Excel, Parquet, TDMS, UFF or MAT"
        raise InputError("This is a binary file of an unknown kind", file=path, remedy=remedy)
    lines = split_lines(text)[: -1 if len(head) == _HEAD_BYTES else None]
    lines = lines[: max(100, min(1000, 100_000 * len(lines) // max(len(text), 1)))]
    if not any(line.strip() for line in lines):
        reading.decide(origin, "the file is empty")
        return
    unquoted_commas = options.decimal == "comma" and '"' not in text
    separator = find_separator(lines, ";\t| " if unquoted_commas else ",;\t| ")
    rows = split_cells(lines, separator)
    layout = find_layout(rows, separator == " ")
    sample = [cell for row in layout.sample for cell in row[:60]]
    mark = options.decimal or cells.decimal_mark(sample, separator)
    dialect = _dialect(layout, separator, mark, reading)
    _refuse_overflow(layout, rows, path)
    blank = blank_table(origin, layout, rows, reading)
    blank = replace(blank, mark=options.decimal or cells.proven_mark(sample), separator=separator)
    blank = _with_companion(blank, path)
    how = f"{encoding} text, separated by {_SEPARATOR_NAMES.get(separator, separator)}"
    reading.decide(origin, how + (", with decimal commas" if mark == "comma" else ""))
    # Times that count on from the row before need the whole file at once.
    whole = options.rate or (
        any(CLOCK.fullmatch(cell) for cell in sample)
        and not any(cells.kind(cell) == "stamp" and not CLOCK.fullmatch(cell) for cell in sample)
    )
    plain = encoding.lower().replace("_", "-") in ("utf-8", "utf-8-sig", "ascii") and not re.search(
        "\r(?!\n|$)", text
    )
    chunks = _chunks(
        path, None if plain else encoding, layout, dialect, -1 if whole else BLOCK_BYTES, reading
    )
    seen = False
    for columns, numbers, ragged in _parse_ahead(chunks, dialect):
        reading.set_aside(origin, "too few or too many cells", ragged)
        if len(numbers):
            seen = True
            columns += [arrow.nulls(len(numbers), arrow.float64())] * (dialect.named - len(columns))
            yield replace(
                blank, columns=dict(zip(layout.names, columns, strict=False)), rows=numbers
            )
    if not seen:
        yield blank


def blank_table(origin: str, layout: Layout, rows: Rows, reading: Reading) -> Table:
    """The table without its rows, once what stands above them has been noted."""
    if not layout.sample and not any(map(names_time, layout.names)):
        remedy = "Check that this is a logger's file, with a time and readings in each row"
        raise InputError("No readings were found", file=origin, remedy=remedy)
    header = " and ".join(str(at + 1) for at in layout.header)
    reading.decide(origin, f"the header is row {header}" if header else "there is no header")
    above = [
        at + 1
        for at, row in enumerate(rows[: layout.start])
        if any(row) and at not in layout.header
    ]
    reading.set_aside(origin, "titles and settings above the readings", above)
    columns = dict.fromkeys(layout.names, arrow.array([], arrow.string()))
    return Table(origin, columns, np.empty(0, int), dict(layout.units), layout.zone)


def _refuse_overflow(layout: Layout, rows: Rows, path: Path) -> None:
    """More cells than headings means that some cell holds the separator, and the rest shift."""
    named = max((len(rows[at]) for at in layout.header), default=0)
    excess = [
        row
        for row in layout.sample
        if any(row[named:]) and all(cell.lstrip("-").isdigit() for cell in row[named - 1 :] if cell)
    ]
    if named and 2 * len(excess) > len(layout.sample):
        problem = f"The rows have {len(excess[0])} cells, but the header has {named}"
        remedy = (
            "If commas mark the decimals, save the file with semicolons; else name every column"
        )
        raise InputError(problem, file=path, place=f"row {layout.start + 1}", remedy=remedy)


def _with_companion(table: Table, path: Path) -> Table:
    """The units and the kind of time that `convert` left beside a record that it wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        facts = json.loads(path.with_suffix(".json").read_text("utf-8"))
        if facts["format"] == COMPANION_FORMAT and ["time", *facts["units"]] == list(table.columns):
            stated = {name: str(unit) for name, unit in facts["units"].items()}
            return replace(
                table, units=stated, time_format="s" if facts["time"] == "seconds" else None
            )
    return table


def _dialect(layout: Layout, separator: str, mark: cells.Mark | None, reading: Reading) -> _Dialect:
    widths = [len(row) for row in layout.sample] or [len(layout.names)]
    patterned = "%" in (reading.options.time_format or "")
    numeric = [
        mark is not None
        and not (patterned and (at == 0 or names_time(name) or name == reading.options.time_column))
        and all(
            cells.kind(row[at]) not in ("text", "stamp") for row in layout.sample[:4] if row[at:]
        )
        for at, name in enumerate(layout.names[: max(widths, key=widths.count)])
    ]
    words = tuple(code for code in reading.options.missing if cells.kind(code) != "number")
    return _Dialect(separator, mark, numeric, len(layout.names), cells.MISSING + words)


def _chunks(
    path: Path, encoding: str | None, layout: Layout, dialect: _Dialect, size: int, reading: Reading
) -> Iterator[tuple[bytes, int]]:
    """Whole lines of UTF-8 from the first row of readings, each chunk with its first row's number."""
    with decoding("text", path), unpacked(path) as raw:
        file: Any = raw if encoding is None else io.TextIOWrapper(raw, encoding, "replace")
        line = layout.start + 1
        for _ in range(layout.start):
            file.readline()
        while chunk := file.read(size) + file.readline():
            chunk = chunk if encoding is None else chunk.encode()
            count = np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10)
            if not chunk.endswith(b"\n"):
                chunk = _without_cut_line(
                    chunk, line + int(count), layout, dialect, str(path), reading
                )
            yield chunk, line
            line += int(count)


def _without_cut_line(
    chunk: bytes, row: int, layout: Layout, dialect: _Dialect, origin: str, reading: Reading
) -> bytes:
    end = chunk.rfind(b"\n") + 1
    last = split_cells([chunk[end:].decode(errors="replace")], dialect.separator)[0]
    if not any(last) or chunk.endswith(b"\r"):
        return chunk + b"\n"
    lines = split_lines(chunk[max(end - 200_000, 0) : end].decode(errors="replace"))[-60:]
    above = [
        cells_[-1] for cells_ in split_cells(lines, dialect.separator) if len(cells_) == len(last)
    ]
    if reading.options.growing or len(last) < len(dialect.numeric) or _looks_cut(last[-1], above):
        reading.set_aside(origin, "the last line is cut off, or still being written", [row])
        return chunk[:end]
    reading.decide(origin, "the last line has no line end, but looks whole")
    return chunk + b"\n"


def _looks_cut(cell: str, above: list[str]) -> bool:
    """Whether a number has fewer digits, in some part of it, than any above it."""
    shapes = [
        re.fullmatch(r"[+-]?(\d*)(?:[.,](\d*))?(?:[eE][+-]?(\d*))?", text)
        for text in (cell, *above)
    ]
    if not cell or not shapes[0]:
        return False
    if not cell[-1].isdigit():
        return cell not in above
    own, *others = (
        [len(part or "") for part in shape.groups()]
        for shape in shapes
        if shape and any(shape.groups())
    )
    if not others:
        return False
    least, most = np.min(others, axis=0), np.max(others, axis=0)
    if own[2] or least[2]:
        return bool(own[2] < least[2])
    if not own[1]:
        return bool(least[1] > 0 or own[0] < least[0])
    return bool(own[1] < least[1] - 2 * (least[1] < most[1]))


def _parse_ahead(chunks: Iterator[tuple[bytes, int]], dialect: _Dialect) -> Iterator[Parsed]:
    """Parse a few chunks ahead of the consumer, so that memory does not grow with the file."""
    workers = min(os.cpu_count() or 1, 8)
    pending: deque[Future[Parsed]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        for chunk, line in chunks:
            pending.append(threads.submit(_parse, chunk, line, dialect))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _parse(chunk: bytes, line: int, dialect: _Dialect) -> Parsed:
    chunk = chunk.removeprefix(b"\xef\xbb\xbf")
    tidied = chunk
    if dialect.separator == " " and b'"' not in chunk:
        tidied = b"\n".join([b" ".join(row.split()) for row in chunk.split(b"\n")])
    count = np.count_nonzero(np.frombuffer(tidied, np.uint8) == 10)
    for numeric in (dialect.numeric, [False] * len(dialect.numeric)):
        with suppress(arrow.ArrowInvalid):
            table = _read(tidied, dialect, numeric)
            rows = np.arange(count)
            if len(table) != count:
                rows = np.flatnonzero([bool(row.strip(b"\r")) for row in tidied.split(b"\n")])
            if len(table) == len(rows):
                return (
                    [
                        column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
                        for column in table.columns
                    ],
                    line + rows,
                    [],
                )
    return _parse_ragged(chunk, line, dialect)


def _read(chunk: bytes, dialect: _Dialect, numeric: list[bool]) -> arrow.Table:
    types = {
        str(at): arrow.float64() if flag else arrow.string() for at, flag in enumerate(numeric)
    }
    size = min(len(chunk) + 1, 1 << 30)
    return arrow.csv.read_csv(
        arrow.BufferReader(chunk),
        arrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=size),
        arrow.csv.ParseOptions(delimiter=dialect.separator),
        arrow.csv.ConvertOptions(
            column_types=types,
            null_values=dialect.missing,
            strings_can_be_null=True,
            decimal_point="," if dialect.mark == "comma" else ".",
        ),
    )


def _parse_ragged(chunk: bytes, line: int, dialect: _Dialect) -> Parsed:
    """Rows of the wrong length are blanked, since nobody can say which of their cells is which."""
    rows = split_cells(split_lines(chunk.decode(errors="replace")), dialect.separator)
    filled = {line + at: row for at, row in enumerate(rows) if any(row)}
    width = len(dialect.numeric)
    short = [row for row in filled.values() if len(row) < dialect.named and row[-1]]
    # Some programs leave out empty cells at the end of a row, and then they do so often.
    habitual = dialect.separator != " " and len(short) > max(2, len(filled) / 50)
    ragged = [
        at
        for at, row in filled.items()
        if any(row[dialect.named :])
        or (len(row) < width and not habitual and (row[-1] or dialect.separator == " "))
    ]
    filled.update(dict.fromkeys(ragged, []))
    return text_columns(list(filled.values()), dialect.named), np.array(list(filled), int), ragged


def text_columns(rows: Rows, width: int) -> list[arrow.Array]:
    return [
        arrow.array([row[at] or None if at < len(row) else None for row in rows], arrow.string())
        for at in range(width)
    ]

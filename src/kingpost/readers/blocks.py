"""The rows of a text file, parsed in blocks on every core."""

import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as arrow
import pyarrow.csv

from kingpost.tables import cells
from kingpost.tables.rows import Rows, split_cells, split_lines

_PARTS = re.compile(r"[+-]?(?=[\d.,])(\d*)(?:[.,](\d*))?(?:[eE][+-]?(\d*))?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    mark: cells.Mark | None
    numeric: list[bool]  # for each column that the rows have
    named: int  # columns in the header, which may have more
    missing: tuple[str, ...]


class Block(NamedTuple):
    columns: list[arrow.Array]
    rows: np.ndarray  # each row's number in the file
    ragged: list[int]  # rows left blank, for having too few or too many cells


def parse_ahead(chunks: Iterator[tuple[bytes, range]], dialect: Dialect) -> Iterator[Block]:
    """Parse a few chunks ahead of the consumer, so that memory does not grow with the file."""
    workers = min(os.cpu_count() or 1, 8)
    pending: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        for chunk, lines in chunks:
            pending.append(threads.submit(_parse, chunk, lines, dialect))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _parse(chunk: bytes, lines: range, dialect: Dialect) -> Block:
    """As numbers if they all are, else as text; and row by row only if the rows are uneven."""
    tidied = chunk
    if dialect.separator == " " and b'"' not in chunk:
        tidied = b"\n".join([b" ".join(row.split()) for row in chunk.split(b"\n")])
    for numeric in (dialect.numeric, [False] * len(dialect.numeric)):
        with suppress(arrow.ArrowInvalid):
            table, rows = _read(tidied, dialect, numeric), np.arange(len(lines))
            if len(table) != len(rows):
                rows = np.flatnonzero([bool(row.strip(b"\r")) for row in tidied.split(b"\n")])
            if len(table) == len(rows):
                absent = [arrow.nulls(len(rows), arrow.float64())] * (dialect.named - len(numeric))
                return Block([*map(whole, table.columns), *absent], lines.start + rows, [])
    return _parse_ragged(chunk, lines.start, dialect)


def whole(column: arrow.Array | arrow.ChunkedArray) -> arrow.Array:
    if not isinstance(column, arrow.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _read(chunk: bytes, dialect: Dialect, numeric: list[bool]) -> arrow.Table:
    kinds = {str(at): "float64" if flag else "string" for at, flag in enumerate(numeric)}
    size = min(len(chunk) + 1, 1 << 30)
    return arrow.csv.read_csv(
        arrow.BufferReader(chunk),
        arrow.csv.ReadOptions(column_names=list(kinds), use_threads=False, block_size=size),
        arrow.csv.ParseOptions(delimiter=dialect.separator),
        arrow.csv.ConvertOptions(
            column_types=kinds,
            null_values=dialect.missing,
            strings_can_be_null=True,
            decimal_point="," if dialect.mark == "comma" else ".",
        ),
    )


def _parse_ragged(chunk: bytes, line: int, dialect: Dialect) -> Block:
    """Rows of the wrong length are blanked, since nobody can say which of their cells is which."""
    rows = split_cells(split_lines(chunk.decode(errors="replace")), dialect.separator)
    filled = {line + at: row for at, row in enumerate(rows) if any(row)}
    short = [at for at, row in filled.items() if len(row) < len(dialect.numeric) and row[-1]]
    # Some programs leave out empty cells at the end of a row, and then they do so often.
    habitual = dialect.separator != " " and len(short) > max(2, len(filled) / 50)
    ragged = [at for at, row in filled.items() if any(row[dialect.named :])]
    ragged += [] if habitual else short
    filled |= {at: [] for at in ragged}
    columns = text_columns(list(filled.values()), dialect.named)
    return Block(columns, np.array(list(filled), int), ragged)


def text_columns(rows: Rows, width: int) -> list[arrow.Array]:
    return [
        arrow.array([row[at] or None if at < len(row) else None for row in rows], arrow.string())
        for at in range(width)
    ]


def ends_cut(chunk: bytes, dialect: Dialect) -> bool:
    """Whether a last line that has no line end is short of cells, or its last cell of digits."""
    lines = split_lines(chunk[-200_000:].decode(errors="replace"))[-60:]
    *others, last = split_cells(lines, dialect.separator) or [[]]
    if len(last) < len(dialect.numeric) or not last:
        return True
    above = [row[-1] for row in others if len(row) == len(last)]
    if dates := [len(cell) for cell in above if cells.kind(cell) == "stamp"]:
        return len(last[-1]) < min(dates)
    if not (shape := _PARTS.fullmatch(last[-1])):
        return False
    shapes = [shape, *filter(None, map(_PARTS.fullmatch, above))]
    own, *usual = ([len(part or "") for part in shape.groups()] for shape in shapes)
    if not last[-1][-1].isdigit() or not usual:
        return not last[-1][-1].isdigit() and not any(cell.endswith(".") for cell in above)
    (units, decimals, exponent), least, most = own, np.min(usual, 0), np.max(usual, 0)
    if exponent or least[2]:
        return bool(exponent < least[2])
    if not decimals:
        return bool(least[1] or units < least[0])
    # Where the number of decimals varies, trailing zeros are being left off.
    return bool(decimals < least[1] - 2 * (least[1] < most[1]))

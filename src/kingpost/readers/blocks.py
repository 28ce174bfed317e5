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

# By judgement.
MOST_THREADS = 8
HABITUAL_SHORT_ROWS = 0.02  # Above this share of a block, short rows have left out empty cells.
TAIL_BYTES, TAIL_LINES = 200_000, 60  # Of a file, which show what a whole last line looks like.
DROPPED_ZEROS = 2  # Trailing zeros that a last number may lack, where their count varies.

_DIGITS = re.compile(r"[+-]?(?=[\d.,])(\d*)(?:[.,](\d*))?(?:[eE][+-]?(\d*))?")


@dataclass(frozen=True)
class Dialect:
    """How a file's rows are written."""

    separator: str
    mark: cells.Mark | None
    numeric: list[bool]  # For each column that the rows have.
    named: int  # Columns in the header, which may have more.
    missing: tuple[str, ...]


class Block(NamedTuple):
    columns: list[arrow.Array]
    rows: np.ndarray  # Each row's number in the file.
    ragged: list[int]  # Rows left blank, for having too few or too many cells.


def parse_ahead(chunks: Iterator[tuple[bytes, range]], dialect: Dialect) -> Iterator[Block]:
    """Parse a few chunks ahead of the consumer, so that memory does not grow with the file."""
    workers = min(os.cpu_count() or 1, MOST_THREADS)
    pending: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(workers) as threads:
        for chunk, lines in chunks:
            pending.append(threads.submit(parse_block, chunk, lines, dialect))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def parse_block(chunk: bytes, lines: range, dialect: Dialect) -> Block:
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
    """The column in one piece."""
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
    if any(not row[0] for row in filled.values()):
        # Where rows leave out their date, it may stand on a line of its own.
        short = [at for at in short if list(map(cells.kind, filled[at])) != ["stamp"]]
    # Some programs leave out empty cells at the end of a row, and then they do so often.
    habitual = dialect.separator != " " and len(short) > max(2, HABITUAL_SHORT_ROWS * len(filled))
    ragged = [at for at, row in filled.items() if any(row[dialect.named :])]
    if not habitual:
        ragged += short
    filled |= {at: [] for at in ragged}
    columns = text_columns(list(filled.values()), dialect.named)
    return Block(columns, np.array(list(filled), int), ragged)


def text_columns(rows: Rows, width: int) -> list[arrow.Array]:
    """The first `width` columns of the rows, null where a cell is empty or absent."""
    return [
        arrow.array([row[at] or None if at < len(row) else None for row in rows], arrow.string())
        for at in range(width)
    ]


def ends_cut(chunk: bytes, dialect: Dialect) -> bool:
    """Whether a last line that has no line end is short of cells, or its last cell of digits."""
    lines = split_lines(chunk[-TAIL_BYTES:].decode(errors="replace"))[-TAIL_LINES:]
    *others, last = split_cells(lines, dialect.separator) or [[]]
    if len(last) < len(dialect.numeric) or not last:
        return True
    above = [row[-1] for row in others if len(row) == len(last)]
    if dates := [len(cell) for cell in above if cells.kind(cell) == "stamp"]:
        return len(last[-1]) < min(dates)
    return _lacks_digits(last[-1], above)


def _lacks_digits(cell: str, above: list[str]) -> bool:
    """Whether a number has fewer digits than those above it, before or after its mark or its e."""
    if not (number := _DIGITS.fullmatch(cell)):
        return False
    if not cell[-1].isdigit():
        return not any(other.endswith(".") for other in above)
    usual = [_digit_counts(match) for match in map(_DIGITS.fullmatch, above) if match]
    if not usual:
        return False
    integers, decimals, exponent = _digit_counts(number)
    least_integers, least_decimals, least_exponent = np.min(usual, 0)
    if exponent or least_exponent:
        return bool(exponent < least_exponent)
    if not decimals:
        return bool(least_decimals or integers < least_integers)
    # Where the number of decimals varies, trailing zeros are being left off.
    slack = DROPPED_ZEROS if least_decimals < np.max(usual, 0)[1] else 0
    return bool(decimals < least_decimals - slack)


def _digit_counts(number: re.Match[str]) -> list[int]:
    return [len(digits or "") for digits in number.groups()]

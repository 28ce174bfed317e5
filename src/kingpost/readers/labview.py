"""LabVIEW measurement files (.lvm): segments of rows, each under the tags that time it.

A row's first cell is its x value, which is empty under `X_Columns No`; it is then X0 plus a
multiple of Delta_X. Times are given in seconds from the first segment's own zero.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import units
from kingpost.errors import ForeignFile, UnreadableFile
from kingpost.readers import text
from kingpost.readers.blocks import Dialect, parse_block
from kingpost.readers.frames import typed_table
from kingpost.readers.raw import LoggerFile, RawTable
from kingpost.readers.reading import ReadContext
from kingpost.readers.time_columns import shape_of
from kingpost.readers.values import as_numbers
from kingpost.tables import cells

ABSOLUTE_SECONDS = 1e9  # A larger x value counts from 1904, and not from the segment's start.
_TAGGED_LINE = re.compile(rb"(?m)^[A-Za-z*].*\n?")
_X, _COMMENT = "X_Value", "Comment"


class _SegmentColumns(NamedTuple):
    """What must be the same for the rows of several segments to be parsed together."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    steps: tuple[float, ...]  # Seconds, for each column; zero where none is stated.
    x_seconds: float  # In one unit of x.


@dataclass
class _Segment:
    """The rows under one row of names."""

    heading: _SegmentColumns
    stated_starts: np.ndarray  # Each column's X0, in seconds.
    stamp: pd.Timestamp | None
    shift: float = 0.0  # Seconds added to its x values, where those start again.
    rows: int = 0  # Read so far.


@dataclass
class _Batch:
    """Rows that wait to be parsed, with each piece's segment and its first row in that."""

    pieces: list[bytes] = field(default_factory=list)
    lines: list[np.ndarray] = field(default_factory=list)
    places: list[tuple[_Segment, int]] = field(default_factory=list)


def labview_tables(file: LoggerFile, context: ReadContext) -> Iterator[RawTable]:
    """Tables of the channels that share their times, a block of rows at a time."""
    head = text.read_head(file, context)
    heading = next((line for line in head.lines if line.startswith(_X)), None)
    if heading is None:  # Edited or cut off, so that the tags time nothing.
        yield from text.text_tables(file, context)
        return
    reader = _SegmentReader(file.origin, heading.removeprefix(_X)[:1] or "\t", context)
    context.decide(file.origin, f"a LabVIEW measurement file in {head.encoding}")
    for chunk, lines in text.read_chunks(file, head, 0, text.BLOCK_BYTES):
        line, position = lines.start, 0
        for tagged in _TAGGED_LINE.finditer(chunk):
            line = reader.add_rows(chunk[position : tagged.start()], line) + 1
            yield from reader.add_tag(tagged[0].decode(errors="replace"))
            position = tagged.end()
        reader.add_rows(chunk[position:], line)
        yield from reader.flush()
    if not reader.has_rows:
        context.warn("foreign file", file.origin, "there is a header but no rows")


class _SegmentReader:
    """Takes a file's tags and rows in order, and gives its tables."""

    def __init__(self, origin: str, separator: str, context: ReadContext) -> None:
        self.origin, self.separator, self.context = origin, separator, context
        self.tags: dict[str, list[str]] = {}  # Each as last written, with its name first.
        self.first: _Segment | None = None
        self.segment: _Segment | None = None
        self.batch = _Batch()
        self.in_special_block = False
        self.has_rows = False

    @property
    def mark(self) -> cells.Mark:
        stated = self.tags.get("Decimal_Separator", [])[1:2]
        steps = self.tags.get("Delta_X", [])
        return "comma" if stated == [","] or cells.proven_mark(steps) == "comma" else "point"

    def add_tag(self, line: str) -> Iterator[RawTable]:
        """Note a line that is no reading. If the columns change with it, give the rows before."""
        row = [cells.tidy(cell) for cell in line.split(self.separator)]
        if row[0] in ("***Start_Special***", "***End_Special***"):
            self.in_special_block = "Start" in row[0]
        elif row[0] == _X:
            segment = self._new_segment(row)
            if self.segment and segment.heading != self.segment.heading:
                yield from self.flush()
            self.segment, self.first = segment, self.first or segment
        elif not self.in_special_block:
            self.tags[row[0]] = row

    def add_rows(self, piece: bytes, line: int) -> int:
        """Keep the rows of readings that start at `line`, and return the line after them."""
        after = line + piece.count(b"\n")
        if self.segment is None or self.in_special_block or not piece.strip(b"\0\t\r\n ,"):
            return after
        chunks = iter([(piece, range(line, after))])
        ((piece, _),) = text.whole_lines(chunks, self._dialect(), self.origin, self.context)
        rows = piece.split(b"\n")[:-1]
        filled = [at for at, row in enumerate(rows) if row.strip(b"\t\r ,")]
        self.batch.pieces.append(b"".join(rows[at] + b"\n" for at in filled))
        self.batch.lines.append(line + np.array(filled, int))
        self.batch.places.append((self.segment, self.segment.rows))
        self.segment.rows += len(filled)
        return after

    def _dialect(self) -> Dialect:
        assert self.segment is not None
        names = self.segment.heading.names
        # Only a row that has a comment has a cell for it.
        width = len(names) - 1 if names[-1] == _COMMENT else len(names)
        missing = text.missing_words(self.context.options)
        return Dialect(self.separator, self.mark, [True] * width, len(names), missing)

    def _numbers(self, tag: str, names: list[str]) -> np.ndarray:
        """A tag's number for each column; NaN where it has none."""
        values = [cells.number(cell, self.mark) for cell in self._by_column(tag, names)]
        return np.array(values, float)

    def _by_column(self, tag: str, names: list[str]) -> list[str]:
        """A tag's cell for each column. A lone value holds for every channel."""
        stated = [cell for cell in self.tags.get(tag, [])[1:] if cell]
        if len(stated) == 1 and tag != "Y_Unit_Label":
            return stated * len(names)
        return ["", *self.tags.get(tag, [])[1:], *[""] * len(names)][: len(names)]

    def _new_segment(self, row: list[str]) -> _Segment:
        names = row[: max(at for at, name in enumerate(row) if name) + 1]
        dimensions = set(self._by_column("X_Dimension", names)) - {"", "Time", "Unknown"}
        x_unit = next(filter(None, self._by_column("X_Unit_Label", names)), "s")
        x_seconds = units.seconds_per(x_unit) or (None if units.is_unit(x_unit) else 1.0)
        if dimensions or x_seconds is None:
            problem = f"Its rows run over {min(dimensions, default=x_unit).lower()}, not time"
            raise ForeignFile(problem, file=self.origin, remedy="Export the time histories")
        steps = np.nan_to_num(x_seconds * self._numbers("Delta_X", names))
        stated_units = tuple(self._by_column("Y_Unit_Label", names))
        heading = _SegmentColumns(tuple(names), stated_units, tuple(steps.tolist()), x_seconds)
        starts = np.nan_to_num(x_seconds * self._numbers("X0", names))
        segment = _Segment(heading, starts, self._stamp())
        segment.shift = self._shift(segment)
        return segment

    def _stamp(self) -> pd.Timestamp | None:
        date, clock = ("".join(self.tags.get(tag, [])[1:2]) for tag in ("Date", "Time"))
        written = re.sub(r"(\.\d{6})\d+", r"\1", f"{date} {clock.replace(',', '.')}")
        stamp = pd.to_datetime(written, yearfirst=True, errors="coerce") if date else pd.NaT
        return None if pd.isna(stamp) else stamp

    def _shift(self, segment: _Segment) -> float:
        """Where X0 does not advance, a segment starts at its stamp, or else after the last."""
        last, first = self.segment, self.first
        if last is None or first is None or segment.heading.names != last.heading.names:
            return 0.0
        start, last_start = segment.stated_starts[1], last.stated_starts[1]
        if start > last_start:
            return last.shift
        following = last.shift + last_start + last.rows * last.heading.steps[1] - start
        if segment.stamp and first.stamp and last.stamp and segment.stamp > last.stamp:
            # A stamp that falls among the rows before it is the computer's clock wavering.
            return max((segment.stamp - first.stamp).total_seconds(), following)
        return following

    def flush(self) -> Iterator[RawTable]:
        """The tables of the rows that wait."""
        batch, self.batch = self.batch, _Batch()
        if not any(batch.pieces):
            return
        self.has_rows = True
        heading, lines = batch.places[0][0].heading, np.concatenate(batch.lines)
        block = parse_block(b"".join(batch.pieces), range(len(lines)), self._dialect())
        block = block._replace(ragged=lines[block.ragged].tolist())
        text.check_ragged(block, self.origin, self.context)
        for (x_column, step), channels in _sharing_times(heading).items():
            columns = [(heading.names[at], block.columns[at]) for at in channels]
            table = typed_table(self.origin, [(_X, block.columns[x_column]), *columns], {})
            table = replace(table, rows=lines, mark=self.mark, separator=self.separator)
            stated = zip(
                list(table.columns)[1:], [heading.units[at] for at in channels], strict=True
            )
            table.units.update({name: unit for name, unit in stated if unit})
            if shape_of(table.columns[_X]) != "other":  # Some programs write stamps there.
                yield table
            else:
                yield self._timed(table, self._times(table, batch, channels[0], step))

    def _times(
        self, table: RawTable, batch: _Batch, channel: int, step: float
    ) -> np.ndarray | None:
        """Seconds from the x values, or else from X0 and Delta_X; None if neither is given."""
        counts = [len(lines) for lines in batch.lines]
        shifts = np.repeat([segment.shift for segment, _ in batch.places], counts)
        starts = np.repeat([segment.stated_starts[channel] for segment, _ in batch.places], counts)
        counted = starts + _row_numbers(batch) * step
        written = as_numbers(table, _X, self.context)
        if written is None or np.isnan(written).all():
            return counted + shifts if step else None
        seconds = written * batch.places[0][0].heading.x_seconds
        # A segment's x values may count on from the last one's, though its X0 does not.
        return np.where(seconds - counted > shifts / 2, seconds, seconds + shifts)

    def _timed(self, table: RawTable, times: np.ndarray | None) -> RawTable:
        """The table with these seconds in place of its x values."""
        channels = {name: column for name, column in table.columns.items() if name != _X}
        if times is None:
            if not self.context.options.rate:
                problem, remedy = "It has no x values and no Delta_X", "Give the --rate in Hz"
                raise UnreadableFile(problem, file=self.origin, remedy=remedy)
            return replace(table, columns=channels)
        form = "labview" if np.nanmax(times) > ABSOLUTE_SECONDS else "s"
        columns = {_X: arrow.array(times), **channels}
        return replace(table, columns=columns, time_format=form)


def _row_numbers(batch: _Batch) -> np.ndarray:
    """Each row's number in its segment, from zero."""
    pairs = zip(batch.places, batch.lines, strict=True)
    return np.concatenate([first + np.arange(len(lines)) for (_, first), lines in pairs])


def _sharing_times(heading: _SegmentColumns) -> dict[tuple[int, float], list[int]]:
    """The columns of the channels, by their column of x values and their step."""
    found, x_column = defaultdict(list), 0
    for at, name in enumerate(heading.names):
        if name == _X:
            x_column = at
        elif name != _COMMENT:
            found[x_column, heading.steps[at]].append(at)
    return found

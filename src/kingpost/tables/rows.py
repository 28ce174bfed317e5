"""Text and workbooks as rows of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from kingpost.errors import InputError, UnreadableFile
from kingpost.files import PathLike
from kingpost.tables.cells import kind, tidy

Rows = list[list[str]]
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = ",;\t| "
# By judgement.
SEPARATOR_LINES = 12  # The last lines given, from which the separator is found.
SEPARATOR_CHARACTERS = 2000  # Of each.
LINES_IN_A_CELL = 5  # A quote left open by a cut line must not swallow more rows than this.
_WORDS = re.compile(r'"([^"]*)"|(\S+(?: ?[(\[][^\s)\]]*[)\]])?)')


@contextmanager
def decoding(format_name: str, path: PathLike) -> Iterator[None]:
    """Libraries fail on a damaged file in every possible way; each becomes the one message."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        problem = f"This cannot be read as {format_name} ({str(error)[:120] or repr(error)})"
        remedy = "If it is damaged or still being written, copy or export it again"
        raise UnreadableFile(problem, file=path, remedy=remedy) from error


def split_lines(text: str) -> list[str]:
    """Lines with any ending, without the zero bytes that pad a memory card."""
    lines = [line.replace("\0", "") for line in re.split("\r\n|\n|\r", text)]
    return lines if lines[-1] else lines[:-1]


def split_cells(lines: Sequence[str], separator: str) -> Rows:
    """One row for each line. A cell that spans lines stays in its first; the others are empty."""
    if separator == " ":
        return [[tidy(quoted or word) for quoted, word in _WORDS.findall(line)] for line in lines]
    rows: Rows = []
    while len(rows) < len(lines):
        if '"' not in (line := lines[len(rows)]):
            rows.append(list(map(tidy, line.split(separator))) if line else [])
            continue
        nearby = (text + "\n" for text in lines[len(rows) : len(rows) + LINES_IN_A_CELL])
        reader = csv.reader(nearby, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            row, taken = next(reader), reader.line_num
        except csv.Error:
            row, taken = [cell.strip(' "') for cell in line.split(separator)], 1
        rows += [[tidy(cell.replace("\n", " ")) for cell in row], *[[]] * (taken - 1)]
    return rows


def find_separator(lines: Sequence[str], candidates: str = _SEPARATORS) -> str:
    """The separator that frees most numbers and dates, and leaves fewest others inside cells."""
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE)):
        return stated[1]
    filled = [line for line in lines if line.strip(_SEPARATORS)]
    sample = [line[:SEPARATOR_CHARACTERS] for line in filled[-SEPARATOR_LINES:]]
    present = [mark for mark in candidates if mark == "," or mark in "".join(sample)]
    return max(present, key=lambda mark: _freed(split_cells(sample, mark)), default=",")


def _freed(rows: Rows) -> int:
    """Characters in numbers and dates that stand alone, less those in cells with a separator."""
    total = 0
    for row in rows:
        for cell in row:
            if kind(cell) == "number" or (kind(cell) == "stamp" and not _joined(cell)):
                total += len(cell) if len(row) > 1 else 0
            elif re.search("[,;\t|]", cell):
                total -= len(cell)
    return total


def _joined(stamp: str) -> bool:
    """Whether a cell that starts with a date runs on into other cells."""
    # These commas belong to a date: 10:00:00,5; March 1, 2024; 1.3.24, 10:00; Friday, 1 March.
    own_marks = r"(?<=:\d\d:\d\d)[.,]\d+$|(?<=[^\W\d]{3}) \d\d?,|, (?=\d\d?:)|^\w+,(?= )"
    rest = re.sub(own_marks, "", stamp)
    return bool(re.search(r"[,;\t|]|  | -?\d+\.\d+( |$)|:\d\d -?\d{1,3}( |$)", rest))


def read_sheets(path: Path, origin: str | None = None) -> dict[str, Rows]:
    """The sheets that hold anything. `origin` names the file in messages, if its path does not."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with decoding("a workbook", origin or path), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        names = [item.name for item in book.sheets_metadata if item.typ == SheetTypeEnum.WorkSheet]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in names
        }
    return {
        name: [list(map(as_cell, row)) for row in rows] for name, rows in sheets.items() if rows
    }


def as_cell(value: object) -> str:
    """A spreadsheet's or a DataFrame's value as text that reads back as the same value."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        if minutes >= 0:
            clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
            return clock.removesuffix(".000000")
    if isinstance(value, float):
        text = repr(float(value))
        # A trailing zero keeps a true 1.234 from being taken for a thousand and more.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text.removesuffix(".0")
    return tidy(str(value))

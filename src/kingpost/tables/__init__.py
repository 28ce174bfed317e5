"""Small tables (nodes, members, gauges, modes), however they were saved."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError, blaming
from kingpost.files import PathLike, read_text
from kingpost.tables import cells, titles
from kingpost.tables.header import UNITS_LABEL, agreed_unit, find_header, holds_units, units_in
from kingpost.tables.rows import (
    WORKBOOK_STARTS,
    Rows,
    as_cell,
    find_separator,
    read_sheets,
    split_cells,
    split_lines,
)

LARGEST_BYTES = 100_000_000
HEAD_ROWS = 40  # Filled rows in which the header is sought.
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|合计|总计|итого", re.IGNORECASE)
_FIRST_HEADING = re.compile(r"(?i)(member|element|node|spring|sensor|gauge|channel|name|id)")

NumberedRows = dict[int, list[str]]  # By each row's number in its file.


def read_table(
    source: PathLike | pd.DataFrame | Sequence[Mapping[str, Any]], sheet: str | None = None
) -> pd.DataFrame:
    """The table as text, under lower-case headings and indexed by its rows' numbers in the file.

    `attrs` holds the `units` of the headings, each heading as `written`, the `decimal` mark, the
    `separator`, and as `remarks` the titles and comments. A workbook gives the sheet named
    `sheet` (in any letter case) if it has one, else its first.
    """
    if isinstance(source, pd.DataFrame | list | tuple):
        frame = pd.DataFrame(source).astype(object)
        body = frame.where(frame.notna(), "").map(as_cell).to_numpy().tolist()
        filled = _filled([list(map(as_cell, frame.columns)), *body])
        return _table(filled, min(filled), ",", inline=not isinstance(source, pd.DataFrame))
    with blaming(path := Path(source)):  # type: ignore[arg-type]
        rows, separator = _rows(path, sheet)
        filled = _filled(rows)
        return _table(filled, _header_line(filled), separator)


def numbers(
    table: pd.DataFrame,
    column: str,
    file: PathLike | None = None,
    *,
    default: float | None = None,
    unit: str | None = None,
) -> np.ndarray:
    """A column's numbers, in `unit` where its heading states one. `default` fills empty cells."""
    if column not in table:
        if default is not None:
            return np.full(len(table), float(default))
        remedy = f"Add it. The columns are: {', '.join(table.columns)[:200]}"
        raise InputError(f"There is no column '{column}'", file=file, remedy=remedy)
    texts = table[column]
    mark = cells.proven_mark(texts.unique()) or table.attrs.get("decimal")
    mark = mark or cells.decimal_mark(texts.unique(), table.attrs.get("separator", ","))
    values = np.full(len(texts), np.nan)
    for at, (row, text) in enumerate(zip(texts.index, texts.tolist(), strict=True)):
        try:
            values[at] = _number(text, mark, default)
        except InputError as error:
            error.file, error.place = file, f"row {row}, column '{column}'"
            raise
    with blaming(file, f"column '{column}'"):
        values = units.convert(values, table.attrs.get("units", {}).get(column), unit)
    return values if default is None else np.where(np.isnan(values), default, values)


def _number(text: str, mark: cells.Mark | None, default: float | None) -> float:
    """The cell's number, or NaN for an empty cell of a column that has a default."""
    value = cells.number(text, mark)
    if value is not None and math.isfinite(value):
        return value
    if default is not None:
        # Words such as N/A may stand for an unknown value, but never for a default.
        unknown = math.isnan(default) and cells.kind(text) == "missing"
        if unknown or text in ("", "-", "–"):
            return math.nan
    problem = f"'{text[:40]}' is not a number" if text else "This cell is empty"
    raise InputError(problem, remedy="Write a number there")


def _rows(path: Path, sheet: str | None) -> tuple[Rows, str]:
    """A file's rows, and their separator."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError("This is over 100 MB, too large for a table", remedy="Check the path")
    with path.open("rb") as file:
        is_workbook = file.read(4) in WORKBOOK_STARTS
    if is_workbook:
        sheets = {name.strip().casefold(): rows for name, rows in read_sheets(path).items()}
        return sheets.get(str(sheet).casefold()) or next(iter(sheets.values()), []), ","
    lines = ["" if line.startswith("```") else line for line in split_lines(read_text(path))]
    separator = find_separator(lines)
    return split_cells(lines, separator), separator


def _filled(rows: Rows) -> NumberedRows:
    filled = {line: row for line, row in enumerate(rows, 1) if any(row)}
    if not filled:
        raise InputError("This table is empty", remedy="Add a header and its rows")
    return filled


def _header_line(rows: NumberedRows) -> int:
    """The row of names. A comment is that only if no plain row of words follows it."""
    lines = list(rows)[:HEAD_ROWS]
    header = lines[find_header([rows[line] for line in lines]).header or 0]
    plain = [line for line in lines if line > header and not rows[line][0].startswith("#")]
    if not re.match("#.", rows[header][0]) or len(plain) < 2:
        return header
    first, *others = (rows[line] for line in plain)
    is_words = all(cells.kind(cell) == "text" for cell in first) and not _is_all_units(first)
    # Where the values are words too, only a name that the format uses tells a header from them.
    has_numbers = any(cells.kind(cell) == "number" for row in others for cell in row[1:])
    is_named = _FIRST_HEADING.fullmatch(first[0])
    return plain[0] if is_words and (has_numbers or is_named) else header


def _table(
    rows: NumberedRows, header_line: int, separator: str, inline: bool = False
) -> pd.DataFrame:
    """The table of `read_table`. An `inline` one, a list of mappings, has no row of units."""
    header = rows[header_line]
    above = [row for line, row in rows.items() if line < header_line]
    below = {line: row for line, row in rows.items() if line > header_line}
    comments = [row for row in below.values() if _is_comment(row, header)]
    body = {
        line: row
        for line, row in below.items()
        if row != header and not _is_comment(row, header) and not _is_total(row)
    }
    unit_row: list[str] = []
    if not inline and _starts_with_units(list(body.values())):
        unit_row = body.pop(min(body))
    elif above and _is_units_above(above[-1], header):
        unit_row = above.pop()
    _refuse_long_rows(body, len(header))
    keys, written, stated = _headings(header, units_in(unit_row))
    remarks = [titles.line_of(row) for row in (*above, *comments)]
    for statement in titles.stated_units(remarks):
        for key in titles.columns_meant(statement.subject, keys.values()):
            stated.setdefault(key, statement.unit)
    columns = {
        key: [cells.unguard(row[at]) if at < len(row) else "" for row in body.values()]
        for at, key in keys.items()
    }
    table = pd.DataFrame(columns, index=list(body), dtype=str)
    table.attrs = {
        "units": stated,
        "written": written,
        "decimal": cells.proven_mark({cell for row in body.values() for cell in row}),
        "separator": separator,
        "remarks": remarks,
    }
    return table


def _starts_with_units(rows: Rows) -> bool:
    """Whether the first row holds units. Names such as A, C and S are units too, out of place."""
    if not rows or not _is_all_units(rows[0]):
        return False
    first, *others = rows
    if _names_nothing(first[0]):
        return True
    kinds = [
        {cells.kind(row[at]) for row in others if at < len(row)} - {"empty"}
        for at, unit in enumerate(units_in(first))
        if unit
    ]
    return len(first) > 2 and {"number"} in kinds and not any("text" in own for own in kinds)


def _is_units_above(row: list[str], header: list[str]) -> bool:
    """Whether the row over the header has a unit for each column, and is no title."""
    several = len(row) == len(header) and sum(map(bool, row[1:])) > 1
    return several and _names_nothing(row[0]) and _is_all_units(row)


def _is_all_units(row: list[str]) -> bool:
    return holds_units(row, 1) and "number" not in map(cells.kind, row)


def _names_nothing(first_cell: str) -> bool:
    return not first_cell.strip("[]()-") or bool(UNITS_LABEL.fullmatch(first_cell))


def _is_comment(row: list[str], header: list[str]) -> bool:
    alone = len(header) > 1 and not any(row[1:])
    return row[0].startswith("#" if alone else "# ")


def _is_total(row: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, row))))


def _refuse_long_rows(body: NumberedRows, width: int) -> None:
    for line, row in body.items():
        if any(row[width:]):
            remedy = "Name every column, and put quotes round cells that hold the separator"
            problem = f"This row has {len(row)} cells, but the header has {width}"
            raise InputError(problem, place=f"row {line}", remedy=remedy)


def _headings(
    header: list[str], unit_row: list[str]
) -> tuple[dict[int, str], dict[str, str], dict[str, str]]:
    """The key of each named column by position; and by key, its name as written and any unit."""
    keys, written, stated = {}, {}, {}
    for at, cell in enumerate(header):
        name, in_heading = _split_heading(cell)
        if not name:
            continue
        keys[at] = key = unicodedata.normalize("NFKC", name).casefold()
        written[key] = name
        in_row = unit_row[at] if at < len(unit_row) else ""
        if unit := agreed_unit(name, in_heading, in_row):
            stated[key] = in_heading or unit
    repeated = [key for key, count in Counter(keys.values()).items() if count > 1]
    if repeated:
        raise InputError(f"Two columns are headed '{repeated[0]}'", remedy="Rename one")
    return keys, written, stated


def _split_heading(cell: str) -> tuple[str, str]:
    """A heading's name and unit."""
    name, unit = units.split_unit(cells.unguard(cell).removeprefix("# "))
    # In a table of sizes, a unit that is not known must stop a conversion, not be overlooked.
    bracket = None if unit else re.fullmatch(r"(.+?) ?[(\[]([^\d\s].*)[)\]]", name)
    return (bracket[1], bracket[2].strip("-")) if bracket else (name, unit)

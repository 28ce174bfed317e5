"""Small tables (nodes, members, gauges, modes), however they were saved."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.files import PathLike, read_text
from kingpost.tables import cells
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
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|合计|总计|итого", re.IGNORECASE)


def read_table(
    source: PathLike | pd.DataFrame | Sequence[Mapping[str, Any]], sheet: str | None = None
) -> pd.DataFrame:
    """The table as text, under lower-case headings and indexed by its rows' numbers in the file.

    `attrs` holds the `units` of the headings, each heading as `written`, and the `decimal` mark.
    A workbook gives the sheet named `sheet` (in any letter case) if it has one, else its first.
    """
    if not isinstance(source, pd.DataFrame | list | tuple):
        path = Path(source)  # type: ignore[arg-type]
        return _table(*_rows(path, sheet), path)
    frame = pd.DataFrame(source).astype(object)
    body = frame.where(frame.notna(), "").map(as_cell).to_numpy().tolist()
    return _table([list(map(as_cell, frame.columns)), *body], ",", None)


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
    texts, place = table[column], f"column '{column}'"
    mark = cells.proven_mark(texts.unique()) or table.attrs.get("decimal")
    mark = mark or cells.decimal_mark(texts.unique(), table.attrs.get("separator", ","))
    values = np.full(len(texts), np.nan)
    optional = default is not None and math.isnan(default)
    try:
        for at, (row, text) in enumerate(zip(texts.index, texts.tolist(), strict=True)):
            place = f"row {row}, column '{column}'"
            value = cells.number(text, mark)
            absent = not text or text in ("-", "–") or (optional and cells.kind(text) == "missing")
            if value is not None and math.isfinite(value):
                values[at] = value
            elif default is None or not absent:
                problem = f"'{text[:40]}' is not a number" if text else "This cell is empty"
                raise InputError(problem, remedy="Write a number there")
        place = f"column '{column}'"
        values = units.convert(values, table.attrs.get("units", {}).get(column), unit)
    except InputError as error:
        remedy = (error.remedy or "").partition(", or give --")[0]
        raise InputError(error.problem, file=file, place=place, remedy=remedy) from error
    return values if default is None else np.where(np.isnan(values), default, values)


def _rows(path: Path, sheet: str | None) -> tuple[Rows, str]:
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(
            "This is over 100 MB, too large for a table", file=path, remedy="Check the path"
        )
    with path.open("rb") as file:
        is_workbook = file.read(4) in WORKBOOK_STARTS
    if is_workbook:
        sheets = {name.strip().casefold(): rows for name, rows in read_sheets(path).items()}
        return sheets.get(str(sheet).casefold()) or next(iter(sheets.values()), []), ","
    lines = ["" if line.startswith("```") else line for line in split_lines(read_text(path))]
    separator = find_separator(lines)
    return split_cells(lines, separator), separator


def _table(rows: Rows, separator: str, file: Path | None) -> pd.DataFrame:
    filled = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    if not filled:
        raise InputError("This table is empty", file=file, remedy="Add a header and its rows")
    at = _header([row for _, row in filled[:40]]) if file else 0
    header, body = filled[at][1], dict(filled[at + 1 :])
    pairs = [_heading(cell) for cell in header]
    if body and _is_units(first := next(iter(body.values())), header):
        del body[next(iter(body))]
        stated = [cell.strip("[]()-") for cell in first] + [""] * len(pairs)
        pairs = [(name, unit or below) for (name, unit), below in zip(pairs, stated, strict=False)]
    body = {line: row for line, row in body.items() if not _is_remark(row, header)}
    for line, row in body.items():
        if any(row[len(header) :]):
            remedy = "Name every column, and put quotes round cells that hold the separator"
            problem = f"This row has {len(row)} cells, but the header has {len(header)}"
            raise InputError(problem, file=file, place=f"row {line}", remedy=remedy)
    keys = {at: _key(name) for at, (name, _) in enumerate(pairs) if name}
    for key in keys.values():
        if list(keys.values()).count(key) > 1:
            raise InputError(f"Two columns are headed '{key}'", file=file, remedy="Rename one")
    columns = {
        key: [cells.unguard(row[at]) if at < len(row) else "" for row in body.values()]
        for at, key in keys.items()
    }
    table = pd.DataFrame(columns, index=list(body), dtype=str)
    table.attrs = {
        "units": {key: pairs[at][1] for at, key in keys.items() if pairs[at][1]},
        "written": {key: pairs[at][0] for at, key in keys.items()},
        "decimal": cells.proven_mark({cell for row in body.values() for cell in row}),
        "separator": separator,
    }
    return table


def _header(rows: Rows) -> int:
    """The first of the rows with most headings, above the first full row with a number."""
    widest = max(sum(map(bool, row)) for row in rows)
    scores: list[int] = []
    for row in rows:
        kinds = [cells.kind(cell) for cell in row if cell]
        is_data = "number" in kinds and len(kinds) > max(2, widest / 2) - (widest == 2)
        if is_data and max(scores, default=0) >= len(kinds):
            break
        scores.append(len(set(row) - {""}) if "text" in kinds else 0)
    return scores.index(max(scores)) if scores else 0


def _heading(cell: str) -> tuple[str, str]:
    name, unit = units.split_unit(cells.unguard(cell).removeprefix("# "))
    # In a table of sizes, a unit that is not known must stop a conversion, not be overlooked.
    bracket = None if unit else re.fullmatch(r"(.+?) ?[(\[]([^\d\s].*)[)\]]", name)
    return (bracket[1], bracket[2].strip("-")) if bracket else (name, unit)


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _is_units(row: list[str], header: list[str]) -> bool:
    stated = [cell.strip("[]()") for cell in row if cell]
    known = [cell in ("-", "") or units.is_unit(cell) for cell in stated if not cell.isdigit()]
    return len(known) == len(stated) and all(known) and (len(header) > 2 or not row[0])


def _is_remark(row: list[str], header: list[str]) -> bool:
    first = next(filter(None, row))
    alone = len(header) > 1 and not any(row[1:])
    comment = row[0].startswith("#" if alone else "# ")
    return row == header or bool(_TOTAL.fullmatch(first)) or comment

"""Sources that are tables already: workbooks, Parquet files and pandas objects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import units
from kingpost.errors import NoRecord, blaming
from kingpost.names import match_name
from kingpost.readers.blocks import text_columns, whole
from kingpost.readers.channels import frames_of
from kingpost.readers.layout import blank_table, distinct_names, find_layout
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.readers.times import time_column
from kingpost.settings import as_list
from kingpost.tables import cells
from kingpost.tables.rows import Rows, as_cell, decoding, read_sheets

_INDEX = "__index_level_0__"


def chosen(names: list[str], context: ReadContext, path: Path, what: str) -> list[str]:
    if context.options.sheet is None:
        return names
    context.applied.add("sheet")
    with blaming(path):
        return [match_name(context.options.sheet, names, what)]


def workbook_frames(path: Path, context: ReadContext, source: Path) -> Iterator[pd.DataFrame]:
    """Every sheet that holds a record. Sheets for different sensors lend channels their names."""
    sheets = read_sheets(source)
    tables, spans, faults = {}, [], {}
    for name in chosen(list(sheets), context, path, "sheet"):
        origin = f"{path}, sheet '{name}'" if len(sheets) > 1 else str(path)
        try:
            trial = context.again()
            frames = (
                list(frames_of(_sheet(origin, sheets[name], trial), trial))
                if len(sheets) > 1
                else []
            )
        except NoRecord as error:
            faults[origin] = error
            continue
        tables[name] = _sheet(origin, sheets[name], context)
        spans += [(name, frame) for frame in frames if len(frame)]
    if faults and not tables:
        raise next(iter(faults.values()))
    for origin, fault in faults.items():
        context.decide(origin, f"set aside this sheet: {fault.problem}")
    apart = _overlap(spans)
    for name, table in tables.items():
        yield from frames_of(replace(table, prefix=name if apart else ""), context)


def _overlap(frames: list[tuple[str, pd.DataFrame]]) -> bool:
    """Whether two sheets give one channel different readings over much the same time."""
    for at, (sheet, one) in enumerate(frames):
        for other_sheet, other in frames[:at]:
            shared = one.columns.intersection(other.columns)
            if sheet != other_sheet and len(shared) and one.index.dtype == other.index.dtype:
                inside = one[(one.index >= other.index.min()) & (one.index <= other.index.max())]
                same = inside[shared[0]].isin(other[shared[0]]).all()
                if len(inside) > max(1, min(len(one), len(other)) / 4) and not same:
                    return True
    return False


def _sheet(origin: str, rows: Rows, context: ReadContext) -> RawTable:
    layout = find_layout(rows[:1000])
    blank = blank_table(origin, layout, rows, context)
    body = {at + 1: row for at, row in enumerate(rows) if at >= layout.start and any(row)}
    columns = dict(
        zip(layout.names, text_columns(list(body.values()), len(layout.names)), strict=True)
    )
    mark = cells.proven_mark(cell for row in layout.sample for cell in row[:60])
    return replace(blank, columns=columns, rows=np.array(list(body), int), mark=mark)


def parquet_tables(path: Path, source: Path) -> Iterator[RawTable]:
    import pyarrow.parquet

    with decoding("Parquet", path), pyarrow.parquet.ParquetFile(source) as file:
        schema, start = file.schema_arrow, 1
        stated = {
            field.name: unit.decode()
            for field in schema
            for key, unit in (field.metadata or {}).items()
            if key in (b"unit", b"units")
        } | schema.empty_table().to_pandas().attrs.get("units", {})
        # pandas saves a nameless index under a name of its own.
        names = {field.name: field.name for field in schema if field.name != _INDEX}
        if _INDEX in schema.names and arrow.types.is_temporal(schema.field(_INDEX).type):
            names[_INDEX] = "time"
        batches = file.iter_batches(max(4_000_000 // max(len(schema), 1), 1000))
        for batch in batches if file.metadata.num_rows else [schema.empty_table()]:
            pairs = zip(schema.names, batch.columns, strict=True)
            columns = [(names[name], column) for name, column in pairs if name in names]
            table = typed_table(str(path), columns, stated)
            yield replace(table, rows=table.rows + start - 1)
            start += len(batch)


def pandas_table(data: pd.DataFrame | pd.Series, context: ReadContext) -> RawTable:
    frame = pd.DataFrame(data)
    if isinstance(data, pd.Series) and data.name is None:
        frame.columns = ["value"]
    names = [".".join(map(str, as_list(name))) for name in frame.columns]
    columns = [(name, _from_pandas(frame.iloc[:, at])) for at, name in enumerate(names)]
    given = data.attrs.get("units")
    pairs = given.items() if isinstance(given, dict) else ()
    stated = {str(name): str(unit or "") for name, unit in pairs}
    table, index = typed_table("the table", columns, stated), frame.index
    nameless = index.nlevels == 1 and index.name is None and index.dtype.kind != "M"
    if nameless and (index.dtype.kind in "iu" or time_column(table, context)):
        return table
    levels = [
        (str(name or "time"), _from_pandas(index.get_level_values(at)))
        for at, name in enumerate(index.names)
    ]
    table = typed_table("the table", levels + columns, stated)
    in_seconds = index.dtype.kind == "f" and index.name in (None, "time")
    return replace(table, time_format="s" if in_seconds else None)


def _from_pandas(values: pd.Series | pd.Index) -> arrow.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    # Arrow would give stamps of several zones, held as objects, the zone of the first.
    with suppress(arrow.ArrowException, OverflowError):
        if values.dtype != object:
            return arrow.array(values, from_pandas=True)
    absent = pd.isna(values)
    return arrow.array(list(map(as_cell, values)), arrow.string(), mask=np.asarray(absent))


def typed_table(
    origin: str, columns: list[tuple[str, arrow.Array]], stated: dict[str, str]
) -> RawTable:
    names = distinct_names([cells.tidy(name) for name, _ in columns], [])
    found = {name: stated.get(name) or units.unit_of(name) for name in names}
    plain = {}
    for name, (_, column) in zip(names, columns, strict=True):
        column = whole(column)
        column = column.dictionary_decode() if arrow.types.is_dictionary(column.type) else column
        if arrow.types.is_duration(column.type):
            column, found[name] = arrow.array(column.to_pandas().dt.total_seconds()), "s"
        elif arrow.types.is_decimal(column.type) or arrow.types.is_null(column.type):
            column = column.cast(arrow.float64())
        elif str(column.type).startswith(("large_string", "string_view", "time32", "time64")):
            column = column.cast(arrow.string())
        plain[name] = column
    return RawTable(origin, plain, np.arange(len(columns[0][1]) if columns else 0) + 1, found)

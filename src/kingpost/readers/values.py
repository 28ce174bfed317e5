"""Columns as readings: numbers out of text, and codes for missing readings out of numbers."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost import units
from kingpost.errors import blaming
from kingpost.readers.reading import ReadContext, Table
from kingpost.tables import cells

_CODES = (-7999, -9999, -99999, -999999, -9999999, -9999.9, -9999.99, -2147483648, 2147483647)
# These are readings in some channels, so they count as codes only far from all the others.
_DOUBTFUL = (-999, -999.9, -999.99, -999.25, -6999, -32768, -32767)
_DOUBTFUL += (999.9, 6999, 7999, 9999, 9999.9, 99999, 999999, 32767, 65535)  # type: ignore[assignment]
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_WITH_UNIT = re.compile(r"([+-]?[\d.,]*\d) ?([^\d\s.,].{0,8})")


def is_text(column: arrow.Array) -> bool:
    return arrow.types.is_string(column.type)


def is_numeric(column: arrow.Array) -> bool:
    return arrow.types.is_floating(column.type) or arrow.types.is_integer(column.type)


def as_numbers(
    table: Table, name: str, reading: ReadContext, counted: np.ndarray | None = None
) -> np.ndarray | None:
    """The column as floats, NaN where a cell holds no number; None for a column of words.

    Words among numbers are reported for the rows that are `counted`.
    """
    column = table.columns[name]
    if is_numeric(column):
        return column.to_numpy(zero_copy_only=False).astype(float, copy=False)
    if not is_text(column) or _is_words(column):
        return None
    stated = reading.options.decimal
    if (stated or table.mark) == "point":
        with suppress(arrow.ArrowInvalid):
            column[:20].cast(arrow.float64())
            return column.cast(arrow.float64()).to_numpy(zero_copy_only=False)
    coded = column.fill_null("").dictionary_encode()
    texts, rows = coded.dictionary, coded.indices.to_numpy()
    with blaming(table.origin, f"column '{name}'"):
        values, words = _distinct_numbers(texts, table, name, reading)
    uses = np.bincount(rows, minlength=len(texts))
    if uses[list(words)].sum() > 19 * uses[~np.isnan(values)].sum():
        return None
    uses = np.bincount(rows[:0] if counted is None else rows[counted], minlength=len(texts))
    for at, word in words.items():
        what = f"'{word[:24]}'" if len(words) < 6 else "other words"
        reading.count(f"Cells with {what} for a number, taken as missing", name, uses[at])
    return values[rows]


def _is_words(column: arrow.Array) -> bool:
    """Whether a spread of cells shows stamps or words alone, so that the rest need no parsing."""
    filled = column.drop_null()
    sample = [cells.tidy(text).strip('"') for text in filled[:: len(filled) // 100 + 1].to_pylist()]
    words = (cells.kind(text) == "text" and not _WITH_UNIT.fullmatch(text) for text in sample)
    return len(filled) > 100 and (all(words) or all(cells.kind(text) == "stamp" for text in sample))


def _distinct_numbers(
    texts: arrow.Array, table: Table, name: str, reading: ReadContext
) -> tuple[np.ndarray, dict[int, str]]:
    """The value of each text, and by position those that are neither number nor missing."""
    plain = compute.match_substring_regex(texts, _PLAIN).to_numpy(zero_copy_only=False)
    sample = [
        cells.tidy(text).strip('"')
        for text in texts[:200].to_pylist() + texts.filter(~plain)[:200].to_pylist()
    ]
    sample = [match[1] if (match := _WITH_UNIT.fullmatch(text)) else text for text in sample]
    mark = reading.options.decimal or cells.proven_mark(sample) or table.mark
    mark = mark or cells.decimal_mark(sample, table.separator)
    values = np.full(len(texts), np.nan)
    plain &= mark == "point"
    values[plain] = texts.filter(plain).cast(arrow.float64()).to_numpy()
    words, measured = {}, {}
    for at, text in zip(
        np.flatnonzero(~plain).tolist(), texts.filter(~plain).to_pylist(), strict=True
    ):
        text = cells.tidy(text).strip('"')
        if (value := cells.number(text, mark)) is not None:
            values[at] = value
        elif cells.kind(text) not in ("empty", "missing") and text not in reading.options.missing:
            words[at] = text
            if (match := _WITH_UNIT.fullmatch(text)) and units.is_unit(match[2]):
                measured[at] = match
    found = {match[2] for match in measured.values()} | {table.units.get(name, "")} - {""}
    if len(found) == 1 and 2 * len(measured) > len(texts) - 2 and len(measured) > len(words) / 2:
        table.units[name] = found.pop()
        for at, match in measured.items():
            values[at] = cells.number(match[1], mark)
            del words[at]
    return values, words


def blank_codes(values: np.ndarray, names: list[str], reading: ReadContext) -> None:
    """Turn the codes for a missing reading into NaN. `values` has a row for each channel."""
    if not values.size:
        return
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    for at in np.flatnonzero((low <= -1e30) | (high >= 1e30)):
        huge = np.abs(values[at]) >= 1e30
        reading.count("Readings of 1e30 or more, taken as missing", names[at], huge.sum())
        values[at, huge] = np.nan
    given = [cells.number(code, "point") for code in reading.options.missing]
    for code in dict.fromkeys((*(code for code in given if code is not None), *_CODES, *_DOUBTFUL)):
        for at in np.flatnonzero((low <= code) & (code <= high)):
            hits = values[at] == code
            if hits.any():
                hits = hits if code in given else _unlike_readings(values[at], hits, code)
                reading.count(f"Readings of {code:.12g}, a code for missing", names[at], hits.sum())
                values[at, hits] = np.nan
                low[at], high[at] = np.fmin.reduce(values[at]), np.fmax.reduce(values[at])


def _unlike_readings(values: np.ndarray, hits: np.ndarray, code: float) -> np.ndarray:
    """The hits, less those that the channel's other readings show to be readings too."""
    known = np.flatnonzero(~hits & ~np.isnan(values))
    known = known[~np.isin(values[known], _CODES)]
    if not len(known):
        return hits & (code < 0 or code > 1e5)
    if code in _DOUBTFUL:
        low, high = np.percentile(values[known[:: len(known) // 2000 + 1]], [1, 99])
        if low - (reach := max(high - low, 0.1 * abs(code))) < code < high + reach:
            return hits & False
    after = np.searchsorted(known, rows := np.flatnonzero(hits))
    beside = values[known[np.clip([after - 1, after], 0, len(known) - 1)]]
    hits[rows[(np.abs(beside - code) < 0.01 * abs(code)).any(axis=0)]] = False
    return hits

"""Numbers out of columns of text."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost import units
from kingpost.errors import blaming
from kingpost.readers.raw import RawTable, is_numeric, is_text
from kingpost.readers.reading import ReadContext
from kingpost.tables import cells

# By judgement.
WORDS_PER_NUMBER = 19  # A column with more words than this for each number holds no readings.
SAMPLED_CELLS = 100  # Cells that show a long column to be all words or all stamps.
MARK_CELLS = 200  # Cells from which a column's decimal mark is taken.
MOST_WORDS_NAMED = 5

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_WITH_UNIT = re.compile(r"([+-]?[\d.,]*\d) ?([^\d\s.,].{0,8})")


def as_numbers(
    table: RawTable, name: str, context: ReadContext, counted: np.ndarray | None = None
) -> np.ndarray | None:
    """The column as floats, or None for a column of words.

    A cell with no number gives NaN, and one that says over range gives infinity. Words among
    numbers are reported for the rows that are `counted`.
    """
    column = table.columns[name]
    if is_numeric(column):
        return column.to_numpy(zero_copy_only=False).astype(float, copy=False)
    if not is_text(column) or _is_words(column):
        return None
    if (context.options.decimal or table.mark) == "point" and not context.options.missing:
        with suppress(arrow.ArrowInvalid):
            column[:20].cast(arrow.float64())  # Fails early, before the whole column is tried.
            return column.cast(arrow.float64()).to_numpy(zero_copy_only=False)
    coded = column.fill_null("").dictionary_encode()
    texts, text_of_row = coded.dictionary, coded.indices.to_numpy()
    try:
        with blaming(table.origin, f"column '{name}'"):
            values, words = _distinct_numbers(texts, table, name, context)
    except cells.AmbiguousNumber as error:
        error.remedy = f"{error.remedy}, or give --decimal point or comma"
        raise
    uses = np.bincount(text_of_row, minlength=len(texts))
    if uses[list(words)].sum() > WORDS_PER_NUMBER * uses[np.isfinite(values)].sum():
        return None
    if counted is not None:
        uses = np.bincount(text_of_row[counted], minlength=len(texts))
        for at, word in words.items():
            what = f"'{word[:24]}'" if len(words) <= MOST_WORDS_NAMED else "other words"
            context.count(f"Cells with {what} for a number, taken as missing", name, uses[at])
            if uses[at] and re.search(r"\d", word):
                context.garbled.setdefault(name, word)
    return values[text_of_row]


def _is_words(column: arrow.Array) -> bool:
    """Whether a spread of cells shows stamps or words alone, so that the rest need no parsing."""
    filled = column.drop_null()
    if len(filled) <= SAMPLED_CELLS:
        return False
    sample = list(map(cells.unquoted, filled[:: len(filled) // SAMPLED_CELLS + 1].to_pylist()))
    kinds = set(map(cells.kind, sample))
    return kinds == {"stamp"} or (kinds == {"text"} and not any(map(_WITH_UNIT.fullmatch, sample)))


def _distinct_numbers(
    texts: arrow.Array, table: RawTable, name: str, context: ReadContext
) -> tuple[np.ndarray, dict[int, str]]:
    """The value of each text, and by position those that are neither number nor missing."""
    plain = compute.match_substring_regex(texts, _PLAIN).to_numpy(zero_copy_only=False)
    sample = texts[:MARK_CELLS].to_pylist() + texts.filter(~plain)[:MARK_CELLS].to_pylist()
    sample = [_without_unit(cells.unquoted(text)) for text in sample]
    mark = context.options.decimal or cells.proven_mark(sample) or table.mark
    mark = mark or cells.decimal_mark(sample, table.separator)
    values = np.full(len(texts), np.nan)
    plain &= mark == "point"
    values[plain] = texts.filter(plain).cast(arrow.float64()).to_numpy()
    words = {}
    others = map(cells.unquoted, texts.filter(~plain).to_pylist())
    for at, text in zip(np.flatnonzero(~plain).tolist(), others, strict=True):
        if (value := cells.number(text, mark)) is not None:
            values[at] = value
        elif text in context.options.missing:
            continue
        elif cells.is_over_range(text):
            values[at] = np.inf
        elif cells.kind(text) not in ("empty", "missing"):
            words[at] = text
    numbers = int(np.isfinite(values).sum())
    for at, value in _with_units(words, numbers, mark, table, name).items():
        values[at] = value
        del words[at]
    if np.isfinite(values).any():
        for at in [at for at in words if cells.is_over_range_among_numbers(words[at])]:
            values[at] = np.inf
            del words[at]
    return values, words


def _without_unit(text: str) -> str:
    match = _WITH_UNIT.fullmatch(text)
    return match[1] if match else text


def _with_units(
    words: dict[int, str], numbers: int, mark: cells.Mark | None, table: RawTable, name: str
) -> dict[int, float]:
    """By position, the values of cells such as `1.5 mm`, in the column's unit.

    A column with no unit takes that of its first such cell, unless most are bare `numbers`.
    """
    measured = {}
    for at, text in words.items():
        match = _WITH_UNIT.fullmatch(text)
        if match and units.is_unit(match[2]) and cells.kind(match[1]) == "number":
            measured[at] = cells.number(match[1], mark) or 0.0, match[2]
    if 2 * len(measured) <= len(words):
        return {}
    if not table.units.get(name):
        if len(measured) < numbers:
            return {}
        table.units[name] = next(iter(measured.values()))[1]
    return {
        at: units.convert(value, unit, table.units[name]) for at, (value, unit) in measured.items()
    }

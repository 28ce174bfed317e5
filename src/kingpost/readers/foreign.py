"""Tables that are found among logger files, and are evidently something else."""

import re

import numpy as np
import pyarrow as arrow

from kingpost import units
from kingpost.errors import ForeignFile
from kingpost.readers import time_columns
from kingpost.readers.headings import plain_heading, role_of
from kingpost.readers.raw import RawTable, is_text
from kingpost.readers.reading import ReadContext
from kingpost.readers.values import as_numbers
from kingpost.tables import cells

# By judgement.
LEADING_COLUMNS = 3  # In which a spectrum has its frequencies,
FEWEST_LINES = 8  # at least so many,
RISING_SHARE = 0.9  # and rising at this share of the rows, since each sensor may start again.
WIRE_RANGE = 1.5  # A vibrating wire's frequency may rise too, but not by this factor.
LISTED_SENSORS = 20_000  # The most rows in a list of sensors.

_CALIBRATION = re.compile(
    r"(.* )?(calib\w*|cal|kalibr\w*|install\w*|expir\w*|gf|sensitivity|multiplier|intercept"
    r"|(gauge|gage|batch|scale|linear|k) factors?|zero reading|标定.*|.*系数)( .*)?"
    r"|factors?|coeff\w*( .*)?|offset"
)
# These may head readings too, as in a day's survey of "offset" or "movement since installation".
_ALSO_READINGS = re.compile(r"offset|(.* )?(cal|calibrated|install\w*)( .*)?")
_RESPONSE = re.compile(r"(.* )?(h\d*|frf|psd|magnitude|amplitude|phase|re(al)?|im(ag\w*)?)( .*)?")
_FREQUENCY = re.compile(r"f|hz|omega|ω|freq(uency|uencies|uenz)?( \w+)?|fréquence|频率")
_FREQUENCY_UNITS = ("Hz", "kHz", "rpm", "1/min")
# Headings that only these tables have together.
_KNOWN_TABLES = {
    "one of Kingpost's results": (
        {"channel", "horizon", "rmse"},
        {"channel", "horizon", "origin"},
        {"channel", "window", "rmse"},
        {"channel", "kind", "probability", "raised"},
    ),
    "a table of modes": ({"mode", "frequency"},),
    "a table of a model": ({"node", "x", "y"}, {"node", "x", "z"}, {"member", "section"}),
}


def refuse_foreign(table: RawTable, context: ReadContext) -> None:
    """Raise `ForeignFile` for a table that is no record, whatever options might make of it."""
    if table.verbatim or not len(table.rows):
        return
    headings = set(map(plain_heading, table.columns))
    timed = any(map(time_columns.names_time, table.columns)) or _has_stamps(table)
    for what, signatures in _KNOWN_TABLES.items():
        found = any(signature <= headings for signature in signatures)
        if found and (not timed or "channel" in headings):
            remedy = "Give readings over time"
            raise ForeignFile(f"This is {what}, not a record", file=table.origin, remedy=remedy)
    if _lists_sensors(table, context):
        problem = "This is a table of calibrations, with a row for each sensor, not a record"
        remedy = "Give the logger's files; a gauge file goes with --gauges"
        raise ForeignFile(problem, file=table.origin, remedy=remedy)
    if not timed and (name := _frequency_axis(table, context)):
        problem = f"This is a table of frequency responses or spectra over '{name}', not a record"
        remedy = "Give the time histories, or a table of modes with columns 'mode' and 'frequency'"
        raise ForeignFile(problem, file=table.origin, remedy=remedy)


def _has_stamps(table: RawTable) -> bool:
    return any(time_columns.shape_of(column) != "other" for column in table.columns.values())


def _lists_sensors(table: RawTable, context: ReadContext) -> bool:
    """Whether headings speak of calibration, and the rows are sensors and not times."""
    if context.options.by or context.options.time_column or len(table.rows) > LISTED_SENSORS:
        return False
    about = [name for name in table.columns if _CALIBRATION.fullmatch(plain_heading(name))]
    if not about or any(role_of(name) == "value" for name in table.columns):
        return False
    dated = [
        name for name in table.columns if time_columns.shape_of(table.columns[name]) != "other"
    ]
    times = [name for name in table.columns if name in dated or time_columns.names_time(name)]
    times = [name for name in times if name not in about]
    if not times:
        return bool(dated) or any(_names_each_row(table, name, True) for name in table.columns)
    headings = {plain_heading(name) for name in about if name not in dated}
    has_slope = {"slope", "gain", "scale"} & set(map(plain_heading, table.columns))
    if headings and all(map(_ALSO_READINGS.fullmatch, headings)) and not has_slope:
        return False
    # A logger may write its factors beside its readings, but then with more than a bare date.
    if len(table.rows) < 2 or not all(_is_bare_date(table.columns[name]) for name in times):
        return False
    return any(_names_each_row(table, name, False) for name in table.columns)


def _names_each_row(table: RawTable, name: str, any_words: bool) -> bool:
    """Whether a column differs in every row, and holds sensors' names, or else `any_words`."""
    column = table.columns[name]
    holds_names = role_of(name) in ("label", "key") or "serial" in name.lower()
    if any_words and is_text(column) and role_of(name) not in ("remark", "status", "unit"):
        holds_names |= set(map(cells.kind, time_columns.first_texts(column))) == {"text"}
    return holds_names and not column.null_count and len(column.unique()) == len(column)


def _is_bare_date(column: arrow.Array) -> bool:
    if not is_text(column):
        return False
    return not any(re.search(r"\d:\d\d", text) for text in time_columns.first_texts(column))


def _frequency_axis(table: RawTable, context: ReadContext) -> str | None:
    """The column of frequencies, if the rows run over frequency."""
    has_response = any(_RESPONSE.fullmatch(plain_heading(name)) for name in table.columns)
    for name in list(table.columns)[:LEADING_COLUMNS]:
        unit = units.canonical(table.units.get(name, ""))
        if not _FREQUENCY.fullmatch(plain_heading(name)) and unit not in _FREQUENCY_UNITS:
            continue
        values = as_numbers(table, name, context)
        if values is None or len(values) < FEWEST_LINES:
            continue
        steps = np.diff(values)
        falling = has_response and (steps < 0).mean() >= RISING_SHARE
        swept = falling or (steps > 0).mean() >= RISING_SHARE
        if swept and (has_response or np.nanmax(values) > WIRE_RANGE * np.nanmin(values)):
            return name
    return None

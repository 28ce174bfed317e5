"""Tables that are found among logger files, and are evidently something else."""

import re

import numpy as np

from kingpost import units
from kingpost.errors import ForeignFile
from kingpost.readers import time_columns
from kingpost.readers.headings import plain_heading, role_of
from kingpost.readers.raw import RawTable, is_numeric, is_text
from kingpost.readers.reading import ReadContext
from kingpost.readers.values import as_numbers
from kingpost.tables import cells

# By judgement.
LEADING_COLUMNS = 3  # In which a spectrum has its frequencies,
FEWEST_LINES = 8  # at least so many,
RISING_SHARE = 0.9  # and rising at this share of the rows, since each sensor may start again.
LISTED_SENSORS = 20_000  # The most rows in a list of sensors.

_CALIBRATION = re.compile(
    r"(.* )?(calib\w*|cal|kalibr\w*|factors?|gf|sensitivity|coeff\w*|multiplier|intercept"
    r"|zero reading|install\w*|标定.*|.*系数)( .*)?"
)
_FREQUENCY = re.compile(r"f|hz|omega|ω|freq(uency|uencies|uenz)?( \w+)?|fréquence|频率")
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
    """Whether headings speak of calibration, and a column names a different sensor in each row."""
    if context.options.by or len(table.rows) > LISTED_SENSORS:
        return False
    about = [name for name in table.columns if _CALIBRATION.fullmatch(plain_heading(name))]
    if not about or any(role_of(name) == "value" for name in table.columns):
        return False
    # A logger may write its factors beside its readings, but then under a plain time of its own.
    if any(time_columns.names_time(name) and _is_clocked(table, name) for name in table.columns):
        return False
    for name, column in table.columns.items():
        numbered = role_of(name) in ("label", "key") or "serial" in name.lower()
        worded = is_text(column) and set(map(cells.kind, time_columns.first_texts(column))) == {
            "text"
        }
        named = numbered or (worded and role_of(name) not in ("remark", "status", "unit"))
        if named and not column.null_count and len(column.unique()) == len(column):
            return True
    return False


def _is_clocked(table: RawTable, name: str) -> bool:
    """Whether a column of times has more than dates, and is not the time of a calibration."""
    if _CALIBRATION.fullmatch(plain_heading(name)):
        return False
    column = table.columns[name]
    if not is_text(column):
        return True
    return any(re.search(r"\d:\d\d", text) for text in time_columns.first_texts(column))


def _frequency_axis(table: RawTable, context: ReadContext) -> str | None:
    """The column of frequencies, if the rows run over frequency."""
    for name in list(table.columns)[:LEADING_COLUMNS]:
        unit = units.canonical(table.units.get(name, ""))
        if not _FREQUENCY.fullmatch(plain_heading(name)) and unit not in ("Hz", "kHz"):
            continue
        column = table.columns[name]
        values = as_numbers(table, name, context) if is_text(column) or is_numeric(column) else None
        if values is None or len(values) < FEWEST_LINES:
            continue
        # A vibrating wire's frequency may rise too, but never doubles.
        if (np.diff(values) > 0).mean() >= RISING_SHARE and np.nanmax(values) > 1.5 * np.nanmin(
            values
        ):
            return name
    return None

"""Times that are spread over columns of numbers: year, month, day, hour and so on."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kingpost.readers.epochs import OUR_YEARS, rounded
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.readers.stamps import calendar
from kingpost.readers.values import as_numbers


class DatePart(NamedTuple):
    column: str
    values: np.ndarray


Parts = dict[str, DatePart]

# By judgement.
LEADING_COLUMNS = 10  # In which the parts of a date are sought.
LEADING_LABELS = 3  # Columns, such as a logger's name, that may come before an unheaded year.
FITTING_SHARE = 0.95  # Of a column's numbers, that must be possible for its part.

CLOCK_HEADING = "time|(uhr)?zeit|tijd|tid|klo|时间|時刻"
# Headings, and the greatest value: HR is also a humidity, and Min the least reading.
_PARTS = {
    "year": ("year|yr|yyyy|yy|jahr|年", 2200),
    "month": ("month|mon|mo|monat|月", 12),
    "day": ("day|dd|dy|tag|日|doy|day.?of.?year|julian.?day|jday", 367),
    "hour": ("hour|hr|hh|stunde|时|時", 24),
    "minute": ("minute|min|mn|分", 59),
    "second": ("seconds?|sec|ss|秒", 61),
    "milli": ("ms|msec|millis|milliseconds?", 999),
    "hhmm": (f"hhmm|hour.?minute|{CLOCK_HEADING}", 2400),
    "hhmmss": (f"hhmmss|{CLOCK_HEADING}", 240000),
    "fraction": (CLOCK_HEADING, 1),  # Of a day, as a spreadsheet holds a clock.
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1, "milli": 1e-3, "fraction": 86400}
_PACKED = {"hhmm": 1, "hhmmss": 100}  # What a minute counts for in a clock with no colons.
# What may follow an unheaded year, in order. The last is the array format of Campbell and Geokon.
_UNHEADED = (
    ("month", "day", "hour", "minute"),
    ("month", "day", "hour"),
    ("month", "day", "hhmm"),
    ("month", "day"),
    ("day of year", "hour", "minute"),
    ("day of year", "hhmm"),
)
_RANGES = {
    "year": OUR_YEARS,
    "month": (1, 12),
    "day": (1, 31),
    "day of year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "hhmm": (0, 2400),
}


def find_parts(table: RawTable, context: ReadContext) -> Parts:
    """The columns whose heading and numbers both fit a part of a date or clock."""
    parts: Parts = {}
    for name in list(table.columns)[:LEADING_COLUMNS]:
        heading = name.lower().removesuffix("_rtm")  # Campbell's mark for its own clock.
        named = [part for part, (pattern, _) in _PARTS.items() if re.fullmatch(pattern, heading)]
        values = as_numbers(table, name, context) if named else None
        if values is None:
            continue
        for part in named:
            if part not in parts and _fits(values[~np.isnan(values)], part, heading):
                in_range = np.abs(values) <= _PARTS[part][1]
                parts[part] = DatePart(name, np.where(in_range, values, np.nan))
    if "hour" not in parts or "max" in map(str.lower, table.columns):
        parts.pop("minute", None)
    return parts


def _fits(known: np.ndarray, part: str, heading: str) -> bool:
    if not len(known) or not np.isfinite(known).all():
        return False
    possible = (known >= 0) & (known <= _PARTS[part][1])
    if minute := _PACKED.get(part):
        # Under a heading such as Time, small whole numbers are more likely seconds.
        if not heading.startswith(("hh", "hour")) and known.max() < (100 if minute == 1 else 1e5):
            return False
        possible &= (known % 1 == 0) & (known % minute < 60) & (known // minute % 100 < 60)
    return bool(possible.mean() > FITTING_SHARE)


def dates(parts: Parts) -> tuple[np.ndarray, list[str]]:
    """Midnight of each row's day, and the columns used. With no month, days count from New Year."""
    used = [parts[part].column for part in ("year", "month", "day") if part in parts]
    year, day = parts["year"].values, parts["day"].values
    if "month" in parts:
        return calendar(year, parts["month"].values, day), used
    first = np.ones(len(year))
    return calendar(year, first, first) + np.round((day - 1) * 86400).astype("m8[s]"), used


def has_clock(parts: Parts) -> bool:
    """Whether a column of numbers gives the hour."""
    return bool({"hour", *_PACKED} & parts.keys())


def refined(stamps: np.ndarray, parts: Parts) -> tuple[np.ndarray, list[str]]:
    """Bare dates with their time of day, or repeated stamps with their milliseconds.

    Also gives the columns that added those.
    """
    finer = [part for part in (*_SECONDS, *_PACKED) if part in parts]
    if not ((has_clock(parts) or "fraction" in parts) and is_whole(stamps, "D")):
        repeated = "milli" in finer and (stamps[1:] == stamps[:-1]).any() and is_whole(stamps, "s")
        finer = ["milli"] if repeated else []
    for part in finer:
        stamps = stamps + np.round(_in_seconds(part, parts[part].values) * 1e6).astype("m8[us]")
    return stamps, [parts[part].column for part in finer]


def _in_seconds(part: str, values: np.ndarray) -> np.ndarray:
    if part in _PACKED:
        hours_and_minutes, seconds = np.divmod(values, _PACKED[part])
        hours, minutes = np.divmod(hours_and_minutes, 100)
        return 3600 * hours + 60 * minutes + seconds
    seconds = values * _SECONDS[part]
    return rounded(seconds, values, 86400) if part == "fraction" else seconds


def is_whole(stamps: np.ndarray, unit: str) -> bool:
    """Whether every stamp is a whole number of days ("D") or seconds ("s")."""
    return bool(((stamps == stamps.astype(f"M8[{unit}]")) | np.isnat(stamps)).all())


def with_parts_named(table: RawTable, context: ReadContext) -> RawTable:
    """A table with no header, with names for any columns that spell a date in numbers.

    The column before the year is then the number or name of the logger or of its array.
    """
    names = list(table.columns)[:LEADING_COLUMNS]
    columns = [as_numbers(table, name, context) for name in names]
    for first in range(min(LEADING_LABELS + 1, len(names))):
        spelled = _spelled_date(columns[first:], columns[first - 1] if first else None)
        if spelled:
            headings = dict(zip(names[first:], spelled, strict=False))
            label = columns[first - 1]
            if first and (label is None or not (np.diff(label) > 0).all() or len(label) == 1):
                headings[names[first - 1]] = "logger id"
            renamed = {headings.get(name, name): column for name, column in table.columns.items()}
            return replace(table, columns=renamed)
    return table


def _spelled_date(columns: list[np.ndarray | None], label: np.ndarray | None) -> list[str]:
    """The parts that these columns start with, if they are whole, in range and in order of time."""
    for following in _UNHEADED:
        spelled = ["year", *following]
        fields = [values for values in columns[: len(spelled)] if values is not None]
        if len(columns) <= len(spelled) or len(fields) < len(spelled):
            continue
        if not all(map(_is_part, fields, spelled)):
            continue
        # The fields as the digits of one number, which rises with time.
        sortable = np.zeros(len(fields[0]))
        for values, part in zip(fields, spelled, strict=True):
            sortable = sortable * (_RANGES[part][1] + 1) + values
        steps = np.diff(sortable[~np.isnan(sortable)])
        if len(steps) and max((steps >= 0).mean(), (steps <= 0).mean()) < FITTING_SHARE:
            continue
        repeated = steps == 0
        if label is not None and len(steps) == len(label) - 1:
            repeated &= np.diff(label) == 0
        if repeated.any() and _is_seconds(columns[len(spelled)]):
            spelled.append("second")
        return spelled
    return []


def _is_part(values: np.ndarray, part: str) -> bool:
    known = values[np.isfinite(values)]
    least, greatest = _RANGES[part]
    possible = (known >= least) & (known <= greatest) & (known % 1 == 0)
    if part == "hhmm":
        possible &= known % 100 < 60
    return bool(len(known) > FITTING_SHARE * len(values) and possible.all())


def _is_seconds(values: np.ndarray | None) -> bool:
    """Whether numbers rise within each minute, as seconds do and a reading under 60 does not."""
    if values is None or not ((values >= 0) & (values < 60)).all():
        return False
    steps = np.diff(values) % 60
    return bool(np.isclose(steps, np.median(steps), atol=1e-3).mean() > 0.5 and np.median(steps))

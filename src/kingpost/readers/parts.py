"""Times that are spread over columns of numbers: year, month, day, hour and so on."""

import re

import numpy as np

from kingpost.readers.epochs import rounded
from kingpost.readers.raw import RawTable
from kingpost.readers.reading import ReadContext
from kingpost.readers.stamps import calendar
from kingpost.readers.values import as_numbers

Parts = dict[str, tuple[str, np.ndarray]]  # the column that holds each part, and its values

CLOCK_HEADING = "time|(uhr)?zeit|tijd|tid|klo|时间|時刻"
# Headings, and the greatest value: HR is also a humidity, and Min the least reading.
_PARTS = {
    "year": ("year|yr|yyyy|yy|jahr|年", 2200),
    "month": ("month|mon|mo|monat|月", 12),
    "day": ("day|dd|dy|tag|日|doy|day.?of.?year|julian.?day|jday", 367),
    "hour": ("hour|hr|hh|stunde|时|時", 24),
    "minute": ("minute|min|mn|分", 59),
    "second": ("second|sec|ss|秒", 61),
    "milli": ("ms|msec|millis|milliseconds?", 999),
    "hhmm": (f"hhmm|hour.?minute|{CLOCK_HEADING}", 2400),
    "hhmmss": (f"hhmmss|{CLOCK_HEADING}", 240000),
    "fraction": (CLOCK_HEADING, 1),  # of a day, as a spreadsheet holds a clock
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1, "milli": 1e-3, "fraction": 86400}
_CLOCKS = {"hhmm": 1, "hhmmss": 100}  # what a minute counts for in a clock with no colons


def find_parts(table: RawTable, context: ReadContext) -> Parts:
    parts: Parts = {}
    for name in list(table.columns)[:10]:
        for part, (pattern, greatest) in _PARTS.items():
            named = part not in parts and re.fullmatch(pattern, name.lower())
            values = as_numbers(table, name, context) if named else None
            if values is not None and len(known := values[~np.isnan(values)]):
                fits = (known >= 0) & (known <= greatest)
                if minute := _CLOCKS.get(part):
                    fits &= (known % 1 == 0) & (known % minute < 60) & (known // minute % 100 < 60)
                    fits &= name.lower().startswith(("hh", "hour")) or known.max() >= (
                        100 if minute == 1 else 1e5
                    )
                if fits.mean() > 0.95:
                    parts[part] = name, np.where(np.abs(values) <= greatest, values, np.nan)
    if "hour" not in parts or "max" in map(str.lower, table.columns):
        parts.pop("minute", None)
    return parts


def dates(parts: Parts) -> tuple[np.ndarray, list[str]]:
    """Midnight of each row's day, and the columns used. With no month, days count from New Year."""
    used = [parts[part][0] for part in ("year", "month", "day") if part in parts]
    year, day = parts["year"][1], parts["day"][1]
    if "month" in parts:
        return calendar(year, parts["month"][1], day), used
    one = np.ones(len(year))
    return calendar(year, one, one) + np.round((day - 1) * 86400).astype("m8[s]"), used


def refined(stamps: np.ndarray, parts: Parts) -> tuple[np.ndarray, list[str]]:
    """Bare dates with their time of day, or repeated stamps with their milliseconds."""
    finer = [part for part in (*_SECONDS, *_CLOCKS) if part in parts]
    if not ({"hour", "fraction", *_CLOCKS} & {*finer} and is_whole(stamps, "D")):
        repeated = "milli" in finer and (stamps[1:] == stamps[:-1]).any() and is_whole(stamps, "s")
        finer = ["milli"] if repeated else []
    for part in finer:
        values = parts[part][1]
        if part in _CLOCKS:
            minutes, seconds = np.divmod(values, _CLOCKS[part])
            seconds += 60 * (minutes - 40 * (minutes // 100))
        else:
            seconds = values * _SECONDS[part]
            seconds = rounded(seconds, values, 86400) if part == "fraction" else seconds
        stamps = stamps + np.round(seconds * 1e6).astype("m8[us]")
    return stamps, [parts[part][0] for part in finer]


def is_whole(stamps: np.ndarray, unit: str) -> bool:
    return bool(((stamps == stamps.astype(f"M8[{unit}]")) | np.isnat(stamps)).all())

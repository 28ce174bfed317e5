"""Times written as numbers: seconds from the start, or a count from some epoch."""

import re
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.read_options import zone
from kingpost.readers.stamps import NOT_A_TIME


class Epoch(NamedTuple):
    """How a number counts time."""

    seconds: float  # In one count.
    start: str
    utc: bool


_EPOCHS = {
    "unix": Epoch(1, "1970-01-01", True),
    "unix-ms": Epoch(1e-3, "1970-01-01", True),
    "unix-us": Epoch(1e-6, "1970-01-01", True),
    "unix-ns": Epoch(1e-9, "1970-01-01", True),
    "excel": Epoch(86400, "1899-12-30", False),
    "matlab": Epoch(86400, "-0001-12-31", False),
    "labview": Epoch(1, "1904-01-01", True),
    "campbell": Epoch(1, "1990-01-01", False),
    "ms since 0000-01-01": Epoch(1e-3, "0000-01-01", False),
}
_SINCE = re.compile(
    r"(?P<unit>[^\W_]+)[ _](?:since|from)[ _](?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"
    r"(?:[ T](?P<clock>\d\d?:[\d:.]*\d))? ?(?P<zone>Z|UTC|GMT)? ?(?P<offset>[+-][\d:]+)?"
)
_NO_FIXED_LENGTH = re.compile(
    r"(?i)years?|yrs?|jahre?|months?|monate?|samples?|ticks?|frames?|cycles?|steps?"
    r"|[x×] ?\d.*|\d.*s"
)
_UNEVEN_ENDING = re.compile("years?|yrs?|months?|samples|ticks|frames|cycles")
_NO_UNIT = re.compile("(?i)rel|abs|elaps|time|zeit|local|utc|gmt|run|test|sim|log|raw|none")
_EARLIEST, _LATEST = np.datetime64("1678-01-01", "us"), np.datetime64("2262-01-01", "us")

# Telling an epoch from the size of a count. All by judgement.
OUR_YEARS = (1975, 2070)
SURELY_UNIX = (2013, 2040)  # Campbell's count of seconds reaches Unix's of 2013 only in the 2030s.
LONGEST_ELAPSED = 1e8  # A larger count with no unit is taken to run from some epoch,
LONGEST_WITH_UNIT = 1e9  # and so is this one with a unit.


def count_times(counts: np.ndarray, form: str) -> tuple[np.ndarray, bool]:
    """Seconds if `form` is a length of time, else stamps; and whether those are in UTC."""
    counts = np.where(np.isfinite(counts), counts, np.nan)
    if length := count_length(form):
        return counts * length, False
    length, start, utc = _epoch(form)
    seconds = counts * length
    if length >= 3600:
        seconds = rounded(seconds, counts, length)
    seconds = np.where(np.abs(seconds) < 1e11, seconds, np.nan)  # More would overflow a stamp.
    whole = np.floor(seconds)
    stamps = start + whole.astype("m8[s]") + np.round((seconds - whole) * 1e6).astype("m8[us]")
    return plausible(stamps), utc


def count_length(form: str) -> float | None:
    """The seconds in one count, if `form` is a unit of time or a period such as `5ms`."""
    try:
        return units.seconds_per(form) or units.duration(form)
    except InputError:
        return None


def plausible(stamps: np.ndarray) -> np.ndarray:
    """The stamps, with NaT for those that pandas cannot hold."""
    return np.where((stamps > _EARLIEST) & (stamps < _LATEST), stamps, NOT_A_TIME)


def _epoch(form: str) -> tuple[float, np.datetime64, bool]:
    """The seconds in one count, the moment counted from, and whether that is in UTC."""
    if known := _EPOCHS.get(form.lower().strip()):
        return known.seconds, np.datetime64(known.start, "us"), known.utc
    since = _SINCE.fullmatch(form.strip())
    if since and (length := units.seconds_per(since["unit"])):
        with suppress(ValueError):
            return length, _start(since), bool(since["zone"] or since["offset"])
    remedy = f"Give a unit (s, ms, h), a pattern (%d/%m/%Y %H:%M) or one of: {', '.join(_EPOCHS)}"
    raise InputError(f"The time format '{form}' is not known", remedy=remedy)


def _start(since: re.Match[str]) -> np.datetime64:
    day = np.datetime64(f"{since['year']}-{since['month']:0>2}-{since['day']:0>2}", "us")
    fields = map(float, (since["clock"] or "0").split(":"))
    seconds = sum(size * field for size, field in zip((3600, 60, 1), fields, strict=False))
    if since["offset"]:
        if (place := zone(since["offset"])) is None:
            raise ValueError(since["offset"])
        seconds -= (place.utcoffset(None) or timedelta()).total_seconds()
    return day + np.timedelta64(round(seconds * 1e6), "us")


def rounded(seconds: np.ndarray, counts: np.ndarray, size: float) -> np.ndarray:
    """Seconds rounded to the second or minute that counts of `size` seconds were cut from.

    A day number cut to four decimals is 9 s coarse: 0.6667 means 16:00, not 16:00:03.
    """
    known = counts[np.isfinite(counts)]
    digits = next((n for n in range(9) if (np.round(known, n) == known).all()), 9)
    slack = min(max(0.51 * size / 10**digits, 1e-3), 30)
    meant = np.round(seconds, 3)
    for grid in (1, 60):
        near = np.round(seconds / grid) * grid
        meant = np.where(np.abs(near - seconds) <= slack, near, meant)
    return meant


def likely_forms(count: float) -> dict[str, pd.Timestamp]:
    """The known epochs from which a count would reach our own times, and the date from each."""
    likely = {}
    for form, epoch in _EPOCHS.items():
        date = pd.Timestamp(count_times(np.array([count]), form)[0][0])
        # A count that is still in its epoch's first year is more likely seconds from the start.
        if max(OUR_YEARS[0], int(epoch.start[:4]) + 1) <= date.year <= OUR_YEARS[1]:
            likely[form] = date
    return likely


def stated_form(heading: str, unit: str) -> str | None:
    """The unit of time, or the "UNIT since DATE", that a column's heading or its unit states."""
    if since := _SINCE.search(f"{unit}|{heading}"):
        return since[0].strip()
    stated = [unit, *re.findall(r"[(\[]([^()\[\]]+)[)\]]", heading)]
    for text in filter(None, stated):
        if units.seconds_per(text):
            return text
        if _NO_FIXED_LENGTH.fullmatch(text) or (units.is_unit(text) and not text.isdigit()):
            remedy = "Give the length of one, as in --time-format 5ms or --time-format 365.25d"
            raise InputError(f"The times are in '{text}', of no known length", remedy=remedy)
    return next((word for word in reversed(_words(heading)) if units.seconds_per(word)), None)


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def evident_form(counts: np.ndarray, heading: str, unit: str) -> str:
    """How a column of numbers counts time, where its heading and size leave no doubt."""
    stated = stated_form(heading, unit)
    if stated and not units.seconds_per(stated):
        return stated
    known = counts[np.isfinite(counts)]
    first = float(known[0]) if len(known) else 0.0
    words = _words(heading)
    likely, says_date = likely_forms(first), bool({"date", "datum"} & set(words))
    for form, date in likely.items():
        recent = SURELY_UNIX[0] <= date.year <= SURELY_UNIX[1]
        is_unix = form.startswith("unix") and ("epoch" in words or recent)
        if is_unix or form.partition("-")[0] in words or (form == "excel" and says_date):
            return form
    if stated and first < LONGEST_WITH_UNIT:
        return stated
    if not (stated or likely or says_date or abs(first) > LONGEST_ELAPSED):
        _refuse_unknown_unit(heading, unit)
        return "s"
    choices = [f"--time-format '{form}' ({date:%Y-%m-%d %H:%M})" for form, date in likely.items()]
    choices = [*(choices or ["--time-format 'UNIT since DATE'"]), f"--time-format {stated or 's'}"]
    problem = f"The times are numbers such as {first:.15g}, counted from a start that is not stated"
    raise InputError(problem, remedy=f"Give {' or '.join(choices)}")


def _refuse_unknown_unit(heading: str, unit: str) -> None:
    """Before numbers are taken for seconds: a lone word where a unit would stand may be one."""
    endings = filter(_UNEVEN_ENDING.fullmatch, _words(heading)[-1:])
    for word in (unit, *re.findall(r"[(\[]([^()\[\]]+)[)\]]", heading), *endings):
        if word.removesuffix(".").isalpha() and not _NO_UNIT.match(word):
            remedy = "Say what it is, as in --time-format s or --time-format d"
            raise InputError(f"The unit of time '{word}' is not known", remedy=remedy)


def agree(stated: str, form: str) -> bool:
    """Whether a time format counts as a file states: in the same unit, and from any same start."""
    if length := count_length(stated):
        return length == (count_length(form) or _epoch(form)[0])
    return not count_length(form) and _epoch(stated)[:2] == _epoch(form)[:2]

"""Times written as numbers: seconds from the start, or a count from some epoch."""

import re

import numpy as np
import pandas as pd

from kingpost import units
from kingpost.errors import InputError
from kingpost.readers.stamps import NOT_A_TIME

# Seconds in one count, the epoch, and whether the count runs in UTC.
_EPOCHS = {
    "unix": (1, "1970-01-01", True),
    "unix-ms": (1e-3, "1970-01-01", True),
    "unix-us": (1e-6, "1970-01-01", True),
    "unix-ns": (1e-9, "1970-01-01", True),
    "excel": (86400, "1899-12-30", False),
    "matlab": (86400, "-0001-12-31", False),
    "labview": (1, "1904-01-01", True),
    "campbell": (1, "1990-01-01", False),
    "ms since 0000-01-01": (1e-3, "0000-01-01", False),
}
_EARLIEST, _LATEST = np.datetime64("1678-01-01", "us"), np.datetime64("2262-01-01", "us")


def count_times(counts: np.ndarray, form: str) -> tuple[np.ndarray, bool]:
    """Seconds if `form` is a unit of time, else stamps; and whether those are in UTC."""
    if size := units.seconds_per(form):
        return counts * size, False
    size, epoch, utc = _epoch(form)
    seconds = counts * size
    if size >= 3600:
        seconds = rounded(seconds, counts, size)
    seconds = np.where(np.abs(seconds) < 1e11, seconds, np.nan)
    whole = np.floor(seconds)
    stamps = epoch + whole.astype("m8[s]") + np.round((seconds - whole) * 1e6).astype("m8[us]")
    return plausible(stamps), utc


def plausible(stamps: np.ndarray) -> np.ndarray:
    return np.where((stamps > _EARLIEST) & (stamps < _LATEST), stamps, NOT_A_TIME)


def _epoch(form: str) -> tuple[float, np.datetime64, bool]:
    since = re.fullmatch(r"(\w+) since (\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?) ?(Z|UTC)?", form.strip())
    named = (units.seconds_per(since[1]), since[2], bool(since[3])) if since else (None, "", False)
    size, epoch, utc = _EPOCHS.get(form.lower().strip(), named)
    try:
        if size:
            return size, np.datetime64(epoch, "us"), utc
    except ValueError:
        pass
    remedy = f"Give a unit (s, ms, h), a pattern (%d/%m/%Y %H:%M) or one of: {', '.join(_EPOCHS)}"
    raise InputError(f"The time format '{form}' is not known", remedy=remedy)


def rounded(seconds: np.ndarray, counts: np.ndarray, size: float) -> np.ndarray:
    """A day number cut to four decimals is 9 s coarse: 0.6667 means 16:00, not 16:00:03."""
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
    dates = {form: pd.Timestamp(count_times(np.array([count]), form)[0][0]) for form in _EPOCHS}
    return {
        form: date
        for form, date in dates.items()
        if (1991 if form == "campbell" else 1975) <= date.year <= 2070
    }


def evident_form(counts: np.ndarray, heading: str, unit: str) -> str:
    """How a column of numbers counts time, where its heading and size leave no doubt."""
    known = counts[np.isfinite(counts)]
    first = float(known[0]) if len(known) else 0.0
    words = re.findall(r"[^\W\d_]+", heading.lower())
    unit = next((word for word in (unit, *words[::-1]) if units.seconds_per(word)), "")
    likely, says_date = likely_forms(first), bool({"date", "datum"} & set(words))
    for form, date in likely.items():
        # Campbell's count of seconds reaches Unix's of 2013 only in the 2030s.
        is_unix = form.startswith("unix") and ("epoch" in words or 2013 <= date.year <= 2040)
        if is_unix or form.partition("-")[0] in words or (form == "excel" and says_date):
            return form
    if (unit and first < 1e9) or not (likely or says_date or abs(first) > 1e8):
        return unit or "s"
    choices = [f"--time-format '{form}' ({date:%Y-%m-%d %H:%M})" for form, date in likely.items()]
    choices = [*(choices or ["--time-format 'UNIT since DATE'"]), f"--time-format {unit or 's'}"]
    problem = f"The times are numbers such as {first:.15g}, counted from a start that is not stated"
    raise InputError(problem, remedy=f"Give {' or '.join(choices)}")

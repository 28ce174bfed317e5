"""Times of day and elapsed times, such as 23:59:30 or 58:00:00, as seconds."""

import re

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.compute as compute

DAY = 86400
# A spreadsheet holds a clock as a share of a day, and shows one past midnight as a date in 1900.
DAY_ZERO = "(1899-12-3[01]|1900-01-01)[ T]"
_FIRST_DATES = r"1899-12-3[01]|1900-\d\d-\d\d"
_CLOCK = re.compile(
    rf"(?:(?P<date>{_FIRST_DATES})[ T]?|(?P<days>\d+)(?: ?days?,? | ?d ?|\.(?=\d+:\d\d:)))?"
    r"(?:(?P<hour>\d{1,5}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[AaPp][Mm])?"
)
_MINUTES_FIRST = re.compile(r"(?i)(?<!h:)(mm:ss|min:s(ec)?)")


def is_clock(text: str) -> bool:
    """Whether a stamp has no date, other than a spreadsheet's first days."""
    return bool(re.match(r"\d{1,5}:\d\d[\d:.,]* ?\D*$", text) or (text and _CLOCK.fullmatch(text)))


def clock_seconds(texts: arrow.Array, heading: str) -> np.ndarray:
    """Seconds from the first midnight; NaN for a text that is no clock.

    A clock that never passes 24 hours has passed midnight wherever it falls by over 12 hours.
    """
    texts = compute.utf8_trim_whitespace(texts)
    # Only seconds have a fraction, so 59:30.5 is in minutes, and starts again each hour.
    fractions = compute.any(compute.match_substring_regex(texts, r"^\d\d?:\d\d[.,]\d+$")).as_py()
    dial = DAY
    if fractions or _MINUTES_FIRST.search(heading):
        dial = 3600
        texts = compute.binary_join_element_wise("0", texts, ":")
    fields = texts.to_pandas().str.extract(f"^{_CLOCK.pattern}$")
    hour = fields["hour"].astype(float)
    hour = hour.where(fields["half"].isna(), hour % 12 + 12 * (fields["half"].str.lower() == "pm"))
    second = fields["second"].str.replace(",", ".").astype(float).fillna(0)
    seconds = 3600 * hour + 60 * fields["minute"].astype(float) + second
    seconds = seconds.mask(fields["date"].notna() & seconds.isna(), 0)
    days = fields["days"].astype(float).fillna(0) + _spreadsheet_days(fields["date"], seconds)
    seconds += DAY * days
    if seconds.max() <= dial:
        seconds += dial * (seconds.ffill().diff() < -dial / 2).cumsum()
    return seconds.to_numpy()


def _spreadsheet_days(dates: pd.Series, seconds: pd.Series) -> pd.Series:
    """The whole days in each time that is shown as a date, and zero in the others."""
    days = (pd.to_datetime(dates, errors="coerce") - pd.Timestamp("1899-12-31")).dt.days
    days += dates >= "1900-03"  # Spreadsheets count a 29 February 1900, which never was.
    if not (dates.isna() & seconds.notna()).any():
        days -= days.min()  # With no bare clocks before them, the first date is the first day.
    return days.fillna(0)

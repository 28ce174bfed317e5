"""Dates in every spelling, as times on the wall with their offsets where they state any."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost.errors import InputError
from kingpost.read_options import Order

_MONTHS = (
    "jan|ene|gen|янв feb|f[ée]v|фев m[aä]r(?!ras)|mrz|mrt|мар a[pbv]r|апр ma[yigj]|mei|ма[йя]"
    " jun|juin|giu|июн jul|juil|lug|июл aug|ago|ao[uû]|авг se[pt]|сен"
    " o[ckut]t|окт nov|ноя d[eéi][czs]|дек"
)
_MONTH_NAMES = [re.compile(rf"(?<![^\W\d_])(?:{stems})[^\W\d_]*") for stems in _MONTHS.split()]
_DAY_OR_MONTH = re.compile(
    "mon|tue|wed|thu|fri|sat|sun|die|mit|don|fre|sam|son|lun|mer|jeu|ven|dim|mie|jue|vie|sab|dom|"
    + _MONTHS.replace(" ", "|")
)
_HALVES = re.compile(r"(?<![a-z])(a\.? ?m|上午|午前|오전)|(?<![a-z])(p\.? ?m|下午|午後|오후)")
# What follows a stamp's first colon. A name before an offset is the offset's, as in GMT+1.
_MINUTES_ON = re.compile(
    r"(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?\s*(?:[ap]\.? ?m\.?)?\s*"
    r"(?:(?P<utc>z|utc|gmt)|[a-z]{1,2}|uhr|uur|hrs|lst|local|[a-z]{3,4}(?=[+-]))?\s*"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?[\]#]?",
    re.ASCII,
)
_REWRITES = (
    (r"^(.*) (\d+:\d\d\S*(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),  # The year after the clock.
    (r"^(\W*\d+(?:[-/.]\d+[-/.]|[-/.]?[A-Za-z]{3}[-/.]?)\d+):", r"\1 "),  # A colon after the date.
    (r"^(\d+:\d\d[\d:.]*(?: [AP]M)?),? (\d+[-/.]\w+[-/.]\d+)$", r"\2 \1"),  # The clock first.
    (r"([+-]\d\d:?\d\d|Z) ?[\[(][A-Z][\w/ ]+[\])]$", r"\1"),  # A zone's name after its offset.
    (r" \(((?:UTC|GMT)[+-][\d:]+)\)$", r" \1"),  # An offset in brackets.
)
# Where the year, month and day stand among a date's three fields.
_PLACES: dict[Order, tuple[int, int, int]] = {
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}
NOT_A_TIME = np.datetime64("NaT", "us")
PIVOT_YEAR = 69  # Two-digit years from here on are in the 1900s, as in POSIX.


class OpenOrder(InputError):
    """Day and month could be either way round, as far as these rows show."""

    orders: list[Order]


class WrongOrder(InputError):
    """These dates cannot be in the order that was stated or is being tried."""


class Stamps(NamedTuple):
    wall: np.ndarray  # As on the clock; NaT where a text is no stamp.
    offsets: np.ndarray | None  # Seconds ahead of UTC; NaN where a stamp states none.
    order: Order | None = None  # Of day and month, where that mattered.


class _Head(NamedTuple):
    """A stamp up to its first colon, or all of one with no colon. NaN if it is no date."""

    first: float = np.nan  # The date's three fields, as written.
    second: float = np.nan
    third: float = np.nan
    settled: float = np.nan  # 1 if those are known to be year, month and day.
    hour: float = np.nan
    seconds: float = np.nan  # Past the hour, in a clock with no colons.
    afternoon: float = np.nan  # 0 for a.m. and 1 for p.m.
    has_hour: float = np.nan


class _Tail(NamedTuple):
    """A stamp after its first colon."""

    seconds: float = np.nan  # Past the hour.
    afternoon: float = np.nan
    offset: float = np.nan


def parse_iso(texts: arrow.Array) -> Stamps | None:
    """The stamps if all are in ISO 8601, either all with an offset or all without."""
    for zone, offsets in ((None, None), ("UTC", np.zeros(len(texts)))):
        with suppress(arrow.ArrowInvalid):
            texts[:1].cast(arrow.timestamp("us", zone))  # Fails before the whole column is tried.
            stamps = texts.cast(arrow.timestamp("us", zone))
            return Stamps(stamps.to_numpy(zero_copy_only=False), offsets)
    return None


def in_usual_order(texts: arrow.Array) -> arrow.Array:
    """Stamps rewritten as date, clock and zone, if the middle one is written otherwise."""
    texts = texts.fill_null("")
    for pattern, plain in _REWRITES:
        if re.search(pattern, texts[len(texts) // 2].as_py()):
            texts = compute.replace_substring_regex(texts, pattern, plain)
    return texts


def parse(texts: arrow.Array, order: Order | None) -> Stamps:
    """Stamps in any spelling, from texts that `in_usual_order` has given."""
    # Split at the first colon, both halves repeat so often that Python can read each one.
    with_colon = compute.binary_join_element_wise(texts, "", ":")
    halves = compute.split_pattern(with_colon, ":", max_splits=1)
    heads, head_of_row = _distinct(compute.list_element(halves, 0), _head)
    tails, tail_of_row = _distinct(compute.list_element(halves, 1), _tail)
    head = dict(zip(_Head._fields, heads.T, strict=True))
    tail = dict(zip(_Tail._fields, tails[tail_of_row].T, strict=True))
    # With no hour before its colon, a stamp lacks a field: 03/12 10:00 is not in 2010.
    clocked = compute.match_substring(texts, ":").to_numpy(zero_copy_only=False)
    heads[head_of_row[clocked & (head["has_hour"][head_of_row] == 0)]] = np.nan

    def example(at: int) -> str:
        return texts[int(np.argmax(head_of_row == at))].as_py().strip()

    days, order = _days(heads[:, :3], head["settled"] == 1, order, example)
    hour = head["hour"][head_of_row]
    afternoon = np.fmax(head["afternoon"][head_of_row], tail["afternoon"])
    hour = np.where(np.isnan(afternoon) | (hour > 12), hour, hour % 12 + 12 * afternoon)
    seconds = 3600 * hour + head["seconds"][head_of_row] + tail["seconds"]
    seconds = np.where(hour <= 24, seconds, np.nan)
    wall = days[head_of_row] + np.round(seconds * 1e6).astype("m8[us]")
    return Stamps(wall, None if np.isnan(tail["offset"]).all() else tail["offset"], order)


def _distinct(
    texts: arrow.Array, read: Callable[[str], _Head | _Tail]
) -> tuple[np.ndarray, np.ndarray]:
    """A row of what `read` gives for each distinct text, and which of them each text is."""
    coded = texts.dictionary_encode()
    spaced = (" ".join(text.split()) for text in coded.dictionary.to_pylist())
    values = [read(text.strip(" \"'").lower()) for text in spaced]
    return np.array(values, float), coded.indices.to_numpy()


def _afternoon(text: str) -> float:
    match = _HALVES.search(text)
    return float(bool(match[2])) if match else np.nan


def _head(text: str) -> _Head:
    compact = r"^(\d{4})(\d\d)(\d\d)(?:[t _-]?(\d\d)(\d\d)?(\d\d)?)?$"
    text = re.sub(compact, r"\1 \2 \3 \4 \5 \6", text)
    fields = re.findall(r"[0-9]+", text)
    month = _named_month(text)
    if month and len(fields) > 1:
        year, day = fields[:2] if len(fields[0]) == 4 else (fields[1], fields[0])
        fields = [year, str(month), day, *fields[2:]]
    elif re.fullmatch(r"\d{4}-\d\d", text):
        fields.append("1")
    is_remark = re.match(r"[a-z]{3}", text) and not _DAY_OR_MONTH.match(text)
    # An offset after a clock with no colons must not be taken for a fraction of a second.
    if len(fields) > 4 and re.search(r"(\+| -)\d+$", text):
        return _Head()
    if is_remark or not 3 <= len(fields) <= 7 or any(len(field) > 4 for field in fields[:6]):
        return _Head()
    hour, minute, second = (float(field) for field in [*fields[3:6], "0", "0", "0"][:3])
    fraction = float(f"0.{fields[6]}") if len(fields) == 7 else 0
    return _Head(
        float(fields[0]),
        float(fields[1]),
        float(fields[2]),
        settled=bool(month) or len(fields[0]) == 4 or "年" in text,
        hour=hour,
        seconds=60 * minute + second + fraction if minute < 60 and second < 61 else np.nan,
        afternoon=_afternoon(text),
        has_hour=len(fields) > 3,
    )


def _named_month(text: str) -> int | None:
    """The number of the last month that is named."""
    # A word before a date in figures is a weekday, though the Spanish "mar" looks like a month.
    if not re.search(r"[^\W\d_]{3}", text) or re.match(r"\D*\d+[-/.]\d+[-/.]\d", text):
        return None
    found = {month: name.search(text) for month, name in enumerate(_MONTH_NAMES, 1)}
    places = {month: match.start() for month, match in found.items() if match}
    return max(places, key=places.__getitem__, default=None)


def _tail(text: str) -> _Tail:
    match = _MINUTES_ON.fullmatch(text.removesuffix(":").strip(' "') or "0")
    if not match or int(match["minute"]) > 59 or int(match["second"] or 0) > 60:
        return _Tail()
    offset = 0.0 if match["utc"] else np.nan
    if match["sign"]:
        size = 3600 * int(match["hours"]) + 60 * int(match["minutes"] or 0)
        offset = -size if match["sign"] == "-" else size
    seconds = 60 * int(match["minute"]) + float(f"{match['second'] or 0}.{match['fraction'] or 0}")
    return _Tail(seconds, _afternoon(text), offset)


def calendar(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Midnight on each day; NaT where there is no such day."""
    year = np.where(year < 100, year + np.where(year < PIVOT_YEAR, 2000, 1900), year)
    valid = (year > 1677) & (year < 2262) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    days = months + np.where(valid, day - 1, 0).astype(int).astype("m8[D]")
    return np.where(valid & (days < months + 1), days.astype("M8[us]"), NOT_A_TIME)


def _days(
    fields: np.ndarray, settled: np.ndarray, order: Order | None, example: Callable[[int], str]
) -> tuple[np.ndarray, Order | None]:
    """Midnight for each row of three fields, in the one order that fits all not yet `settled`."""
    fields = _short_years_placed(fields, settled, order, example)
    certain = calendar(*fields.T)
    ways = {
        way: np.where(settled, certain, calendar(*fields[:, places].T))
        for way, places in _PLACES.items()
    }
    readable = ~settled & np.any([~np.isnat(days) for days in ways.values()], axis=0)
    if not readable.any():
        return ways["day-first"], None
    failures = {way: readable & np.isnat(days) for way, days in ways.items()}
    fits = [way for way in ways if not failures[way].any()]
    first, last = (len(np.unique(fields[readable, at])) for at in (0, 2))
    if first > last and len(fits) > 1 and "year-first" in fits:
        fits.remove("year-first")  # A field that changes more often than the last is no year.
    if order is not None and failures[order].any():
        problem = f"'{example(int(failures[order].argmax()))}' is not a {order} date"
        raise WrongOrder(problem, remedy="Change or leave out --dates")
    if order is None and not fits:
        one, other = (example(int(failures[way].argmax())) for way in ("month-first", "day-first"))
        problem = f"The dates '{one}' and '{other}' put day and month in different orders"
        raise WrongOrder(problem, remedy="Export the file again with one form of date")
    differing = readable & np.any([ways[way] != ways[fits[0]] for way in fits], 0)
    if order is None and differing.any():
        at = int(differing.argmax())
        days = " or ".join(f"{pd.Timestamp(ways[way][at]):%d %B %Y}".lstrip("0") for way in fits)
        remedy = "Say which with " + " or ".join(f"--dates {way}" for way in fits)
        question = OpenOrder(f"The date '{example(at)}' could be {days}", remedy=remedy)
        question.orders = fits
        raise question
    order = order or fits[0]
    _refuse_swapped(ways[order], fields, settled & ~np.isnat(certain))
    return ways[order], order


def _short_years_placed(
    fields: np.ndarray, settled: np.ndarray, order: Order | None, example: Callable[[int], str]
) -> np.ndarray:
    """24-Mar-12 is usually day first, but not if its "year" then changes from row to row."""
    short = settled & (fields[:, 0] < 100)
    if order == "year-first":
        return np.where(short[:, None], fields[:, ::-1], fields)
    years, months, _ = np.count_nonzero(np.diff(fields[short], axis=0), axis=0)
    if order is None and years > 2 * months:
        problem = f"The date '{example(int(short.argmax()))}' may have its year first or last"
        raise InputError(problem, remedy="Say which with --dates year-first or --dates day-first")
    return fields


def _refuse_swapped(days: np.ndarray, fields: np.ndarray, settled: np.ndarray) -> None:
    """A spreadsheet of another country swaps the dates that it can, and leaves the rest as text."""
    if settled.any() and (fields[settled, 2] <= 12).all():
        swapped = np.where(settled, calendar(*fields[:, (0, 2, 1)].T), days)
        jumps = [np.abs(np.diff(way[~np.isnat(way)])).sum() for way in (days, swapped)]
        if jumps[1] < jumps[0]:
            problem = "A spreadsheet has swapped day and month in the dates up to the 12th"
            raise InputError(problem, remedy="Use the logger's own file")

"""Dates in every spelling, as times on the wall with their offsets where they state any."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost.errors import InputError
from kingpost.readers.options import Order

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
_CLOCK = re.compile(
    r"(\d\d?)(?::(\d\d?)(?:[.,:](\d+))?)?\s*(?:[ap]\.? ?m\.?)?\s*"
    r"(?P<name>[a-z]{1,5})?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?[\]#]?",
    re.ASCII,
)
# A year after the clock, a colon between date and clock, the clock first, and Java's zone names.
_REWRITES = (
    (r"^(.*) (\d+:\d\d\S*(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\W*\d+(?:[-/.]\d+[-/.]|[-/.]?[A-Za-z]{3}[-/.]?)\d+):", r"\1 "),
    (r"^(\d+:\d\d[\d:.]*(?: [AP]M)?),? (\d+[-/.]\w+[-/.]\d+)$", r"\2 \1"),
    (r"([+-]\d\d:\d\d|Z)\[[A-Z][\w/]+\]$", r"\1"),
)
_OFFSETS = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2}
_PLACES: dict[Order, tuple[int, int, int]] = {
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}
NOT_A_TIME = np.datetime64("NaT", "us")


class OpenOrder(InputError):
    """Day and month could be either way round, as far as these rows show."""

    orders: list[Order]


class WrongOrder(InputError):
    """These dates cannot be in the order that was stated or is being tried."""


def parse(
    texts: arrow.Array, order: Order | None
) -> tuple[np.ndarray, np.ndarray | None, Order | None]:
    """Each stamp (NaT if it is none), its offset from UTC in seconds, and the order used."""
    for zone, offsets in ((None, None), ("UTC", np.zeros(len(texts)))):
        with suppress(arrow.ArrowInvalid):
            texts[:1].cast(arrow.timestamp("us", zone))
            stamps = texts.cast(arrow.timestamp("us", zone))
            return stamps.to_numpy(zero_copy_only=False), offsets, None
    texts = texts.fill_null("")
    for pattern, plain in _REWRITES:
        if re.search(pattern, texts[len(texts) // 2].as_py()):
            texts = compute.replace_substring_regex(texts, pattern, plain)
    # Split at the first colon, both halves repeat so often that Python can read each one.
    halves = compute.split_pattern(
        compute.binary_join_element_wise(texts, "", ":"), ":", max_splits=1
    )
    tails, tail_of = _distinct(compute.list_element(halves, 1), _tail)
    heads, head_of = _distinct(compute.list_element(halves, 0), _head)
    # With no hour before its colon, a stamp lacks a field: 03/12 10:00 is not in 2010.
    clocked = compute.match_substring(texts, ":").to_numpy(zero_copy_only=False)
    heads[head_of[clocked & (heads[head_of, 7] == 0)]] = np.nan
    days, order = _days(
        heads[:, :3], heads[:, 3] == 1, order, lambda at: _example(texts, head_of, at)
    )
    hour, half = heads[head_of, 4], np.fmax(heads[head_of, 6], tails[tail_of, 1])
    hour = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + 12 * half)
    seconds = np.where(hour <= 24, 3600 * hour + heads[head_of, 5] + tails[tail_of, 0], np.nan)
    offsets = tails[tail_of, 2]
    stamps = days[head_of] + np.round(seconds * 1e6).astype("m8[us]")
    return stamps, None if np.isnan(offsets).all() else offsets, order


def _distinct(
    texts: arrow.Array, read: Callable[[str], list[float]]
) -> tuple[np.ndarray, np.ndarray]:
    coded = texts.dictionary_encode()
    spaced = (" ".join(text.split()) for text in coded.dictionary.to_pylist())
    values = [read(text.strip(" \"'").lower()) for text in spaced]
    return np.array(values, float), coded.indices.to_numpy()


def _example(texts: arrow.Array, head_of: np.ndarray, head: int) -> str:
    return texts[int(np.argmax(head_of == head))].as_py().strip()


def _half(text: str) -> float:
    match = _HALVES.search(text)
    return float(bool(match[2])) if match else np.nan


def _head(text: str) -> list[float]:
    """Three date fields, whether they are known to be year, month, day; hour, seconds, p.m.;
    and whether an hour is written.
    """
    text = re.sub(
        r"^(\d{4})(\d\d)(\d\d)(?:[t _-]?(\d\d)(\d\d)?(\d\d)?)?$", r"\1 \2 \3 \4 \5 \6", text
    )
    fields = re.findall(r"[0-9]+", text)
    # A word before a date in figures is a weekday, though the Spanish "mar" looks like a month.
    worded = re.search(r"[^\W\d_]{3}", text) and not re.match(r"\D*\d+[-/.]\d+[-/.]\d", text)
    months = enumerate(_MONTH_NAMES if worded else (), 1)
    named = [(at, found) for at, name in months if (found := name.search(text))]
    if named and len(fields) > 1:
        month = str(max(named, key=lambda pair: pair[1].start())[0])
        year, day = fields[:2] if len(fields[0]) == 4 else fields[1::-1]
        fields = [year, month, day, *fields[2:]]
    elif re.fullmatch(r"\d{4}-\d\d", text):
        fields.append("1")
    remark = re.match(r"[a-z]{3}", text) and not _DAY_OR_MONTH.match(text)
    if remark or not 3 <= len(fields) <= 7 or any(len(field) > 4 for field in fields[:6]):
        return [np.nan] * 8
    settled = bool(named) or len(fields[0]) == 4 or "年" in text
    hour, minute, second = (float(field) for field in [*fields[3:6], 0, 0, 0][:3])
    seconds = 60 * minute + second + float(f"0.{fields[6]}" if fields[6:] else 0)
    valid = minute < 60 and second < 61
    clock = [hour, seconds if valid else np.nan, _half(text), len(fields) > 3]
    return [*map(float, fields[:3]), settled, *clock]


def _tail(text: str) -> list[float]:
    """Seconds past the hour, whether it is p.m., and the offset."""
    match = _CLOCK.fullmatch(text.removesuffix(":").strip(' "') or "0")
    if not match or int(match[1]) > 59 or int(match[2] or 0) > 60:
        return [np.nan] * 3
    offset = 3600 * _OFFSETS.get(match["name"], np.nan)
    if match["sign"]:
        size = 3600 * int(match["hours"]) + 60 * int(match["minutes"] or 0)
        offset = -size if match["sign"] == "-" else size
    return [60 * int(match[1]) + float(f"{match[2] or 0}.{match[3] or 0}"), _half(text), offset]


def calendar(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Midnight on each day; NaT where there is no such day."""
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    valid = (year > 1677) & (year < 2262) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    days = months + np.where(valid, day - 1, 0).astype(int).astype("m8[D]")
    return np.where(valid & (days < months + 1), days.astype("M8[us]"), NOT_A_TIME)


def _days(
    fields: np.ndarray, settled: np.ndarray, order: Order | None, example: Callable[[int], str]
) -> tuple[np.ndarray, Order | None]:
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
    if (
        order is None
        and (open_ := np.any([ways[way] != ways[fits[0]] for way in fits], 0) & readable).any()
    ):
        at = int(open_.argmax())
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


def to_utc(stamps: np.ndarray, zone: tzinfo) -> np.ndarray:
    """Wall times in a zone, as UTC. The hour that comes twice is told apart by the rows' order."""
    index = pd.DatetimeIndex(stamps)
    # A logger that had yet to put its clock forward meant the hour after.
    shift = pd.Timedelta(hours=1)
    one, other = (
        index.tz_localize(zone, ambiguous=np.full(len(index), summer), nonexistent=shift)
        .tz_convert(None)
        .as_unit("us")
        .to_numpy()
        for summer in (True, False)
    )
    early, late = np.minimum(one, other), np.maximum(one, other)
    twice = np.flatnonzero(early < late)
    known = stamps[~np.isnat(stamps)]
    newest_first = (np.diff(known) < np.timedelta64(0)).sum() > len(known) / 2
    for night in np.unique(stamps[twice].astype("M8[D]")):
        rows = twice[stamps[twice].astype("M8[D]") == night][:: -1 if newest_first else 1]
        steps = np.diff(stamps[rows]).astype(int)
        # Stamps repeat in any case where several readings share each, so look for a step back.
        back = np.flatnonzero(steps < 0 if steps.any() else steps == 0)
        if len(back):
            early[rows[back[0] + 1 :]] = late[rows[back[0] + 1 :]]
    return early

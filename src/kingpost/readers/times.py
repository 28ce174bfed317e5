"""Which columns of a table tell the time, and the time that they tell."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost import units
from kingpost.errors import InputError, UnreadableFile, blaming
from kingpost.names import match_name
from kingpost.readers import epochs, parts, stamps
from kingpost.readers.layout import names_time
from kingpost.readers.options import zone
from kingpost.readers.raw import RawTable, is_numeric, is_text
from kingpost.readers.reading import ReadContext
from kingpost.readers.values import as_numbers
from kingpost.tables import cells

CLOCK = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([AaPp][Mm])?")
_DAY_ZERO = "(1899-12-3[01]|1900-01-01)[ T]"  # the date that spreadsheets give a bare clock
_LOOSE_CLOCK = re.compile(rf"{_DAY_ZERO}|\d\d?(\.\d\d\.\d\d$|[h时時]\d| ?[AaPp][Mm]$)")
_HANDLING = re.compile("created|upload|receiv|insert|modif|updated|export|server")
_NOT_TIME = re.compile("time.?(zone|step)|dt$|data$")
Times = tuple[np.ndarray, np.ndarray | None, list[str]]  # stamps or seconds, offsets, columns used


def time_column(table: RawTable, context: ReadContext) -> str | None:
    if (asked := context.options.time_column) is not None:
        numbered = dict(enumerate(table.columns, 1))
        by_number = numbered.get(int(asked)) if re.fullmatch("[0-9]+", asked) else None
        return by_number if by_number and asked not in table.columns else find(asked, table)
    if table.verbatim:
        return "time"
    shapes = {name: _shape(column) for name, column in table.columns.items()}
    dated = [name for name in shapes if shapes[name] == "date"]
    dated.sort(key=lambda name: bool(_HANDLING.search(name.lower())))
    clocks = [name for name in shapes if shapes[name] == "clock"]
    # A date of installation or export, the same in every row, is not the time of the reading.
    varied = [name for name in dated[:8] if len(table.columns[name][:5000].unique()) > 1]
    if dated:
        return (varied if varied and not clocks else dated)[0]
    if {"year", "day"} <= (split := parts.find_parts(table, context)).keys():
        return split["year"][0]
    named = [name for name in shapes if names_time(name) and not _NOT_TIME.match(name.lower())]
    named = [name for name in named if name == "time" or _advances(table.columns[name])]
    return next(iter(clocks or named), None)


def _advances(column: arrow.Array) -> bool:
    """A channel can have a time's name, such as TS for a thermistor, but not a time's habits."""
    steps = np.diff(column[:500].drop_null().to_numpy()) if is_numeric(column) else np.empty(0)
    return len(steps) < 8 or min((steps < 0).mean(), (steps > 0).mean()) < 0.25


def find(name: str, table: RawTable) -> str:
    """The column that an option names."""
    try:
        return match_name(name, list(table.columns), "column")
    except InputError as error:
        raise UnreadableFile(error.problem, file=table.origin, remedy=error.remedy) from error


def _shape(column: arrow.Array) -> str:
    if arrow.types.is_timestamp(column.type) or arrow.types.is_date(column.type):
        return "date"
    if not is_text(column):
        return "other"
    sample = [text.strip(' "') for text in column[:2000].drop_null()[:40].to_pylist()]
    marked = [text for text in sample if cells.kind(text) == "stamp"]
    if 3 * len(marked) <= sum(cells.kind(text) not in ("empty", "missing") for text in sample):
        return "other"
    return (
        "clock" if all(re.match(r"\d{1,4}:\d\d[\d:.,]* ?\D*$", text) for text in marked) else "date"
    )


def sections(table: RawTable, context: ReadContext) -> list[RawTable]:
    """The table cut before each further time column, where every channel brings its own."""
    first, names = time_column(table, context), list(table.columns)
    if first is None or context.options.time_column or table.verbatim:
        return [table]
    # catman heads its columns of seconds "Time 1 - fast rate", "Time 2 - slow rate" and so on.
    words = 1 if is_numeric(table.columns[first]) else None
    stems = {
        name: re.findall(r"[^\W\d_]+", name.lower())[:words] for name in names if names_time(name)
    }
    starts = [
        at
        for at, name in enumerate(names)
        if stems.get(name) == stems.get(first, ()) and _advances(table.columns[name])
    ]
    if len(starts) < 2 or min(np.diff([*starts, len(names)])) < 2:
        return [table]
    cuts = zip([0, *starts[1:]], [*starts[1:], len(names)], strict=True)
    return [
        replace(table, columns={name: table.columns[name] for name in names[a:b]}) for a, b in cuts
    ]


def read_times(table: RawTable, context: ReadContext) -> Times:
    """Each row's stamp or seconds (NaT or NaN if it has none), its offset, and the columns used."""
    rate, name = context.options.rate, time_column(table, context)
    if name is None and rate:
        context.decide(table.origin, f"the rows are taken at {rate:g} Hz")
        # In a single column, an occasional empty line is a missing reading and keeps its place.
        lines = table.rows - table.rows[0]
        spaced = len(table.columns) == 1 and lines[-1] < 1.5 * len(lines)
        return (lines if spaced else np.arange(len(lines))) / rate, None, []
    name = name or _unnamed_time(table, context)
    with blaming(table.origin, f"column '{name}'"):
        (times, offsets, used), how = _times(table, name, context)
    context.decide(table.origin, f"the time is in {' and '.join(map(repr, used))}{how}")
    return _at_rate(times, rate, table, context) if rate else times, offsets, used


def _unnamed_time(table: RawTable, context: ReadContext) -> str:
    name = next(iter(table.columns), "")
    counts = as_numbers(table, name, context) if name else None
    known = np.empty(0) if counts is None else counts[np.isfinite(counts)]
    steps = np.diff(known)
    if name and (context.options.time_format or table.time_format):
        return name
    remedy = "Name it with --time-column, or give the sampling rate in Hz, as in --rate 100"
    if len(steps) > 1 and (steps > 0).all() and len(table.columns) > 1:
        even = np.ptp(steps) < 0.3 * steps.mean() and steps.mean() != 1
        timelike = units.seconds_per(name) or units.seconds_per(table.units.get(name, ""))
        if epochs.likely_forms(known[0]) or timelike or (even and name in ("column_1", "T")):
            return name
        remedy = f"If '{name}' is the time, give --time-column '{name}'; else give --rate"
    raise UnreadableFile("No column of times was found", file=table.origin, remedy=remedy)


def _times(table: RawTable, name: str, context: ReadContext) -> tuple[Times, str]:
    """The times, and how they were read."""
    column, form = table.columns[name], context.options.time_format or table.time_format or ""
    split = {} if table.verbatim else parts.find_parts(table, context)
    shape, patterned = _shape(column), "%" in form
    used = [name]
    if "day" in split and split.get("year", [None])[0] == name and not form:
        days, used = parts.dates(split)
        column, shape = arrow.array(days), "date"
    if shape == "date" and not is_text(column):
        zoned = getattr(column.type, "tz", None)
        wall = column.cast(arrow.timestamp("us", zoned), safe=False).to_numpy(zero_copy_only=False)
        if zoned or not parts.is_whole(wall, "D"):
            return (epochs.plausible(wall), np.zeros(len(wall)) if zoned else None, used), ""
        column = arrow.array(wall.astype("M8[D]")).cast(arrow.string())
    if shape == "clock" and not patterned:
        if re.search("(?<!h:)mm:ss", name.lower()):
            column = compute.binary_join_element_wise(
                "0", compute.utf8_trim_whitespace(column), ":"
            )
        return (_clock_seconds(column), None, used), ", as seconds from the first midnight"
    counts = as_numbers(table, name, context) if shape == "other" and not patterned else None
    if counts is not None and (form or not _is_compact(counts)):
        form = form or epochs.evident_form(counts, name, table.units.get(name, ""))
        context.applied.add("time_format")
        times, utc = epochs.count_times(counts, form)
        times, finer = parts.refined(times, split) if times.dtype.kind == "M" else (times, [])
        return (
            times,
            np.zeros(len(times)) if utc else None,
            used + finer,
        ), f", counted in '{form}'"
    if is_numeric(column):
        column = column.cast(arrow.int64(), safe=False)
    if not is_text(column) and not is_numeric(column):
        raise InputError(f"A {column.type} is not a time", remedy="Give another --time-column")
    texts, clocks = _with_clock(column.cast(arrow.string()), name, table)
    if patterned:
        context.applied.add("time_format")
        return (*_by_pattern(texts, form), used + clocks), f", as {form}"
    wall, offsets, order = stamps.parse(texts, context.order)
    context.applied |= {"dates"} if order else set()
    split.pop("fraction", None)  # Beside a written date, such small numbers are seconds.
    wall, finer = parts.refined(wall, split)
    return (epochs.plausible(wall), offsets, used + clocks + finer), f", {order}" if order else ""


def _is_compact(counts: np.ndarray) -> bool:
    """Whether the numbers are dates such as 20240131 or 20240131103000."""
    known = counts[np.isfinite(counts)]
    pattern = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?"
    sample = known[:: max(len(known) // 50, 1)]
    return len(known) > 0 and all(re.fullmatch(pattern, f"{count:.15g}") for count in sample)


def _with_clock(texts: arrow.Array, name: str, table: RawTable) -> tuple[arrow.Array, list[str]]:
    """Dates joined to the clock, and to an a.m. or p.m., that stand in columns of their own."""
    sample = texts[:2000].drop_null()[:40].to_pylist()
    clocks = [other for other in table.columns if other != name and _is_clock(other, table)]
    if not clocks or any(re.search(r":\d", text.replace("00:00:00", "")) for text in sample):
        return texts, []
    names = list(table.columns)
    clock = min(clocks, key=lambda other: abs(names.index(other) - names.index(name) - 0.1))
    halves = [
        other
        for other in names[names.index(clock) + 1 :][:1]
        if is_text(table.columns[other])
        and str(table.columns[other][0]).strip().upper() in ("AM", "PM")
    ]
    # Spreadsheets write the date once a day, and some add a midnight to it.
    days = compute.fill_null_forward(compute.replace_substring(texts, " 00:00:00", ""))
    rest = [table.columns[other] for other in (clock, *halves)]
    rest[0] = compute.replace_substring_regex(rest[0], f"^{_DAY_ZERO}", "")
    return compute.binary_join_element_wise(days, *rest, " "), [clock, *halves]


def _is_clock(name: str, table: RawTable) -> bool:
    column = table.columns[name]
    headed = is_text(column) and re.fullmatch(parts.CLOCK_HEADING, name.lower())
    sample = column[:40].drop_null().to_pylist() if headed else []
    return (
        2 * sum(bool(_LOOSE_CLOCK.match(text)) for text in sample) > len(sample)
        or _shape(column) == "clock"
    )


def _by_pattern(texts: arrow.Array, pattern: str) -> tuple[np.ndarray, np.ndarray | None]:
    zoned = "%z" in pattern.lower()
    try:
        times = pd.to_datetime(
            texts.to_pandas().str.strip(), format=pattern, errors="coerce", utc=True
        )
    except (ValueError, re.error) as error:
        raise InputError(f"The time format is not valid: {error}", remedy="Correct it") from error
    wall = times.dt.tz_localize(None).dt.as_unit("us").to_numpy()
    return epochs.plausible(wall), np.zeros(len(wall)) if zoned else None


def _clock_seconds(texts: arrow.Array) -> np.ndarray:
    fields = texts.to_pandas().str.strip().str.extract(f"^{CLOCK.pattern}$")
    hour, minute = fields[0].astype(float), fields[1].astype(float)
    hour = hour.where(fields[3].isna(), hour % 12 + 12 * (fields[3].str.lower() == "pm"))
    seconds = 3600 * hour + 60 * minute + fields[2].str.replace(",", ".").astype(float).fillna(0)
    return (seconds + 86400 * (seconds.ffill().diff() < -43200).cumsum()).to_numpy()


def _at_rate(times: np.ndarray, rate: float, table: RawTable, context: ReadContext) -> np.ndarray:
    """Even times from the first, for stamps that are too coarse to tell the rows apart."""
    known = np.flatnonzero(~pd.isna(times))
    if not len(known):
        return times
    elapsed, span = np.arange(len(known)) / rate, times[known[-1]] - times[known[0]]
    dated = times.dtype.kind == "M"
    span = span / np.timedelta64(1, "s") if dated else span
    coarseness = span / max(len(np.unique(times[known])) - 1, 1) if span else 60
    if abs(span - elapsed[-1]) > 1.5 * coarseness + 1e-3 * span:
        problem = (
            f"At {rate:g} Hz the rows last {elapsed[-1]:g} s, but their own times last {span:g} s"
        )
        raise InputError(problem, file=table.origin, remedy="Correct or leave out --rate")
    times = times.copy()
    times[known] = times[known[0]] + (
        np.round(elapsed * 1e6).astype("m8[us]") if dated else elapsed
    )
    context.decide(table.origin, f"the rows are spaced evenly at {rate:g} Hz")
    return times


def as_index(
    times: np.ndarray,
    offsets: np.ndarray | None,
    stated: str | None,
    key: str,
    context: ReadContext,
) -> pd.Index:
    """Times as an index, in UTC if their zone is known. `key` names the rows they continue."""
    if times.dtype.kind != "M":
        return pd.Index(times, float, name="time")
    times, name = times.astype("M8[us]", copy=False), context.options.timezone or stated
    if offsets is None and name is None:
        return pd.DatetimeIndex(times, name="time")
    bare = np.ones(len(times), bool) if offsets is None else np.isnan(offsets)
    utc = times.copy() if offsets is None else times - offsets.astype("m8[s]")
    if bare.any():
        if name is None or (place := zone(name)) is None:
            raise InputError(
                "Only some stamps state their zone", remedy="Give the others' with --timezone"
            )
        context.applied.add("timezone")
        before = context.last_stamps.get(key, times[:0])
        utc[bare] = stamps.to_utc(np.concatenate([before, times[bare]]), place)[len(before) :]
        context.last_stamps[key] = times[bare][-8000:]
    return pd.DatetimeIndex(utc, name="time").tz_localize("UTC")


def stated_zone(table: RawTable, used: list[str]) -> str | None:
    """The zone in the time's heading, as in `Date Time, GMT-05:00`, or in the lines above it."""
    heading = " ".join(f"{name} {table.units.get(name, '')}" for name in used)
    match = re.search(r"(?<![A-Z])(UTC|GMT)( ?[+-][\d:]+)?|[A-Z][A-Z]+/[A-Z_]{4,}", heading.upper())
    return match[0] if match and zone(match[0]) else table.zone


def is_time(column: arrow.Array) -> bool:
    return _shape(column) != "other"

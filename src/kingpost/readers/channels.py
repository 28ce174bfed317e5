"""From a table to channels: wide or long, without its counters, statuses and remarks."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import units
from kingpost.errors import InputError, UnreadableFile, blaming
from kingpost.names import bare_name
from kingpost.readers import merging, times
from kingpost.readers.codes import blank_codes
from kingpost.readers.raw import RawTable, is_text
from kingpost.readers.reading import ReadContext
from kingpost.readers.values import as_numbers
from kingpost.tables.cells import tidy
from kingpost.words import listed

Columns = dict[str, np.ndarray | None]  # None for a column of words
MOST_CHANNELS = 20_000
_SENSOR = (
    "sensor|channel|gauge|gage|instrument|device|node|logger|station|point|pier|location|tag|series"
    "|signal|parameter|variable|quantity|measurand|metric|measurement|kanal|messstelle|capteur"
    "|датчик|测点|传感器|通道|測点"
)
_ROLES = {
    "counter": r"(record|rec|row|line|scan|sample|seq|sequence|serial)?"
    r"( ?(no|nr|num|number|id|index|counter))?|unnamed \d+|序号",
    "status": r"(.* )?(status|flags?|quality|qc|qa|state|valid|error code|状态)( .*)?",
    "label": rf"({_SENSOR}) ?(id|no|nr|number|name|code|编号|名称)",
    "key": _SENSOR,
    "unit": "(eng(ineering)? )?units?( of measure(ment)?)?|uom|einheit|unit[éà]|unidade?|单位",
    "value": "values?|val|readings?|result|data|(mess)?wert|valeur|valor|数值|测值|值|значение",
    "remark": "remarks?|comments?|notes?|operator|observer|weather|备注",
}


class LabelVaries(Exception):
    """A column that named one sensor in the earlier rows names another here."""

    def __init__(self, column: str) -> None:
        super().__init__(column)
        self.column = column


@lru_cache(65536)
def _role(heading: str) -> str:
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", units.split_unit(heading)[0])
    name = re.sub(r"[\W_]+", " ", re.sub("[#№]", " no", name)).strip().lower() or heading
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "")


def frames_of(whole: RawTable, context: ReadContext) -> Iterator[pd.DataFrame]:
    """The readings as frames of channels, in the order of the file's rows."""
    if not len(whole.rows):
        time = times.time_column(whole, context)
        names = [name for name in whole.columns if name != time and _role(name) != "counter"]
        context.decide(whole.origin, "there is a header but no rows")
        frame = pd.DataFrame(index=pd.DatetimeIndex([], name="time"), columns=names, dtype=float)
        yield context.conform(whole.origin, frame, whole.units, {})
        return
    for table in times.sections(whole, context):
        yield from _frames(table, context)


def _frames(table: RawTable, context: ReadContext) -> Iterator[pd.DataFrame]:
    when, offsets, used = times.read_times(table, context)
    timed = ~np.isnat(when) if when.dtype.kind == "M" else np.abs(when) < 1e15
    columns = {
        name: as_numbers(table, name, context, timed) for name in table.columns if name not in used
    }
    _forget_filled(columns, context)
    keys = _keys(table, columns, when, timed, context)
    unit = next(
        (name for name in columns if keys and _role(name) == "unit" and columns[name] is None), None
    )
    if not keys:
        _take_units_beside(table, columns, timed, context)
    names = _channels(table, {n: v for n, v in columns.items() if n not in (*keys, unit)}, context)
    values = np.array([columns[name] for name in names])
    if not used:
        filled = np.flatnonzero(~np.isnan(values).all(axis=0))
        timed &= np.arange(len(when)) <= filled.max(initial=-1)
    elif not timed.all():
        _set_aside_untimed(table, used[0], timed, values, context)
    if context.dated_only and when.dtype.kind != "M":
        problem = "Its times are in seconds, and the other files have dates"
        raise UnreadableFile(problem, file=table.origin, remedy="Read it by itself")
    zone = times.stated_zone(table, used)
    if when.dtype.kind == "M":
        context.decide(
            table.origin, _zone_note(offsets is not None, context.options.timezone or zone)
        )
    groups = list(_groups(table, keys, unit, timed, context))
    if len(groups) * values.size > merging.MOST_CELLS:
        merging.refuse_size(len(groups) * len(names) * len(np.unique(when)), table.origin)
    for label, stated, rows in groups:
        named = [
            f"{table.prefix}.{name}" if table.prefix else name for name in _names(label, names)
        ]
        part = values[:, rows]
        shift = None if offsets is None else offsets[rows]
        with blaming(table.origin):
            index = times.as_index(when[rows], shift, zone, f"{table.origin} {named[:1]}", context)
        over_range = {}
        if not table.verbatim or context.options.missing:
            over_range = blank_codes(part, named, index, context)
        headed = [table.units.get(name, "") for name in names]
        # Among several columns of readings, one that states its own unit keeps it.
        own = [unit or stated for unit in headed] if len(names) > 1 else [stated or headed[0]]
        found = dict(zip(named, own, strict=True))
        frame = pd.DataFrame(part.T, index, named, copy=False)
        yield context.conform(table.origin, frame, found, over_range)


def _zone_note(stated: bool, zone: str | None) -> str:
    if not stated and not zone:
        return "the stamps have no zone and stay as written"
    return f"the stamps {'state their zone' if stated else f'are in {zone}'}; times are put in UTC"


def _forget_filled(columns: Columns, context: ReadContext) -> None:
    """What `fill` estimated must never come back as a measurement."""
    for flag in [name for name in columns if name.endswith(" [filled]")]:
        values, filled = columns.get(name := flag.removesuffix(" [filled]")), columns[flag]
        if values is not None and filled is not None:
            columns[name] = np.where(filled > 0, np.nan, values)
            context.count("Filled values, set aside as not measured", name, (filled > 0).sum())
            for part in ("filled", "lower", "upper"):
                columns.pop(f"{name} [{part}]", None)


def _take_units_beside(
    table: RawTable, columns: Columns, timed: np.ndarray, context: ReadContext
) -> None:
    """A column of units belongs to the readings on its left, and may change part way."""
    for name, beside in list(pairwise(columns)):
        headed = _role(beside) == "unit" or re.search(r"(?i)[\W_\d]units?$|^units?[\W_\d]", beside)
        if not headed or not is_text(table.columns[beside]) or columns[beside] is not None:
            continue
        if (values := columns.get(name)) is None:
            continue
        codes, labels = _labels(table.columns[beside])
        found = {code: labels[code] for code in pd.unique(codes[timed & ~np.isnan(values)])}
        table.units[name] = first = table.units.get(name) or next(filter(None, found.values()), "")
        for code, unit in found.items():
            if unit and unit != first:
                with blaming(table.origin, f"column '{beside}'"):
                    values = np.where(codes == code, units.convert(values, unit, first), values)
                context.decide(table.origin, f"'{name}' is converted from {unit} to {first}")
        context.decide(table.origin, f"the unit of '{name}' is in '{beside}'")
        columns[name] = values
        del columns[beside]


def _names(label: str, names: list[str]) -> list[str]:
    if not label:
        # The record's own time has this name in every file that is written.
        return ["time #2" if name == "time" else name for name in names]
    return [label if len(names) == 1 else f"{label}.{name}" for name in names]


def _channels(table: RawTable, columns: Columns, context: ReadContext) -> list[str]:
    wanted = set(map(bare_name, columns if table.verbatim else context.wanted))
    kept, aside = [], {}
    for name, values in columns.items():
        role, unnamed = _role(name), name.startswith("column_")
        if values is None:
            aside[name] = "holds no readings"
        elif unnamed and np.isnan(values).all():
            continue
        elif (role or unnamed) and bare_name(name) not in wanted and _is_bookkeeping(role, values):
            aside[name] = (
                f"is a {role or 'counter'}, not a reading (name it with --channel to keep it)"
            )
        else:
            kept.append(name)
    for name, reason in aside.items():
        context.decide(table.origin, f"set aside the column '{name}', which {reason}")
    if not kept:
        problem = f"No column holds readings ({listed(table.columns, most=6)})"
        raise UnreadableFile(
            problem, file=table.origin, remedy="Check that this is a logger's file"
        )
    return kept


def _is_bookkeeping(role: str, values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    if role in ("key", "value") or (known != np.round(known)).any():
        return False
    if role in ("remark", "unit"):
        return not len(known)
    return bool(role) or (len(known) > 2 and bool((np.diff(known) == 1).all()))


def _set_aside_untimed(
    table: RawTable, name: str, timed: np.ndarray, values: np.ndarray, context: ReadContext
) -> None:
    column, valued = table.columns[name], ~np.isnan(values).all(axis=0)
    written = ~timed & column.is_valid().to_numpy(zero_copy_only=False)
    _refuse_new_header(table, name, np.flatnonzero(~timed & ~valued))
    example = tidy(str(column[int(written.argmax())]))[:40] if written.any() else ""
    # A few rows of totals under a short table are no reason to doubt its times.
    if (valued & ~timed).sum() > max(timed.sum(), 8 * timed.any()):
        place = f"row {table.rows[(written if example else ~timed).argmax()]}, column '{name}'"
        problem = f"'{example}' is not a time" if example else "The time is empty"
        remedy = "Give its pattern, as in --time-format '%d/%m/%Y %H:%M', or another --time-column"
        raise InputError(problem, file=table.origin, place=place, remedy=remedy)
    context.set_aside(table.origin, f"no valid time (such as '{example}')", table.rows[written])
    context.set_aside(table.origin, "the time is empty", table.rows[valued & ~timed & ~written])


def _refuse_new_header(table: RawTable, time: str, rows: np.ndarray) -> None:
    """Files joined end to end repeat their header, which must not have changed."""
    for row in rows[:1000].tolist():
        heads = tidy(str(table.columns[time][row])).strip('"').casefold() == time.casefold()
        for name, column in table.columns.items():
            cell = tidy(str(column[row].as_py() or "")).strip('"')
            old, new = table.units.get(name, ""), cell.strip("[]()")
            renamed = heads and not _words(cell) <= _words(name)
            differs = old and units.is_unit(new) and units.canonical(new) != units.canonical(old)
            if renamed or (differs and units.convertible(new, old)):
                problem = f"The column '{name}' becomes '{cell}' here"
                place, remedy = f"row {table.rows[row]}", "Split the file in two"
                raise InputError(problem, file=table.origin, place=place, remedy=remedy)


def _words(heading: str) -> set[str]:
    return set(re.findall(r"\w+", heading.casefold()))


def _labels(column: arrow.Array) -> tuple[np.ndarray, list[str]]:
    """A code for each row's label, and the labels. An empty cell has the label ''."""
    coded = column.cast(arrow.string()).fill_null("").dictionary_encode()
    codes, labels = pd.factorize(
        np.array([tidy(text).strip('"') for text in coded.dictionary.to_pylist()], object)
    )
    return codes[coded.indices.to_numpy()], list(labels)


def _keys(
    table: RawTable, columns: Columns, when: np.ndarray, timed: np.ndarray, context: ReadContext
) -> list[str]:
    """The columns that say which sensor each row of a long table is from."""
    if context.options.by:
        return [times.find(name, table) for name in context.options.by]
    if table.verbatim or not timed.any():
        return []
    keys: list[str] = []
    group = np.zeros(timed.sum(), int)
    anonymous = any(_role(name) == "value" for name in columns)
    for name in (name for name in columns if _may_label(name, columns[name], table)):
        codes, labels = _labels(table.columns[name])
        finer = pd.factorize(group * len(labels) + codes[timed])[0]
        worded, label = columns[name] is None, labels[codes[timed][0]]
        named = _role(name) == "label" or (_role(name) == "key" and worded)
        named |= (
            anonymous and worded and name.lower().strip("_") in ("name", "id", "label", "field")
        )
        if finer.max() > group.max():
            is_key = named or _interleaves(when[timed], group, finer, worded)
        else:
            is_key = named and anonymous and not keys and label != ""
        if named and not keys and name not in context.keys:
            # One station's name throughout is left out of its channels' names, until another comes.
            seen = "" if is_key else label
            if context.constants.setdefault(name, seen) != seen:
                raise LabelVaries(name)
        if is_key or name in context.keys:
            keys, group = [*keys, name], finer
    return keys


def _may_label(name: str, values: np.ndarray | None, table: RawTable) -> bool:
    role, column = _role(name), table.columns[name]
    if values is None:
        fits = (
            role in ("", "key", "label", "counter")
            and is_text(column)
            and not times.is_time(column)
        )
    else:
        numbered = role in ("key", "label") or name.lower() == "id"
        fits = numbered and _is_bookkeeping("label", values)
    return fits and len(column[:50_000].unique()) <= min(MOST_CHANNELS, max(0.9 * len(column), 50))


def _interleaves(when: np.ndarray, group: np.ndarray, finer: np.ndarray, worded: bool) -> bool:
    """Whether rows of different labels share their times, or take turns."""
    order = np.lexsort((finer, when, group))
    changes, shared = np.diff(finer[order]) != 0, np.diff(when[order]).astype(float) == 0
    take_turns = worded and len(finer) > max(20, 2 * finer.max()) and changes.mean() > 0.97
    return bool((changes & shared).mean() > 0.2 or take_turns)


def _groups(
    table: RawTable, keys: list[str], unit: str | None, timed: np.ndarray, context: ReadContext
) -> Iterator[tuple[str, str, np.ndarray | slice]]:
    """Each sensor's label, unit and rows."""
    if not keys:
        yield "", "", slice(None) if timed.all() else timed
        return
    each = " and ".join(map(repr, keys))
    context.decide(table.origin, f"the table is long, with a channel for each {each}")
    coded = [_labels(table.columns[name]) for name in (*keys, *filter(None, [unit]))]
    rows = np.flatnonzero(timed)
    groups = pd.DataFrame({at: codes[rows] for at, (codes, _) in enumerate(coded)}).groupby(
        list(range(len(coded))), sort=False
    )
    if groups.ngroups > MOST_CHANNELS:
        problem = f"'{keys[0]}' names over {MOST_CHANNELS:,} sensors"
        raise InputError(problem, file=table.origin, remedy="Name the right column with --by")
    for members in sorted(groups.indices.values(), key=lambda members: members[0]):
        words = [labels[codes[rows[members[0]]]] for codes, labels in coded]
        if label := ".".join(filter(None, words[: len(keys)])):
            yield "time #2" if label == "time" else label, words[-1] if unit else "", rows[members]
        else:
            context.set_aside(table.origin, f"no {keys[0]} is named", table.rows[rows[members]])

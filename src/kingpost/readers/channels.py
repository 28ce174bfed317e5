"""From a table to channels: wide or long, without its counters, statuses and remarks."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.compute as compute

from kingpost import units
from kingpost.errors import InputError
from kingpost.readers import times
from kingpost.readers.reading import Reading, Table, listed
from kingpost.readers.values import as_numbers, blank_codes, is_numeric, is_text
from kingpost.tables.cells import tidy

MOST_CHANNELS = 20_000
_SENSOR = (
    "sensor|channel|gauge|gage|instrument|device|node|logger|station|point|pier|location|tag|series"
    "|signal|parameter|variable|quantity|measurand|metric|measurement|kanal|messstelle|capteur"
    "|датчик|测点|传感器|通道|測点"
)
_ROLES = {
    "counter": r"(record|rec|row|line|scan|sample|seq|sequence|serial)?( ?(no|nr|num|number|id|index|count(er)?))?|unnamed \d+|序号",
    "status": r"(.* )?(status|flags?|quality|qc|qa|state|valid|error code|状态)( .*)?",
    "label": rf"({_SENSOR}) ?(id|no|nr|number|name|code|编号|名称)",
    "key": _SENSOR,
    "unit": "units?|uom|einheit|单位",
    "value": "values?|val|readings?|result|data|(mess)?wert|valeur|valor|数值|测值|值|значение",
    "remark": "remarks?|comments?|notes?|operator|observer|weather|备注",
}


class Varies(Exception):
    """A column that named one sensor in the earlier rows names another here."""


@lru_cache(65536)
def _role(heading: str) -> str:
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", units.split_unit(heading)[0])
    name = re.sub(r"[\W_]+", " ", name).strip().lower()
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "")


def frames_of(whole: Table, reading: Reading) -> Iterator[pd.DataFrame]:
    """The readings as frames of channels, in the order of the file's rows."""
    if not len(whole.rows):
        names = [name for name in whole.columns if _role(name) != "counter"]
        names.remove(time) if (time := times.time_column(whole, reading)) in names else None
        reading.decide(whole.origin, "there is a header but no rows")
        frame = pd.DataFrame(index=pd.DatetimeIndex([], name="time"), columns=names, dtype=float)
        yield reading.conform(whole.origin, frame, whole.units)
        return
    for table in times.sections(whole, reading):
        yield from _frames(table, reading)


def _frames(table: Table, reading: Reading) -> Iterator[pd.DataFrame]:
    when, offsets, used = times.read_times(table, reading)
    timed = ~np.isnat(when) if when.dtype.kind == "M" else np.abs(when) < 1e15
    columns = {
        name: as_numbers(table, name, reading, timed) for name in table.columns if name not in used
    }
    keys = _keys(table, columns, when, timed, reading)
    unit = next(
        (name for name in columns if keys and _role(name) == "unit" and columns[name] is None), None
    )
    names = _channels(table, {n: v for n, v in columns.items() if n not in (*keys, unit)}, reading)
    values = np.array([columns[name] for name in names])
    if not used:
        filled = np.flatnonzero(~np.isnan(values).all(axis=0))
        timed &= np.arange(len(when)) <= filled.max(initial=-1)
    if not timed.all():
        _set_aside_untimed(table, used, timed, values, reading)
    zone = times.stated_zone(table, used)
    if when.dtype.kind == "M":
        local = reading.options.timezone or zone
        told = (
            "the stamps state their zone" if offsets is not None else f"the stamps are in {local}"
        )
        bare = offsets is None and not local
        reading.decide(
            table.origin,
            "the stamps have no zone and stay as written"
            if bare
            else f"{told}; times are given in UTC",
        )
    for label, stated, rows in _groups(table, keys, unit, timed, reading):
        named = [
            f"{table.prefix}.{name}" if table.prefix else name for name in _names(label, names)
        ]
        part = values[:, rows]
        blank_codes(part, named, reading)
        shift = None if offsets is None else offsets[rows]
        try:
            index = times.as_index(when[rows], shift, zone, f"{table.origin} {named[:1]}", reading)
        except InputError as error:
            error.file = table.origin
            raise
        found = {
            new: stated or table.units.get(old, "") for new, old in zip(named, names, strict=True)
        }
        frame = pd.DataFrame(part.T, index, named, copy=False)
        yield reading.conform(table.origin, frame, found)


def _names(label: str, names: list[str]) -> list[str]:
    if not label:
        # The record's own time has this name in every file that is written.
        return ["time #2" if name == "time" else name for name in names]
    return [label if len(names) == 1 else f"{label}.{name}" for name in names]


def _channels(table: Table, columns: dict[str, np.ndarray | None], reading: Reading) -> list[str]:
    wanted = set(map(units.bare_name, reading.wanted))
    kept, aside = [], {}
    for name, values in columns.items():
        role, unnamed = _role(name), name.startswith("column_")
        if values is None:
            aside[name] = "holds no readings"
        elif unnamed and np.isnan(values).all():
            continue
        elif (
            (role or unnamed)
            and units.bare_name(name) not in wanted
            and _is_bookkeeping(role, values)
        ):
            aside[name] = (
                f"is a {role or 'counter'}, not a reading (name it with --channel to keep it)"
            )
        else:
            kept.append(name)
    for name, reason in aside.items():
        reading.decide(table.origin, f"set aside the column '{name}', which {reason}")
    if not kept:
        problem = f"No column holds readings ({listed(list(table.columns), 5)})"
        raise InputError(problem, file=table.origin, remedy="Check that this is a logger's file")
    return kept


def _is_bookkeeping(role: str, values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    if role in ("key", "value") or (known != np.round(known)).any():
        return False
    if role in ("remark", "unit"):
        return not len(known)
    return bool(role) or (len(known) > 2 and bool((np.diff(known) == 1).all()))


def _set_aside_untimed(
    table: Table, used: list[str], timed: np.ndarray, values: np.ndarray, reading: Reading
) -> None:
    if not used:
        return
    column = table.columns[used[0]]
    valued = ~np.isnan(values).all(axis=0)
    lost = ~timed & (valued | column.is_valid().to_numpy(zero_copy_only=False))
    written = lost & column.is_valid().to_numpy(zero_copy_only=False)
    example = tidy(str(column[int(written.argmax())]))[:40] if written.any() else ""
    if (written & valued).sum() > max(timed.sum(), 8 * timed.any()) or (
        valued.any() and not timed.any()
    ):
        place = (
            f"row {table.rows[(written if written.any() else lost).argmax()]}, column '{used[0]}'"
        )
        remedy = "Give its pattern, as in --time-format '%d/%m/%Y %H:%M', or another --time-column"
        raise InputError(
            f"'{example}' is not a time", file=table.origin, place=place, remedy=remedy
        )
    reading.set_aside(table.origin, f"no valid time (such as '{example}')", table.rows[written])
    reading.set_aside(table.origin, "the time is empty", table.rows[lost & ~written])


def _labels(column: arrow.Array) -> tuple[np.ndarray, list[str]]:
    """A code for each row's label, and the labels. An empty cell has the label ''."""
    coded = column.cast(arrow.string()).fill_null("").dictionary_encode()
    codes, labels = pd.factorize(
        np.array([tidy(text).strip('"') for text in coded.dictionary.to_pylist()], object)
    )
    return codes[coded.indices.to_numpy()], list(labels)


def _keys(
    table: Table,
    columns: dict[str, np.ndarray | None],
    when: np.ndarray,
    timed: np.ndarray,
    reading: Reading,
) -> list[str]:
    """The columns that say which sensor each row of a long table is from."""
    if reading.options.by:
        return [times.find(name, table) for name in reading.options.by]
    keys: list[str] = []
    rows = np.flatnonzero(timed)
    group = np.zeros(len(rows), int)
    anonymous = any(_role(name) == "value" for name in columns)
    for name, values in columns.items():
        role, column = _role(name), table.columns[name]
        worded = values is None or (is_text(column) and role in ("key", "label"))
        if not (
            is_text(column)
            if worded
            else role in ("key", "label", "counter") and is_numeric(column)
        ):
            continue
        if role in ("status", "unit", "remark", "value") or not len(rows) or times.is_time(column):
            continue
        if not worded and not _is_bookkeeping("label", values):  # type: ignore[arg-type]
            continue
        if compute.count_distinct(column[:50_000]).as_py() > min(
            MOST_CHANNELS, max(0.9 * len(rows), 50)
        ):
            continue
        codes, labels = _labels(column)
        finer = pd.factorize(group * len(labels) + codes[rows])[0]
        named = role == "label" or (role == "key" and values is None)
        if finer.max() > group.max():
            is_key = named or _interleaves(
                when[rows], group, finer, role != "counter" or "id" in name.lower()
            )
        else:
            is_key = named and anonymous and not keys and labels[codes[rows[0]]] != ""
            if named and not keys and not is_key and name not in reading.keys:
                label = labels[codes[rows[0]]]
                if reading.constants.setdefault(name, label) != label:
                    raise Varies(name)
        if is_key and name in reading.constants:
            raise Varies(name)
        if is_key or name in reading.keys:
            keys, group = [*keys, name], finer
    if keys:
        reading.decide(
            table.origin,
            f"the table is long, with a channel for each {' and '.join(map(repr, keys))}",
        )
    return keys


def _interleaves(when: np.ndarray, group: np.ndarray, finer: np.ndarray, eligible: bool) -> bool:
    """Whether rows of different labels share their times, or take turns."""
    if not eligible or 2 * (finer.max() + 1) > len(finer):
        return False
    order = np.lexsort((finer, when, group))
    changes, shared = np.diff(finer[order]) != 0, np.diff(when[order]).astype(float) == 0
    return bool((changes & shared).mean() > 0.2 or (len(finer) > 20 and changes.mean() > 0.97))


def _groups(
    table: Table, keys: list[str], unit: str | None, timed: np.ndarray, reading: Reading
) -> Iterator[tuple[str, str, np.ndarray | slice]]:
    """Each sensor's label, unit and rows."""
    if not keys:
        yield "", "", slice(None) if timed.all() else timed
        return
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
            reading.set_aside(table.origin, f"no {keys[0]} is named", table.rows[rows[members]])

"""Logger files, as their sources wrote them, into records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from kingpost import settings, units
from kingpost.errors import blaming
from kingpost.names import match_name, match_names
from kingpost.progress import track
from kingpost.readers import merging
from kingpost.readers.channels import Varies
from kingpost.readers.modes import holds_modes, read_modes
from kingpost.readers.options import ReadOptions
from kingpost.readers.reading import ReadContext
from kingpost.readers.sources import Source, expand, is_logger_file, read_source
from kingpost.readers.stamps import OpenOrder, WrongOrder
from kingpost.record import Record

__all__ = ["average", "holds_modes", "is_logger_file", "read_modes", "read_record", "select"]
Result = TypeVar("Result")


def read_record(source: Any, **options: Any) -> Record:
    """Read a path, a list of paths, a folder, a DataFrame or a Series. See `ReadOptions`."""
    if isinstance(source, Record):
        return in_units(source, check_options(options).unit)
    return settle(source, ReadContext(check_options(options)), whole_record)


def check_options(options: Mapping[str, Any]) -> ReadOptions:
    unset = {key for key in ReadOptions.model_fields if options.get(key) is None}
    return settings.check(ReadOptions, {key: options[key] for key in options if key not in unset})


def settle(
    source: Any, reading: ReadContext, job: Callable[[list[Source], ReadContext], Result]
) -> Result:
    """Do a job on the files, and again if later rows settle what earlier ones left open."""
    reading.order = reading.order or reading.options.dates
    source = list(source) if isinstance(source, Iterator) else source
    try:
        return job(expand(source, reading), reading)
    except Varies as column:
        return settle(source, replace(reading.again(), keys=reading.keys | {str(column)}), job)
    except OpenOrder as question:
        results = []
        for order in question.orders:
            try:
                results.append(settle(source, replace(reading.again(), order=order), job))
            except WrongOrder:
                continue
        if len(results) != 1:
            raise
        return results[0]


def blocks(sources: list[Source], reading: ReadContext) -> Iterator[pd.DataFrame]:
    """The sources a block at a time, each block in order and without repeats."""
    parts = ((source, frames) for source in sources for frames in read_source(source, reading))
    for source, frames in track(parts, "Reading"):
        yield merging.merge(frames, reading, origin_of([source]))


def whole_record(sources: list[Source], reading: ReadContext) -> Record:
    frames, cells = [], 0
    for block in blocks(sources, reading):
        frames.append(block)
        merging.refuse_size(cells := cells + block.size, origin_of(sources))
    frame = merging.merge(frames, reading, origin_of(sources))
    return in_units(as_record(frame, sources, reading), reading.options.unit)


def as_record(frame: pd.DataFrame, sources: list[Source], reading: ReadContext) -> Record:
    stated = {name: unit for name, unit in reading.units.items() if unit}
    paths = tuple(source for source in sources if isinstance(source, Path))
    return Record(frame, stated, reading.notes(), paths)


def origin_of(sources: list[Source]) -> str:
    first = str(sources[0]) if sources and isinstance(sources[0], Path) else "the table"
    return first + (" and others" if len(sources) > 1 else "")


def select(record: Record, names: Sequence[str]) -> Record:
    """The named channels, under those names. A name may differ in case, or lack the unit."""
    with blaming(record.origin):
        found = {name: match_name(name, record.channels, "channel") for name in names}
    frame = record.frame[list(found.values())].set_axis(list(found), axis=1)
    stated = {name: record.units[own] for name, own in found.items() if own in record.units}
    return replace(record, frame=frame, units=stated)


def in_units(record: Record, wanted: Mapping[str, str]) -> Record:
    """Channels converted to the units wanted; one with no unit is taken to be in it already."""
    if not wanted or not record.channels:
        return record
    frame, stated, notes = record.frame.copy(deep=False), dict(record.units), list(record.notes)
    for pattern, unit in wanted.items():
        with blaming(record.origin, f"unit of '{pattern}'"):
            for name in match_names(pattern, list(frame.columns)):
                frame[name] = units.convert(frame[name], old := stated.pop(name, None), unit)
                stem, written = units.split_unit(name)[0], units.unit_of(name)
                new = f"{stem} ({unit})" if written and written != unit else name
                frame, stated[new] = frame.rename(columns={name: new}), unit
                change = f"converted from {old} to" if old else "in"
                notes.append(f"'{name}' is {change} {unit}.")
    return replace(record, frame=frame, units=stated, notes=tuple(notes))


def average(record: Record, every: str | float | timedelta, step: float | None = None) -> Record:
    """Means over each period that has rows, labelled by its start.

    `step`, the seconds between readings, is for a slice too short to show it.
    """
    seconds = units.duration(every)
    numbers = merging.periods(record.frame.index, seconds, step)
    return replace(record, frame=merging.means(record.frame, numbers, seconds))

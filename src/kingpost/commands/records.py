"""Reading, inspecting and converting records."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import files, outputs, readers, units
from kingpost import gauges as gauging
from kingpost.errors import InputError, nearest
from kingpost.names import match_names
from kingpost.readers import merging
from kingpost.readers.options import ReadOptions
from kingpost.readers.reading import ReadContext
from kingpost.readers.sources import Source, expand
from kingpost.readers.text import companion
from kingpost.record import Record
from kingpost.settings import as_list
from kingpost.words import counted

READING_KEYS = ("channel", "gauges", "every", *ReadOptions.model_fields)
STREAMED_BYTES = 50_000_000  # Above this, averages are taken without holding every reading.


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that `load` takes, and the rest."""
    reading = {key: value for key, value in options.items() if key in READING_KEYS}
    return reading, {key: value for key, value in options.items() if key not in reading}


def load(
    source: Any, *, channel: Any = None, gauges: Any = None, every: Any = None, **options: Any
) -> Record:
    """Read, convert to stress, average and choose channels, in that order."""
    return _load(source, {"channel": channel, "gauges": gauges, "every": every, **options})


def read(source: Any, **options: Any) -> pd.DataFrame:
    """The readings by time, with `attrs["units"]` and the reader's decisions in `attrs["notes"]`.

    `source` is a path, a list of paths, a folder, a DataFrame or a Series, and the keywords are
    the command line's options. A file of modes gives its table of modes.
    """
    if readers.holds_modes(source):
        return _modes(source, options)
    return _as_frame(_load(source, options))


def inspect(source: Any, **options: Any) -> pd.DataFrame:
    """A row for each channel. `attrs["notes"]` has every decision and every row set aside."""
    if readers.holds_modes(source):
        return _modes(source, options)
    record = _load(source, options, most=None)
    rows = [_describe(record, name) for name in record.channels]
    names = "channel unit readings missing mean lowest highest first last step gaps longest_gap"
    table = pd.DataFrame(rows, columns=names.split())
    table.attrs = {"answer": _summary(record), "notes": record.notes, "units": dict(record.units)}
    return table


def convert(source: Any, *, out: files.PathLike | None = None, **options: Any) -> pd.DataFrame:
    """What `read` gives, written under `out` as record.csv (or modes.csv)."""
    run = outputs.Run("convert", options)
    if out is None:
        return read(source, **options)
    inputs = [item for item in expand(source, ReadContext(ReadOptions())) if isinstance(item, Path)]
    if (target := Path(out, "record.csv")).resolve() in map(Path.resolve, inputs):
        raise InputError(
            "This input would be overwritten", file=target, remedy="Give another --out"
        )
    if readers.holds_modes(source):
        outputs.publish(out, run, {"modes.csv": (modes := _modes(source, options))}, inputs)
        return modes
    with ThreadPoolExecutor(1) as aside:
        aside.map(files.digest, inputs)
        record = _load(source, options)
    contents = {"record.csv": record.frame.reset_index(), "record.json": companion(record)}
    outputs.publish(out, run, contents, record.sources, notes=record.notes)
    return _as_frame(record)


def _load(source: Any, options: Mapping[str, Any], most: int | None = 8) -> Record:
    known, unknown = split(options)
    for key in unknown:
        raise InputError(f"Unknown key '{key}'", remedy=nearest(key, READING_KEYS))
    channel, table, every = (known.pop(key, None) for key in READING_KEYS[:3])
    channels = [channel] if isinstance(channel, str | int) else [] if channel is None else channel
    gauges = None if table is None else gauging.read_gauges(table)
    seconds = None if every is None else units.duration(every)
    wanted = [*map(str, channels), *(gauge.channel for gauge in (gauges.members if gauges else ()))]
    reading = ReadContext(readers.check_options(known), wanted, most)
    if isinstance(source, Record):
        record = _refine(readers.read_record(source, **known), gauges, seconds)
    elif readers.holds_modes(source):
        raise _not_a_record(source, "Give readings over time; modes can be a study's data")
    else:
        record = readers.settle(source, reading, partial(_gather, gauges, seconds))
    if gauges:
        record = gauging.add_principal_stresses(record, gauges)
    if seconds:
        note = f"Each row is a mean over {units.spell_duration(seconds)}, starting at its time."
        record = replace(record, notes=(*record.notes, note))
    names = [name for pattern in channels for name in _meant(str(pattern), record)]
    return readers.select(record, list(dict.fromkeys(names))) if names else record


def _meant(pattern: str, record: Record) -> list[str]:
    with suppress(InputError):
        if "*" in pattern:
            return match_names(pattern, record.channels)
    return [pattern]


def _refine(record: Record, gauges: gauging.Gauges | None, seconds: float | None) -> Record:
    if gauges:
        record = gauging.convert(record, gauges, check=True)
    return readers.average(record, seconds) if seconds else record


class _Unready(Exception):
    """The rows read so far cannot be converted, as when a later file has the temperatures."""


@contextmanager
def _unready() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Unready from error


def _gather(
    gauges: gauging.Gauges | None,
    seconds: float | None,
    sources: list[Source],
    reading: ReadContext,
) -> Record:
    size = sum(
        item.stat().st_size * (5 if item.suffix in (".gz", ".bz2", ".xz") else 1)
        for item in sources
        if isinstance(item, Path)
    )
    if seconds and size > STREAMED_BYTES:
        with suppress(_Unready):
            return _stream(gauges, seconds, sources, reading.again())
    return _refine(readers.whole_record(sources, reading), gauges, seconds)


def _stream(
    gauges: gauging.Gauges | None, seconds: float, sources: list[Source], reading: ReadContext
) -> Record:
    def prepared(frame: pd.DataFrame, reading: ReadContext) -> Record:
        stated = {name: unit for name, unit in reading.units.items() if unit}
        whole = frame.reindex(columns=list(reading.units))
        return readers.in_units(Record(whole, stated), reading.options.unit)

    ends = None
    if gauges and gauges.needs_history:
        for block in readers.blocks(sources, first := reading.again()):
            if block.shape[1] < len(first.units):
                raise _Unready
            with _unready():
                ends = gauging.find_ends(prepared(block, first), gauges, ends)
    latest = Record(pd.DataFrame())

    def change(frame: pd.DataFrame) -> pd.DataFrame:
        nonlocal latest
        first_block = not len(latest.frame)
        with _unready():
            latest = prepared(frame, reading)
            latest = gauging.convert(latest, gauges, ends, check=first_block) if gauges else latest
        return latest.frame

    frame = merging.stream_means(
        partial(readers.blocks, sources), seconds, change, reading, readers.origin_of(sources)
    )
    record = readers.as_record(frame.reindex(columns=latest.channels), sources, reading)
    return Record(
        record.frame, latest.units, record.notes + latest.notes, record.sources + latest.sources
    )


def _as_frame(record: Record) -> pd.DataFrame:
    frame = record.frame.copy(deep=False)
    stated = {name: record.units[name] for name in record.channels if name in record.units}
    frame.attrs = {"answer": _summary(record), "units": stated, "notes": record.notes}
    return frame


def _not_a_record(source: Any, remedy: str) -> InputError:
    file = readers.origin_of(expand(source, ReadContext(ReadOptions())))
    return InputError("This is a list of modes, not a record", file=file, remedy=remedy)


def _modes(source: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    if given := [key for key, value in options.items() if value is not None]:
        raise _not_a_record(source, f"Leave out --{given[0].replace('_', '-')}")
    modes = readers.read_modes(as_list(source)[0])
    low, high = modes["frequency"].min(), modes["frequency"].max()
    shapes = f"with shapes at {counted(modes.shape[1] - 3, 'sensor')}"
    answer = f"{counted(len(modes), 'mode')} from {low:g} to {high:g} Hz, {shapes}."
    modes.attrs = {"answer": answer, "units": {"frequency": "Hz"}, "notes": ()}
    return modes


def _describe(record: Record, name: str) -> list[Any]:
    values = record.frame[name].to_numpy()
    rows = np.flatnonzero(~np.isnan(values))
    head = [name, record.units.get(name, ""), len(rows), len(values) - len(rows)]
    if not len(rows):
        return [*head, np.nan, np.nan, np.nan, None, None, np.nan, 0, np.nan]
    index = record.frame.index
    steps = np.diff(index.as_unit("us").asi8[rows]) / 1e6 if record.dated else np.diff(index[rows])
    step = np.median(steps) if len(steps) else np.nan
    gaps = steps[steps > 1.5 * step]
    sizes = [values[rows].mean(), values[rows].min(), values[rows].max()]
    return [*head, *sizes, *index[rows[[0, -1]]], step, len(gaps), max(gaps, default=np.nan)]


def _summary(record: Record) -> str:
    index = record.frame.index
    size = f"{counted(len(index), 'row')} of {counted(len(record.channels), 'channel')}"
    if not len(index):
        return f"The record is empty: {size}."
    first, last = (str(time) if record.dated else f"{time:.10g} s" for time in index[[0, -1]])
    if len(index) == 1:
        return f"{size}, at {first}."
    return f"{size}, from {first} to {last}, usually every {units.spell_duration(record.step)}."

"""From files to the record that an analysis sees: read, convert to stress, average, choose."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kingpost import gauges as gauging
from kingpost import readers
from kingpost.errors import InputError
from kingpost.read_options import LoadOptions, ReadOptions
from kingpost.readers import merging
from kingpost.readers.reading import ReadContext
from kingpost.readers.sources import Source, expand
from kingpost.record import Record
from kingpost.series.channels import known_channels
from kingpost.series.over_range import with_rosettes_over_range

# By judgement: above this size, means are taken without holding every reading, and compressed
# text counts for about five times its bytes.
STREAMED_BYTES, _COMPRESSION = 50_000_000, 5
_EXAMPLES_IN_A_NOTE = 8


def load_record(source: Any, options: LoadOptions, *, every_example: bool = False) -> Record:
    """The record in files, folders, a DataFrame or a Record, after the steps in that order.

    A note names a few of the rows that it is about, or with `every_example` all of them.
    """
    gauges = None if options.gauges is None else gauging.read_gauges(options.gauges)
    period = None if options.every is None else readers.Period.of(options.every)
    if isinstance(source, Record):
        record = refine(readers.in_units(source, options.unit), gauges, period)
    elif readers.holds_modes(source):
        raise not_a_record(source, "Give readings over time; modes can be a study's data")
    else:
        wanted = [
            *options.channel,
            *(gauge.channel for gauge in (gauges.members if gauges else ())),
        ]
        most = None if every_example else _EXAMPLES_IN_A_NOTE
        context = ReadContext(options.of_files, wanted, most)
        record = readers.settle(source, context, partial(_gather, gauges, period))
    if period:
        note = f"Each row is a mean over {period}, starting at its time."
        record = replace(record, notes=(*record.notes, note))
    names = [name for pattern in options.channel for name in _meant(pattern, record)]
    return readers.select(record, list(dict.fromkeys(names))) if names else record


def files_of(source: Any) -> list[Source]:
    """The files and tables that a source stands for, with folders and patterns spelled out."""
    return expand(source, ReadContext(ReadOptions()))


def not_a_record(source: Any, remedy: str) -> InputError:
    file = readers.origin_of(files_of(source))
    return InputError("This is a list of modes, not a record", file=file, remedy=remedy)


def _meant(pattern: str, record: Record) -> list[str]:
    found = known_channels(pattern, record.channels) if "*" in pattern else []
    return found or [pattern]


def refine(
    record: Record,
    gauges: gauging.Gauges | None,
    period: readers.Period | None,
    *,
    ends: np.ndarray | None = None,
    step: float | None = None,
    check: bool = True,
) -> Record:
    """Stresses, then their means, then the principal stresses of those.

    For a slice of a longer record, `ends` and `step` are the whole record's: the gauges' first and
    last readings, and the seconds between rows. `check` refuses strains that no gauge can give.
    """
    if gauges:
        record = gauging.convert(record, gauges, ends, check=check)
    if period:
        record = readers.average(record, period, step)
    return _with_principal_stresses(record, gauges)


def _with_principal_stresses(record: Record, gauges: gauging.Gauges | None) -> Record:
    if gauges is None:
        return record
    return with_rosettes_over_range(gauging.add_principal_stresses(record, gauges), gauges)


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
    period: readers.Period | None,
    sources: list[Source],
    context: ReadContext,
) -> Record:
    size = sum(
        item.stat().st_size * (_COMPRESSION if item.suffix in (".gz", ".bz2", ".xz") else 1)
        for item in sources
        if isinstance(item, Path)
    )
    if period and size > STREAMED_BYTES:
        with suppress(_Unready):
            return _stream(gauges, period, sources, context.again())
    return refine(readers.whole_record(sources, context), gauges, period)


def _stream(
    gauges: gauging.Gauges | None,
    period: readers.Period,
    sources: list[Source],
    context: ReadContext,
) -> Record:
    def prepared(frame: pd.DataFrame, context: ReadContext) -> Record:
        stated = {name: unit for name, unit in context.units.items() if unit}
        whole = frame.reindex(columns=list(context.units))
        return readers.in_units(Record(whole, stated), context.options.unit)

    ends = None
    if gauges and gauges.needs_history:
        for block in readers.blocks(sources, first := context.again()):
            if block.shape[1] < len(first.units):
                raise _Unready
            with _unready():
                ends = gauging.find_ends(prepared(block, first), gauges, ends)
    latest = Record(pd.DataFrame())

    def change(frame: pd.DataFrame) -> pd.DataFrame:
        nonlocal latest
        first_block = not len(latest.frame)
        with _unready():
            latest = prepared(frame, context)
            latest = gauging.convert(latest, gauges, ends, check=first_block) if gauges else latest
        return latest.frame

    frame = merging.stream_means(
        partial(readers.blocks, sources), period, change, context, readers.origin_of(sources)
    )
    record = readers.as_record(frame.reindex(columns=latest.channels), sources, context)
    record = replace(
        record,
        units=latest.units,
        notes=record.notes + latest.notes,
        sources=record.sources + latest.sources,
        caveats=record.caveats + latest.caveats,
    )
    return _with_principal_stresses(record, gauges)

"""`fill`: a record with its gaps filled, each filled value flagged and given an interval."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kingpost import outputs, parallel, units
from kingpost.commands.analysis import CommonKeys, begin, load_all
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.forecasting import schedule
from kingpost.forecasting.gaps import filling
from kingpost.progress import track
from kingpost.record import Record
from kingpost.report.fill import fill_answer, fill_page

MOST_CELLS = 100_000_000


class _Keys(CommonKeys):
    longest: Any = None
    step: Any = None


def fill(source: Any, *, out: PathLike | None = None, **options: Any) -> pd.DataFrame:
    """Fill the gaps between readings, from both sides and from neighbouring channels.

    Beside each channel X come `X [filled]`, `X [lower]` and `X [upper]`. When the table is read
    again, flagged values count as missing. Keywords: level, longest, step, report, workers,
    scheduler, and those of `read`.
    """
    keys, reading, run = begin("fill", _Keys, options)
    record, channels = load_all(source, reading)
    channels, step = channels or record.channels, schedule.record_step(record, keys.step)
    longest = None if keys.longest is None else units.duration(keys.longest)
    record = _with_absent_rows(record, step, longest)
    with parallel.pool(keys.workers, keys.scheduler, threads=True) as map_:
        made = filling.fill(record.seconds, record.frame, channels, step, keys.level, longest, map_)
        fillings = dict(zip(channels, track(made, "Channels", len(channels)), strict=True))
    table, answer = _table(record, fillings), fill_answer(record, fillings, keys.level)
    if out is not None:
        page = fill_page(record, fillings, keys.level, answer) if keys.report else None
        contents = {"filled.csv": table.reset_index(), "report.html": page}
        outputs.publish(out, run, contents, record.sources, step_seconds=step, notes=record.notes)
    table.attrs = {"answer": answer, "units": dict(record.units)}
    return table


def _with_absent_rows(record: Record, step: float, longest: float | None) -> Record:
    """The record with an empty row at each step that the logger skipped."""
    seconds = record.seconds
    skipped = np.floor(np.diff(seconds) / step - 0.5).clip(min=0)
    covered = len(seconds) * max(step, record.step)
    skipped[skipped * step > 1.01 * (longest or covered)] = 0
    if (cells := (len(seconds) + skipped.sum()) * len(record.channels)) > MOST_CELLS:
        problem = (
            f"The filled record would hold {cells:,.0f} values, and the most is {MOST_CELLS:,}"
        )
        raise InputError(problem, file=record.origin, remedy="Use --every, or a shorter --longest")
    counts = skipped.astype(int)
    steps = np.arange(1, counts.sum() + 1) - np.repeat(counts.cumsum() - counts, counts)
    absent = schedule.stamps(np.repeat(seconds[:-1], counts) + steps * step, record)
    return replace(
        record, frame=record.frame.reindex(record.frame.index.union(absent).rename("time"))
    )


def _table(record: Record, fillings: Mapping[str, filling.Filling]) -> pd.DataFrame:
    columns: dict[str, np.ndarray] = {}
    for name, made in fillings.items():
        values, flag = record.frame[name].to_numpy(copy=True), np.zeros(len(record.frame), np.int8)
        lower, upper = np.full((2, len(values)), np.nan)
        values[made.rows], flag[made.rows] = made.values, 1
        lower[made.rows], upper[made.rows] = made.values - made.half, made.values + made.half
        columns |= {
            name: values,
            f"{name} [filled]": flag,
            f"{name} [lower]": lower,
            f"{name} [upper]": upper,
        }
    return pd.DataFrame(columns, record.frame.index)

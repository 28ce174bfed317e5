"""Overlapping readings merged into one frame, and averaged without holding them all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.readers.reading import ReadContext

MOST_CELLS = 600_000_000
Change = Callable[[pd.DataFrame], pd.DataFrame]


def merge(frames: Sequence[pd.DataFrame], reading: ReadContext, origin: str) -> pd.DataFrame:
    """One row for each time, in order. Equal repeats merge; unequal ones are reported."""
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns.tolist()))
    alike = defaultdict(list)
    for frame in filter(len, frames):
        alike[tuple(frame.columns.tolist())].append(frame)
    parts = [pd.concat(group) if len(group) > 1 else group[0] for group in alike.values()]
    if not parts:
        index = frames[0].index[:0] if frames else pd.DatetimeIndex([], name="time")
        return pd.DataFrame(index=index, columns=names, dtype=float)
    ticks = [_ticks(part.index) for part in parts]
    if len(parts) == 1 and (ticks[0][1:] > ticks[0][:-1]).all():
        return parts[0] if parts[0].columns.tolist() == names else parts[0].reindex(columns=names)
    times, first, rows = np.unique(np.concatenate(ticks), return_index=True, return_inverse=True)
    refuse_size(len(times) * len(names), origin)
    index = parts[0].index.append([part.index for part in parts[1:]])[first]
    pieces = defaultdict(list)
    for part, where in zip(
        parts, np.split(rows, np.cumsum([len(part) for part in parts])), strict=False
    ):
        for name, column in zip(part.columns, part.to_numpy().T, strict=True):
            pieces[name].append((where, column))
        if (np.diff(where) < 0).any():
            reading.decide(origin, "the rows are put in order of time")
    values, clashing = np.full((len(names), len(times)), np.nan), np.zeros(len(times), bool)
    for at, name in enumerate(names):
        if pieces[name]:
            where, column = (np.concatenate(items) for items in zip(*pieces[name], strict=True))
            clashes = _settle(values[at], where, column, name, reading)
            clashing[clashes] = True
    if clashing.any():
        _report_clashes(index, clashing, int(clashing[rows].sum()), reading, origin)
    return pd.DataFrame(values.T, index, names, copy=False)


def refuse_size(cells: int, origin: str) -> None:
    if cells > MOST_CELLS:
        problem = f"The record has over {MOST_CELLS:,} cells"
        raise InputError(
            problem, file=origin, remedy="Average it with --every, or give fewer files"
        )


def _ticks(index: pd.Index) -> np.ndarray:
    return index.as_unit("us").asi8 if isinstance(index, pd.DatetimeIndex) else index.to_numpy()


def _settle(
    merged: np.ndarray, rows: np.ndarray, values: np.ndarray, name: str, reading: ReadContext
) -> np.ndarray:
    """Fill one channel, and return the rows for which it has different readings."""
    present = ~np.isnan(values)
    rows, values = rows[present], values[present]
    counts = np.bincount(rows, minlength=len(merged))
    merged[rows] = values
    if counts.max() < 2:
        return rows[:0]
    rule = reading.options.repeats or "mean"
    order = slice(None, None, -1 if rule == "last" else 1)
    places, chosen = np.unique(rows[order], return_index=True)
    merged[places] = values[order][chosen]
    # A file saved again may have lost its last digits.
    clashes = np.unique(rows[~np.isclose(values, merged[rows], rtol=1e-9, atol=0)])
    if rule == "mean":
        merged[clashes] = np.bincount(rows, values, len(merged))[clashes] / counts[clashes]
    reading.count(
        "Repeated readings that are equal, merged", name, (counts > 1).sum() - len(clashes)
    )
    reading.count(
        f"Repeated times with different readings, of which the {rule} is kept", name, len(clashes)
    )
    return clashes


def _report_clashes(
    index: pd.Index, clashing: np.ndarray, rows: int, reading: ReadContext, origin: str
) -> None:
    times, dated = index[clashing], isinstance(index, pd.DatetimeIndex)
    if reading.options.repeats is None and rows >= 20 and (clashing.mean() > 0.6 or not dated):
        problem = f"{rows:,} rows, from {times[0]} on, share their times but not their readings"
        remedy = (
            "Read different sensors' or tests' files one by one; or name another --time-column,"
            " a column of sensors with --by, a --rate for coarse stamps, or a rule with --repeats"
        )
        raise InputError(problem, file=origin, remedy=remedy)
    when = ", ".join(map(str, times[:3])) + (f", ... {times[-1]}" if len(times) > 3 else "")
    hint = "; if the clocks went back, give --timezone" if dated and index.tz is None else ""
    reading.decide(origin, f"different readings share the time {when}{hint}")


def periods(index: pd.Index, seconds: float, step: float | None = None) -> np.ndarray:
    """The number of the period that each time is in."""
    step = _usual_step(index) if step is None else step
    # With one reading a period, 17:59 is the reading of 18:00. Else only rounding is forgiven.
    early = 0.1 * seconds if step > 0.75 * seconds else 1e-3 * step
    if isinstance(index, pd.DatetimeIndex):
        return (_ticks(index) + round(early * 1e6)) // round(seconds * 1e6)
    return np.floor((_ticks(index) + early) / seconds).astype(np.int64)


def _usual_step(index: pd.Index) -> float:
    scale = 1e6 if isinstance(index, pd.DatetimeIndex) else 1
    return float(np.median(np.diff(_ticks(index[:2000])))) / scale if len(index) > 1 else 0.0


def means(frame: pd.DataFrame, numbers: np.ndarray, seconds: float) -> pd.DataFrame:
    """The mean of each period that has rows, labelled by its start."""
    if not len(frame):
        return frame
    starts = np.flatnonzero(np.r_[True, numbers[1:] != numbers[:-1]])
    values = frame.to_numpy().T
    result = np.add.reduceat(values, starts, axis=1) / np.diff(starts, append=len(frame))
    for at in np.flatnonzero(np.isnan(result).any(axis=1)):
        present = ~np.isnan(values[at])
        counts = np.add.reduceat(present, starts, dtype=np.int64)
        sums = np.add.reduceat(np.where(present, values[at], 0), starts)
        result[at] = np.where(counts, sums / np.maximum(counts, 1), np.nan)
    index = pd.Index(np.round(numbers[starts] * seconds, 9), name="time")
    if isinstance(frame.index, pd.DatetimeIndex):
        stamps = (numbers[starts] * round(seconds * 1e6)).astype("M8[us]")
        index = pd.DatetimeIndex(stamps, name="time", tz=frame.index.tz and "UTC")
    return pd.DataFrame(result.T, index, frame.columns, copy=False)


def stream_means(
    blocks: Callable[[ReadContext], Iterator[pd.DataFrame]],
    seconds: float,
    change: Change,
    reading: ReadContext,
    origin: str,
) -> pd.DataFrame:
    """The means of `change(merge(blocks))`, holding only the periods that blocks share.

    Those are the first and last of each block. If files turn out to overlap by more, a second
    pass fetches the rows that they share.
    """
    done, edges, inner, outer, step = [], [], [], [], None
    for block in filter(len, blocks(reading)):
        if step is None and len(block) > 1:
            step = _usual_step(block.index)
        numbers = periods(block.index, seconds, step)
        start, end = np.searchsorted(numbers, [numbers[0] + 1, numbers[-1]])
        edges.append(block.take(np.r_[:start, max(start, end) : len(block)]))
        outer += [numbers[0], numbers[-1]]
        done.append(means(change(block.iloc[start:end]), numbers[start:end], seconds))
        inner.append(pd.unique(numbers[start:end]))
    seen, counts = np.unique(np.concatenate([*inner, np.unique(outer)]), return_counts=True)
    if (counts > 1).any():
        shared = np.union1d(seen[counts > 1], outer)
        done = [part[~np.isin(own, shared)] for part, own in zip(done, inner, strict=True)]
        edges = [
            block[np.isin(periods(block.index, seconds, step), shared)]
            for block in blocks(reading.again())
        ]
    rest = merge(edges, reading, origin)
    done.append(means(change(rest), periods(rest.index, seconds, step), seconds))
    return pd.concat(list(filter(len, done)) or done[-1:]).sort_index()

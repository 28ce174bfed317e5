"""The offset that carries a channel's readings on across a new zero.

Unless the log states it, it is the jump in what the most alike channels leave unexplained, from
the readings before the new zero to those just after it.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from kingpost.monitor import logbook
from kingpost.monitor.analyses import replay
from kingpost.monitor.analyses.series import Offset, SiteSeries
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.logbook import LogEntry
from kingpost.monitor.store import Store, set_fact, transaction
from kingpost.series.timing import after

# All by judgement.
_BEFORE, _AFTER = 168, 24  # readings: a week and a day of hourly ones
_MOST_PREDICTORS, _READINGS_A_PREDICTOR = 3, 12
_JUMP, _USUAL = 3.0, 0.95  # A jump is so many times this quantile of the earlier changes.


class _SeveralJumps(Exception):
    """One is the new zero, but another may be the structure's, so none must be taken away."""


def with_offsets(store: Store, series: SiteSeries) -> SiteSeries:
    """The series with the offset of every new zero in the log that has readings after it."""
    entries, carried = logbook.entries(store, *logbook.NEW_ZERO), {}
    for at, entry in enumerate(entries):
        for channel in (name for name in entry.channels if name in series.units):
            later = [each.time for each in entries[at + 1 :] if channel in each.channels]
            stop = min([series.clock.arrived_until, *later])
            try:
                offset = _offset(store, series, entry, channel, stop)
            except _SeveralJumps:
                series = replace(series, unplaced=(*series.unplaced, (entry, channel)))
                continue
            if offset:
                series = replace(series, offsets=(*series.offsets, offset))
                carried[f"{entry.number} {channel}"] = offset.size
    set_fact(store, logbook.OFFSETS, carried)
    return series


def survey(series: SiteSeries) -> Survey:
    """A finding for each new zero that could not be placed. Another entry in the log mends it."""
    findings = [
        Finding(
            key=f"offset {entry.number} {channel}",
            subject=channel,
            kind="offset",
            cause="monitor",
            start=entry.time,
            text=f"{channel}: no offset is carried for entry {entry.number} of the log, as the"
            " readings jump more than once in its time. Withdraw it, and enter the exact time or"
            " the offset.",
        )
        for entry, channel in series.unplaced
    ]
    return Survey(["offset"], findings, lambda earlier: earlier.subject in series.units)


def _offset(
    store: Store, series: SiteSeries, entry: LogEntry, channel: str, stop: float
) -> Offset | None:
    """From the readings up to `stop`. It is saved once it has all that it needs."""
    if entry.offset is not None and entry.time == entry.until:
        return Offset(entry.time, channel, entry.offset)
    job = f"offset {entry.number} {channel}"
    if saved := replay.latest(store, job, series, lambda until: repr(min(until, stop))):
        return Offset(float(saved.arrays["time"]), channel, float(saved.arrays["size"]))

    earlier = series.spans(store, series.start, stop=entry.time)
    rows = pd.concat(
        [
            *_gathered(store, series, channel, reversed(earlier), _BEFORE)[::-1],
            *_gathered(store, series, channel, [(entry.time, entry.until)], 0),
            *_gathered(store, series, channel, series.spans(store, entry.until, stop=stop), _AFTER),
        ]
    )
    times, values = rows.index.to_numpy(), rows[channel].to_numpy()
    first, last = np.searchsorted(times, [entry.time, entry.until]).tolist()
    at = _new_zero(values, max(1, first), last, entry.offset)
    if at is None:
        return None
    size, start = entry.offset, max(0, at - _BEFORE)
    if size is None:
        jumps = start + 1 + np.flatnonzero(_are_jumps(values[start : last + _AFTER], first - start))
        if np.sum((jumps >= first) & (jumps <= last)) > 1:
            raise _SeveralJumps
        # What follows a further jump is no part of the new zero.
        end = min([at + _AFTER, *jumps[jumps > at]])
        size = _estimated(rows.iloc[start:at], rows.iloc[at:end], channel, entry.channels)
    if len(rows) >= last + _AFTER:
        until = after(times[last + _AFTER - 1])
        arrays = {"time": np.array(times[at]), "size": np.array(size)}
        with transaction(store):
            replay.save(store, job, series, until, repr(until), arrays)
    return Offset(float(times[at]), channel, size)


def _new_zero(values: np.ndarray, first: int, last: int, stated: float | None) -> int | None:
    """The first reading from the new zero, among those from `first` to `last`, if it has come.

    It is where the readings jump furthest, or where a `stated` offset best undoes their jump.
    """
    jumps = np.diff(values)[first - 1 : last]
    if not len(jumps):
        return None
    if stated is None:
        return first + int(np.abs(jumps).argmax())
    gains = np.abs(jumps) - np.abs(jumps + stated)
    if gains.max() > 0 or last < len(values):
        return first + int(gains.argmax())
    return None


def _are_jumps(values: np.ndarray, sound: int) -> np.ndarray:
    """Which changes between readings stand out from those among the first `sound` readings."""
    moves = np.abs(np.diff(values))
    usual = moves[: max(1, sound - 1)]
    return moves > _JUMP * np.quantile(usual, _USUAL)


def _gathered(
    store: Store, series: SiteSeries, channel: str, spans: Iterable[tuple[float, float]], count: int
) -> list[pd.DataFrame]:
    """The channel's rows in one span after another, until there are `count` of them."""
    frames: list[pd.DataFrame] = []
    for span in spans:
        record = series.measured(series.logged(store, *span))
        frames.append(record.frame.set_axis(record.seconds).dropna(subset=channel))
        if sum(map(len, frames)) >= count:
            break
    return frames


def _estimated(
    before: pd.DataFrame, since: pd.DataFrame, channel: str, changed: list[str]
) -> float:
    """By least squares on the other channels, unless the last reading is the better forecast."""
    rows = pd.concat([before, since])
    readings, count = rows[channel].to_numpy(), len(before)
    others = rows.drop(columns=changed, errors="ignore").dropna(axis=1).to_numpy()
    others = others[:, others[:count].std(axis=0) > 0]
    design, residuals = np.ones((len(rows), 1)), readings - readings[:count].mean()
    for _ in range(min(_MOST_PREDICTORS, count // _READINGS_A_PREDICTOR, others.shape[1])):
        scaled = (others[:count] - others[:count].mean(axis=0)) / others[:count].std(axis=0)
        design = np.column_stack([design, others[:, np.abs(residuals[:count] @ scaled).argmax()]])
        residuals = readings - design @ np.linalg.lstsq(design[:count], readings[:count])[0]
    if count < _READINGS_A_PREDICTOR or residuals[:count].std() > np.diff(readings[:count]).std():
        return float(readings[count - 1] - readings[count])
    return float(np.median(residuals[:count][-_AFTER:]) - np.median(residuals[count:]))

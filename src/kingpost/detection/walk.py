"""Detection over many rows, with the user's resets in their places: `detect` and the monitor."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kingpost import detection, units
from kingpost.errors import InputError, blaming
from kingpost.parallel import pool
from kingpost.progress import track
from kingpost.record import Record, sharing_a_sensor
from kingpost.series import over_range
from kingpost.series.channels import as_names, find_channels
from kingpost.series.limits import Limit, read_limits, read_sizes
from kingpost.series.peaks import Peaks
from kingpost.series.roles import Roles
from kingpost.series.timing import after, moment, record_step

_BLOCK_ROWS = 2000  # By judgement. It bounds the memory, and changes no result.


class Reset(NamedTuple):
    """A decision to accept a channel's level, which takes force before the row at `time`."""

    time: float
    channel: str


class Walked(NamedTuple):
    """The last state, and every version of every episode."""

    state: detection.DetectionState
    episodes: list[detection.Episode]


class RecordEvents(NamedTuple):
    """All that `detect` found. `events` has its times as the record has."""

    record: Record
    roles: Roles
    limits: Mapping[str, Limit]
    state: detection.DetectionState
    events: pd.DataFrame


def detect_in_record(
    record: Record,
    roles: Roles,
    limit: Any,
    reset: Any,
    false_alarms: float | None,
    smallest: Any,
    stale: Any,
    peaks: Peaks | None = None,
    workers: int | None = None,
) -> RecordEvents:
    """Walk through a whole record. The options are as the user wrote them.

    Limits are checked on any `peaks`, since a mean hides a reading that passed one.
    """
    limits, resets = read_limits(limit, roles), _read_resets(reset, record)
    patience = None if stale is None else units.duration(stale)
    sizes = read_sizes(smallest, roles)
    step = record_step(record)
    state = start(roles, step, record.units, limits, false_alarms, patience, sizes, record.sensors)
    values = record.frame.to_numpy(float)
    state, episodes = walk(state, record.seconds, values, resets, "Detecting", workers)
    if peaks and peaks.lowest is not record:
        episodes = [each for each in episodes if each.kind != "limit"]
        episodes += _past_limits(peaks, limits, step)
    episodes += _over_range(record, roles)
    events = detection.table(episodes, record.dated, getattr(record.frame.index, "tz", None))
    return RecordEvents(record, roles, limits, state, events)


def _past_limits(peaks: Peaks, limits: Mapping[str, Limit], step: float) -> list[detection.Episode]:
    """The spells past a limit, from whichever extreme of each period is the further out."""
    record, worst = peaks.lowest, {}
    for name, limit in limits.items():
        low, high = (each.frame[name].to_numpy(float) for each in peaks)
        below, above = np.fmax(limit.lower - low, 0), np.fmax(high - limit.upper, 0)
        if below.any() or above.any():
            worst[name] = np.where(below > above, low, high)
    if not worst:
        return []
    passed = {name: limits[name] for name in worst}
    state = detection.start(list(worst), step, units=record.units, limits=passed)
    walked = walk(state, record.seconds, np.column_stack(list(worst.values())), workers=1)
    return [each for each in walked.episodes if each.kind == "limit"]


def _over_range(record: Record, roles: Roles) -> list[detection.Episode]:
    """An episode for each spell. It lasts until the record has a later reading."""
    channels = [name for name in roles.watched if name in record.over_range]
    if not channels:
        return []
    newest = record.seconds[record.frame.notna().any(axis=1)].max(initial=-np.inf)
    return [
        over_range_episode(name, record.units.get(name, ""), first, last if newest > last else None)
        for name in channels
        for first, last in over_range.spells(record, name)
    ]


def over_range_episode(
    channel: str, unit: str, start: float, end: float | None
) -> detection.Episode:
    """It has no size or probability: the logger gave no value, and nothing is inferred."""
    return detection.Episode(
        id=f"{channel}|{over_range.OVER_RANGE}|{start:.15g}",
        channel=channel,
        kind=over_range.OVER_RANGE,
        start=start,
        end=end,
        raised=start,
        size=np.nan,
        unit=unit,
        probability=np.nan,
        cause="unknown",
        reason=over_range.REASON,
    )


def start(
    roles: Roles,
    step: float,
    channel_units: Mapping[str, str],
    limits: Mapping[str, Limit],
    false_alarms: float | None,
    stale: float | None,
    smallest: Mapping[str, float],
    sensors: Mapping[str, frozenset[str]],
) -> detection.DetectionState:
    """The state before any reading. `sensors` are as in a `Record`."""
    state = detection.start(
        roles.channels,
        step,
        channels=roles.watched,
        temperatures=roles.temperatures,
        drivers=roles.drivers,
        units=channel_units,
        limits=limits,
        false_alarms=false_alarms,
        smallest=smallest,
        stale=stale,
    )
    state.related = sharing_a_sensor(roles.channels, sensors)
    return state


def walk(
    state: detection.DetectionState,
    seconds: np.ndarray,
    values: np.ndarray,
    resets: Iterable[Reset] = (),
    title: str | None = None,
    workers: int | None = None,
) -> Walked:
    """Take in `values` [row, channel]. Resets later than the last row are applied at the end.

    With a `title`, progress is shown under it. The `workers` are threads.
    """
    before_row: dict[int, list[str]] = {}
    for each in resets:
        before_row.setdefault(int(np.searchsorted(seconds, each.time)), []).append(each.channel)
    edges = sorted({*range(0, len(seconds), _BLOCK_ROWS), len(seconds), *before_row})
    blocks = list(pairwise(edges))
    state, episodes = reset_channels(state, before_row.get(0, []))
    with pool(workers, threads=True) as map_:
        for first, stop in track(blocks, title) if title else blocks:
            rows = slice(first, stop)
            state, found = detection.advance(state, seconds[rows], values[rows], map_=map_)
            state, closed = reset_channels(state, before_row.get(stop, []))
            episodes += [*found, *closed]
    return Walked(state, episodes)


def reset_channels(
    state: detection.DetectionState, channels: list[str]
) -> tuple[detection.DetectionState, list[detection.Episode]]:
    """The state with these channels' levels accepted, and the episodes which that closes."""
    closed = []
    for channel in channels:
        state, episodes = detection.reset(state, channel)
        closed += episodes
    return state, closed


def _read_resets(written: Any, record: Record) -> list[Reset]:
    """From "[NAME=]TIME", a list of those, or a dictionary of times by name.

    A row at that very time comes before the decision.
    """
    if isinstance(written, Mapping):
        pairs = [(name, time) for name in written for time in np.ravel(written[name]).tolist()]
    else:
        parts = [text.rpartition("=") for text in as_names(written)]
        pairs = [(name.strip(), time) for name, _, time in parts]
    resets = []
    with blaming(record.origin, "reset"):
        for name, time in pairs:
            seconds = moment(time, record)
            if seconds < record.seconds[0]:
                remedy = "Give the time of the decision, within the record or after it"
                raise InputError(f"{time} is before the record starts", remedy=remedy)
            channels = find_channels(name, record.channels) if name else record.channels
            resets += [Reset(after(seconds), channel) for channel in channels]
    return resets

"""Readings that a logger marked as over range, and their spells.

Such a reading has no value, but it is not missing: the structure may be far past its limit.
"""

from dataclasses import replace

import numpy as np

from kingpost.gauges import Gauges
from kingpost.readers.periods import ticks
from kingpost.record import Record

OVER_RANGE = "over range"  # the kind of episode and of alarm
REASON = "The reading was beyond what the sensor can measure, or the sensor has failed."
BREAK = 86400.0  # A spell ends after these seconds in range, as an episode past a limit does.


def seconds_over_range(record: Record, channel: str) -> np.ndarray:
    """The times at which the channel was over range, as in `Record.seconds`."""
    times = ticks(record.over_range.get(channel, record.frame.index[:0]))
    return times / 1e6 if record.dated else times


def spells(record: Record, channel: str) -> list[tuple[float, float]]:
    """The first and last seconds of each of the channel's spells over range."""
    return runs(seconds_over_range(record, channel), BREAK)


def runs(times: np.ndarray, gap: float) -> list[tuple[float, float]]:
    """The first and last of each run of rising times, where a longer `gap` parts two runs."""
    parts = np.split(times, np.flatnonzero(np.diff(times) > gap) + 1)
    return [(float(part[0]), float(part[-1])) for part in parts if len(part)]


def ends_over_range(record: Record, channel: str) -> bool:
    """Whether the channel has had no reading, or begun no mean, since it was last over range."""
    times = seconds_over_range(record, channel)
    return (
        bool(len(times)) and not (record.seconds[record.frame[channel].notna()] > times[-1]).any()
    )


def principal_stresses(gauges: Gauges | None) -> dict[str, list[str]]:
    """For each gauge of a rosette, the channels that are lost when it is over range."""
    return {
        arm.label: [f"{rosette}_{part}" for part in ("major", "minor", "angle")]
        for rosette, arms in (gauges.rosettes.items() if gauges else ())
        for arm in arms.values()
    }


def with_rosettes_over_range(record: Record, gauges: Gauges) -> Record:
    """The record, with each principal stress over range whenever a gauge of its rosette is."""
    over_range = dict(record.over_range)
    for arm, stresses in principal_stresses(gauges).items():
        if (times := record.over_range.get(arm)) is not None:
            over_range |= {name: times.union(over_range.get(name, times)) for name in stresses}
    return replace(record, over_range=over_range)

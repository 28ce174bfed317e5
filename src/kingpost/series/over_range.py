"""Readings that a logger marked as over range: finding them across files, and their spells.

Such a reading has no value, but it is not missing: the structure may be far past its limit.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from kingpost.gauges import Gauges
from kingpost.read_options import ReadOptions
from kingpost.readers.codes import blank_codes
from kingpost.readers.periods import ticks
from kingpost.readers.reading import ReadContext
from kingpost.record import Record

OVER_RANGE = "over range"  # the kind of episode and of alarm
REASON = "The reading was beyond what the sensor can measure, or the sensor has failed."
BREAK = 86400.0  # A spell ends after these seconds in range, as an episode past a limit does.
_CELLS_AT_ONCE = 10_000_000  # By judgement. It bounds the memory, and changes no result.


def without_codes(record: Record, earlier: pd.DataFrame | None = None) -> Record:
    """The record less the codes that show only beside the readings of other files.

    A file of one row cannot tell whether its 7999 is a reading. A record joined from many such
    files can, and so can that file after the `earlier` rows of its channels.
    """
    context, over_range = ReadContext(ReadOptions()), dict(record.over_range)
    index, cleaned = record.frame.index, record.frame.copy(deep=False)
    joined = cleaned if earlier is None else pd.concat([earlier, cleaned])[record.channels]
    own, width = len(joined) - len(index), 1 + _CELLS_AT_ONCE // max(1, len(joined))
    changed = False
    for first in range(0, len(record.channels), width):
        names = record.channels[first : first + width]
        logged = joined[names].to_numpy(float).T
        values = logged.copy()
        for name, found in blank_codes(values, names, joined.index, context).items():
            if len(times := index.intersection(found)):
                over_range[name] = times.union(over_range.get(name, times))
        blanked = np.isnan(values[:, own:]) & ~np.isnan(logged[:, own:])
        for row in np.flatnonzero(blanked.any(axis=1)):
            cleaned[names[row]], changed = values[row, own:], True
    if not changed:
        return record
    context.over_range.update({name: [times] for name, times in over_range.items()})
    outdated = [caveat for caveat in record.caveats if caveat.kind == "over range"]
    notes = [note for note in record.notes if note not in {caveat.text for caveat in outdated}]
    caveats = [caveat for caveat in record.caveats if caveat not in outdated]
    return replace(
        record,
        frame=cleaned,
        notes=tuple(dict.fromkeys([*notes, *context.notes()])),
        caveats=(*caveats, *context.caveats()),
        over_range=over_range,
    )


def seconds_over_range(record: Record, channel: str) -> np.ndarray:
    """The times at which the channel was over range, as in `Record.seconds`."""
    times = ticks(record.over_range.get(channel, record.frame.index[:0]))
    return times / 1e6 if record.dated else times


def spells(record: Record, channel: str) -> list[tuple[float, float]]:
    """The first and last seconds of each of the channel's spells over range."""
    times = seconds_over_range(record, channel)
    parts = np.split(times, np.flatnonzero(np.diff(times) > BREAK) + 1)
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

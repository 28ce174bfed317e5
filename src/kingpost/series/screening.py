"""Spikes and stuck values, defined once for forecasts, filling, detection and reports.

A **spike** is a departure from the expected reading that passes `spike_limit`, and that
`is_undone` soon after. One that `is_borne_out` instead is a step. The expected reading is a
model's forecast where there is a model, and otherwise the reading before.

A channel is **stuck** when it has given one value for far longer than its logger usually does,
which is `repeats_needed`.
"""

from typing import Annotated, NamedTuple, Protocol

import numpy as np

from kingpost.series.compiling import Floats, compiled, kernel, record_dtype
from kingpost.units.durations import HOUR


class SpikeRule(NamedTuple):
    """How large a departure must be to be a spike or a step."""

    times_usual: float  # multiples of the channel's mean absolute departure
    least_counts: float  # and of the logger's resolution, since one count is never a spike


# The three rules are set by judgement, and differ by what a mistake costs.
# A model that sets aside an ordinary extreme gives intervals that are too narrow. For normal
# errors this is about ten standard deviations.
GROSS = SpikeRule(times_usual=12.0, least_counts=3.0)
# A spike that is reported to the user.
NOTABLE = SpikeRule(times_usual=6.0, least_counts=3.6)
# A spike that is left out of an hourly mean, where one reading less costs little.
SLIGHT = SpikeRule(times_usual=3.5, least_counts=2.1)

# No structure is this cold on any scale. Heat has no such bound, as the scale may be unstated.
COLDEST = -70.0
SHARE_LEFT = 0.5  # of a departure, below which it is undone: nearer the old level than the new
LONGEST_SPIKE = 3  # readings or periods, by judgement
_BULK = 0.9  # the quantile at which sizes are capped for `usual_size`, by judgement


# When a run of equal readings is stuck. Set by judgement; times are in periods.
_RARE_SHARE = 0.02  # a logger that repeats less often than this is a fine one
_FINE_PERIODS = 6.0  # a fine logger is stuck after this long
_COARSE_PERIODS = 12.0  # a coarse one after this long at least,
_YOUNG_COARSE_PERIODS, _SETTLED_DAYS = 24.0, 10  # or this long until so many days have been seen,
_ONE_COUNT_PERIODS = 700.0  # and this long if its daily range is one count
_LEAST_RANGE = 0.7  # in counts, taken for a channel that hardly moves
_UNKNOWN_PERIODS = 36.0  # before the channel's daily range is known
_TIMES_LONGEST = 2.0  # and never before this many times its longest sound run
# When a run is unusual, and which runs count as sound. Likewise.
_USUAL_TIMES_LONGEST = 1.5  # a run up to this many times the longest is nothing unusual,
_USUAL_EXTRA, _KNOWN_AFTER = 6.0, 48  # plus so many repeats, unless so many readings show it fine
_FROZEN_AFTER = 3.0  # repeats, before which the next change is an ordinary one
_ONE_COUNT = 1.5  # a change below this many counts is a single count
_LONGEST_GROWTH = 24.0  # the longest sound run grows to twice itself plus this at most
# A channel's usual interval and daily range. Likewise.
_INTERVAL_FALL, _INTERVAL_RISE = 0.97, 1.3  # the most that one reading changes the interval by
_DAY_PERIODS, _DAY_SLACK = 24.0, 0.5  # the slack is for a logger's jitter
_DAY_READINGS, _DAYS_KEPT = 8, 15  # the fewest that give a range, and the ranges kept


class ReadingHistory(Protocol):
    """What one channel's readings have shown of its logger. Times are in seconds."""

    count: float  # of readings
    time: float  # of the last reading
    value: float  # the last reading
    interval: float  # usual time between readings
    resolution: float  # the least change between two readings; 0 until there is one
    run: float  # how many readings in a row have repeated the one before
    run_start: float  # time of the first reading with the present value
    repeats: float  # in all the sound runs that have ended
    longest_run: float  # of those
    days: float  # how many daily ranges have been measured
    day_start: float  # the day in hand: its first time,
    day_count: float  # number of readings,
    low: float  # lowest
    high: float  # and highest
    ranges: Annotated[Floats, _DAYS_KEPT]  # of the last days, as a ring
    daily_range: float  # their median


_READING_HISTORY = record_dtype(ReadingHistory)


def period_of(step: float) -> float:
    """The unit of time in which rules are stated: an hour, but from 1 to 60 steps of the record.

    Thus they stretch for a record read daily, and shrink for one read every second.
    """
    return max(step, min(HOUR, 60 * step))


@compiled
def spike_limit(rule: SpikeRule, usual: float, resolution: float) -> float:
    """The size that a departure must pass, where their mean absolute size is `usual`."""
    return max(rule.times_usual * usual, rule.least_counts * resolution)


@compiled
def is_undone(departure: float, peak: float) -> bool:
    """Whether a reading with this departure is back from an excursion to `peak`."""
    return abs(departure) < SHARE_LEFT * abs(peak)


@compiled
def is_borne_out(departure: float, peak: float) -> bool:
    """Whether a reading with this departure has stayed with an excursion to `peak`."""
    return peak != 0 and departure / peak > SHARE_LEFT


def usual_size(departures: np.ndarray) -> float:
    """The mean absolute departure, with the largest capped so that spikes do not raise it."""
    sizes = np.abs(departures)
    return float(np.minimum(sizes, np.quantile(sizes, _BULK)).mean()) if len(sizes) else 0.0


def coarse_count(changes: np.ndarray) -> float:
    """One count of a logger, if these changes show it coarse enough to repeat itself; or zero."""
    sizes = np.abs(changes)
    return float(sizes[sizes > 0].min()) if sizes.any() and not sizes.all() else 0.0


def find_outliers(errors: np.ndarray, rule: SpikeRule = GROSS) -> np.ndarray:
    """Mark the forecast errors, none of them missing, that are large enough to be spikes."""
    return np.abs(errors) > spike_limit(rule, usual_size(errors), 0.0)


def find_spikes(values: np.ndarray, rule: SpikeRule = GROSS) -> np.ndarray:
    """Mark the spikes in a whole record of one channel, in which NaN is a missing reading.

    The first or last reading is marked if it jumps, since nothing bears it out. A channel that
    is nearly always still, such as a rain gauge, has no usual change and so has no spikes.
    """
    rows = np.flatnonzero(np.isfinite(values))
    readings = values[rows]
    changes = np.diff(readings)
    spikes = np.zeros(len(values), bool)
    usual = usual_size(changes)
    if usual == 0:
        return spikes
    jumps = np.abs(changes) > spike_limit(rule, usual, np.abs(changes[changes != 0]).min())
    returned = -1
    for before in np.flatnonzero(jumps).tolist():
        if before < returned:
            continue  # This jump belongs to the spike before it.
        departures = readings[before + 1 : before + 2 + LONGEST_SPIKE] - readings[before]
        peak = departures[0]
        for length, departure in enumerate(departures):
            if is_undone(departure, peak):
                returned = before + 1 + length
                spikes[rows[before + 1 : returned]] = True
                break
            peak = max(peak, departure, key=abs)
    if jumps[0] and not spikes[rows[1]]:
        spikes[rows[0]] = True
    if jumps[-1] and not spikes[rows[-2]]:
        spikes[rows[-1]] = True
    return spikes


def find_stuck(seconds: np.ndarray, values: np.ndarray, step: float) -> np.ndarray:
    """Mark the readings that repeat a stuck value. `step` is the record's, in seconds."""
    rows, stuck = np.flatnonzero(np.isfinite(values)), np.zeros(len(values), bool)
    times, readings = np.asarray(seconds, float)[rows], np.asarray(values, float)[rows]
    # Most channels are plainly moving, and then nothing need be compiled.
    moves = np.flatnonzero(np.diff(readings, prepend=np.nan, append=np.nan) != 0)
    if np.diff(moves).max(initial=0) > _FINE_PERIODS:
        marks = np.zeros(len(rows), bool)
        _mark_stuck(np.zeros(1, _READING_HISTORY), times, readings, float(period_of(step)), marks)
        stuck[rows] = marks
    return stuck


def is_stuck(seconds: np.ndarray, values: np.ndarray, step: float) -> bool:
    """Whether a channel is stuck at its last reading."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < 2 or np.ptp(values[rows[-1 - int(_FINE_PERIODS) :]]) > 0:
        return False
    return bool(find_stuck(seconds, values, step)[rows[-1]])


@kernel
def _mark_stuck(
    memory: np.ndarray, seconds: np.ndarray, readings: np.ndarray, period: float, marks: np.ndarray
) -> None:
    history: ReadingHistory = memory[0]
    for row in range(len(readings)):
        time, value = seconds[row], readings[row]
        ordinary = history.count > 0 and follow_run(history, time, value)
        if history.run > 0 and marks[row - 1]:
            marks[row] = True
        elif history.run > 0 and history.run >= repeats_needed(history, period):
            for earlier in range(row + 1 - int(history.run), row + 1):
                marks[earlier] = True
        if ordinary:
            learn_range(history, time, value, period)
        remember(history, time, value)


@compiled
def follow_run(history: ReadingHistory, time: float, value: float) -> bool:
    """Count a reading, other than the first, into the run of equal values.

    Returns whether its change from the last reading is one to learn from, which it is not during
    an unusually long run or on leaving one. Call `remember` when done with the reading.
    """
    interval = time - history.time
    if history.count == 1:
        history.interval = interval
    else:
        ratio = interval / history.interval
        history.interval *= min(max(ratio, _INTERVAL_FALL), _INTERVAL_RISE)
    frozen = history.run > max(_usual_run(history), _FROZEN_AFTER)
    if value == history.value:
        history.run += 1
        return not frozen and not is_unusual_run(history)
    change = abs(value - history.value)
    history.resolution = finer(history.resolution, change)
    # A coarse logger leaves a long run by one count; a stuck one catches up in a leap.
    if not frozen or change < _ONE_COUNT * history.resolution:
        most = 2 * history.longest_run + _LONGEST_GROWTH
        history.longest_run = max(history.longest_run, min(history.run, most))
        history.repeats += history.run
    history.run = 0.0
    return not frozen


@compiled
def finer(resolution: float, change: float) -> float:
    """The logger's resolution, which is the least change seen, after a change of this size."""
    if change > 0 and (resolution == 0 or change < resolution):
        return change
    return resolution


@compiled
def remember(history: ReadingHistory, time: float, value: float) -> None:
    """Make this reading the last one."""
    if not history.run:
        history.run_start = time
    history.count += 1
    history.time, history.value = time, value


@compiled
def is_unusual_run(history: ReadingHistory) -> bool:
    """Whether the present run is too long to be trusted, though it may not yet be stuck."""
    return history.run > _usual_run(history)


@compiled
def is_coarse(history: ReadingHistory) -> bool:
    """Whether the logger often gives the same value twice."""
    return history.repeats >= _RARE_SHARE * history.count


@compiled
def _usual_run(history: ReadingHistory) -> float:
    """How many repeats in a row this logger makes when nothing is wrong."""
    usual = _USUAL_TIMES_LONGEST * history.longest_run
    if not is_coarse(history) and history.count > _KNOWN_AFTER:
        return usual
    return usual + _USUAL_EXTRA


@compiled
def repeats_needed(history: ReadingHistory, period: float) -> float:
    """How many repeats in a row make this channel stuck."""
    per_period = max(period / history.interval, 1.0)
    still_from_start = history.count - history.run < _DAY_PERIODS * per_period
    if history.days == 0 or (history.daily_range == 0 and still_from_start):
        periods = _UNKNOWN_PERIODS
    elif not is_coarse(history):
        periods = _FINE_PERIODS
    else:
        # A logger that moves by a few counts a day stands still on any dull day.
        counts = max(history.daily_range / history.resolution, _LEAST_RANGE)
        settled = history.days > _SETTLED_DAYS
        least = _COARSE_PERIODS if settled else _YOUNG_COARSE_PERIODS
        periods = max(_ONE_COUNT_PERIODS / counts**2, least)
    return max(periods * per_period, _TIMES_LONGEST * history.longest_run)


@compiled
def learn_range(history: ReadingHistory, time: float, value: float, period: float) -> None:
    """Add a reading to the day's range, and keep the median range of the last days."""
    day = (_DAY_PERIODS - _DAY_SLACK) * period
    if history.day_count >= _DAY_READINGS and time - history.day_start > day:
        history.ranges[int(history.days) % _DAYS_KEPT] = history.high - history.low
        history.days += 1
        history.day_count = 0.0
        history.daily_range = _median(history.ranges, min(int(history.days), _DAYS_KEPT))
    if not history.day_count:
        history.day_start, history.low, history.high = time, value, value
    history.day_count += 1
    history.low, history.high = min(history.low, value), max(history.high, value)


@compiled
def _median(values: np.ndarray, count: int) -> float:
    """The upper median of the first few values. NumPy's takes seconds to compile."""
    median = np.inf
    for one in range(count):
        not_above = 0
        for other in range(count):
            if values[other] <= values[one]:
                not_above += 1
        if not_above > count // 2:
            median = min(median, values[one])
    return median

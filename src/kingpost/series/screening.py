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

_HOUR = 3600.0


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

SHARE_LEFT = 0.5  # of a departure, below which it is undone: nearer the old level than the new
LONGEST_SPIKE = 3  # readings or periods, by judgement
_BULK = 0.9  # the quantile at which sizes are capped for `usual_size`, by judgement


class StuckRule(NamedTuple):
    """When a run of equal readings is a fault. Set by judgement; times are in periods."""

    rare_share: float = 0.02  # a logger that repeats less often than this is a fine one
    fine_periods: float = 6.0  # a fine logger is stuck after this long
    coarse_periods: float = 12.0  # a coarse one after this long at least,
    young_coarse_periods: float = 24.0  # or this long until `settled_days` have been seen,
    settled_days: float = 10.0
    one_count_periods: float = 700.0  # and this long if its daily range is one count
    least_range: float = 0.7  # in counts, taken for a channel that hardly moves
    unknown_periods: float = 36.0  # before the channel's daily range is known
    times_longest: float = 2.0  # and never before this many times its longest sound run
    usual_times_longest: float = 1.5  # a run up to this many times that is nothing unusual,
    usual_extra: float = 6.0  # plus this many repeats unless the logger is known to be fine,
    known_after: float = 48.0  # which takes this many readings
    frozen_after: float = 3.0  # repeats, before which the next change is an ordinary one
    one_count: float = 1.5  # a change below this many counts is a single count
    longest_growth: float = 24.0  # the longest sound run grows to twice itself plus this at most


class HistoryTuning(NamedTuple):
    """How a channel's usual interval and daily range are learned. Set by judgement."""

    interval_fall: float = 0.97  # the usual interval changes by these factors a reading at most
    interval_rise: float = 1.3
    day_periods: float = 24.0
    day_slack: float = 0.5  # periods, for a logger's jitter
    day_readings: float = 8.0  # the fewest from which a day's range is taken
    days_kept: int = 15


STUCK, HISTORY = StuckRule(), HistoryTuning()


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
    ranges: Annotated[Floats, HISTORY.days_kept]  # of the last days, as a ring
    daily_range: float  # their median


_READING_HISTORY = record_dtype(ReadingHistory)


def period_of(step: float) -> float:
    """The unit of time in which rules are stated: an hour, but from 1 to 60 steps of the record.

    Thus they stretch for a record read daily, and shrink for one read every second.
    """
    return max(step, min(_HOUR, 60 * step))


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


def is_stuck(seconds: np.ndarray, values: np.ndarray, step: float) -> bool:
    """Whether a channel is stuck at its last reading. `step` is the record's, in seconds."""
    present = np.isfinite(values)
    times, readings = np.asarray(seconds, float)[present], np.asarray(values, float)[present]
    # Most channels are plainly moving, and then nothing need be compiled.
    latest = readings[-1 - int(STUCK.fine_periods) :]
    if len(readings) < 2 or np.ptp(latest) > 0:
        return False
    return _ends_stuck(np.zeros(1, _READING_HISTORY), times, readings, float(period_of(step)))


@kernel
def _ends_stuck(
    memory: np.ndarray, seconds: np.ndarray, readings: np.ndarray, period: float
) -> bool:
    history: ReadingHistory = memory[0]
    stuck = False
    for row in range(len(readings)):
        time, value = seconds[row], readings[row]
        ordinary = history.count > 0 and follow_run(history, time, value)
        stuck = history.run > 0 and (stuck or history.run >= repeats_needed(history, period))
        if ordinary:
            learn_range(history, time, value, period)
        remember(history, time, value)
    return stuck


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
        history.interval *= min(max(ratio, HISTORY.interval_fall), HISTORY.interval_rise)
    frozen = history.run > max(_usual_run(history), STUCK.frozen_after)
    if value == history.value:
        history.run += 1
        return not frozen and not is_unusual_run(history)
    change = abs(value - history.value)
    history.resolution = finer(history.resolution, change)
    # A coarse logger leaves a long run by one count; a stuck one catches up in a leap.
    if not frozen or change < STUCK.one_count * history.resolution:
        most = 2 * history.longest_run + STUCK.longest_growth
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
def _usual_run(history: ReadingHistory) -> float:
    """How many repeats in a row this logger makes when nothing is wrong."""
    usual = STUCK.usual_times_longest * history.longest_run
    if history.repeats < STUCK.rare_share * history.count and history.count > STUCK.known_after:
        return usual
    return usual + STUCK.usual_extra


@compiled
def repeats_needed(history: ReadingHistory, period: float) -> float:
    """How many repeats in a row make this channel stuck."""
    per_period = max(period / history.interval, 1.0)
    still_from_start = history.count - history.run < HISTORY.day_periods * per_period
    if history.days == 0 or (history.daily_range == 0 and still_from_start):
        periods = STUCK.unknown_periods
    elif history.repeats < STUCK.rare_share * history.count:
        periods = STUCK.fine_periods
    else:
        # A logger that moves by a few counts a day stands still on any dull day.
        counts = max(history.daily_range / history.resolution, STUCK.least_range)
        settled = history.days > STUCK.settled_days
        least = STUCK.coarse_periods if settled else STUCK.young_coarse_periods
        periods = max(STUCK.one_count_periods / counts**2, least)
    return max(periods * per_period, STUCK.times_longest * history.longest_run)


@compiled
def learn_range(history: ReadingHistory, time: float, value: float, period: float) -> None:
    """Add a reading to the day's range, and keep the median range of the last days."""
    day = (HISTORY.day_periods - HISTORY.day_slack) * period
    if history.day_count >= HISTORY.day_readings and time - history.day_start > day:
        history.ranges[int(history.days) % HISTORY.days_kept] = history.high - history.low
        history.days += 1
        history.day_count = 0.0
        history.daily_range = _median(history.ranges, min(int(history.days), HISTORY.days_kept))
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

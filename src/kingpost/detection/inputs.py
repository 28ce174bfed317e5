"""What explains a channel: its temperatures and drivers, the time of day, the week and the year.

The fast bank regresses on two daily harmonics, the daily and weekly shapes, and the sources with
their copies delayed by hours. The slow bank regresses on the day's means of a yearly harmonic, the
same shapes, and the sources with their squares and their copies delayed by days.
"""

import numpy as np

from kingpost.detection.records import (
    INPUTS,
    LAGS,
    NEIGHBOURS,
    OWN,
    SLOPE,
    SOURCES,
    STATES,
    ChannelInputs,
    FilterFeed,
)
from kingpost.series.causes import lag
from kingpost.series.compiling import inlined, kernel
from kingpost.series.neighbours import clipped_changes, correlations, remainder, strongest
from kingpost.series.screening import finer

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.25 * 86400
_WARMTH = INPUTS + 4  # where a slow bank has its first source

# The rest is set by judgement.
_TIME_CONSTANTS = (2 * HOUR, 8 * HOUR, 2 * DAY, 15 * DAY)  # heat soaks in over hours to weeks
_SQUARE_SCALE = 30.0  # keeps a source's square about as large as the source
# The choice of sources and neighbours.
_CHANGE_CELLS = 3  # over which changes are compared
_LEAST_COVER = 0.1  # of the channel's cells, in which a source must have been read
_CELLS_FOR_CYCLE = 48  # after which the daily cycle is taken out before neighbours are ranked
_COPY = 0.9995  # a column that correlates better than this is computed from the channel
_LEAST_UNEXPLAINED = 0.05  # of the spread of its changes
# Prior variances, in units of the channel's swing squared.
_LEVEL_PRIOR, _FAST_SOURCE_PRIOR = 1e4, 4.0
_SLOW_SOURCE_PRIORS = (4, 1, 0.5, 0.1, 0.01, 1, 0.2, 0.01, 0.3)  # in the order of `_slow_inputs`
_SEASON_WITHOUT_SOURCES, _OWN_SEASON = 1e3, 100.0
_NO_SEASON = 0.3  # in the filters' unit squared
# Faults of a source.
_FIRST_SOURCE_CHANGE = 0.5
_LATER_SOURCE_EFFECT = 0.5  # of the first source's, which is the channel's swing
_BRIEFLY = 6.5  # cells, for which a missing source only adds noise
_ABSENT_VARIANCE = 4.0  # that each later cell adds to the level, in usual changes squared
_LEAP = 12.0  # usual changes
_SHARED_GAP = 0.1  # of a source's change over a gap that the channel had too, left in doubt
_MOST_CELLS_AWAY = 1e6
_NEXT_CELL = 1.5  # cells apart, within which two readings are consecutive
_CHANGE_WINDOW, _MOST_CHANGE = 100.0, 5.0  # cells; and the cap on one change, in usual ones
# The daily and weekly shapes.
_CELLS_A_CYCLE, _CYCLES_KEPT, _SHAPE_KEPT = 4, 8.0, 0.99
# Days.
_USUAL_COUNT_DAYS = 10.0
_USUAL_SCATTER = 2.0  # mean square change in swings squared, beyond which a day is noisy
# A weather front is a change of so many times the usual, from one day's temperature to the next.
# For so many days it adds so many times the usual variance to the wander.
_FRONT_TIMES, _FRONT_DAYS, _FRONT_VARIANCE = 4.0, 5.0, 12.0
_WARMTH_WINDOW = 20.0  # days


def choose(
    gauge: np.void,
    column: int,
    times: np.ndarray,
    recent: np.ndarray,
    temperatures: np.ndarray,
    drivers: np.ndarray,
    peers: np.ndarray,
) -> np.ndarray:
    """Set a channel's scales and sources from its `recent[cell, column]`; return its neighbours.

    `temperatures` and `drivers` mark the columns that may be sources, and `peers` those that may
    be neighbours.
    """
    present = np.isfinite(recent[:, column])
    times, recent = times[present], recent[present]
    changes = clipped_changes(recent, _CHANGE_CELLS)
    moving = changes.any(axis=0)
    usable = moving & (np.isfinite(recent).mean(axis=0) > _LEAST_COVER)
    sources, left = _choose_sources(changes, column, temperatures & usable, drivers & usable)
    if len(times) > _CELLS_FOR_CYCLE:
        angles = 2 * np.pi * times[:, None] / DAY * [1, 2]
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        wave_changes = waves[_CHANGE_CELLS:] - waves[:-_CHANGE_CELLS]
        left = remainder(changes, np.hstack([changes[:, sources], wave_changes]))

    likeness = np.abs(correlations(changes, column))
    closeness = np.abs(correlations(left, column)) + likeness
    # A column computed from this one would agree with any fault of the gauge.
    neighbours = strongest(closeness, peers & moving & (likeness < _COPY), NEIGHBOURS)
    gauge["likeness"][: len(neighbours)] = likeness[neighbours]
    gauge["sources"] = sources + [-1] * (SOURCES - len(sources))

    spread = changes.std(axis=0)
    unexplained = max(left[:, column].std(), _LEAST_UNEXPLAINED * spread[column])
    if unexplained == 0:
        unexplained = recent[:, column].std()
    for place, source in enumerate(sources):
        gauge["centre"][place] = np.nanmedian(recent[:, source])
        gauge["scale"][place] = spread[source]
    gauge["centre"][OWN], gauge["scale"][OWN] = np.median(recent[:, column]), unexplained
    gauge["swing"] = gauge["cycle_error"] = max(spread[column] / unexplained, 1.0)
    gauge["seen"] = gauge["time"] = gauge["read"] = -np.inf
    gauge["source_change"] = _FIRST_SOURCE_CHANGE
    return np.array(neighbours + [-1] * (NEIGHBOURS - len(neighbours)))


def _choose_sources(
    changes: np.ndarray, column: int, temperatures: np.ndarray, drivers: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """A channel's sources by forward selection, and the changes that they leave unexplained.

    The first is a temperature where there is one, as it gets the most lags. Drivers come next.
    """
    chosen: list[int] = []
    left, free = changes, temperatures | drivers
    while free.any() and len(chosen) < SOURCES:
        preferred = free & (drivers if chosen else temperatures)
        eligible = preferred if preferred.any() else free
        chosen += strongest(np.abs(correlations(left, column)), eligible, 1)
        free[chosen] = False
        left = remainder(changes, changes[:, chosen])
    return chosen, left


def prior(gauge: np.void, slow: bool, seasonal: bool) -> np.ndarray:
    """The variance of each state at the start, but for the wander's, which is left at zero."""
    wide = gauge["swing"] ** 2
    fixed, shapes = [0, _LEVEL_PRIOR * wide, 0, 0, 0], [1, 1]
    if not slow:
        return np.r_[fixed, [wide] * 4, shapes, [_FAST_SOURCE_PRIOR * wide] * 7]
    if gauge["sources"][0] < 0:
        season = _SEASON_WITHOUT_SOURCES * wide
    elif seasonal:
        season = _OWN_SEASON * wide
    else:
        season = _NO_SEASON
    return np.r_[fixed, season, season, shapes, wide * np.array(_SLOW_SOURCE_PRIORS)]


@kernel
def prepare(
    gauges: np.ndarray,
    feeds: np.ndarray,
    wanted: np.ndarray,
    means: np.ndarray,
    time: float,
    cell: float,
) -> None:
    """Fill the fast feeds from one cell's means, and add the cell to the day's."""
    angle, season = 2 * np.pi * (time % DAY) / DAY, 2 * np.pi * (time % YEAR) / YEAR
    daily = np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)
    if not HOUR <= cell <= DAY / _CELLS_A_CYCLE:
        daily = 0.0, 0.0, 0.0, 0.0
    yearly = np.sin(season), np.cos(season)
    for column in range(len(gauges)):
        gauge: ChannelInputs = gauges[column]
        feed: FilterFeed = feeds[column]
        feed.reading = np.nan
        if not wanted[column]:
            continue
        reading = (means[column] - gauge.centre[OWN]) / gauge.scale[OWN]
        feed.noise_variance = _follow_sources(gauge, means, np.isfinite(reading), time, cell)
        _follow_cycles(gauge, reading, time, cell)
        gauge.time = time
        if np.isnan(reading):
            continue
        feed.reading, feed.time = reading, time
        feed.level_variance, feed.wander_variance = gauge.level_variance, 0.0
        if gauge.day_count:
            gauge.day_scatter += (reading - gauge.reading) ** 2
        else:
            gauge.day_start, gauge.day_noise_variance = time, 0.0
        if gauge.read > -np.inf:
            gauge.resolution = finer(gauge.resolution, abs(reading - gauge.reading))
        gauge.read, gauge.reading, gauge.level_variance = time, reading, 0.0
        gauge.day_count += 1
        gauge.day_reading += reading
        gauge.day_noise_variance += feed.noise_variance
        for state in range(SLOPE):  # The wander, level, step and drift all show in a reading.
            feed.inputs[state] = 1.0
            gauge.day_inputs[state] += 1.0
        feed.inputs[SLOPE] = 0.0
        fast, slow = daily + _fast_inputs(gauge), yearly + _slow_inputs(gauge)
        for state in range(INPUTS, STATES):
            feed.inputs[state] = fast[state - INPUTS]
            gauge.day_inputs[state] += slow[state - INPUTS]


@inlined
def _fast_inputs(gauge: ChannelInputs) -> tuple[float, ...]:
    shapes = gauge.cycles[0], gauge.cycles[1]
    first = gauge.source[0], gauge.lagged[0, 0], gauge.lagged[0, 1], gauge.lagged[0, 2]
    return shapes + first + (gauge.source[1], gauge.lagged[1, 1], gauge.source[2])


@inlined
def _slow_inputs(gauge: ChannelInputs) -> tuple[float, ...]:
    shapes = gauge.cycles[0], gauge.cycles[1]
    first = gauge.source[0], gauge.lagged[0, 1], gauge.lagged[0, 2], gauge.lagged[0, 3]
    first_square = (gauge.source[0] ** 2 / _SQUARE_SCALE,)
    second = gauge.source[1], gauge.lagged[1, 2], gauge.source[1] ** 2 / _SQUARE_SCALE
    return shapes + first + first_square + second + (gauge.source[2],)


@inlined
def _follow_sources(
    gauge: ChannelInputs, means: np.ndarray, has_reading: bool, time: float, cell: float
) -> float:
    """Take in the sources' values. Returns the variance that briefly missing ones add to a reading.

    A source that leaps or stays away frees the level instead: its fault is not the channel's.
    """
    noise_variance = 0.0
    for place in range(SOURCES):
        if gauge.sources[place] < 0:
            break
        value = (means[gauge.sources[place]] - gauge.centre[place]) / gauge.scale[place]
        away = min((time - gauge.seen[place]) / cell, _MOST_CELLS_AWAY)
        effect = (gauge.swing * (1.0 if place == 0 else _LATER_SOURCE_EFFECT)) ** 2
        usual = gauge.source_change[place]
        if np.isnan(value):
            if has_reading and away < _BRIEFLY:
                noise_variance += effect * (away * usual) ** 2
            elif has_reading:
                gauge.level_variance += _ABSENT_VARIANCE * effect * usual**2
                gauge.day_level_variance += _ABSENT_VARIANCE * effect * usual**2
            continue
        change = value - gauge.source[place]
        leapt = abs(change) > _LEAP * usual * np.sqrt(away)
        if leapt or (away > _BRIEFLY and gauge.read > gauge.seen[place]):
            gauge.level_variance += effect * change**2
            gauge.day_level_variance += effect * change**2
        elif away > _BRIEFLY:
            gauge.level_variance += effect * change**2 * _SHARED_GAP
        if away < _NEXT_CELL:
            size = min(abs(change), _MOST_CHANGE * usual)
            gauge.source_change[place] += (size - usual) / _CHANGE_WINDOW + 1e-6
        for copy in range(LAGS):
            # A leap is a new zero, which does not soak in.
            before = gauge.lagged[place, copy] + (change if leapt else 0.0)
            gauge.lagged[place, copy] = lag(before, value, away * cell, _TIME_CONSTANTS[copy])
        gauge.source[place], gauge.seen[place] = value, time
    return noise_variance


@inlined
def _follow_cycles(gauge: ChannelInputs, reading: float, time: float, cell: float) -> None:
    """Daily and weekly shapes, as leaky sums of the usual change at each hour.

    Learning changes and not levels keeps a step from echoing a day or a week later.
    """
    passed = int(min((time - gauge.time) / cell + 0.5, WEEK / HOUR))
    for cycle in range(2):
        length, first_slot = (WEEK, 24) if cycle else (DAY, 0)
        if not HOUR <= cell <= length / _CELLS_A_CYCLE:
            continue
        slot = 0
        for back in range(passed - 1, -1, -1):
            slot = first_slot + int((time - back * cell) % length / HOUR)
            # Less the mean change, or the shape would learn a drift as normal.
            usual = gauge.usual_change[slot] - gauge.usual_total[cycle] * cell / length
            gauge.cycles[cycle] = _SHAPE_KEPT * gauge.cycles[cycle] + usual
        if np.isfinite(reading) and time - gauge.read < _NEXT_CELL * cell:
            most = _MOST_CHANGE * gauge.cycle_error
            error = min(max(reading - gauge.reading - gauge.usual_change[slot], -most), most)
            gauge.visits[slot] += 1
            learned = error / min(gauge.visits[slot] + 1, _CYCLES_KEPT)
            gauge.usual_change[slot] += learned
            gauge.usual_total[cycle] += learned
            if length == WEEK:
                gauge.cycle_error += (abs(error) - gauge.cycle_error) / _CHANGE_WINDOW + 1e-6


@kernel
def close_day(
    gauges: np.ndarray, feeds: np.ndarray, wanted: np.ndarray, jitters: np.ndarray
) -> None:
    """Fill the slow feeds with the day's means. A sparse or noisy day counts for less."""
    for column in range(len(gauges)):
        gauge: ChannelInputs = gauges[column]
        feed: FilterFeed = feeds[column]
        feed.reading, count = np.nan, gauge.day_count
        if not wanted[column] or not count:
            continue
        usual_count = gauge.usual_count + (count - gauge.usual_count) / _USUAL_COUNT_DAYS
        gauge.usual_count = max(usual_count, count)
        sparse = jitters[column] ** 2 * (gauge.usual_count / count - 1)
        noisy = max(gauge.day_scatter / count - _USUAL_SCATTER * gauge.swing**2, 0.0) / count
        feed.reading, feed.time = gauge.day_reading / count, gauge.day_start
        feed.noise_variance = sparse + gauge.day_noise_variance / count**2 + noisy
        feed.level_variance = gauge.day_level_variance
        for state in range(STATES):
            feed.inputs[state] = gauge.day_inputs[state] / count
            gauge.day_inputs[state] = 0.0
        gauge.day_count = gauge.day_reading = gauge.day_level_variance = gauge.day_scatter = 0.0
        feed.wander_variance = _follow_fronts(gauge, feed.inputs[_WARMTH])


@inlined
def _follow_fronts(gauge: ChannelInputs, warmth: float) -> float:
    """From a day's mean temperature, the variance to add to the wander.

    An unusually large change means a weather front, whose rain and wind no input measures.
    """
    change, gauge.warmth = abs(warmth - gauge.warmth), warmth
    if change > _FRONT_TIMES * gauge.warmth_change > 0:
        gauge.front_days = _FRONT_DAYS
    else:
        gauge.front_days = max(gauge.front_days - 1, 0.0)
    if gauge.warmth_change:
        gauge.warmth_change += (change - gauge.warmth_change) / _WARMTH_WINDOW
    else:
        gauge.warmth_change = change
    return _FRONT_VARIANCE if gauge.front_days else 0.0

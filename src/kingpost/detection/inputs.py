"""What explains a channel: its temperatures and drivers, the time of day, the week and the year."""

from typing import Any

import numpy as np
from numba import njit

from kingpost.detection.filters import INPUTS, NEIGHBOURS, SLOPE, STATES

DAY, WEEK, YEAR = 86400.0, 7 * 86400.0, 365.25 * 86400
SOURCES = 3
_WARMTH = INPUTS + 4  # Where a slow bank has its first source.
_LAGS = (2 * 3600.0, 8 * 3600.0, 2 * DAY, 15 * DAY)  # Heat soaks in over hours to weeks.

# Readings and sources are taken from `centre` in units of `scale`; the channel's own come last.
GAUGE = np.dtype(
    [("sources", "i8", SOURCES), ("ready", "?"), ("thermometer", "?")]
    + [(name, "f8", SOURCES + 1) for name in ("centre", "scale")]
    + [(name, "f8", SOURCES) for name in ("source", "seen", "pace")]
    + [
        ("soaked", "f8", (SOURCES, len(_LAGS))),
        ("cycles", "f8", 2),
        ("habits", "f8", 2),
        ("likeness", "f8", NEIGHBOURS),
    ]
    + [(name, "f8", 24 + 168) for name in ("habit", "visits")]
    + [(name, "f8") for name in ("swing", "time", "read", "reading", "restlessness", "slip")]
    + [(f"day_{name}", "f8") for name in ("count", "reading", "start", "slip", "scatter", "blur")]
    + [
        (name, "f8")
        for name in ("alarms", "leaps", "quantum", "usual", "warmth", "swerve", "storm")
    ]
    + [("day_inputs", "f8", STATES)],
    align=True,
)


def choose(
    gauge: np.void,
    column: int,
    times: np.ndarray,
    recent: np.ndarray,
    sources: np.ndarray,
    peers: np.ndarray,
) -> np.ndarray:
    """Set a channel's scales and sources from its first cells, and return its neighbours.

    `sources` ranks the columns: 2 for a driver, 1 for a temperature and 0 for neither.
    """
    present = np.isfinite(recent[:, column])
    times, recent = times[present], recent[present]
    changes = _tamed(recent[3:] - recent[:-3])
    angles = 2 * np.pi * times[:, None] / DAY * [1, 2]
    waves = np.hstack([np.sin(angles), np.cos(angles)])
    covered = np.isfinite(recent).mean(axis=0) > 0.1
    free = np.where(covered & changes.any(axis=0), sources, 0)
    chosen: list[int] = []
    left = changes
    while free.any() and len(chosen) < SOURCES:
        # The first is a temperature where there is one, as it gets the most lags.
        wanted = free == (1 if not chosen and 1 in free else free.max())
        chosen.append(int(np.where(wanted, np.abs(_correlations(left, column)), -1).argmax()))
        free[chosen[-1]] = 0
        left = _remainder(changes, changes[:, chosen])
    if len(times) > 48:
        left = _remainder(changes, np.hstack([changes[:, chosen], waves[3:] - waves[:-3]]))
    likeness = np.abs(_correlations(changes, column))
    # A column computed from this one would agree with any fault of the gauge.
    eligible = peers & (likeness < 0.9995) & changes.any(axis=0)
    closeness = np.abs(_correlations(left, column)) + likeness
    neighbours = [other for other in np.argsort(-closeness, kind="stable") if eligible[other]]
    neighbours = neighbours[:NEIGHBOURS]
    gauge["likeness"][: len(neighbours)] = likeness[neighbours]
    gauge["sources"] = chosen + [-1] * (SOURCES - len(chosen))
    spread = changes.std(axis=0)
    unexplained = max(left[:, column].std(), 0.05 * spread[column]) or recent[:, column].std()
    gauge["swing"] = max(spread[column] / unexplained, 1.0)
    for place, source in [*enumerate(chosen), (SOURCES, column)]:
        gauge["centre"][place] = np.nanmedian(recent[:, source])
        gauge["scale"][place] = spread[source] if source != column else unexplained
    gauge["seen"] = gauge["time"] = gauge["read"] = -np.inf
    gauge["pace"], gauge["restlessness"] = 0.5, gauge["swing"]
    return np.array(neighbours + [-1] * (NEIGHBOURS - len(neighbours)))


def _tamed(changes: np.ndarray) -> np.ndarray:
    """Changes with their outliers clipped, and zero where missing."""
    changes = np.nan_to_num(changes)
    most = 3 * np.quantile(np.abs(changes), 0.9, axis=0)
    return np.clip(changes, -most, most)


def _remainder(changes: np.ndarray, causes: np.ndarray) -> np.ndarray:
    causes = causes / np.maximum(np.linalg.norm(causes, axis=0), 1e-300)
    return changes - causes @ np.linalg.lstsq(causes, changes, rcond=1e-6)[0]


def _correlations(changes: np.ndarray, column: int) -> np.ndarray:
    unit = changes / np.maximum(np.linalg.norm(changes, axis=0), 1e-300)
    # Rounded, so that the choice between equals does not hang on the unit.
    return (unit[:, column] @ unit).round(7)


def prior(gauge: np.void, slow: bool, seasonal: bool) -> np.ndarray:
    """The variance of each state at the start, in the order of `prepare`'s inputs."""
    wide = gauge["swing"] ** 2
    if not slow:
        return np.r_[1, 1e4 * wide, 0, 0, 0, [wide] * 4, 1, 1, [4 * wide] * 7]
    season = 1e3 * wide if gauge["sources"][0] < 0 else 100 * wide if seasonal else 0.3
    lags = wide * np.array([4, 1, 0.5, 0.1, 0.01, 1, 0.2, 0.01, 0.3])
    return np.r_[1, 1e4 * wide, 0, 0, 0, season, season, 1, 1, lags]


@njit(cache=True, nogil=True, error_model="numpy")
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
    waves = np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)
    if not 3600 <= cell <= DAY / 4:
        waves = 0.0, 0.0, 0.0, 0.0
    annual = np.sin(season), np.cos(season)
    for column in range(len(gauges)):
        gauge, feed = gauges[column], feeds[column]
        feed.reading = np.nan
        if not wanted[column]:
            continue
        reading = (means[column] - gauge.centre[SOURCES]) / gauge.scale[SOURCES]
        feed.blur = _follow_sources(gauge, means, np.isfinite(reading), time, cell)
        _follow_cycles(gauge, reading, time, cell)
        gauge.time = time
        if np.isnan(reading):
            continue
        feed.reading, feed.time, feed.slip, feed.gust = reading, time, gauge.slip, 0.0
        gauge.day_scatter += (reading - gauge.reading) ** 2 if gauge.day_count else 0.0
        if reading != gauge.reading and gauge.read > -np.inf:
            gauge.quantum = min(gauge.quantum or np.inf, abs(reading - gauge.reading))
        gauge.read, gauge.reading, gauge.slip = time, reading, 0.0
        if not gauge.day_count:
            gauge.day_start, gauge.day_blur = time, 0.0
        gauge.day_blur += feed.blur
        gauge.day_count, gauge.day_reading = gauge.day_count + 1, gauge.day_reading + reading
        now, soaked, cycles = gauge.source, gauge.soaked, (gauge.cycles[0], gauge.cycles[1])
        first = now[0], soaked[0, 0], soaked[0, 1], soaked[0, 2]
        fast = waves + cycles + first + (now[1], soaked[1, 1], now[2])
        first = now[0], soaked[0, 1], soaked[0, 2], soaked[0, 3]
        rest = now[0] ** 2 / 30, now[1], soaked[1, 2], now[1] ** 2 / 30, now[2]
        slow = annual + cycles + first + rest
        for state in range(STATES):
            fixed = 1.0 if state < SLOPE else 0.0
            feed.inputs[state] = fixed if state < INPUTS else fast[state - INPUTS]
            gauge.day_inputs[state] += fixed if state < INPUTS else slow[state - INPUTS]


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_sources(
    gauge: Any, means: np.ndarray, reading: bool, time: float, cell: float
) -> float:
    """Returns the variance that briefly missing sources add to this reading.

    A source that leaps or stays away frees the level instead: its fault is not the channel's.
    """
    blur = 0.0
    for place in range(SOURCES):
        if gauge.sources[place] < 0:
            break
        value = (means[gauge.sources[place]] - gauge.centre[place]) / gauge.scale[place]
        away = min((time - gauge.seen[place]) / cell, 1e6)
        effect = (gauge.swing * (1.0 if place == 0 else 0.5)) ** 2
        if np.isnan(value):
            if reading and away < 6.5:
                blur += effect * (away * gauge.pace[place]) ** 2
            elif reading:
                gauge.slip += 4 * effect * gauge.pace[place] ** 2
                gauge.day_slip += 4 * effect * gauge.pace[place] ** 2
            continue
        change = value - gauge.source[place]
        leapt = abs(change) > 12 * gauge.pace[place] * np.sqrt(away)
        if leapt or away > 6.5:
            unseen = leapt or gauge.read > gauge.seen[place]
            gauge.slip += effect * change**2 * (1.0 if unseen else 0.1)
            gauge.day_slip += effect * change**2 * unseen
        if away < 1.5:
            size = min(abs(change), 5 * gauge.pace[place])
            gauge.pace[place] += (size - gauge.pace[place]) / 100 + 1e-6
        for lag in range(len(_LAGS)):
            share = 1 - np.exp(-away * cell / _LAGS[lag])
            soaked = gauge.soaked[place, lag] + (change if leapt else 0.0)
            gauge.soaked[place, lag] = soaked + share * (value - soaked)
        gauge.source[place], gauge.seen[place] = value, time
    return blur


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_cycles(gauge: Any, reading: float, time: float, cell: float) -> None:
    """Daily and weekly shapes, as leaky sums of the usual change at each hour.

    Learning changes and not levels keeps a step from echoing a day or a week later.
    """
    passed = int(min((time - gauge.time) / cell + 0.5, 168))
    for cycle in range(2):
        period = WEEK if cycle else DAY
        if not 3600 <= cell <= period / 4:
            continue
        slot = 0
        for back in range(passed - 1, -1, -1):
            slot = 24 * cycle + int((time - back * cell) % period / 3600)
            # Less the mean change, or the shape would learn a drift as normal.
            usual = gauge.habit[slot] - gauge.habits[cycle] * cell / period
            gauge.cycles[cycle] = 0.99 * gauge.cycles[cycle] + usual
        if np.isfinite(reading) and time - gauge.read < 1.5 * cell:
            most = 5 * gauge.restlessness
            error = min(max(reading - gauge.reading - gauge.habit[slot], -most), most)
            gauge.visits[slot] += 1
            gauge.habit[slot] += error / min(gauge.visits[slot] + 1, 8)
            gauge.habits[cycle] += error / min(gauge.visits[slot] + 1, 8)
            if cycle:
                gauge.restlessness += (abs(error) - gauge.restlessness) / 100 + 1e-6


@njit(cache=True, nogil=True, error_model="numpy")
def close_day(
    gauges: np.ndarray, feeds: np.ndarray, wanted: np.ndarray, jitters: np.ndarray
) -> None:
    """Fill the slow feeds with the day's means. A sparse or noisy day counts for less."""
    for column in range(len(gauges)):
        gauge, feed = gauges[column], feeds[column]
        feed.reading = np.nan
        if not wanted[column] or not gauge.day_count:
            continue
        gauge.usual = max(gauge.usual + (gauge.day_count - gauge.usual) / 10, gauge.day_count)
        feed.reading, feed.time = gauge.day_reading / gauge.day_count, gauge.day_start
        feed.blur = jitters[column] ** 2 * (gauge.usual / gauge.day_count - 1)
        feed.blur += gauge.day_blur / gauge.day_count**2
        feed.blur += (
            max(gauge.day_scatter / gauge.day_count - 2 * gauge.swing**2, 0.0) / gauge.day_count
        )
        feed.slip, gauge.day_scatter = gauge.day_slip, 0.0
        for state in range(STATES):
            feed.inputs[state] = gauge.day_inputs[state] / gauge.day_count
            gauge.day_inputs[state] = 0.0
        gauge.day_count = gauge.day_reading = gauge.day_slip = 0.0
        feed.gust = _follow_storms(gauge, feed.inputs[_WARMTH])


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_storms(gauge: Any, warmth: float) -> float:
    """A rare swerve of temperature marks a front, whose rain and wind no input measures."""
    swerve, gauge.warmth = abs(warmth - gauge.warmth), warmth
    gauge.storm = 5.0 if swerve > 4 * gauge.swerve > 0 else max(gauge.storm - 1, 0.0)
    gauge.swerve += (swerve - gauge.swerve) / 20 if gauge.swerve else swerve
    return 12.0 if gauge.storm else 0.0

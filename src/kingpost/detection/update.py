"""The one step of detection, over any number of rows."""

import numpy as np

from kingpost.detection import attribution, baseline, changes, faults, filters, inputs, tails
from kingpost.detection.changes import Log
from kingpost.detection.episodes import Episode
from kingpost.detection.inputs import YEAR
from kingpost.detection.records import (
    FEED,
    FOR_RAMPS,
    FOR_STEPS,
    INPUTS,
    LEVEL,
    OWN,
    STATES,
    WANDER,
)
from kingpost.detection.state import DRIVER, RECENT, RESPONSE, TEMPERATURE, DetectionState

# All values in this file are set by judgement.
_GRACE = 6  # cells after a decision that are left out, while the work it records is finished
# A channel starts with so many days of cells, and so many cells at least. One that is read too
# rarely for that starts with fewer, once they reach back into the oldest of the recent cells.
_START_DAYS, _START_CELLS, _SPARSE_START_CELLS, _OLDEST = 5, 24, 12, RECENT // 4
_FIRST_VARIANCE_FAST, _FIRST_VARIANCE_SLOW = 0.5, 0.1
_VOLATILITY_RATE = 0.01  # of a fast bank; a slow one does not follow volatility
_KEPT_WHEN_SHARED = 0.9  # of a score
# Thresholds.
_THRESHOLD_DAYS = 3  # between settings
# Until a whole week has been seen, a first Monday would pass for a step.
_WARM_UP_DAYS, _WARM_UP_FACTOR = 8, 2.5
_PRIOR_ALARMS, _RATE_FACTORS = 0.7, (0.25, 3)  # in correcting the rate by the alarms counted
_GROSS_RANGES, _THERMOMETER_RANGES = 0.6, 0.9  # daily ranges, from which a step is gross
_THERMOMETER_FACTOR = 1.5  # on the threshold for a thermometer, which has only gross steps
_RANGE_CELLS = 24
_LEAST_COUNTS = 1.5  # of the logger, as one count is no step


def advance(
    state: DetectionState,
    seconds: np.ndarray,
    values: np.ndarray,
    *,
    compensated: np.ndarray | None = None,
) -> tuple[DetectionState, list[Episode]]:
    """Take in rows, and return the latest version of each episode that they touch.

    `compensated`, shaped like `values`, receives each day's mean departure from the frozen
    baseline, in the row at which that day was taken in.
    """
    seconds = np.array(seconds, float)
    if not len(seconds):
        return state, []
    if (np.diff(np.r_[state.time, seconds]) <= 0).any() or not np.isfinite(seconds).all():
        raise ValueError("Rows must come in order of time, after those already taken in")
    before, state = set(_spells(state).values()), state.copy()
    if np.isnan(state.origin):
        state.origin = state.screens["time"] = float(seconds[0])
    values = np.array(values, float, order="C").reshape(len(seconds), len(state.columns))
    cells = ((seconds - state.origin + state.step / 2) // state.cell).astype(np.int64)
    ended, means, numbers, rows = faults.screen(
        state.screens,
        state.spells,
        seconds,
        cells,
        state.cell_number,
        values,
        state.step,
        state.cell,
    )
    spells = [attribution.spell(state, column, kind, rest, True) for column, kind, *rest in ended]
    log = {episode.id: episode for episode in attribution.judge_spikes(state, spells)}
    feeds = np.zeros(len(state.columns), FEED)
    for mean, number, row in zip(means, numbers.tolist(), rows.tolist(), strict=True):
        departures = _take_cell(state, log, feeds, mean, number, float(seconds[row]))
        if departures is not None and compensated is not None:
            compensated[row] = departures
    state.time, state.cell_number = float(seconds[-1]), int(cells[-1])
    log |= {key: episode for key, episode in _spells(state).items() if episode not in before}
    return state, _reported(state, log)


def _spells(state: DetectionState) -> Log:
    """The episodes of the faults that are going on."""
    raised = np.argwhere(np.isfinite(state.spells["raised"])).tolist()
    episodes = [
        attribution.spell(state, column, kind, state.spells[column, kind].tolist(), False)
        for column, kind in raised
    ]
    return {episode.id: episode for episode in episodes}


def _reported(state: DetectionState, log: Log) -> list[Episode]:
    names = {name for name, wanted in zip(state.columns, state.reported, strict=True) if wanted}
    return [episode for episode in log.values() if episode.channel in names]


def _take_cell(
    state: DetectionState, log: Log, feeds: np.ndarray, means: np.ndarray, number: int, time: float
) -> np.ndarray | None:
    """Returns the departures of the day before, if this cell starts a new day."""
    departures, ready = None, state.gauges["ready"].copy()
    last = int(state.recent_cells[(state.cells_seen - 1) % RECENT])
    if number // state.day > last // state.day:
        departures = _search_day(state, log, feeds, ready, last // state.day, time)
        ready |= _start_channels(state, log, feeds, time)
        if number // state.day // _THRESHOLD_DAYS > last // state.day // _THRESHOLD_DAYS:
            _set_thresholds(state)
    means[state.excused > state.origin + number * state.cell] = np.nan
    state.recent[state.cells_seen % RECENT] = means
    state.recent_cells[state.cells_seen % RECENT] = number
    state.cells_seen += 1
    _search_cell(state, log, feeds, ready, means, number, time)
    return departures


def _search_cell(
    state: DetectionState,
    log: Log,
    feeds: np.ndarray,
    wanted: np.ndarray,
    means: np.ndarray,
    number: int,
    time: float,
) -> None:
    """Feed one cell of the wanted channels to the fast banks, and act on what they find."""
    cell = state.cell
    inputs.prepare(state.gauges, feeds, wanted, means, state.origin + number * cell, cell)
    if filters.advance(state.fast, state.fast_filters, feeds, number, False):
        changes.declare(state, log, False, time)


def _search_day(
    state: DetectionState, log: Log, feeds: np.ndarray, wanted: np.ndarray, day: int, time: float
) -> np.ndarray:
    """Feed the day in hand to the slow banks, act on what they find, and return its departures."""
    wanted = wanted & (state.roles == RESPONSE)
    inputs.close_day(state.gauges, feeds, wanted, state.fast["jitter"].copy())
    if filters.advance(state.slow, state.slow_filters, feeds, day, True):
        changes.declare(state, log, True, time)
    changes.measure(state, log, np.isfinite(feeds["reading"]), time)
    means = state.slow_filters["mean"][np.arange(len(feeds)), state.slow["best"]]
    explained = (means[:, INPUTS:] * feeds["inputs"][:, INPUTS:]).sum(axis=1)
    explained += means[:, LEVEL]
    departures = (feeds["reading"] - explained) * state.gauges["scale"][:, OWN]
    for column, own in state.changes.items():
        # Changes no longer measured have been folded into the level, but are not accepted.
        departures[column] += sum(change.episode.size for change in own if not change.live)
    return departures


def _start_channels(state: DetectionState, log: Log, feeds: np.ndarray, time: float) -> np.ndarray:
    """Start the channels that now have enough cells, and run those cells through their filters."""
    due = ~state.gauges["ready"] & (state.roles != DRIVER)
    counts = np.isfinite(state.recent[:, due]).sum(axis=0)
    oldest = np.arange(state.cells_seen, state.cells_seen + _OLDEST) % RECENT
    patient = np.isfinite(state.recent[oldest][:, due]).any(axis=0) & (state.cells_seen >= RECENT)
    enough = counts >= max(_START_DAYS * state.day, _START_CELLS)
    due[due] = enough | (patient & (counts >= _SPARSE_START_CELLS))
    if due.any():
        # A channel that has never moved has no scale.
        due[due] = np.nanmax(state.recent[:, due], axis=0) > np.nanmin(state.recent[:, due], axis=0)
    if not due.any():
        return due
    order = np.arange(max(state.cells_seen - RECENT, 0), state.cells_seen) % RECENT
    recent, numbers = state.recent[order], state.recent_cells[order].tolist()
    for column in np.flatnonzero(due).tolist():
        _start_channel(state, column, np.array(numbers) * state.cell, recent)
    _set_thresholds(state)
    for means, number, following in zip(recent, numbers, [*numbers[1:], np.inf], strict=True):
        _search_cell(state, log, feeds, due, means, number, time)
        if following >= (number // state.day + 1) * state.day:
            _search_day(state, log, feeds, due, number // state.day, time)
    return due


def _start_channel(
    state: DetectionState, column: int, times: np.ndarray, recent: np.ndarray
) -> None:
    """Choose a channel's sources and neighbours, and give its filters their priors."""
    gauge, role = state.gauges[column], state.roles[column]
    peers = (state.roles == role) & (np.arange(len(state.columns)) != column)
    explained = role == RESPONSE
    temperatures = explained & (state.roles == TEMPERATURE)
    drivers = explained & (state.roles == DRIVER)
    neighbours = inputs.choose(gauge, column, times, recent, temperatures, drivers, peers)
    gauge["ready"] = True
    for slow, banks, bank_filters in (
        (False, state.fast, state.fast_filters),
        (True, state.slow, state.slow_filters),
    ):
        bank, own = banks[column], bank_filters[column]
        bank["neighbours"], bank["born"] = neighbours, -1
        bank["shared"], bank["power"] = (0, 1, 0), 1
        bank["volatility"] = 1.0
        bank["volatility_rate"] = 0.0 if slow else _VOLATILITY_RATE
        bank["warm_up"] = 0 if slow else _WARM_UP_DAYS * state.day
        # Thermometers that move together show the weather.
        bank["alone"] = 0.0 if role == TEMPERATURE else _KEPT_WHEN_SHARED
        own["squares"] = _FIRST_VARIANCE_SLOW if slow else _FIRST_VARIANCE_FAST
        own["freedom"] = 1.0
        for model in own:
            variances = inputs.prior(gauge, slow, bool(model["seasonal"]))
            variances[WANDER] = model["wander"] / (1 - model["memory"] ** 2)
            model["covariance"] = np.eye(STATES) * variances


def _set_thresholds(state: DetectionState) -> None:
    """Set every threshold from the rate asked for, and from the channel's own past scores."""
    fast, slow, thermometers = state.fast, state.slow, state.roles == TEMPERATURE
    rate, ranges = state.false_alarms * state.cell / YEAR, _daily_ranges(state)
    # Where the tails mislead, the count of doubtful alarms so far pulls the rate back. It pulls
    # twice on abrupt steps, whose long tail hardly answers to the rate.
    allowed, raised = rate * fast["ticks"], state.gauges["alarms"]
    pull = np.clip((allowed + _PRIOR_ALARMS) / (raised + _PRIOR_ALARMS), *_RATE_FACTORS)
    usual = tails.threshold(fast, tails.ABRUPT, rate * pull * np.minimum(pull, 1))
    gross = np.minimum(tails.gross_threshold(fast, ranges, state.gauges["leaps"], rate), usual)
    young = np.where(fast["ticks"] < fast["warm_up"], _WARM_UP_FACTOR, 1)
    fast["threshold"][:, FOR_STEPS] = np.where(thermometers, np.inf, young * usual)
    fast["gross_threshold"] = young * np.where(thermometers, _THERMOMETER_FACTOR * usual, gross)
    fast["gross"] = np.where(thermometers, _THERMOMETER_RANGES, _GROSS_RANGES) * ranges
    fast["threshold"][:, FOR_RAMPS] = slow["gross"] = np.inf
    fast["smallest"] = slow["smallest"] = _LEAST_COUNTS * state.gauges["resolution"]
    for prior in (tails.SLOW_STEP, tails.SLOW_RAMP):
        slow["threshold"][:, prior.search] = tails.threshold(slow, prior, rate * pull * state.day)


def _daily_ranges(state: DetectionState) -> np.ndarray:
    """Each channel's median daily range in the recent cells, in its filters' unit."""
    days = np.roll(state.recent, -state.cells_seen, axis=0).reshape(
        -1, _RANGE_CELLS, len(state.columns)
    )
    ranges = np.fmax.reduce(days, axis=1) - np.fmin.reduce(days, axis=1)
    medians = np.ma.median(np.ma.masked_array(ranges, ~(ranges > 0)), axis=0).filled(0.0)
    return medians / np.where(state.gauges["ready"], state.gauges["scale"][:, OWN], np.inf)


def reset(state: DetectionState, channel: str) -> tuple[DetectionState, list[Episode]]:
    """Accept the channel's level and scatter from now on, closing its steps, drifts and noise."""
    column, state = state.column(channel), state.copy()
    log: Log = {}
    for change in list(state.changes.get(column, [])):
        changes.close(state, log, change, state.time)
    spell, screen = state.spells[column, faults.NOISY], state.screens[column]
    if np.isfinite(spell["raised"]):
        episode = attribution.spell(state, column, faults.NOISY, spell.tolist(), True)
        log[episode.id] = episode
        screen["roughness"], screen["evidence"] = faults.THIRD_DIFFERENCE * spell["size"], 0.0
        spell["raised"] = np.nan
    gauge = state.gauges[column]
    if gauge["ready"]:
        baseline.release(state.fast[column], state.fast_filters[column], gauge["swing"])
        baseline.release(state.slow[column], state.slow_filters[column], gauge["swing"])
        gauge["day_count"] = gauge["day_reading"] = gauge["day_inputs"] = 0.0
    else:
        state.recent[:, column] = np.nan
    if np.isfinite(state.time):
        state.excused[column] = state.time + _GRACE * state.cell
    return state, _reported(state, log)


def overdue(state: DetectionState, now: float) -> list[Episode]:
    """The channels that are stale by the clock, as `advance` will report them."""
    if not now > state.time:
        return [episode for episode in _reported(state, _spells(state)) if episode.kind == "stale"]
    later, _ = advance(state, np.array([now]), np.full((1, len(state.columns)), np.nan))
    return overdue(later, now)


def learning(state: DetectionState) -> list[str]:
    """The reported channels that have too few readings to be searched for steps and drifts."""
    young = ~state.gauges["ready"] & state.reported & (state.roles == RESPONSE)
    return [state.columns[column] for column in np.flatnonzero(young)]


def searched(state: DetectionState) -> list[str]:
    """The reported channels that are being searched for steps and drifts."""
    ready = state.gauges["ready"] & state.reported & (state.roles == RESPONSE)
    return [state.columns[column] for column in np.flatnonzero(ready)]


def sources(state: DetectionState, channel: str) -> list[str]:
    """The temperatures and drivers that explain a channel; none while it is learning."""
    gauge = state.gauges[state.column(channel)]
    if not gauge["ready"]:
        return []
    return [state.columns[source] for source in gauge["sources"] if source >= 0]

"""When each channel's models are fitted, and on which days."""

from collections.abc import Iterator, Sequence

import numpy as np

from kingpost.detection import abrupt, faults, history, search
from kingpost.detection.attribution import are_one_gauge
from kingpost.detection.search import GRADUAL, SUDDEN
from kingpost.detection.state import (
    ALONE,
    AMONG,
    NEIGHBOURS,
    RESPONSE,
    SWING,
    TEMPERATURE,
    DetectionState,
)
from kingpost.series.neighbours import forward_selection
from kingpost.series.normal import choosing
from kingpost.series.normal.choosing import HeldCauses
from kingpost.series.normal.days import DRIFTING, Days, usual_interval
from kingpost.series.normal.fitting import Fit, fit
from kingpost.series.normal.model import Model, Readings, tabulate
from kingpost.series.normal.terms import TermList, outside
from kingpost.series.normal.wander import WANDERS, strayed

# By judgement, with the measured records of `python -m benchmarks detection` in view.
FIRST_FIT = 10  # readings
_GROWTH, _MOST_BETWEEN = 0.65, 365  # between fits: a share of the readings so far, and days at most
_FIRST_AMONG = 15  # readings, before which neighbours cannot be told from chance
_SOONER = 0.12  # that share, when a cause has come or has left its range
_OUTSIDE = 0.3  # spreads of a cause beyond its range
_SKIPPED = 3  # readings in a row without one of its causes, after which a search gives that up
_WINDOW, _RUN_UP = 730, 1000  # readings that are fitted, and days before them for the delays
# The latest readings are left out of a fit, so that a drift under way is not learned as wander.
_HELD_SHARE, _MOST_HELD = 0.1, 30
# A wander has swollen if its variance over so many readings is so many times another's. A drift's
# onset is known to this share of its age.
_STRAYING_READINGS, _SWOLLEN, _ONSET_DOUBT = 20, 6.0, 0.2
_NEIGHBOUR_READINGS, _NEIGHBOUR_COVER, _SHORTLIST, _CLIP = 250, 0.8, 12, 4.0
_TWIN_LIKENESS = 0.85  # of innovations, from which two columns may be one gauge
_LEAST_COUNTS = 1.5  # of the logger, as one count is no change
_SWING_COVER, _SWING_READINGS, _LEAST_SWING_CHANGE = 0.7, 3, np.log(1.4)
_SWING_GROWTH = 2.5  # times its degrees of freedom, before a swing is fitted again
_WEATHER_READINGS = 12  # that a swing must last where no thermometer shows a dull spell
_ALONE_WEIGHT = 0.75  # on the score of a change that its neighbours may share, as they do weather
_RAIN_MEMORY = 0.5  # the most that one day's rain correlates with the next's
_SWING_NOISES = 1.5  # that a usual swing must be, of the noise and of the logger's count
_STEPPER_DAYS = (2, 14)  # at which the search for abrupt steps chooses its causes


def refit(state: DetectionState) -> Iterator[tuple[int, Fit]]:
    """Count the last day, and fit the channels that are due. Yields the fits without neighbours."""
    watches, count = state.watches, len(state.columns)
    read = np.isfinite(state.days.means[-1, :count]) & (state.roles == RESPONSE)
    watches["readings"] += read
    causes_read = int(np.isfinite(state.days.means[-1, state.causes.columns]).sum())
    due = np.flatnonzero(read & (watches["readings"] >= FIRST_FIT) & _is_due(state, causes_read))
    if not len(due):
        return
    held = HeldCauses.of(state.days, state.causes, state.calendar.day)
    chosen = {}
    for column in due.tolist():
        watch, rows = watches[column], _window(state, column, ALONE)
        watch["fitted_at"], watch["causes_read"] = watch["readings"], causes_read
        state.searches.records["running"][column, [ALONE, AMONG]] = False
        choice = choosing.choose(state.days, held, column, rows)
        if state.searches.records["skipped"][column, ALONE]:
            watch["reduced_at"], state.thresholds_due = watch["readings"], 0
        yearly = _MOST_BETWEEN * state.calendar.day / usual_interval(state.days.times[rows])
        growth = _SOONER if choice.waiting else _GROWTH
        watch["next_fit"] = watch["readings"] + min(growth * watch["readings"] + 1, yearly)
        watch["count"] = _count_of(state, column)
        if _is_showery(state.days.means[rows, column]):
            continue
        listed = choosing.list_terms(
            state.days, held, choice.causes, _learned(rows), state.calendar.day
        )
        listed.distrust_outside()
        if fitted := _fit(state, column, ALONE, listed, rows):
            if len(rows) >= _FIRST_AMONG:
                chosen[column] = listed, rows
            _fit_swing(state, column, choice.causes.thermometers[:1])
            # The daily swing, where there is one, shows a change of sensitivity sooner.
            records = state.searches.records[column]
            records["with_gain"][ALONE] = not records["running"][SWING]
            yield column, fitted
    # Neighbours are chosen by their innovations, so all of those come first.
    for column, (listed, rows) in chosen.items():
        _fit_among_neighbours(state, column, listed, rows)


def _is_due(state: DetectionState, causes_read: int) -> np.ndarray:
    watches, terms = state.watches, state.terms[:, ALONE]
    since = watches["readings"] - watches["fitted_at"]
    is_new = (outside(terms) > _OUTSIDE).any(axis=1) & bool(state.causes.drivers)
    has_come = causes_read > watches["causes_read"]
    is_back = has_come & (watches["reduced_at"] == watches["fitted_at"]) & (since > _SKIPPED)
    soon = since > np.minimum(_SOONER * watches["readings"], _MOST_HELD) + _SKIPPED
    records = state.searches.records[:, :SWING]
    starved = (records["running"] & (records["skipped"] >= _SKIPPED)).any(axis=1)
    return (
        (watches["readings"] >= watches["next_fit"])
        | ((is_new | has_come) & soon)
        | is_back
        | starved
    )


def _is_showery(means: np.ndarray) -> bool:
    """Whether these are a rain gauge's days, which have no level that could change."""
    dry = means == 0
    if means.min() != 0 or np.count_nonzero(dry[:-1] & ~dry[1:]) < faults.SHOWERY:
        return False
    return bool(np.corrcoef(means[1:], means[:-1])[0, 1] < _RAIN_MEMORY)


def _window(state: DetectionState, column: int, which: int) -> np.ndarray:
    """The rows that one of a channel's models is fitted on."""
    days, series = state.days, history.series_of(state, column, which)
    read = np.isfinite(days.means[:, series])
    if which != SWING:
        read &= days.times >= state.watches["learns_from"][column]
    return np.flatnonzero(read)[-_WINDOW:]


def _learned(rows: np.ndarray) -> np.ndarray:
    return rows[: len(rows) - min(int(_HELD_SHARE * len(rows)), _MOST_HELD)]


def _run_up(state: DetectionState, first: int) -> tuple[Days, int]:
    """The days that a model is run through, and the place of the row `first` among them."""
    start = max(first - _RUN_UP, 0)
    return state.days.between(start), first - start


def _fit(
    state: DetectionState, column: int, which: int, listed: TermList, rows: np.ndarray
) -> Fit | None:
    days, first = _run_up(state, rows[0])
    held_out = len(rows) - len(_learned(rows))
    series = history.series_of(state, column, which)
    plain = fit(days, series, listed.array(), first, held_out)
    if plain is None:
        return None
    fitted = (
        plain if which == SWING else _unswayed(state, column, which, plain, days, first, held_out)
    )
    state.keep_model(column, which, fitted.model)
    record = state.searches.records[column, which]
    record["weight"], record["with_gradual"] = 1.0, which != SWING
    if which == SWING:
        smallest = _LEAST_SWING_CHANGE
        record["least_readings"] = _SWING_READINGS if fitted.model.causes else _WEATHER_READINGS
    else:
        smallest = max(
            state.watches["smallest"][column], _LEAST_COUNTS * state.watches["count"][column]
        )
        record["least_readings"] = 1 if state.calendar.cells > 1 and which == AMONG else 2
    record["smallest"] = smallest / fitted.model.scale
    _replay(
        state, column, which, fitted.readings._replace(rows=fitted.readings.rows + rows[0] - first)
    )
    return plain


def _unswayed(
    state: DetectionState,
    column: int,
    which: int,
    plain: Fit,
    days: Days,
    first: int,
    held_out: int,
) -> Fit:
    """The fit, unless its wander has swollen and one drift would account for that.

    The wander is then learned as if that drift were marked, so that the search can still find it.
    """
    record, before = state.searches.records[column, which], state.model(column, which)
    if (
        not len(before.terms)
        or not record["count"]
        or _straying(plain.model) < _SWOLLEN * _straying(before)
    ):
        return plain
    pace = GRADUAL if record["any_score"][GRADUAL] else SUDDEN
    row = int(np.searchsorted(days.times, record["any_onset"][pace]))
    reach = 1 + int(_ONSET_DOUBT * (len(days.times) - row))
    marks = days.marks.copy()
    marks[max(row - reach, 0) : row + reach, column] |= DRIFTING
    other = fit(days._replace(marks=marks), column, plain.model.terms.copy(), first, held_out)
    if other is None or _straying(plain.model) < _SWOLLEN * _straying(other.model):
        return plain
    return other._replace(readings=tabulate(other.model, days, first))


def _straying(model: Model) -> float:
    normal = model.normal[0]
    return (
        model.scale**2 * normal["variance"] * strayed(WANDERS[normal["wander"]], _STRAYING_READINGS)
    )


def _count_of(state: DetectionState, column: int) -> float:
    """One count of the logger, if it is coarse enough to repeat itself; else zero."""
    cells = (
        state.cells[:, :, column].ravel()
        if state.calendar.cells > 1
        else state.days.means[:, column]
    )
    changes = np.abs(np.diff(cells[np.isfinite(cells)]))
    return float(changes[changes > 0].min()) if changes.any() and not changes.all() else 0.0


def readings_of(state: DetectionState, column: int, which: int, model: Model) -> Readings:
    """Run a model through the days that this search of the channel looks at."""
    rows = _window(state, column, which)
    start = rows[0] if len(rows) else state.days_kept
    days, first = _run_up(state, start)
    readings = tabulate(model, days, first)
    return readings._replace(rows=readings.rows + start - first)


def catch_up(state: DetectionState, columns: np.ndarray) -> None:
    """Run again those searches of these columns that have missed a mark."""
    for place, which in np.argwhere(state.watches["outdated"][columns]).tolist():
        column = int(columns[place])
        if state.searches.records["running"][column, which]:
            _replay(
                state, column, which, readings_of(state, column, which, state.model(column, which))
            )
        state.watches["outdated"][column, which] = 0


def _replay(state: DetectionState, column: int, which: int, readings: Readings) -> None:
    state.watches["outdated"][column, which] = 0
    if not len(readings.rows):
        state.searches.records["running"][column, which] = False
        return
    one = state.searches.one(column, which)
    innovations = search.replay(one, state.model(column, which), readings)
    if which == ALONE:
        state.innovations[readings.rows, column] = innovations


def _fit_swing(state: DetectionState, column: int, thermometers: Sequence[int]) -> None:
    """Model the logarithm of the daily swing, on that of the thermometer if it has one."""
    if not state.calendar.has_swing:
        return
    days, rows = state.days, _window(state, column, SWING)
    record, model = state.searches.records[column, SWING], state.model(column, SWING)
    has_grown = (
        len(rows) > _SWING_GROWTH * model.normal["freedom"][0] or record["count"] > 2 * _WINDOW
    )
    if record["running"] and not (
        has_grown or record["skipped"] or bool(model.causes) != bool(thermometers)
    ):
        return
    record["running"] = False
    if len(rows) < max(_SWING_COVER * min(state.watches["readings"][column], _WINDOW), FIRST_FIT):
        return
    stepper = state.steppers[column]
    noise = max(stepper["scale"] * np.sqrt(stepper["variance"]), state.watches["count"][column])
    if (
        np.exp(np.median(days.means[rows, history.series_of(state, column, SWING)]))
        < _SWING_NOISES * noise
    ):
        return
    listed = TermList(state.calendar.day)
    for thermometer in thermometers:
        series = history.series_of(state, thermometer, SWING)
        swings = days.means[rows, series]
        swings = swings[np.isfinite(swings)]
        if len(swings) > _SWING_COVER * len(rows) and np.ptp(swings):
            listed.plain(series, swings, state.calendar.day)
    listed.time(days.times[rows], state.calendar.day)
    _fit(state, column, SWING, listed, rows)


def _fit_among_neighbours(
    state: DetectionState, column: int, listed: TermList, rows: np.ndarray
) -> None:
    neighbours = _neighbours(state, column, rows)
    for other in neighbours:
        means = state.days.means[rows, other]
        listed.plain(other, means[np.isfinite(means)], state.calendar.day)
    if not neighbours or not _fit(state, column, AMONG, listed, rows):
        neighbours = []
    state.searches.records["weight"][column, ALONE] = _ALONE_WEIGHT if neighbours else 1.0
    state.watches["neighbours"][column] = neighbours + [-1] * (NEIGHBOURS - len(neighbours))


def _neighbours(state: DetectionState, column: int, rows: np.ndarray) -> list[int]:
    """The other gauges whose surprises best explain this one's."""
    innovations = state.innovations[_learned(rows)[-_NEIGHBOUR_READINGS:]]
    read = np.isfinite(innovations)
    eligible = read.mean(axis=0) > _NEIGHBOUR_COVER
    eligible &= np.isfinite(state.days.means[rows[-1], : len(eligible)])
    eligible &= state.watches["learns_from"] <= state.days.times[rows[0]]
    # A drift may bend at any time, and would then show in every channel that leans on it.
    for other, opened in state.changes.items():
        eligible[other] &= all(each.episode.kind != "drift" for each in opened)
    eligible[column] = False
    if not eligible.any():
        return []
    innovations = np.where(read, innovations, 0).clip(-_CLIP, _CLIP)
    own = innovations[:, column].astype(float)
    likeness = np.abs(own @ innovations) / (
        np.linalg.norm(innovations, axis=0) * np.linalg.norm(own) + 1e-9
    )
    ranked = np.argsort(-likeness * eligible, kind="stable")[:_SHORTLIST]
    candidates = [other for other in ranked.tolist() if eligible[other]]
    penalty = 2 * np.log(
        eligible.sum()
    )  # On twice the log likelihood, as the best of many flatters.
    while True:
        table = innovations[:, candidates].astype(float)
        places = forward_selection(table, own, NEIGHBOURS, -np.expm1(-penalty / len(own)))
        chosen = [candidates[place] for place in places]
        # A column computed from this one would agree with any fault of the gauge.
        if (
            not chosen
            or likeness[chosen[0]] < _TWIN_LIKENESS
            or not are_one_gauge(state, column, chosen[0])
        ):
            return chosen
        candidates.remove(chosen[0])


def start_steppers(state: DetectionState) -> None:
    """After a day, start the searches for abrupt steps that are due, from the recent cells."""
    calendar, steppers, watches = state.calendar, state.steppers, state.watches
    if calendar.cells == 1:
        return
    today = np.isfinite(state.cells[state.day_number % len(state.cells)]).sum(axis=0)
    causes = [column for column in state.causes.columns if today[column]]
    is_response = state.roles == RESPONSE
    is_due = ~steppers["running"] | (is_response & (len(causes) > watches["stepper_causes"]))
    is_due |= watches["readings"] == _STEPPER_DAYS[1]
    is_due &= (today > 1) & (is_response | (state.roles == TEMPERATURE))
    if not is_due.any() or state.days_kept < _STEPPER_DAYS[0]:
        return
    cells, columns = state.recent_cells(), np.flatnonzero(is_due)
    for column in columns.tolist():
        abrupt.begin(steppers[column], column, cells, causes if is_response[column] else [])
        watches["count"][column] = _count_of(state, column)
        counts = _LEAST_COUNTS * watches["count"][column]
        steppers["smallest"][column] = max(watches["smallest"][column], counts)
    watches["stepper_causes"][columns] = len(causes)
    first = (state.day_number + 1) * calendar.cells - len(cells)
    abrupt.advance(steppers, columns[steppers["running"][columns]], cells, first, calendar.cells)

"""When each channel's models are fitted, and on which days."""

from collections.abc import Iterator, Sequence

import numpy as np

from kingpost.detection import history
from kingpost.detection.early import mark_early_jumps
from kingpost.detection.leaps import SHOWERY
from kingpost.detection.neighbours import Surprises, choose_neighbours
from kingpost.detection.replaying import MOST_HELD, WINDOW, learned, replay, run_up, window
from kingpost.detection.search import GRADUAL, SUDDEN
from kingpost.detection.starting import LEAST_COUNTS, count_of
from kingpost.detection.state import (
    ALONE,
    AMONG,
    NEIGHBOURS,
    RESPONSE,
    SWING,
    DetectionState,
)
from kingpost.series.normal import choosing
from kingpost.series.normal.choosing import HeldCauses
from kingpost.series.normal.days import DRIFTING, Days, usual_interval
from kingpost.series.normal.fitting import Fit, fit
from kingpost.series.normal.jumps import EARLY_READINGS
from kingpost.series.normal.model import Model, tabulate
from kingpost.series.normal.terms import TermList, outside
from kingpost.series.normal.wander import strayed

# By judgement, with the measured records of `python -m benchmarks detection` in view.
FIRST_FIT = EARLY_READINGS
_GROWTH, _MOST_BETWEEN = 0.65, 500  # between fits: a share of the readings so far, and days at most
_SOONER = 0.12  # that share, when a cause has come or has left its range
_FIRST_AMONG = 15  # readings, before which neighbours cannot be told from chance
_OUTSIDE = 0.3  # spreads of a cause beyond its range
_SKIPPED = 3  # readings in a row without one of its causes, after which a search gives that up
# A wander has swollen if its variance over so many readings is so many times another's. A drift's
# onset is known to this share of its age.
_STRAYING_READINGS, _SWOLLEN, _ONSET_DOUBT = 20, 6.0, 0.2
_SWING_COVER, _SWING_READINGS, _LEAST_SWING_CHANGE = 0.7, 3, np.log(1.4)
_SWING_GROWTH = 2.5  # times its degrees of freedom, before a swing is fitted again
_WEATHER_READINGS = 12  # that a swing must last where no thermometer shows a dull spell
_ALONE_WEIGHT = 0.75  # on the score of a change that its neighbours may share, as they do weather
_RAIN_MEMORY = 0.5  # the most that one day's rain correlates with the next's
_SWING_NOISES = 1.5  # that a usual swing must be, of the noise and of the logger's count


def refit(state: DetectionState, time: float) -> Iterator[tuple[int, Fit]]:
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
        mark_early_jumps(state, column, time)
        watch, rows = watches[column], window(state, column, ALONE)
        watch["fitted_at"], watch["causes_read"] = watch["readings"], causes_read
        state.searches.records["running"][column, [ALONE, AMONG]] = False
        choice = choosing.choose(state.days, held, column, rows)
        if state.searches.records["skipped"][column, ALONE]:
            watch["reduced_at"], state.thresholds_due = watch["readings"], 0
        yearly = _MOST_BETWEEN * state.calendar.day / usual_interval(state.days.times[rows])
        growth = _SOONER if choice.waiting else _GROWTH
        watch["next_fit"] = watch["readings"] + min(growth * watch["readings"] + 1, yearly)
        watch["count"] = count_of(state, column)
        if _is_showery(state.days.means[rows, column]):
            continue
        listed = choosing.list_terms(
            state.days, held, choice.causes, learned(rows), state.calendar.day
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
    surprises = None
    for column, (listed, rows) in chosen.items():
        # Most channels of a site are read on the same days.
        if surprises is None or not np.array_equal(surprises.rows, rows):
            surprises = Surprises.of(state, rows)
        _fit_among_neighbours(state, column, listed, surprises)


def _is_due(state: DetectionState, causes_read: int) -> np.ndarray:
    watches, terms = state.watches, state.terms[:, ALONE]
    since = watches["readings"] - watches["fitted_at"]
    is_new = (outside(terms) > _OUTSIDE).any(axis=1) & bool(state.causes.drivers)
    has_come = causes_read > watches["causes_read"]
    is_back = has_come & (watches["reduced_at"] == watches["fitted_at"]) & (since > _SKIPPED)
    soon = since > np.minimum(_SOONER * watches["readings"], MOST_HELD) + _SKIPPED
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
    if means.min() != 0 or np.count_nonzero(dry[:-1] & ~dry[1:]) < SHOWERY:
        return False
    return bool(np.corrcoef(means[1:], means[:-1])[0, 1] < _RAIN_MEMORY)


def _fit(
    state: DetectionState, column: int, which: int, listed: TermList, rows: np.ndarray
) -> Fit | None:
    terms = listed.array()
    days, first = run_up(state, rows[0], terms)
    held_out = len(rows) - len(learned(rows))
    series = history.series_of(state, column, which)
    plain = fit(days, series, terms, first, held_out)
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
            state.watches["smallest"][column], LEAST_COUNTS * state.watches["count"][column]
        )
        record["least_readings"] = 1 if state.calendar.cells > 1 and which == AMONG else 2
    record["smallest"] = smallest / fitted.model.scale
    replay(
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
    return model.scale**2 * normal["variance"] * strayed(normal["wander"], _STRAYING_READINGS)


def _fit_swing(state: DetectionState, column: int, thermometers: Sequence[int]) -> None:
    """Model the logarithm of the daily swing, on that of the thermometer if it has one."""
    if not state.calendar.has_swing:
        return
    days, rows = state.days, window(state, column, SWING)
    record, model = state.searches.records[column, SWING], state.model(column, SWING)
    has_grown = (
        len(rows) > _SWING_GROWTH * model.normal["freedom"][0] or record["count"] > 2 * WINDOW
    )
    if record["running"] and not (
        has_grown or record["skipped"] or bool(model.causes) != bool(thermometers)
    ):
        return
    record["running"] = False
    if len(rows) < max(_SWING_COVER * min(state.watches["readings"][column], WINDOW), FIRST_FIT):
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
    state: DetectionState, column: int, listed: TermList, surprises: Surprises
) -> None:
    neighbours, rows = choose_neighbours(state, column, surprises), surprises.rows
    for other in neighbours:
        means = state.days.means[rows, other]
        listed.plain(other, means[np.isfinite(means)], state.calendar.day)
    if not neighbours or not _fit(state, column, AMONG, listed, rows):
        neighbours = []
    state.searches.records["weight"][column, ALONE] = _ALONE_WEIGHT if neighbours else 1.0
    state.watches["neighbours"][column] = neighbours + [-1] * (NEIGHBOURS - len(neighbours))

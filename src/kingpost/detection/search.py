"""The daily search: a generalised likelihood ratio for each recent onset of a change.

A step, a ramp or a change of gain from each onset is filtered just as the reading is. What the
wander and the terms cannot explain of it is then compared with what they leave of the reading
(Willsky and Jones 1976). So a change is hard to claim where the model has little to go on.
"""

from typing import Annotated, NamedTuple, Protocol

import numpy as np

from kingpost.detection.onsets import (
    AT_A_GAP,
    BAND_AT,
    BAND_SHAPES,
    BANDS,
    GAIN,
    GAP,
    OLDEST,
    RAMP,
    ROLLING,
    SHAPES,
    SLOTS,
    STEP,
    Schedule,
)
from kingpost.parallel import Map
from kingpost.series.compiling import (
    Floats,
    Integers,
    compiled,
    plain_kernel,
    record_dtype,
    vectorised,
)
from kingpost.series.normal import wander
from kingpost.series.normal.model import Model, Normal, Readings, follow_causes, take
from kingpost.series.normal.terms import TIME
from kingpost.series.normal.wander import CONDITIONS, STATES, WANDERS, Conditions
from kingpost.series.rehearsing import rehearsed
from kingpost.series.state_space import cross_covariance, update_covariance

SUDDEN, GRADUAL = range(2)
# By judgement, with the measured records of `python -m benchmarks detection` in view.
_PROMPTLY = 10  # readings
_LEAST_BEFORE = 3  # readings before an onset
_GAIN_READINGS, _LEAST_GAIN = 5, 0.3  # that show a change of gain, and its least share
# A score is divided by the scatter about the change that it stands for. That starts from the
# scatter before the onset, which is worth so many readings, and stays within these variances.
_SCATTER_READINGS, _SCATTER_POWER, _LEAST_SCATTER, _MOST_SCATTER = 3.0, 0.7, 0.7, 6.0
_VOLATILITY_RATE, _MOST_SQUARE = 0.07, 16.0
# No model of wander is right at every time scale. So a score is also divided by the usual size of
# past scores of its shape and age, which starts from the next younger's and is worth so many.
_USUAL_PRIOR, _LEAST_USUAL, _MOST_USUAL = 8.0, 0.8, 9.0
_GAIN_WEIGHT = 0.8  # on the score of a change of gain, which is the rarer
# Glitches and weather fronts give sudden changes a long tail, so gradual ones are judged apart.
# Those are ramps older than so many readings, and steps within a gap.
# Their scores peak less often, and are weighted up.
_GRADUAL_AFTER, _GRADUAL_WEIGHT = 6, 1.3
_YOUTH = 6.0  # the degrees of freedom at which a score is halved
_LEAST_INFORMATION = 1e-8  # below this a mark has already taken the onset
_BLOCK = 70  # channels, which are enough work for a thread


class Search(Protocol):
    """One search of one channel. Sizes are in its model's unit."""

    running: bool
    with_gain: bool  # whether changes of gain are looked for
    with_gradual: bool  # whether gradual ones are judged apart
    least_readings: int  # that must show a change
    smallest: float  # the least size that counts
    weight: float  # on its scores for sudden changes
    count: int  # of readings
    skipped: int  # readings in a row for which a cause was missing
    time: float  # of the last reading
    caused: float  # the part of it that the causes gave
    innovation: float  # its surprise, in standard deviations
    volatility: float  # the recent mean square of that
    covariance: Annotated[Floats, STATES, STATES]  # of the wander
    # By band of ages.
    usual: Annotated[Floats, len(BANDS)]  # the mean square of past scores
    past_squares: Annotated[Floats, len(BANDS)]
    past_count: Annotated[Floats, len(BANDS)]
    # By slot.
    born: Annotated[Integers, SLOTS]  # the count at its onset; -1 for none
    onset: Annotated[Floats, SLOTS]  # the time of the first reading that it bears on
    since: Annotated[Floats, SLOTS]  # and of the reading before
    caused_before: Annotated[Floats, SLOTS]
    travel: Annotated[Floats, SLOTS]  # the furthest that the causes' part has been from that
    volatility_before: Annotated[Floats, SLOTS]
    usual_before: Annotated[Floats, SLOTS, len(BANDS)]
    squares: Annotated[Floats, SLOTS]  # of the innovations since
    evidence: Annotated[Floats, SLOTS]  # over `information`, this estimates the change
    information: Annotated[Floats, SLOTS]
    size: Annotated[Floats, SLOTS]  # so far; a share for a change of gain
    scores: Annotated[Floats, SLOTS]  # signed, and before any weight
    peaks: Annotated[Floats, 2, SLOTS]  # the greatest so far, as a sudden and as a gradual change
    # For sudden changes and for gradual ones.
    best: Annotated[Integers, 2]  # the slot with the greatest score
    score: Annotated[Floats, 2]  # that score, without its sign
    best_onset: Annotated[Floats, 2]
    any_score: Annotated[
        Floats, 2
    ]  # the same of changes of any size, which the tails are learned from
    any_onset: Annotated[Floats, 2]


SEARCH = record_dtype(Search)


class Searches(NamedTuple):
    """Searches with their filters, all with the same leading axes.

    A filter's series are the slots, then the reading, then the terms.
    """

    records: np.ndarray
    wander_means: np.ndarray  # [state, series]
    covariances: np.ndarray  # [term, term]
    coefficients: np.ndarray  # [term, slot or reading]
    values: np.ndarray  # the last reading and its terms

    @classmethod
    def blank(cls, shape: tuple[int, ...], terms: int) -> "Searches":
        return cls(
            np.zeros(shape, SEARCH),
            np.zeros((*shape, STATES, SLOTS + 1 + terms)),
            np.zeros((*shape, terms, terms)),
            np.zeros((*shape, terms, SLOTS + 1)),
            np.zeros((*shape, 1 + terms)),
        )

    def one(self, column: int, search: int) -> "Searches":
        """A view of one search, on one leading axis."""
        return Searches(*(array[column, search : search + 1] for array in self))


def replay(
    one: Searches, model: Model, readings: Readings, schedule: Schedule = ROLLING
) -> np.ndarray:
    """Start one search afresh and run it through the readings. Returns their innovations."""
    search, normal, count = one.records[0], model.normal[0], len(model.terms)
    search["running"], search["count"], search["skipped"] = True, 0, 0
    search["born"], search["volatility"] = -1, 1.0
    if schedule is ROLLING:
        search["usual"], search["past_squares"], search["past_count"] = 1.0, 0.0, 0.0
    one.wander_means[:] = one.covariances[:] = one.coefficients[:] = 0.0
    one.covariances[0, :count, :count] = np.diag(model.terms["prior"] / normal["variance"])
    one.values[0, : 1 + count] = readings.values[-1]
    innovations = np.empty(len(readings.rows))
    _replay(*one[:4], *model, *readings[1:], *schedule, WANDERS, _workspace(count), innovations)
    return innovations


def slowest_usual(record: np.void) -> float:
    """How much more the channel has strayed at long time scales than its model expects."""
    return float(np.sqrt(max(record["usual"][BAND_AT[RAMP, -1]], 1.0)))


def least_step(record: np.void, model: Model, threshold: float) -> float:
    """The least of the recent steps, in the channel's unit, whose score would be `threshold`."""
    ages = record["count"] - record["born"]
    recent = (SHAPES == STEP) & (record["born"] >= 0) & (ages <= _PROMPTLY)
    recent &= ages >= record["least_readings"]
    usual = record["usual"][BAND_AT[STEP, ages[recent]]]
    deviations = np.sqrt(usual / np.maximum(record["information"][recent], _LEAST_INFORMATION))
    score = threshold * (1 + _YOUTH / model.normal["freedom"][0]) / record["weight"]
    return float(model.scale * max(score * deviations.min(initial=np.inf), record["smallest"]))


def advance(
    searches: Searches,
    normals: np.ndarray,
    terms: np.ndarray,
    time: float,
    means: np.ndarray,
    noise: np.ndarray,
    marks: np.ndarray,
    map_: Map = map,
) -> None:
    """Take one day into every running search. `normals` and `terms` start with the same axes.

    The searches change in place, so `map_` may use threads but no other processes.
    """

    def take_block(first: int) -> None:
        block = slice(first, first + _BLOCK)
        own = (*Searches(*(table[block] for table in searches)), normals[block], terms[block])
        day, work = np.zeros(1, CONDITIONS), _workspace(terms.shape[-1])
        _advance(*own, time, means, noise, marks, *ROLLING, WANDERS, day, work)

    if len(normals) <= _BLOCK:
        take_block(0)
    else:
        list(map_(take_block, range(0, len(normals), _BLOCK)))


def _workspace(terms: int) -> np.ndarray:
    return np.empty((2, SLOTS + 1 + terms))


@rehearsed
@plain_kernel
def _replay(
    searches: np.ndarray,
    wander_means: np.ndarray,
    covariances: np.ndarray,
    coefficients: np.ndarray,
    normals: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    conditions: np.ndarray,
    periods: np.ndarray,
    phases: np.ndarray,
    wanders: np.ndarray,
    work: np.ndarray,
    innovations: np.ndarray,
) -> None:
    search: Search = searches[0]
    filters = wander_means[0], covariances[0], coefficients[0]
    wander.begin(wanders[normals[0].wander], search.covariance)
    for row in range(len(values)):
        reading = values[row], conditions[row]
        _step(search, normals[0], terms, filters, reading, periods, phases, wanders, work)
        innovations[row] = search.innovation
        # Only fixed onsets are asked for the greatest score that they have had.
        if row == len(values) - 1 or phases[-1] != AT_A_GAP:
            _score(search, normals[0])


@rehearsed
@plain_kernel
def _advance(
    searches: np.ndarray,
    wander_means: np.ndarray,
    covariances: np.ndarray,
    coefficients: np.ndarray,
    values: np.ndarray,
    normals: np.ndarray,
    all_terms: np.ndarray,
    time: float,
    means: np.ndarray,
    noise: np.ndarray,
    marks: np.ndarray,
    periods: np.ndarray,
    phases: np.ndarray,
    wanders: np.ndarray,
    days: np.ndarray,
    work: np.ndarray,
) -> None:
    for column in range(searches.shape[0]):
        for which in range(searches.shape[1]):
            search: Search = searches[column, which]
            if not search.running:
                continue
            normal, terms = normals[column, which], all_terms[column, which]
            known = follow_causes(normal, terms, time, means, marks)
            if np.isnan(means[normal.column]):
                continue
            if not known:
                search.skipped += 1
                continue
            search.skipped, own = 0, values[column, which]
            take(normal, terms, time, means, noise, own, days[0])
            filters = (
                wander_means[column, which],
                covariances[column, which],
                coefficients[column, which],
            )
            _step(search, normal, terms, filters, (own, days[0]), periods, phases, wanders, work)
            _score(search, normal)


@compiled
def _step(
    search: Search,
    normal: Normal,
    terms: np.ndarray,
    filters: tuple[np.ndarray, np.ndarray, np.ndarray],
    reading: tuple[np.ndarray, Conditions],
    periods: np.ndarray,
    phases: np.ndarray,
    wanders: np.ndarray,
    work: np.ndarray,
) -> None:
    """Take one reading into a search, and into its model's coefficients."""
    wander_means, covariance, coefficients = filters
    values, day = reading
    count, caused = normal.terms, 0.0
    series, cross = work[0, : SLOTS + 1 + count], work[1, :count]
    series[SLOTS] = values[0]
    for place in range(count):
        series[SLOTS + 1 + place] = values[1 + place]
        if terms[place].column != TIME:
            caused += terms[place].coefficient * values[1 + place]
    for slot in range(SLOTS):
        is_due = search.count % periods[slot] == phases[slot]
        is_due |= phases[slot] == AT_A_GAP and day.intervals > GAP
        if search.count >= _LEAST_BEFORE and is_due:
            if search.born[slot] >= 0 and phases[slot] != AT_A_GAP:
                _learn_usual(search, slot)
            _give_onset(search, slot, day.time)
            for state in range(STATES):
                wander_means[state, slot] = 0.0
            for place in range(count):
                coefficients[place, slot] = 0.0
        if search.born[slot] < 0:
            series[slot] = 0.0
        elif SHAPES[slot] == RAMP:
            series[slot] = (day.time - search.since[slot]) / normal.interval
        else:
            series[slot] = 1.0 if SHAPES[slot] == STEP else caused - search.caused_before[slot]

    stir = normal.calm + normal.restless * day.activity
    own = wanders[normal.wander]
    wander.whiten(own, day, stir, normal.variance, search.covariance, wander_means, series)
    total = 1 + cross_covariance(covariance, series[SLOTS + 1 :], cross)
    _regress(coefficients, series, cross, total)
    update_covariance(covariance, cross, total)
    for place in range(count):
        terms[place].coefficient = coefficients[place, SLOTS]

    weight = 1 / (total * normal.variance)
    square = series[SLOTS] ** 2 * weight
    for slot in range(SLOTS):
        goes_on = (
            search.count - search.born[slot] == 1 and search.evidence[slot] * series[SLOTS] > 0
        )
        search.evidence[slot] += series[slot] * series[SLOTS] * weight
        search.information[slot] += series[slot] ** 2 * weight
        # A step within a day shows in two days' means, which is no scatter.
        if goes_on and SHAPES[slot] == STEP:
            explained = search.evidence[slot] ** 2 / max(
                search.information[slot], _LEAST_INFORMATION
            )
            search.squares[slot] = explained + min(square, 1.0)
        else:
            search.squares[slot] += square
        search.travel[slot] = max(search.travel[slot], abs(caused - search.caused_before[slot]))
    search.innovation = series[SLOTS] * np.sqrt(weight)
    search.volatility += _VOLATILITY_RATE * (min(square, _MOST_SQUARE) - search.volatility)
    search.count, search.time, search.caused = search.count + 1, day.time, caused


@compiled
def _learn_usual(search: Search, slot: int) -> None:
    """Count the score of an onset that is being given up among the past ones."""
    band = BAND_AT[SHAPES[slot], min(search.count - search.born[slot], OLDEST)]
    square = search.evidence[slot] ** 2 / max(search.information[slot], _LEAST_INFORMATION)
    search.past_squares[band] += min(square, _MOST_USUAL * search.usual[band])
    search.past_count[band] += 1
    younger = 1.0
    for band in range(len(BAND_SHAPES)):
        if BAND_SHAPES[band] != BAND_SHAPES[band - 1]:
            younger = 1.0
        total = search.past_squares[band] + _USUAL_PRIOR * younger
        younger = max(total / (search.past_count[band] + _USUAL_PRIOR), _LEAST_USUAL)
        search.usual[band] = younger


@compiled
def _give_onset(search: Search, slot: int, time: float) -> None:
    search.born[slot], search.onset[slot], search.since[slot] = search.count, time, search.time
    search.caused_before[slot] = search.caused
    search.volatility_before[slot] = search.volatility**_SCATTER_POWER
    search.squares[slot] = search.evidence[slot] = search.information[slot] = 0.0
    search.travel[slot] = search.peaks[SUDDEN, slot] = search.peaks[GRADUAL, slot] = 0.0
    for band in range(len(BAND_SHAPES)):
        search.usual_before[slot, band] = search.usual[band]


@vectorised
def _regress(coefficients: np.ndarray, series: np.ndarray, cross: np.ndarray, total: float) -> None:
    """Take from each slot and from the reading what the terms predict, and learn from the rest."""
    for place in range(len(cross)):
        term = series[SLOTS + 1 + place]
        for each in range(SLOTS + 1):
            series[each] -= term * coefficients[place, each]
    for place in range(len(cross)):
        gain = cross[place] / total
        for each in range(SLOTS + 1):
            coefficients[place, each] += gain * series[each]


@compiled
def _score(search: Search, normal: Normal) -> None:
    for pace in (SUDDEN, GRADUAL):
        search.any_score[pace] = search.score[pace] = 0.0
    youth = 1 + _YOUTH / normal.freedom
    for slot in range(SLOTS):
        readings, information = search.count - search.born[slot], search.information[slot]
        shape, search.scores[slot] = SHAPES[slot], 0.0
        if search.born[slot] < 0 or readings < search.least_readings:
            continue
        if information * normal.variance < _LEAST_INFORMATION:
            continue
        if shape == GAIN and not (search.with_gain and readings >= _GAIN_READINGS):
            continue
        estimate = search.evidence[slot] / information
        explained = estimate * search.evidence[slot]
        scatter = _SCATTER_READINGS * search.volatility_before[slot] + search.squares[slot]
        scatter = (scatter - explained) / (_SCATTER_READINGS + readings - 1)
        scatter = min(max(scatter, _LEAST_SCATTER), _MOST_SCATTER)
        span = (search.time - search.since[slot]) / normal.interval if shape == RAMP else 1.0
        size = search.size[slot] = estimate * span
        usual = search.usual_before[slot, BAND_AT[shape, min(readings, OLDEST)]]
        variance = span**2 * scatter * usual / information
        variance += (normal.error * (1.0 if shape == GAIN else search.travel[slot])) ** 2
        counts = abs(size) >= (_LEAST_GAIN if shape == GAIN else search.smallest)
        if counts:
            search.scores[slot] = np.sign(size) * np.sqrt(explained / scatter)
        score = abs(size) / np.sqrt(variance) / youth
        is_in_gap = search.onset[slot] - search.since[slot] > GAP * normal.interval
        is_gradual = (shape == RAMP and readings > _GRADUAL_AFTER) or (shape == STEP and is_in_gap)
        if is_gradual and search.with_gradual:
            _enter(search, slot, GRADUAL, _GRADUAL_WEIGHT * score, counts)
        else:
            weight = search.weight * (_GAIN_WEIGHT if shape == GAIN else 1.0)
            _enter(search, slot, SUDDEN, weight * score, counts)


@compiled
def _enter(search: Search, slot: int, pace: int, score: float, counts: bool) -> None:
    """Weigh one slot's score against the best so far. `counts` is whether it is large enough."""
    if score > search.any_score[pace]:
        search.any_score[pace], search.any_onset[pace] = score, search.onset[slot]
    if counts:
        search.peaks[pace, slot] = max(search.peaks[pace, slot], score)
        if score > search.score[pace]:
            search.best[pace], search.score[pace] = slot, score
            search.best_onset[pace] = search.onset[slot]

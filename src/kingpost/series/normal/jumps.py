"""Jumps to a new level that a channel's response to its causes hides in its readings."""

from typing import NamedTuple

import numpy as np

from kingpost.series.normal.model import Model, Readings
from kingpost.series.normal.regression import LEAST_VARIANCE
from kingpost.series.screening import (
    GROSS,
    LONGEST_SPIKE,
    NOTABLE,
    SHARE_LEFT,
    SpikeRule,
    coarse_count,
    find_spikes,
    is_borne_out,
    spike_limit,
    usual_size,
)

# By judgement. A new level, and the readings for which it must stay.
_NEW_LEVEL, _STAYING = SpikeRule(times_usual=8.0, least_counts=0.0), 8
# By judgement, with the measured records of `python -m benchmarks early_jumps` in view. A search
# starts after so many readings and is young for so many. A jump then is set beside so many.
EARLY_READINGS, _YOUNG_READINGS, BESIDE_EARLY = 10, 30, 60
_TIMES_A_DAY, _MOST_JUMPS = 12, 4  # at which a step is tried; and that are looked for
_RIDGES, _LEAST_FREEDOM, _WIDEST_PRIOR = 10.0 ** np.arange(-5, 2), 5, 10.0


class Jump(NamedTuple):
    """`places` are the readings that it moved from the last; `size` is in the model's scale."""

    places: np.ndarray
    size: float
    has_stayed: bool


def lasting_jumps(departures: np.ndarray) -> np.ndarray:
    """The places from which a series is at a new level, too far from the old for its changes."""
    changes = np.diff(departures)
    # Smooth wander has small changes too, so the jump must also pass those over several readings.
    longer = departures[_STAYING:] - departures[:-_STAYING]
    usual = max(usual_size(changes), usual_size(longer))
    limit = spike_limit(_NEW_LEVEL, usual, 0.0)
    found = []
    for place in np.flatnonzero((np.abs(changes) > limit) & (limit > 0)) + 1:
        before = departures[max(place - _STAYING, 0) : place]
        after = departures[place : place + _STAYING]
        shift = np.median(after) - np.median(before)
        is_level = np.abs(after - np.median(after)).max() < SHARE_LEFT * abs(shift)
        if len(after) == _STAYING and is_level and is_borne_out(shift, changes[place - 1]):
            found.append(place)
    return np.array(found, int)


def early_jumps(model: Model, readings: Readings, smallest: float = 0.0) -> np.ndarray:
    """The rows of the days that unmarked jumps moved among the first readings.

    There are none unless the jumps together took the channel further than `smallest`.
    """
    rows, values, is_marked = _without_spikes(model, readings.between(0, BESIDE_EARLY))
    is_early, sizes = np.zeros(len(rows), bool), np.zeros(len(rows))
    # A young search misses some that follow its start, but must have had time to raise them.
    last = np.clip(len(rows) - _STAYING, EARLY_READINGS, _YOUNG_READINGS)
    # A later jump is set aside too, or a weekly or yearly term would carry it back to the start.
    for _ in range(_MOST_JUMPS):
        if (jump := _plainest_jump(model, values, is_marked)) is None:
            break
        is_marked[jump.places - 1] = True
        if jump.has_stayed and jump.places[0] <= last:
            is_early[jump.places], sizes[jump.places[0]] = True, jump.size * model.scale
    return rows[is_early & (np.abs(np.cumsum(sizes)).max(initial=0.0) > smallest)]


def _plainest_jump(model: Model, values: np.ndarray, is_marked: np.ndarray) -> Jump | None:
    """The likeliest step in the unmarked changes of the `values`, if it is a gross one.

    A model that was fitted over an early jump passes it off as a delayed term that is starting
    from rest, so its departures hide it. The terms are fitted here again, to the changes from
    reading to reading and beside a step. The step's time and the ridge are chosen by the evidence.
    """
    steps = _steps(is_marked)
    if not len(steps):
        return None
    steps, changes = steps[:, ~is_marked], np.diff(values, axis=0)[~is_marked]
    priors = np.minimum(model.terms["stated"], _WIDEST_PRIOR)
    terms = np.column_stack([changes[:, 1:] * np.sqrt(priors), np.ones(len(changes))])
    # Along these axes, a ridge regression on the terms leaves a share of whatever it is given.
    powers, axes = np.linalg.eigh(terms @ terms.T)
    shares = 1 / (1 + np.maximum(powers, 0) / _RIDGES[:, None])
    shares = shares[shares.sum(axis=1) > _LEAST_FREEDOM]
    seen, shapes = changes[:, 0] @ axes, steps @ axes
    if not len(shares) or not seen.any():
        return None
    information = shares @ shapes.T**2
    sizes = shares @ (shapes * seen).T / information
    squares = np.maximum((shares @ seen**2)[:, None] - sizes**2 * information, LEAST_VARIANCE)
    evidence = np.log(shares).sum(axis=1)[:, None] - np.log(information)
    evidence -= (len(seen) - 1) * np.log(squares)
    ridge, best = np.unravel_index(np.argmax(evidence), evidence.shape)

    size, is_moved = sizes[ridge, best], steps[best] > 0
    left = axes @ (shares[ridge] * (seen - size * shapes[best]))
    freedom = shares[ridge].sum() - 1
    usual = usual_size(left[~is_moved]) * np.sqrt(len(left) / freedom / information[ridge, best])
    if not abs(size) > spike_limit(GROSS, usual, coarse_count(changes[~is_moved, 0])):
        return None
    after = size + np.cumsum(left[np.flatnonzero(is_moved)[-1] + 1 :][:_STAYING])
    has_stayed = len(after) >= LONGEST_SPIKE and is_borne_out(np.median(after), size)
    return Jump(np.flatnonzero(~is_marked)[is_moved] + 1, float(size), has_stayed)


def _steps(is_marked: np.ndarray) -> np.ndarray:
    """A row for each time at which an unmarked step may come: its share in each change.

    A day's mean shows only part of a step within it, and the next day's shows the rest.
    """
    times = np.arange((len(is_marked) - 1) * _TIMES_A_DAY + 1) / _TIMES_A_DAY
    steps = np.maximum(1 - np.abs(np.arange(len(is_marked)) - times[:, None]), 0)
    return steps[~steps[:, is_marked].any(axis=1)]


def _without_spikes(model: Model, readings: Readings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their rows and values, and whether each change between two of them is marked."""
    is_kept = ~find_spikes(model.departures(readings.values), NOTABLE)
    is_kept[:1] = True  # A first reading that stands apart may be the old level.
    marks_so_far = np.cumsum(readings.conditions["marks"] > 0)[is_kept]
    return readings.rows[is_kept], readings.values[is_kept], np.diff(marks_so_far) > 0

"""The search for abrupt steps, cell by cell, which times them and raises them within hours.

Each cell's change is predicted from the changes of the causes, the channel's own last changes, and
its usual change at that hour of the day and of the week. The coefficients follow a random walk.
A step is an error in that prediction which is all still there some cells later.
"""

from typing import Annotated, Protocol

import numpy as np

from kingpost.series.compiling import Floats, Integers, compiled, plain_kernel, record_dtype
from kingpost.series.neighbours import clipped_changes, forward_selection
from kingpost.series.state_space import cross_covariance, dot, update_covariance, update_mean

# By judgement.
LASTING = 4  # cells, which is one more than the longest spike
_CAUSES, _OWN, _MOST_CELLS_A_DAY = 3, 3, 24
_INPUTS = _CAUSES + _OWN + 4
_DELAYED = (0.4, 0.12)  # the newest change's share in two delayed copies of the first cause's
_LEAST_GAIN = 0.02  # the share of what is left that a cause must explain
_LONGEST_GAP = 4  # cells, beyond which a step is left to the daily search
_FIRST_CELLS = 24  # that are only learned from
_ADAPTING = 1e-5  # a cell's variance of each coefficient
_SPREAD_CELLS, _VOLATILITY_CELLS, _CYCLES = 300.0, 16.0, 8.0  # the memories of those means
_CLIP = 3.0  # standard deviations, beyond which an error teaches nothing more
_LEAST_SPREAD = 1e-3  # of the usual change
_TO_NORMAL = 1.4  # makes the least of the misses about as large as one normal error
_RAW_SHARE = 0.5  # of the error, by which the reading itself must have moved


class Stepper(Protocol):
    """One channel's search. Changes are in units of their own usual size."""

    running: bool
    causes: Annotated[Integers, _CAUSES]  # their columns; -1 for none
    cause_scales: Annotated[Floats, _CAUSES]
    cause_values: Annotated[Floats, _CAUSES]  # at the last reading
    scale: float
    smallest: float  # the least step that counts, in the channel's unit
    count: int  # of changes
    cell: int  # of the last reading
    reading: float
    inputs: Annotated[Floats, _INPUTS]
    coefficients: Annotated[Floats, _INPUTS]
    covariance: Annotated[Floats, _INPUTS, _INPUTS]
    usual: Annotated[Floats, 8 * _MOST_CELLS_A_DAY]  # by cell of the day, then of the week
    visits: Annotated[Floats, 8 * _MOST_CELLS_A_DAY]
    variance: float  # of the errors, over weeks
    volatility: float  # and over the last day
    run: int  # changes since the last step, or since its own last changes were known after a gap
    # The last cells, oldest first. The first is the one before the onset being judged.
    cells: Annotated[Integers, LASTING + 1]
    changes: Annotated[Floats, LASTING + 1]
    errors: Annotated[Floats, LASTING + 1]
    clipped: Annotated[Floats, LASTING + 1]
    deviations: Annotated[Floats, LASTING + 1]  # expected of each error
    score: float  # signed; 0 if this cell had no reading
    size: float  # in the channel's unit
    onset: int  # a cell


STEPPER = record_dtype(Stepper)


def begin(stepper: np.void, column: int, cells: np.ndarray, causes: list[int]) -> None:
    """Choose a channel's causes and scales from recent `cells[cell, column]`, and start afresh."""
    own = cells[np.isfinite(cells[:, column])][:, [column, *causes]]
    changes = clipped_changes(own, 1)
    if len(changes) < _FIRST_CELLS or not changes[:, 0].any():
        return
    chosen = forward_selection(changes[:, 1:], changes[:, 0], _CAUSES, _LEAST_GAIN)
    for name in ("inputs", "coefficients", "usual", "visits", "count", "run"):
        stepper[name] = 0
    stepper["causes"] = [causes[place] for place in chosen] + [-1] * (_CAUSES - len(chosen))
    stepper["cause_scales"][: len(chosen)] = np.sqrt((changes[:, 1:][:, chosen] ** 2).mean(axis=0))
    stepper["scale"] = np.sqrt((changes[:, 0] ** 2).mean())
    stepper["covariance"] = np.eye(_INPUTS)
    stepper["variance"] = stepper["volatility"] = 1.0
    stepper["running"], stepper["reading"] = True, np.nan


def least_step(stepper: np.void, threshold: float) -> float:
    """About the least step, in the channel's unit, whose score would be `threshold`."""
    deviation = stepper["scale"] * np.sqrt(stepper["variance"])
    return float(max(deviation * (threshold / _TO_NORMAL + 1), stepper["smallest"]))


def advance(
    steppers: np.ndarray, columns: np.ndarray, cells: np.ndarray, first: int, cells_a_day: int
) -> float:
    """Take `cells[cell, column]`, numbered from `first`, into the searches of these columns.

    Returns the greatest score at the last cell.
    """
    return _advance(steppers, columns, cells, first, cells_a_day, np.empty((2, _INPUTS)))


@plain_kernel
def _advance(
    steppers: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
    first: int,
    cells_a_day: int,
    work: np.ndarray,
) -> float:
    greatest = 0.0
    for column in columns:
        own: Stepper = steppers[column]
        for row in range(len(cells)):
            own.score, reading = 0.0, cells[row, column]
            if np.isnan(reading):
                continue
            gap, change = first + row - own.cell, (reading - own.reading) / own.scale
            unknown = _take_causes(own, cells[row])
            if gap > _LONGEST_GAP or np.isnan(change):
                own.run = -_OWN
                for place in range(_INPUTS):
                    own.inputs[place] = 0.0
            else:
                _learn(own, change, first + row, gap, unknown, cells_a_day, work[0])
                if own.run >= LASTING and own.count > _FIRST_CELLS:
                    _judge(own, work[0], work[1])
            own.cell, own.reading = first + row, reading
        greatest = max(greatest, abs(own.score))
    return greatest


@compiled
def _take_causes(own: Stepper, means: np.ndarray) -> float:
    """Set the inputs from the causes. Returns the variance that unread ones add to the change."""
    unknown = 0.0
    for place in range(_CAUSES):
        if own.causes[place] >= 0:
            value = means[own.causes[place]]
            change = (value - own.cause_values[place]) / own.cause_scales[place]
            own.cause_values[place] = value
            if np.isnan(change) or own.count == 0:
                change = 0.0
                # The first cause also acts through its delayed copies.
                unknown += own.coefficients[place] ** 2 if place else 1.0
            own.inputs[place] = change
    for copy in range(2):
        delayed = _CAUSES + _OWN + copy
        newest = min(max(own.inputs[0], -2 * _CLIP), 2 * _CLIP)
        own.inputs[delayed] += _DELAYED[copy] * (newest - own.inputs[delayed])
    return unknown


@compiled
def _learn(
    own: Stepper,
    change: float,
    cell: int,
    gap: int,
    unknown: float,
    cells_a_day: int,
    cross: np.ndarray,
) -> None:
    inputs = own.inputs
    inputs[-2] = inputs[-1] = 0.0
    for passed in range(cell - gap + 1, cell + 1):
        inputs[-2] += own.usual[passed % cells_a_day]
        inputs[-1] += own.usual[_MOST_CELLS_A_DAY + passed % (7 * cells_a_day)]
    predicted = dot(own.coefficients, inputs)
    noise = gap * max(own.variance, own.volatility, _LEAST_SPREAD**2) + unknown
    variance = noise + cross_covariance(own.covariance, inputs, cross)
    error, most = change - predicted, _CLIP * np.sqrt(variance)
    clipped = min(max(error, -most), most)
    # A cause that jumps far is more likely at fault than informative.
    if variance < _CLIP**2 * noise or own.count < _FIRST_CELLS:
        update_mean(own.coefficients, cross, variance, clipped)
        update_covariance(own.covariance, cross, variance)
    for place in range(_INPUTS):
        own.covariance[place, place] += _ADAPTING
    own.count, own.run = own.count + 1, own.run + 1
    square = clipped**2 * noise / variance / gap
    own.variance += (square - own.variance) / min(own.count + 1, _SPREAD_CELLS)
    own.volatility += (square - own.volatility) / _VOLATILITY_CELLS

    # What is remembered of the change is clipped, or a step would echo an hour or a day later.
    cleaned = min(max(predicted + clipped, min(change, 0.0) - most), max(change, 0.0) + most) / gap
    for place in range(_CAUSES + _OWN - 1, _CAUSES, -1):
        inputs[place] = inputs[place - 1]
    inputs[_CAUSES] = cleaned
    for slot in (cell % cells_a_day, _MOST_CELLS_A_DAY + cell % (7 * cells_a_day)):
        own.visits[slot] += 1
        own.usual[slot] += (cleaned - own.usual[slot]) / min(own.visits[slot] + 1, _CYCLES)
    for place in range(LASTING):
        own.cells[place], own.changes[place] = own.cells[place + 1], own.changes[place + 1]
        own.errors[place], own.clipped[place] = own.errors[place + 1], own.clipped[place + 1]
        own.deviations[place] = own.deviations[place + 1]
    own.cells[-1], own.changes[-1], own.errors[-1], own.clipped[-1] = cell, change, error, clipped
    own.deviations[-1] = np.sqrt(variance)


@compiled
def _judge(own: Stepper, remembered: np.ndarray, misses: np.ndarray) -> None:
    """Score a step at the oldest of the last cells, by how far they miss a forecast made before."""
    first = own.errors[1]
    if own.changes[1] * first < _RAW_SHARE * first**2:
        return
    miss, least, total = 0.0, np.inf, 0.0
    for ahead in range(LASTING):
        echo = 0.0
        for back in range(min(ahead, _OWN)):
            echo += own.coefficients[_CAUSES + back] * remembered[ahead - 1 - back]
        remembered[ahead] = own.clipped[1 + ahead] + echo
        miss += own.errors[1 + ahead] + echo
        misses[ahead] = miss
        least, total = min(least, miss if first > 0 else -miss), total + miss
    size, scatter = (total - first) / (LASTING - 1), 0.0
    for ahead in range(1, LASTING):
        scatter += (misses[ahead] - size) ** 2 / (LASTING - 2)
    # A step within a cell shows in two.
    before = own.errors[0]
    spread_over_two = (
        own.run > LASTING and before * first > 0 and abs(before) > _CLIP * own.deviations[0]
    )
    own.onset = own.cells[0] if spread_over_two else own.cells[1]
    own.size = own.scale * (size + before if spread_over_two else size)
    deviation = own.deviations[0] if spread_over_two else own.deviations[1]
    if least > 0:
        score = _TO_NORMAL * least / max(deviation, np.sqrt(scatter))
        own.score = score if first > 0 else -score

"""What the bank misses at a horizon: a linear-kernel Gaussian process on a fading window."""

from functools import cache

import numpy as np

from kingpost.series.compiling import allocating, compiled

from .outliers import SETTLED_AFTER
from .processes import MEMBERS
from .records import (
    AMPLITUDES,
    BANK_INPUTS,
    CLOCK_INPUTS,
    FIRST_NEIGHBOUR,
    INPUTS,
    INPUTS_A_NEIGHBOUR,
    LEVELS,
    NEIGHBOURS,
    RECENT_INPUTS,
    SUMS,
    Learner,
    PendingCase,
    RowSignals,
)
from .running import accumulate, packed, solve
from .signals import LATEST, LONG, MEDIUM, SHORT

# Each group of inputs: how many there are, and how many cases the prior of each is worth.
# `python -m benchmarks auto` checks these against other penalties, leaving each record out.
GROUPS = {
    "bank": (BANK_INPUTS, 30.0),
    "recent": (RECENT_INPUTS, 10.0),
    "amplitude": (AMPLITUDES, 30.0),
    "time of day": (CLOCK_INPUTS, 100.0),
    "neighbours": (NEIGHBOURS * INPUTS_A_NEIGHBOUR, 10.0),
}
PENALTIES = np.concatenate([np.full(*group) for group in GROUPS.values()])
# By judgement.
_WINDOW, _FIRST_WINDOW = 3000.0, 24.0  # periods; and cases, from which it grows with their count
_TRUST_PRIOR_CASES = 30.0
_SEPARATE = 8.0  # stretches as long as the horizon, after which half of a correction is applied
_BOUND = 6.0  # times the usual size of an input, at which it is clipped
_REFIT_EVERY, _YOUNG_REFIT_EVERY, _YOUNG_CASES = 16, 4, 128


@compiled
def gather(
    own: RowSignals, others: np.ndarray, members: np.ndarray, turns: float, case: PendingCase
) -> None:
    """Fill the case's row with the inputs, in the order of GROUPS.

    `others` are the neighbours' signals, `members` the bank's forecasts, and `turns` the time in
    days, or in years at long steps.
    """
    row, change = case.row, case.base - own.now
    for k in range(MEMBERS):
        row[k] = members[k] - case.base
    row[MEMBERS] = change
    at = BANK_INPUTS
    for i in range(SUMS):
        row[at + i] = own.sums[i]
    at += SUMS
    for i in range(LEVELS):
        row[at + i] = own.departures[i]
    at += LEVELS
    for i in range(AMPLITUDES):
        row[at + i] = own.amplitudes[i] * (members[0] - own.now)
    at += AMPLITUDES
    cosine, sine = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    for term in (own.sums[LATEST], own.sums[MEDIUM], own.departures[1], change, 1.0):
        row[at], row[at + 1] = term * cosine, term * sine
        at += 2
    row[at] = 1
    other: RowSignals
    for other in others:
        for term in (other.sums[LATEST], other.sums[SHORT], other.sums[LONG], other.departures[2]):
            at += 1
            row[at] = term if other.count >= SETTLED_AFTER else 0.0


@compiled
def correct(learner: Learner, case: PendingCase) -> None:
    """Apply the regression, as far as its past corrections have been borne out."""
    case.proposed, trust = 0, 1.0
    for i in range(INPUTS):
        # Inputs far beyond those learned from are clipped: a neighbour's fault must not spread.
        bound = learner.bounds[i]
        case.proposed += learner.coefficients[i] * max(-bound, min(bound, case.row[i]))
    if learner.power:
        evidence = learner.count / (learner.count + _TRUST_PRIOR_CASES * learner.overlap)
        trust += evidence * (learner.agreement / learner.power - 1)
    # Cases that overlap share one accident, such as a trend that the bank had yet to learn.
    separate = (learner.count / learner.overlap / _SEPARATE) ** 3
    case.correction = case.proposed * max(0.0, min(1.0, trust)) * separate / (1 + separate)


@compiled
def unheard(learner: Learner, others: np.ndarray) -> float:
    """The usual size of the news that is lacking because neighbours have fallen silent."""
    total = 0.0
    for slot in range(len(others)):
        other: RowSignals = others[slot]
        if not other.typical or other.held:
            # One innovation would have entered each of the neighbour's three sums.
            at, weights = FIRST_NEIGHBOUR + INPUTS_A_NEIGHBOUR * slot, learner.coefficients
            effect = weights[at] + weights[at + 1] + weights[at + 2]
            total += (effect * learner.bounds[at] / _BOUND) ** 2
    return np.sqrt(total)


@allocating
def learn(
    learner: Learner, case: PendingCase, outcome: float, pace: float, penalties: np.ndarray
) -> None:
    """Take in a case that has come due. `outcome` is the reading less the bank's forecast."""
    # Weights of one over the error make this nearly a fit of the median.
    weight = 1 / max(abs(outcome - case.correction), case.bank_size * learner.ratio)
    row, kept = case.row, 1 - 1 / min(_WINDOW * pace, learner.count + _FIRST_WINDOW)
    learner.agreement = kept * learner.agreement + weight * case.proposed * outcome
    learner.power = kept * learner.power + weight * case.proposed**2
    row[INPUTS] = outcome
    accumulate(learner.products, row, weight, kept)
    for i in range(INPUTS):
        learner.squares[i] = kept * learner.squares[i] + row[i] ** 2
        learner.cases[i] = kept * learner.cases[i] + (1.0 if row[i] else 0.0)
    every = _YOUNG_REFIT_EVERY if learner.count < _YOUNG_CASES else _REFIT_EVERY
    if learner.count % every == 0:
        relative = np.empty(INPUTS)
        for i in range(INPUTS):
            cases = max(learner.cases[i], 1.0)
            relative[i] = penalties[i] * np.sqrt(learner.overlap) / cases
            learner.bounds[i] = _BOUND * np.sqrt(learner.squares[i] / cases)
        solve(learner.products, relative, learner.coefficients)


def inputs_of(slot: int) -> slice:
    """Where a neighbour's inputs lie in a case's row."""
    first = FIRST_NEIGHBOUR + INPUTS_A_NEIGHBOUR * slot
    return slice(first, first + INPUTS_A_NEIGHBOUR)


def forget(learners: np.ndarray, queue: np.ndarray, slot: int) -> None:
    """Clear what was learned about a neighbour, whose slot has gone to another."""
    own = inputs_of(slot)
    queue["row"][:, own] = 0
    for name in ("squares", "cases", "coefficients"):
        learners[name][:, own] = 0
    learners["products"][:, product_places()[own]] = 0


@cache
def product_places() -> np.ndarray:
    """The place in `Learner.products` of each pair of inputs, with the outcome last."""
    rows, columns = np.indices((INPUTS + 1, INPUTS + 1))
    starts = np.array([packed(row) for row in range(INPUTS + 1)])
    return starts[np.maximum(rows, columns)] + np.minimum(rows, columns)

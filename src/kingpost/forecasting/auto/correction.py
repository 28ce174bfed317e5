"""What the bank misses at a horizon: a linear-kernel Gaussian process on a fading window."""

from functools import cache
from typing import Any

import numpy as np

from .numerics import accumulate, compiled, packed, solve
from .processes import MEMBERS
from .screening import SETTLED_AFTER
from .signals import LEVELS, SURPRISES, SWELLS

NEIGHBOURS, EACH = 5, 4
# Each group of inputs: how many there are, and how many cases the prior of each is worth.
GROUPS = {
    "bank": (MEMBERS + 1, 30.0),
    "recent": (SURPRISES + LEVELS, 10.0),
    "swell": (SWELLS, 30.0),
    "time of day": (11, 100.0),
    "neighbours": (NEIGHBOURS * EACH, 10.0),
}
PENALTIES = np.concatenate([np.full(*group) for group in GROUPS.values()])
INPUTS = len(PENALTIES)
FIRST_NEIGHBOUR = INPUTS - NEIGHBOURS * EACH
WINDOW = 3000
SEPARATE = 8  # stretches as long as the horizon, after which half of a correction is applied
BOUND = 6  # times the usual size of an input
FIELDS = {
    "products": (INPUTS + 1) * (INPUTS + 2) // 2, "coefficients": INPUTS,
    "squares": INPUTS, "cases": INPUTS, "bounds": INPUTS,
    "agreement": (), "power": (),  # of past corrections with what then happened
}  # fmt: skip


@compiled
def gather(own: Any, others: np.ndarray, members: np.ndarray, turns: float, case: Any) -> None:
    """Fill the case's row with the inputs, in the order of GROUPS."""
    row, change = case.row, case.base - own.now
    for k in range(MEMBERS):
        row[k] = members[k] - case.base
    row[MEMBERS], at = change, MEMBERS + 1
    for i in range(SURPRISES):
        row[at + i] = own.surprises[i]
    at += SURPRISES
    for i in range(LEVELS):
        row[at + i] = own.departures[i]
    at += LEVELS
    for i in range(SWELLS):
        row[at + i] = own.swells[i] * (members[0] - own.now)
    at += SWELLS
    cosine, sine = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    for term in (own.surprises[0], own.surprises[2], own.departures[1], change, 1.0):
        row[at], row[at + 1] = term * cosine, term * sine
        at += 2
    row[at] = 1
    for other in others:
        surprises, settled = other.surprises, other.count >= SETTLED_AFTER
        for term in (surprises[0], surprises[1], surprises[3], other.departures[2]):
            at += 1
            row[at] = term * settled


@compiled
def correct(learner: Any, case: Any) -> None:
    """Apply the regression, as far as its past corrections have been borne out."""
    case.proposed, trust = 0, 1.0
    for i in range(INPUTS):
        # Inputs far beyond those learned from are clipped: a neighbour's fault must not spread.
        bound = learner.bounds[i]
        case.proposed += learner.coefficients[i] * max(-bound, min(bound, case.row[i]))
    if learner.power:
        evidence = learner.count / (learner.count + 30 * learner.overlap)
        trust += evidence * (learner.agreement / learner.power - 1)
    # Cases that overlap share one accident, such as a trend that the bank had yet to learn.
    separate = (learner.count / learner.overlap / SEPARATE) ** 3
    case.correction = case.proposed * max(0.0, min(1.0, trust)) * separate / (1 + separate)


@compiled
def unheard(learner: Any, others: np.ndarray) -> float:
    """The usual size of the news that is lacking because neighbours have fallen silent."""
    total = 0.0
    for slot, other in enumerate(others):
        if not other.typical or other.held:
            at, weights = FIRST_NEIGHBOUR + EACH * slot, learner.coefficients
            effect = weights[at] + weights[at + 1] + weights[at + 2]
            total += (effect * learner.bounds[at] / BOUND) ** 2
    return np.sqrt(total)


@compiled
def learn(learner: Any, case: Any, outcome: float, pace: float, penalties: np.ndarray) -> None:
    # Weights of one over the error make this nearly a fit of the median.
    weight = 1 / max(abs(outcome - case.correction), case.natural * learner.ratio)
    row, kept = case.row, 1 - 1 / min(WINDOW * pace, learner.count + 24)
    learner.agreement = kept * learner.agreement + weight * case.proposed * outcome
    learner.power = kept * learner.power + weight * case.proposed**2
    row[INPUTS] = outcome
    accumulate(learner.products, row, weight, kept)
    for i in range(INPUTS):
        learner.squares[i] = kept * learner.squares[i] + row[i] ** 2
        learner.cases[i] = kept * learner.cases[i] + (row[i] != 0)
    if learner.count % (4 if learner.count < 128 else 16) == 0:
        relative = np.empty(INPUTS)
        for i in range(INPUTS):
            cases = max(learner.cases[i], 1.0)
            relative[i] = penalties[i] * np.sqrt(learner.overlap) / cases
            learner.bounds[i] = BOUND * np.sqrt(learner.squares[i] / cases)
        solve(learner.products, relative, learner.coefficients)


def inputs_of(slot: int) -> slice:
    return slice(FIRST_NEIGHBOUR + EACH * slot, FIRST_NEIGHBOUR + EACH * (slot + 1))


def forget(learners: np.ndarray, queue: np.ndarray, slot: int) -> None:
    """Clear what was learned about a neighbour, whose slot has gone to another."""
    own = inputs_of(slot)
    queue["row"][:, own] = 0
    for name in ("squares", "cases", "coefficients"):
        learners[name][:, own] = 0
    learners["products"][:, square()[own]] = 0


@cache
def square() -> np.ndarray:
    """The place in `products` of each pair of inputs, with the outcome last."""
    rows, columns = np.indices((INPUTS + 1, INPUTS + 1))
    return packed(np.maximum(rows, columns)) + np.minimum(rows, columns)

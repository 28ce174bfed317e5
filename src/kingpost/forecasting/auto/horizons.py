"""The second stage: for each horizon, weigh the bank and correct it from recent signals.

The correction is a Gaussian process with a linear kernel on a fading window. Each forecast
waits in a queue until the reading that it was for arrives, and only then is learned from.
"""

from typing import Any, NamedTuple

import numpy as np

from . import calibration
from .columns import LEVELS, SURPRISES, SWELLS
from .numerics import accumulate, compiled, dot, gain, layout, packed, solve
from .processes import MEMBERS

NEIGHBOURS, EACH = 5, 4
GROUPS = {
    "bank": MEMBERS + 1,
    "recent": SURPRISES + LEVELS,
    "swell": SWELLS,
    "time of day": 15,
    "neighbours": NEIGHBOURS * EACH,
}
INPUTS = sum(GROUPS.values())
FIRST_NEIGHBOUR = INPUTS - GROUPS["neighbours"]
PENALTIES = np.full(INPUTS, 30.0)  # each input's prior is worth this many cases
WINDOW = 3000
LEARNER = layout(
    count=(), head=(), waiting=(), queued=(), misses=MEMBERS, miss=(),
    products=(INPUTS + 1) * (INPUTS + 2) // 2, squares=INPUTS, cases=INPUTS,
    coefficients=INPUTS, bounds=INPUTS, **calibration.FIELDS,
)  # fmt: skip
CASE = layout(
    due=(), row=INPUTS + 1, base=(), correction=(), natural=(), hourly=(), size=(), weight=()
)


class Plan(NamedTuple):
    """How each horizon learns, and which of them serves each lead."""

    starts: np.ndarray  # of each horizon's part of the queue, and the end of the last
    spacing: np.ndarray  # seconds between the origins that it learns from
    overlap: np.ndarray  # how many of those lie within one horizon
    pace: np.ndarray  # how many lie within a unit of time, at least 1
    penalties: np.ndarray
    served_by: np.ndarray
    leads: np.ndarray  # in seconds
    step: float
    period: float  # of the cycle along which coefficients change, in hours
    probabilities: np.ndarray  # rising, with one half among them
    middle: int


@compiled
def respond(
    learners: np.ndarray, queue: np.ndarray, plan: Plan, seconds: np.ndarray, hours: np.ndarray,
    own: np.ndarray, others: np.ndarray, outlook: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Advance one target's learners, filling `out[row, lead]` with the sd, then the quantiles."""
    scratch = np.zeros(1, CASE)
    for t in range(len(seconds)):
        signals = own[t]
        if signals.count < 3:
            continue
        for lead in range(len(plan.leads)):
            which = plan.served_by[lead]
            learner, cases = learners[which], queue[plan.starts[which] : plan.starts[which + 1]]
            overlap, case = plan.overlap[which], scratch[0]
            if signals.fresh:
                while learner.waiting and cases[int(learner.head)].due < seconds[t] + plan.step / 2:
                    oldest = cases[int(learner.head)]
                    if oldest.due >= seconds[t] - plan.step / 2:
                        _learn(
                            learner,
                            oldest,
                            signals.reading,
                            hours[t],
                            overlap,
                            plan.pace[which],
                            plan.penalties,
                        )
                    learner.head, learner.waiting = (
                        (learner.head + 1) % len(cases),
                        learner.waiting - 1,
                    )
            _weigh(learner, outlook[t, lead], case)
            _gather(signals, others[t], outlook[t, lead, 0], hours[t] / plan.period, case)
            _correct(learner, case)
            case.natural = max(case.natural, signals.floor)
            case.hourly = calibration.hourly(learner, hours[t] + plan.leads[lead] / 3600, overlap)
            case.size = case.hourly * calibration.expected_size(
                learner, case.natural, signals.unrest, overlap
            )
            case.size = max(case.size, signals.floor)
            _report(learner, case, signals, plan, overlap, out[t, lead])
            case.due = seconds[t] + plan.leads[lead]
            if (
                signals.fresh
                and case.size
                and not case.due - learner.queued < plan.spacing[which] - plan.step / 2
            ):
                if learner.waiting == len(cases):
                    learner.head, learner.waiting = (
                        (learner.head + 1) % len(cases),
                        learner.waiting - 1,
                    )
                cases[int(learner.head + learner.waiting) % len(cases)] = case
                learner.waiting, learner.queued = learner.waiting + 1, case.due


@compiled
def _weigh(learner: Any, outlook: np.ndarray, case: Any) -> None:
    """Average the members, favouring those whose recent errors at this horizon were least."""
    least, total, base, natural = np.inf, 0.0, 0.0, 0.0
    for k in range(MEMBERS):
        least = min(least, learner.misses[k])
    for k in range(MEMBERS):
        weight = (least / learner.misses[k]) ** 6 if learner.misses[k] else 1.0
        total += weight
        base += weight * outlook[0, k]
        natural += weight * outlook[1, k]
    case.base, case.natural = base / total, natural / total


@compiled
def _gather(own: Any, others: np.ndarray, members: np.ndarray, turns: float, case: Any) -> None:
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
    for term in (own.surprises[2], own.departures[1], own.surprises[0], change, 1.0):
        row[at], row[at + 1] = term * cosine, term * sine
        at += 2
    for term in (own.surprises[2], own.departures[1]):
        row[at], row[at + 1] = term * (cosine**2 - sine**2), term * sine * cosine
        at += 2
    row[at] = 1
    for slot in range(len(others)):
        other, at = others[slot], FIRST_NEIGHBOUR + EACH * slot
        row[at], row[at + 1], row[at + 2] = (
            other.surprises[0],
            other.surprises[2],
            other.surprises[3],
        )
        row[at + 3] = other.departures[2]


@compiled
def _correct(learner: Any, case: Any) -> None:
    """Inputs far beyond those learned from are clipped: a neighbour's fault must not spread."""
    case.correction = 0
    for i in range(INPUTS):
        bound = learner.bounds[i]
        case.correction += learner.coefficients[i] * max(-bound, min(bound, case.row[i]))


@compiled
def _report(
    learner: Any, case: Any, signals: Any, plan: Plan, overlap: float, out: np.ndarray
) -> None:
    deviation = calibration.shape(learner, overlap, plan.probabilities, out[1:])
    median, size = out[1 + plan.middle], np.hypot(case.size, signals.held / 4)
    centre = signals.origin + (case.base + case.correction + median * case.size)
    out[0] = deviation * size
    for i in range(1, len(out)):
        out[i] = centre + (out[i] - median) * size


@compiled
def _learn(
    learner: Any,
    case: Any,
    reading: float,
    hour: float,
    overlap: float,
    pace: float,
    penalties: np.ndarray,
) -> None:
    learner.count += 1
    row, outcome = case.row, reading - case.base
    error = outcome - case.correction
    for k in range(MEMBERS):
        miss = min(abs(outcome - row[k]), 20 * case.size)
        learner.misses[k] += gain(learner.count, 100 * pace) * (miss - learner.misses[k])
    calibration.learn(learner, case, error, hour, overlap, pace)
    # Weights of one over the error make this nearly a fit of the median.
    typical = case.natural * max(learner.slow, 0.01)
    weight = 1 / max(abs(error), typical)
    kept = 1 - 1 / min(WINDOW * pace, learner.count + 24)
    row[INPUTS] = outcome
    accumulate(learner.products, row, weight, kept)
    for i in range(INPUTS):
        learner.squares[i] = kept * learner.squares[i] + row[i] ** 2
        learner.cases[i] = kept * learner.cases[i] + (row[i] != 0)
    if learner.count % (4 if learner.count < 128 else 16) == 0:
        for i in range(INPUTS):
            cases = max(learner.cases[i], 1.0)
            row[i] = penalties[i] * np.sqrt(overlap) / cases
            learner.bounds[i] = 6 * np.sqrt(learner.squares[i] / cases)
        solve(learner.products, row, learner.coefficients)


@compiled
def forget(learners: np.ndarray, queue: np.ndarray, slot: int) -> None:
    """Clear what was learned about a neighbour, whose slot has gone to another."""
    for i in range(FIRST_NEIGHBOUR + EACH * slot, FIRST_NEIGHBOUR + EACH * (slot + 1)):
        for case in queue:
            case.row[i] = 0
        for learner in learners:
            learner.squares[i] = learner.cases[i] = learner.coefficients[i] = 0
            for j in range(INPUTS + 1):
                learner.products[packed(max(i, j)) + min(i, j)] = 0

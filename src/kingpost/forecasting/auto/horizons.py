"""The second stage: for each horizon, weigh the bank, correct it and calibrate it.

Each forecast waits in a queue until the reading that it was for arrives, and only then is
learned from. That is what keeps the future out.
"""

from typing import Any, NamedTuple

import numpy as np

from . import calibration, correction
from .numerics import compiled, gain, kernel, layout
from .processes import HOUR, MEMBERS
from .screening import SETTLED_AFTER

LEARNER = layout(
    head=(), waiting=(), queued=(),  # the queue's start, its length, and its last due time
    count=(), learned=(),  # cases learned from, and the last one's due time
    overlap=(),  # how many cases share a stretch of the record, and so count as one
    misses=MEMBERS, **correction.FIELDS, **calibration.FIELDS,
)  # fmt: skip
CASE = layout(
    due=(), row=correction.INPUTS + 1, base=(), proposed=(), correction=(),
    natural=(), hourly=(), size=(),  # the error's size by the bank, a factor, and in the end
)  # fmt: skip


class Plan(NamedTuple):
    """How each horizon learns, and which of them serves each lead."""

    starts: np.ndarray  # of each horizon's part of the queue, and the end of the last
    spacing: np.ndarray  # seconds between the origins that it learns from
    pace: np.ndarray  # how many of those lie within a unit of time, at least 1
    penalties: np.ndarray
    served_by: np.ndarray
    leads: np.ndarray  # in seconds
    step: float
    period: float  # of the cycle along which coefficients change, in hours
    probabilities: np.ndarray  # rising, with one half among them
    middle: int


@kernel
def respond(
    learners: np.ndarray, queue: np.ndarray, plan: Plan, seconds: np.ndarray, hours: np.ndarray,
    own: np.ndarray, others: np.ndarray, outlook: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Advance one target's learners, filling `out[row, lead]` with the sd, then the quantiles."""
    slack = plan.step / 2
    for t, signals in enumerate(own):
        for lead in range(len(plan.leads) if signals.count >= 3 else 0):
            which = plan.served_by[lead]
            learner, cases = learners[which], queue[plan.starts[which] : plan.starts[which + 1]]
            reached = seconds[t] + (slack if signals.fresh else -slack)
            while learner.waiting and cases[int(learner.head)].due < reached:
                case = cases[int(learner.head)]
                learner.head, learner.waiting = (learner.head + 1) % len(cases), learner.waiting - 1
                if case.due >= seconds[t] - slack:
                    _learn(learner, case, signals.reading, hours[t], plan, lead)
            # The place after the queue's end is always free, and holds the case in hand.
            case = cases[int(learner.head + learner.waiting) % len(cases)]
            _weigh(learner, outlook[t, lead], signals, case)
            correction.gather(signals, others[t], outlook[t, lead, 0], hours[t] / plan.period, case)
            correction.correct(learner, case)
            hour, unheard = (
                hours[t] + plan.leads[lead] / HOUR,
                correction.unheard(learner, others[t]),
            )
            calibration.size_up(learner, case, signals, hour, unheard)
            _report(learner, case, signals, plan, out[t, lead])
            case.due, spacing = seconds[t] + plan.leads[lead], plan.spacing[which]
            # Few of a sparse column's readings lie a horizon apart, so rows between them serve too.
            useful = signals.fresh or (signals.typical and spacing == plan.step)
            room = learner.waiting < len(cases) - 1
            apart = not learner.waiting or case.due - learner.queued >= spacing - slack
            if useful and room and apart and case.size and signals.count >= SETTLED_AFTER:
                learner.waiting, learner.queued = learner.waiting + 1, case.due


@compiled
def _weigh(learner: Any, outlook: np.ndarray, signals: Any, case: Any) -> None:
    """Average the members by their errors: one reading ahead, then more at this horizon."""
    total = base = natural = 0.0
    trust = learner.count / (learner.count + 10 * learner.overlap)
    for k in range(MEMBERS):
        weight = 1.0
        if signals.floor:
            near = np.log(signals.misses[0] / signals.misses[k])
            far = np.log((learner.misses[0] + signals.floor) / (learner.misses[k] + signals.floor))
            weight = np.exp(min(200.0, (13 - 10 * trust) * near + 6 * trust * far))
        total += weight
        base += weight * outlook[0, k]
        natural += weight * outlook[1, k]
    case.base, case.natural = base / total, max(natural / total, signals.floor)


@compiled
def _report(learner: Any, case: Any, signals: Any, plan: Plan, out: np.ndarray) -> None:
    deviation = calibration.shape(learner, signals.tails, plan.probabilities, out[1:])
    # While a wild reading is held back, it may yet prove to be a step.
    median, size = out[1 + plan.middle], np.hypot(case.size, signals.held / 4)
    centre = signals.origin + (case.base + case.correction + median * case.size)
    out[0] = deviation * size
    for i in range(1, len(out)):
        out[i] = centre + (out[i] - median) * size


@compiled
def _learn(learner: Any, case: Any, reading: float, hour: float, plan: Plan, lead: int) -> None:
    learner.count += 1
    pace, outcome = plan.pace[plan.served_by[lead]], reading - case.base
    novel = min(1.0, (case.due - learner.learned) / plan.leads[lead])
    if learner.count > 1:
        before = 1 / learner.overlap
        learner.overlap = 1 / (before + gain(learner.count - 1, 100) * (novel - before))
    learner.learned = case.due
    for k in range(MEMBERS):
        miss = min(abs(outcome - case.row[k]), 20 * case.size)
        learner.misses[k] += gain(learner.count, 300 * pace) * (miss - learner.misses[k])
    calibration.learn(learner, case, outcome - case.correction, hour, pace)
    correction.learn(learner, case, outcome, pace, plan.penalties)

"""A channel's model, and its passage through the days."""

from typing import NamedTuple, Protocol

import numpy as np

from kingpost.series.compiling import compiled, plain_kernel, record_dtype
from kingpost.series.normal.days import Days
from kingpost.series.normal.terms import ABOVE, ANYTHING, BELOW, TIME, TREND, Term, follow
from kingpost.series.normal.wander import CONDITIONS, Conditions
from kingpost.series.rehearsing import rehearsed

# By judgement.
_ACTIVITY_KEPT = 0.7  # from one reading to the next
_CURVING = 0.5  # the share by which a straight line may miss, outside a cause's range


class Normal(Protocol):
    """One channel's model but for its terms. Its readings are measured from `centre` in `scale`."""

    column: int
    terms: int  # how many
    centre: float
    scale: float
    interval: float  # the usual seconds between its readings
    wander: int  # its place in WANDERS
    variance: float  # the unit of that wander's variances
    # The unexplained variance is multiplied by `calm + restless * activity`, as a model errs most
    # when its causes move most.
    calm: float
    restless: float
    error: float  # the share of the causes' effect by which the model may be wrong
    wary: float  # the least slope that a driver may come to have outside its range
    freedom: float  # the degrees of freedom that the fit left
    # These follow the days.
    read: float  # the time of the last reading taken; NaN before the first
    marks: int  # met since
    moved: float  # the change in the expected reading since
    ventured: float  # the doubt added since by causes that moved outside their range
    activity: float


NORMAL = record_dtype(Normal)


class Model(NamedTuple):
    """`normal` is an array of one Normal, so that it can be a view of a larger one."""

    normal: np.ndarray
    terms: np.ndarray

    def copy(self) -> "Model":
        return Model(self.normal.copy(), self.terms.copy())

    @property
    def scale(self) -> float:
        return float(self.normal["scale"][0])

    @property
    def causes(self) -> list[int]:
        return [column for column in dict.fromkeys(self.terms["column"].tolist()) if column != TIME]

    def departures(self, values: np.ndarray) -> np.ndarray:
        """The reading less the terms other than the trend, in the channel's unit, from any zero."""
        coefficients = np.where(self.terms["curve"] == TREND, 0.0, self.terms["coefficient"])
        return self.scale * (values[..., 0] - values[..., 1 : 1 + len(coefficients)] @ coefficients)


class Readings(NamedTuple):
    """The `rows` of the days that a model can judge, with the Conditions of each.

    `values` has for each the reading and then the terms, in the model's units.
    """

    rows: np.ndarray
    values: np.ndarray
    conditions: np.ndarray

    def between(self, first: int, stop: int | None = None) -> "Readings":
        return Readings(*(table[first:stop] for table in self))


def tabulate(model: Model, days: Days, first: int = 0, foreseen: bool = False) -> Readings:
    """Run the model from rest through the days, and keep the readings from row `first` on.

    With `foreseen`, days on which the causes were read are kept even if the channel was not.
    """
    normal, terms = model
    normal["read"] = terms["seen"] = np.nan
    normal["marks"] = normal["moved"] = normal["ventured"] = normal["activity"] = 0
    most = len(days.times) - first
    readings = Readings(
        np.empty(most, np.int64), np.empty((most, 1 + len(terms))), np.empty(most, CONDITIONS)
    )
    return readings.between(0, _tabulate(normal, terms, *days, first, foreseen, *readings))


@rehearsed
@plain_kernel
def _tabulate(
    normals: np.ndarray,
    terms: np.ndarray,
    times: np.ndarray,
    means: np.ndarray,
    noise: np.ndarray,
    marks: np.ndarray,
    first: int,
    foreseen: bool,
    rows: np.ndarray,
    values: np.ndarray,
    conditions: np.ndarray,
) -> int:
    normal: Normal = normals[0]
    count = 0
    for row in range(len(times)):
        known = follow_causes(normal, terms, times[row], means[row], marks[row])
        if row < first:
            normal.marks, normal.ventured = 0, 0.0
        elif known and (foreseen or np.isfinite(means[row, normal.column])):
            take(
                normal, terms, times[row], means[row], noise[row], values[count], conditions[count]
            )
            rows[count] = row
            count += 1
    return count


@compiled
def follow_causes(
    normal: Normal, terms: np.ndarray, time: float, means: np.ndarray, marks: np.ndarray
) -> bool:
    """Bring the terms up to this day. Returns whether every cause was read recently enough."""
    known = True
    normal.marks |= marks[normal.column]
    for place in range(normal.terms):
        term: Term = terms[place]
        cause, marked = (
            (time, 0) if term.column == TIME else (means[term.column], marks[term.column])
        )
        normal.marks |= marked
        if np.isnan(cause):
            known &= time - term.seen < term.interval
            continue
        before, is_first = term.value, np.isnan(term.seen)
        follow(term, time, cause, marked)
        if not (is_first or marked):
            normal.moved += term.coefficient * (term.value - before)
            if term.curve in (ABOVE, BELOW):
                slope = max(abs(term.coefficient), normal.wary if term.stated >= ANYTHING else 0.0)
                normal.ventured += _CURVING * slope * (term.value - before)
    return known


@compiled
def take(
    normal: Normal,
    terms: np.ndarray,
    time: float,
    means: np.ndarray,
    noise: np.ndarray,
    values: np.ndarray,
    day: Conditions,
) -> None:
    """Fill `values` with this day's reading and terms, and `day` with its conditions."""
    is_first = np.isnan(normal.read)
    elapsed = normal.interval if is_first else time - normal.read
    values[0] = (means[normal.column] - normal.centre) / normal.scale
    day.time, day.intervals, day.marks = time, elapsed / normal.interval, normal.marks
    day.noise = noise[normal.column] / normal.scale**2
    day.doubt, day.settling = 0.0, normal.ventured**2
    for place in range(normal.terms):
        term: Term = terms[place]
        values[1 + place] = term.value
        if term.doubt:
            doubt = (term.coefficient * term.doubt) ** 2
            day.doubt += doubt
            day.settling += doubt * min(2 * elapsed / term.delay, 1.0)
    if not is_first:
        # Over a gap the wander is added for each interval, so the change is shared among them.
        change = normal.moved**2 / max(day.intervals, 1.0)
        normal.activity += (1 - _ACTIVITY_KEPT) * (change - normal.activity)
    day.activity = normal.activity
    normal.read, normal.marks, normal.moved, normal.ventured = time, 0, 0.0, 0.0

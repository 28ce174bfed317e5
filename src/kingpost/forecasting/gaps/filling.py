"""Fill a channel's gaps from both sides and from its neighbours.

A smoother bridges each gap. It makes errors on the neighbours too, where they can be seen, and a
regression on those corrects its error on this channel. The regression is learned on trial gaps:
measured stretches of about the same length, hidden for the purpose. Its cross-validated misses
set the intervals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from kingpost.forecasting.gaps import smoother
from kingpost.forecasting.gaps.correction import GapErrors, correct
from kingpost.parallel import Map
from kingpost.series import causes, neighbours, screening

# All values in this file are set by judgement.
FEWEST_READINGS = 12
_SHORT = 3  # rows, up to which a gap is short
_LONGEST_SLACK = 1.01  # so that jitter does not make a gap too long
# Neighbours.
_NEIGHBOURS, _NEIGHBOURS_IN_SHORT_GAPS = 12, 4
_LIKENESS_SPANS = (2, 8, 64)  # rows over which changes are compared
_TIME_CONSTANTS = (2.5, 16.5)  # rows, of a neighbour's delayed copies
_FEATURES = len(_TIME_CONSTANTS) + 2  # with the neighbour itself, and a curve of it
_HOLE_ROWS, _HOLES_A_GAP = 3, 5  # a neighbour's hole is bridged up to 3 rows and a fifth of the gap
_FIRST_FIT_SPAN, _FIRST_FIT_RIDGE = 12, 0.1  # rows, and the penalty: see `_unexplained`
_FIRST_FIT_SPANS = 4  # the fewest that a short record is divided into
# Trial gaps.
_LENGTH_RATIO = 2.5  # between one length and the next
_FEWEST_STRETCHES = 6  # into which the longest divides the readings
_HIDE_ONE_IN, _HIDE_ONE_SHORT_IN = 3, 7
_ENOUGH_TRIALS = 600
_TESTED_UP_TO = 2  # times the length of its trials, beyond which a gap's interval is widened
# A gap holds a step if its sides differ by this many times this quantile of such differences.
_STEP_TIMES, _STEP_QUANTILE = 2, 0.95


@dataclass(frozen=True)
class Filling:
    """Values and half-widths of intervals at the rows filled, and the neighbours that helped."""

    rows: np.ndarray
    values: np.ndarray
    half: np.ndarray
    neighbours: tuple[str, ...] = ()
    untested: bool = False  # some gap is far longer than any that could be tried


@dataclass(frozen=True)
class _Gaps:
    """The gaps of one channel that are to be filled."""

    rows: np.ndarray  # of all the gaps, in order
    lengths: np.ndarray  # of each gap
    trial_lengths: np.ndarray  # of the trial gaps that stand for it
    usable: np.ndarray  # [gap, neighbour]: whether the neighbour was read during it


def fill(
    seconds: np.ndarray,
    table: pd.DataFrame,
    channels: Sequence[str],
    step: float,
    level: float,
    longest: float | None,
    map_: Map,
) -> Iterator[Filling]:
    """Each channel's filling, for gaps of up to `longest` seconds between two readings.

    By default a gap may be as long as the time that the channel's readings cover.
    """
    present, likeness = table.notna().to_numpy(), _likeness(table)

    def task(name: str) -> tuple[pd.Series, dict[str, pd.Series]]:
        column = table.columns.get_loc(name)
        # A neighbour is of use only as far as it was read during this channel's gaps.
        worth = likeness[column] * np.sqrt(present[~present[:, column]].sum(axis=0))
        best = neighbours.strongest(worth, worth > 0, _NEIGHBOURS)
        return table[name], {other: table[other] for other in table.columns[best]}

    return map_(partial(_fill_channel, seconds, step, level, longest), map(task, channels))


def runs(marked: np.ndarray) -> np.ndarray:
    """The first row of each run of marks, and the row after its last."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def _likeness(table: pd.DataFrame) -> np.ndarray:
    """How closely each pair of channels change together, over short times or long."""
    values, likeness = table.interpolate().to_numpy(), np.zeros((table.shape[1],) * 2)
    for span in _LIKENESS_SPANS:
        likeness += neighbours.correlations(neighbours.clipped_changes(values, span)) ** 2
    return likeness


def _fill_channel(
    seconds: np.ndarray,
    step: float,
    level: float,
    longest: float | None,
    task: tuple[pd.Series, dict[str, pd.Series]],
) -> Filling:
    values, others = task[0].to_numpy(float), pd.DataFrame(task[1], task[0].index, dtype=float)
    present = others.notna().to_numpy(bool)
    gaps = _find_gaps(seconds, np.isfinite(values), present, longest)
    if gaps is None:
        return Filling(np.empty(0, int), np.empty(0), np.empty(0))
    seen = np.isfinite(values) & ~screening.find_spikes(values)
    if np.ptp(values[seen]) == 0:
        return Filling(
            gaps.rows, np.full(len(gaps.rows), values[seen][0]), np.zeros(len(gaps.rows))
        )
    centre, scale = values[seen].mean(), values[seen].std()
    own = np.where(seen, (values - centre) / scale, 0)[:, None]
    bridge = partial(_bridge, seconds, step, level, seen, gaps)
    mean, half = bridge(own, present[:, :0])
    helped = np.zeros(len(mean), bool)
    if gaps.usable.any():
        corrected, narrower = bridge(np.hstack([own, _features(others)]), present)
        helped = narrower < half
        mean, half = np.where(helped, corrected, mean), np.minimum(half, narrower)
    # A gap far longer than its trials gets more room than the smoother alone would give it.
    beyond = np.repeat(
        np.maximum(gaps.lengths / gaps.trial_lengths / _TESTED_UP_TO, 1), gaps.lengths
    )
    names = others.columns[np.repeat(gaps.usable, gaps.lengths, axis=0)[helped].any(axis=0)]
    return Filling(
        gaps.rows,
        centre + scale * mean,
        scale * half * np.sqrt(beyond) + _room_for_steps(np.where(seen, values, np.nan), gaps),
        tuple(names),
        beyond.max() > 1,
    )


def _room_for_steps(values: np.ndarray, gaps: _Gaps) -> np.ndarray:
    """What to add to each row's half-width: the size of a step that lies anywhere in its gap."""
    ends = gaps.rows[gaps.lengths.cumsum() - 1] + 1
    jumps = np.nan_to_num(abs(values[ends] - values[ends - gaps.lengths - 1]))
    for length in np.unique(gaps.lengths):
        changes = abs(values[length + 1 :] - values[: -length - 1])
        changes = changes[np.isfinite(changes)]
        usual = np.quantile(changes, _STEP_QUANTILE) if len(changes) >= FEWEST_READINGS else np.inf
        jumps[(gaps.lengths == length) & (jumps <= _STEP_TIMES * usual)] = 0
    return np.repeat(jumps, gaps.lengths)


def _find_gaps(
    seconds: np.ndarray, seen: np.ndarray, present: np.ndarray, longest: float | None
) -> _Gaps | None:
    readings = np.flatnonzero(seen)
    if len(readings) < FEWEST_READINGS:
        return None
    first, end = readings[:-1] + 1, readings[1:]
    covered = len(readings) * np.median(np.diff(readings))
    if longest is None:
        allowed = end - first <= covered
    else:
        allowed = seconds[end - 1] - seconds[first - 1] <= _LONGEST_SLACK * longest
    wanted = allowed & (end > first)
    if not wanted.any():
        return None
    first, end = first[wanted], end[wanted]
    lengths = end - first
    rounded = _LENGTH_RATIO ** np.rint(np.log(lengths) / np.log(_LENGTH_RATIO))
    longest_trial = min(covered, np.ptp(readings)) // _FEWEST_STRETCHES
    trial_lengths = np.minimum(np.rint(rounded), longest_trial).astype(int)
    usable = np.zeros((len(lengths), present.shape[1]), bool)
    for length in np.unique(trial_lengths):
        own = trial_lengths == length
        lost = np.pad(~_covered(present, length), ((1, 0), (0, 0))).cumsum(axis=0)
        usable[own] = lost[end[own]] == lost[first[own]]
    # Short gaps are many, and each set of neighbours costs a regression, so they ask the best few.
    usable[trial_lengths <= _SHORT, _NEIGHBOURS_IN_SHORT_GAPS:] = False
    rows = np.repeat(end - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    return _Gaps(rows, lengths, trial_lengths, usable)


def _covered(present: np.ndarray, length: int) -> np.ndarray:
    """Where each neighbour is read, or is in a hole that is short beside a gap of this length."""
    covered = present.copy()
    for column in covered.T:
        holes = np.diff(runs(~column)).ravel()
        column[~column] = np.repeat(holes <= min(_HOLE_ROWS, length // _HOLES_A_GAP), holes)
    return covered


def _features(others: pd.DataFrame) -> np.ndarray:
    """For each neighbour in turn: its standardised readings, delayed copies, and a curve."""
    values = others.interpolate(limit_direction="both").to_numpy()
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    copies = [values, *(causes.lag_rows(values, constant) for constant in _TIME_CONSTANTS)]
    # A hyperbola bends like a square about the mean, but does not magnify extremes.
    features = [*(copy - values[0] for copy in copies), np.hypot(1, values)]
    return np.stack(features, axis=2).reshape(len(values), -1)


def _bridge(
    seconds: np.ndarray,
    step: float,
    level: float,
    seen: np.ndarray,
    gaps: _Gaps,
    columns: np.ndarray,
    present: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The first column's values and half-widths in the gaps; infinite where no neighbour serves."""
    fitted = smoother.fit(seconds[seen], _unexplained(columns[seen]), step)
    smoothed, sd = fitted.smooth(seconds, columns, seen)
    real = GapErrors(gaps.rows, (columns - smoothed)[gaps.rows], sd[gaps.rows])
    mean, half = smoothed[gaps.rows, 0], np.full(len(gaps.rows), np.inf)
    usable = gaps.usable[:, : present.shape[1]]
    served = usable.any(axis=1) | (columns.shape[1] == 1)
    for length in np.unique(gaps.trial_lengths[served]):
        trial = _trial_errors(fitted, seconds, columns, seen, length)
        alike = served & (gaps.trial_lengths == length)
        covered = _covered(present, length)[trial.rows]
        for pattern in np.unique(usable[alike], axis=0):
            own = np.repeat(alike & (usable == pattern).all(axis=1), gaps.lengths)
            used = np.append(True, np.repeat(pattern, _FEATURES))
            comparable = trial.part(covered[:, pattern].all(axis=1), used)
            shift, half[own] = correct(comparable, real.part(own, used), level, length)
            mean[own] += shift
    return mean, half


def _unexplained(columns: np.ndarray) -> np.ndarray:
    """What a ridge regression on changes leaves of the first column, standardised.

    The smoother is fitted to this, since the neighbours will correct the rest.
    """
    span = min(_FIRST_FIT_SPAN, len(columns) // _FIRST_FIT_SPANS)
    changes = columns[span:] - columns[:-span]
    gram = changes.T @ changes
    ridge = np.diag(np.diag(gram)[1:] * len(gram) / len(changes) * _FIRST_FIT_RIDGE + 1e-12)
    rest = columns[:, 0] - columns[:, 1:] @ np.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0])
    return (rest - rest.mean()) / (rest.std() + 1e-12)


def _trial_errors(
    fitted: smoother.Smoother,
    seconds: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
    length: int,
) -> GapErrors:
    """The smoother's errors in trial gaps. One stretch in every few is hidden at a time."""
    turns = _HIDE_ONE_IN if length > _SHORT else _HIDE_ONE_SHORT_IN
    parts = []
    inside = np.flatnonzero(seen)[1:-1]
    phases = inside // length % turns
    for phase in np.unique(phases)[: 1 + _ENOUGH_TRIALS * turns * length // len(inside)]:
        hidden, shown = inside[phases == phase], seen.copy()
        shown[hidden] = False
        mean, sd = fitted.smooth(seconds, columns, shown)
        parts.append((hidden, columns[hidden] - mean[hidden], sd[hidden]))
    rows, errors, sd = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows)
    return GapErrors(rows[order], errors[order], sd[order])

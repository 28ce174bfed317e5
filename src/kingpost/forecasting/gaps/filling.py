"""Fill a channel's gaps, by rehearsing on stretches of it that were measured.

A smoother bridges each gap from both sides. It makes errors on the neighbours too, where they can
be seen, and a regression on those corrects its error on this channel. The regression is learned on
made-up gaps of about the same length, and its misses on gaps that it did not learn from set the
intervals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from kingpost.forecasting.gaps import smoother
from kingpost.forecasting.gaps.correction import Trial, correct
from kingpost.parallel import Map

FEWEST_READINGS = 12
_NEIGHBOURS, _NEIGHBOURS_IN_SHORT_GAPS, _SHORT = 12, 4, 3
_MEMORIES = (0, 2, 16)  # in rows


@dataclass(frozen=True)
class Filling:
    """Values and half-widths of intervals at the rows filled, and the neighbours that helped."""

    rows: np.ndarray
    values: np.ndarray
    half: np.ndarray
    neighbours: tuple[str, ...] = ()
    untested: bool = False  # some gap is far longer than any that could be rehearsed


@dataclass(frozen=True)
class _Gaps:
    """All their rows; then each one's length, the length rehearsed, and the neighbours read."""

    rows: np.ndarray
    lengths: np.ndarray
    classes: np.ndarray
    usable: np.ndarray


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
        worth = likeness[column] * np.sqrt(present[~present[:, column]].sum(axis=0))
        best = np.argsort(-worth, kind="stable")[:_NEIGHBOURS]
        return table[name], {other: table[other] for other in table.columns[best[worth[best] > 0]]}

    return map_(partial(_fill_channel, seconds, step, level, longest), map(task, channels))


def runs(marked: np.ndarray) -> np.ndarray:
    """The first row of each run of marks, and the row after its last."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def _likeness(table: pd.DataFrame) -> np.ndarray:
    """How closely each pair of channels change together, over short times or long."""
    values, likeness = table.interpolate().to_numpy(), np.zeros((table.shape[1],) * 2)
    for lag in (2, 8, 64):
        changes = np.nan_to_num(values[lag:] - values[:-lag])
        changes = np.sign(changes) * np.sqrt(abs(changes))  # so that a spike decides nothing
        changes /= np.linalg.norm(changes, axis=0) + 1e-300
        likeness += (changes.T @ changes) ** 2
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
    seen = _without_spikes(values)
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
    # A gap beyond those rehearsed gets more room than the smoother alone would give it.
    beyond = np.repeat(np.maximum(gaps.lengths / gaps.classes / 2, 1), gaps.lengths)
    names = others.columns[np.repeat(gaps.usable, gaps.lengths, axis=0)[helped].any(axis=0)]
    return Filling(
        gaps.rows,
        centre + scale * mean,
        scale * half * np.sqrt(beyond) + _room_for_steps(np.where(seen, values, np.nan), gaps),
        tuple(names),
        beyond.max() > 1,
    )


def _room_for_steps(values: np.ndarray, gaps: _Gaps) -> np.ndarray:
    """Where a gap's two sides differ as never elsewhere, the step may lie anywhere within it."""
    ends = gaps.rows[gaps.lengths.cumsum() - 1] + 1
    jumps = np.nan_to_num(abs(values[ends] - values[ends - gaps.lengths - 1]))
    for length in np.unique(gaps.lengths):
        changes = abs(values[length + 1 :] - values[: -length - 1])
        changes = changes[np.isfinite(changes)]
        usual = np.quantile(changes, 0.95) if len(changes) >= FEWEST_READINGS else np.inf
        jumps[(gaps.lengths == length) & (jumps <= 2 * usual)] = 0
    return np.repeat(jumps, gaps.lengths)


def _find_gaps(
    seconds: np.ndarray, seen: np.ndarray, present: np.ndarray, longest: float | None
) -> _Gaps | None:
    readings = np.flatnonzero(seen)
    if len(readings) < FEWEST_READINGS:
        return None
    first, end = readings[:-1] + 1, readings[1:]
    covered = len(readings) * np.median(np.diff(readings))
    allowed = (
        end - first <= covered
        if longest is None
        else seconds[end - 1] - seconds[first - 1] <= 1.01 * longest
    )
    first, end = first[allowed & (end > first)], end[allowed & (end > first)]
    if not len(lengths := end - first):
        return None
    rungs = 2.5 ** np.rint(np.log(lengths) / np.log(2.5))
    classes = np.minimum(np.rint(rungs), min(covered, np.ptp(readings)) // 6).astype(int)
    usable = np.zeros((len(lengths), present.shape[1]), bool)
    for length in np.unique(classes):
        own = classes == length
        lost = np.pad(~_sound(present, length), ((1, 0), (0, 0))).cumsum(axis=0)
        usable[own] = lost[end[own]] == lost[first[own]]
    # Short gaps are many, and each set of neighbours costs a regression, so they ask the best few.
    usable[classes <= _SHORT, _NEIGHBOURS_IN_SHORT_GAPS:] = False
    rows = np.repeat(end - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    return _Gaps(rows, lengths, classes, usable)


def _sound(present: np.ndarray, length: int) -> np.ndarray:
    """Where each neighbour is read, or is in a hole that is short beside a gap of this length."""
    sound = present.copy()
    for column in sound.T:
        holes = np.diff(runs(~column)).ravel()
        column[~column] = np.repeat(holes <= min(3, length // 5), holes)
    return sound


def _without_spikes(values: np.ndarray) -> np.ndarray:
    trusted = np.isfinite(values)
    readings = values[trusted]
    departure = abs(readings - median_filter(readings, 5, mode="mirror"))
    trusted[trusted] = departure <= (6 * np.quantile(abs(np.diff(readings)), 0.9) or np.inf)
    return trusted


def _features(others: pd.DataFrame) -> np.ndarray:
    """Each neighbour with fading memories, since heat takes time to act, and with a bend."""
    values = others.interpolate(limit_direction="both").to_numpy()
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    shares = [memory / (1 + memory) for memory in _MEMORIES]
    faded = [lfilter([1 - share], [1, -share], values - values[0], axis=0) for share in shares]
    return np.stack([*faded, np.hypot(1, values)], axis=2).reshape(len(values), -1)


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
    process = smoother.fit(seconds[seen], _unexplained(columns[seen]), step)
    smoothed, sd = process.smooth(seconds, columns, seen)
    real = Trial(gaps.rows, (columns - smoothed)[gaps.rows], sd[gaps.rows])
    mean, half = smoothed[gaps.rows, 0], np.full(len(gaps.rows), np.inf)
    usable = gaps.usable[:, : present.shape[1]]
    served = usable.any(axis=1) | (columns.shape[1] == 1)
    for length in np.unique(gaps.classes[served]):
        rehearsed = _rehearse(process, seconds, columns, seen, length)
        alike = served & (gaps.classes == length)
        sound = _sound(present, length)[rehearsed.rows]
        for pattern in np.unique(usable[alike], axis=0):
            own = np.repeat(alike & (usable == pattern).all(axis=1), gaps.lengths)
            used = np.append(True, np.repeat(pattern, len(_MEMORIES) + 1))
            trials = rehearsed.part(sound[:, pattern].all(axis=1), used), real.part(own, used)
            shift, half[own] = correct(*trials, level, length)
            mean[own] += shift
    return mean, half


def _unexplained(columns: np.ndarray) -> np.ndarray:
    """What the features leave of the first column, for the smoother to be fitted to."""
    lag = min(12, len(columns) // 4)
    changes = columns[lag:] - columns[:-lag]
    gram = changes.T @ changes
    ridge = np.diag(np.diag(gram)[1:] * len(gram) / len(changes) / 10 + 1e-12)
    rest = columns[:, 0] - columns[:, 1:] @ np.linalg.solve(gram[1:, 1:] + ridge, gram[1:, 0])
    return (rest - rest.mean()) / (rest.std() + 1e-12)


def _rehearse(
    process: smoother.Process,
    seconds: np.ndarray,
    columns: np.ndarray,
    seen: np.ndarray,
    length: int,
) -> Trial:
    """Hide one stretch of this length in every few, in turn, until there are enough of them."""
    turns, parts = 3 if length > _SHORT else 7, []
    inside = np.flatnonzero(seen)[1:-1]
    phases = inside // length % turns
    for phase in np.unique(phases)[: 1 + 600 * turns * length // len(inside)]:
        hidden, shown = inside[phases == phase], seen.copy()
        shown[hidden] = False
        mean, sd = process.smooth(seconds, columns, shown)
        parts.append((hidden, columns[hidden] - mean[hidden], sd[hidden]))
    rows, errors, sd = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows)
    return Trial(rows[order], errors[order], sd[order])

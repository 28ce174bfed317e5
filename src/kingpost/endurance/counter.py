"""One channel's running count: the loop that `fatigue` and the monitor both run."""

from copy import copy, deepcopy
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost.endurance import stillness
from kingpost.endurance.curves import SNCurve
from kingpost.endurance.matrix import CycleList, RainflowMatrix
from kingpost.endurance.rainflow import Cycles, count_cycles, half_cycles
from kingpost.endurance.spikes import SpikeFilter, Stretch
from kingpost.units.durations import DAY, HOUR

# Seconds between readings beyond which traffic passes unseen: a lorry covers 25 m in one.
SLOWEST_STEP = 1.001
_FLAT_READINGS = 4  # Equal ones at an extreme, from which it is flat. By judgement.


class Extreme(NamedTuple):
    """A highest or lowest stress. Its `bend` is the second difference of the readings there.

    `cliff` is the largest step onto a flat stretch at that stress; 0 if it is not flat.
    """

    stress: float
    time: float
    bend: float
    cliff: float


class Interval(NamedTuple):
    """An hour's readings, or a day's if they are slow. `squares` sums squared damages.

    `turns` counts the readings that are above or below both their neighbours, and `smooth` those
    in long runs with no turn, as when a logger freezes or a gap has been interpolated. `ties`
    counts those that repeat the last. Of the runs of 30 ties or more, `held_30` counts the ties,
    `runs_30` the runs, and `moved_30` those neither at nor entered from the last run's level.
    """

    start: float
    least_range: float
    readings: float
    seconds: float
    damage: float
    squares: float
    turns: float
    smooth: float
    ties: float
    held_30: float
    runs_30: float
    moved_30: float
    held_300: float
    runs_300: float
    moved_300: float
    held_3000: float
    runs_3000: float
    moved_3000: float
    maximum: float
    maximum_time: float
    maximum_bend: float
    maximum_cliff: float
    minimum: float
    minimum_time: float
    minimum_bend: float
    minimum_cliff: float

    def then(self, later: "Interval") -> "Interval":
        """This and a later part of the same hour, as one."""
        highest = max(self, later, key=lambda each: (each.maximum, each.maximum_cliff))
        lowest = min(self, later, key=lambda each: (each.minimum, -each.minimum_cliff))
        counts = slice(self._fields.index("readings"), self._fields.index("maximum"))
        fields = (
            self.start,
            min(self.least_range, later.least_range),
            *np.add(self[counts], later[counts]).tolist(),
            *(highest.maximum, highest.maximum_time, highest.maximum_bend, highest.maximum_cliff),
            *(lowest.minimum, lowest.minimum_time, lowest.minimum_bend, lowest.minimum_cliff),
        )
        return Interval._make(fields)


class ChannelCount(NamedTuple):
    """All that was counted in a channel, with the residue as half cycles.

    `cycles` are each one as counted above `classed_up_to` MPa, and below it the `matrix`'s classes.
    `intervals` has the columns of `Interval`, and `spikes` each spike's time and height.
    """

    curve: SNCurve
    cycles: Cycles
    classed_up_to: float
    matrix: RainflowMatrix
    largest_range: float
    intervals: pd.DataFrame
    spikes: np.ndarray
    first: float
    last: float

    @property
    def damage(self) -> float:
        return float(self.intervals["damage"].sum())


class CycleCounter:
    """Takes stresses in MPa in order of time. Up to `most_listed` cycles are also kept singly."""

    def __init__(self, curve: SNCurve, keep_spikes: bool, most_listed: int = 0) -> None:
        self.curve, self.listed = curve, CycleList(most_listed, curve.cut_off_range)
        self.filter = SpikeFilter(is_on=not keep_spikes)
        self.residue, self.matrix = np.empty(0), RainflowMatrix()
        self.intervals: list[Interval] = []
        self.first = self.last = np.nan
        self.since_turn = self.repeats = 0
        self.levels = np.full(len(stillness.RUNS) + 1, np.nan)

    def take(self, times: np.ndarray, stresses: np.ndarray) -> None:
        """Missing readings are passed over, and the residue is carried across them."""
        if np.isnan(stresses.sum()):
            present = np.isfinite(stresses)
            times, stresses = times[present], stresses[present]
        if len(times):
            self.first, self.last = np.fmin(self.first, times[0]), times[-1]
            self._count(self.filter.take(times, stresses))

    def result(self) -> ChannelCount | None:
        """The count as if the record ended here; None if it has no readings."""
        ended = copy(self)
        ended.intervals, ended.levels = list(self.intervals), self.levels.copy()
        ended.filter, ended.matrix, ended.listed = deepcopy((self.filter, self.matrix, self.listed))
        ended._count(ended.filter.finish())
        if not ended.intervals:
            return None
        damage, squares = ended._tally(half_cycles(ended.residue))
        last = ended.intervals[-1]
        ended.intervals[-1] = last._replace(
            damage=last.damage + damage, squares=last.squares + squares
        )
        intervals = pd.DataFrame(ended.intervals)
        return ChannelCount(
            self.curve,
            ended.listed.with_classes(ended.matrix),
            ended.listed.floor,
            ended.matrix,
            float(intervals["maximum"].max() - intervals["minimum"].min()),
            intervals,
            np.reshape(ended.filter.found, (-1, 2)),
            float(self.first),
            float(self.last),
        )

    def _count(self, stretch: Stretch) -> None:
        times, padded, step = stretch
        if not len(times):
            return
        length = HOUR if step <= SLOWEST_STEP else DAY
        least = stillness.shortest_smooth_run(step)
        edges = [0]
        while edges[-1] < len(times):
            edges.append(int(np.searchsorted(times, (times[edges[-1]] // length + 1) * length)))
        for start, stop in pairwise(edges):
            values = padded[start + 1 : stop + 1]
            cycles, self.residue = count_cycles(self.residue, values)
            turns, smooth, self.since_turn = stillness.count_turns(
                padded[start : stop + 2], self.since_turn, least
            )
            tallies = np.zeros((len(stillness.RUNS), 3))
            self.repeats = stillness.count_runs(
                padded[start : stop + 1], self.repeats, self.levels, tallies
            )
            fields = (
                times[start] // length * length,
                cycles.ranges.min(initial=np.inf),
                len(values),
                len(values) * step,
                *self._tally(cycles),
                turns,
                smooth,
                np.count_nonzero(values == padded[start:stop]),
                *tallies.ravel().tolist(),
                *_extreme(stretch, start + int(values.argmax()), stop),
                *_extreme(stretch, start + int(values.argmin()), stop),
            )
            interval = Interval._make(fields)
            if self.intervals and self.intervals[-1].start >= interval.start:
                interval = self.intervals.pop().then(interval)
            self.intervals.append(interval)

    def _tally(self, cycles: Cycles) -> tuple[float, float]:
        """Add cycles to the matrix and the list. Returns the sums of damage and of its square."""
        self.matrix.add(cycles)
        self.listed.add(cycles)
        large = np.flatnonzero(cycles.ranges >= self.curve.cut_off_range)
        damages = self.curve.damage(cycles.ranges[large]) * cycles.counts[large]
        return float(damages.sum()), float((damages**2).sum())

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All but the single cycles, as plain arrays."""
        return {
            "facts": np.array([self.first, self.last, self.filter.waiting]),
            "runs": np.array([self.since_turn, self.repeats]),
            "levels": self.levels.copy(),
            "latest": np.array([self.filter.times, self.filter.values]),
            "spikes": np.reshape(self.filter.found, (-1, 2)),
            "residue": self.residue,
            "matrix": np.array(self.matrix.centres()),
            "intervals": np.reshape(self.intervals, (-1, len(Interval._fields))),
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Go on from what `to_arrays` gave."""
        self.first, self.last, waiting = arrays["facts"].tolist()
        self.filter.times, self.filter.values = arrays["latest"]
        self.filter.waiting = int(waiting)
        self.since_turn, self.repeats = arrays["runs"].tolist()
        self.levels = arrays["levels"].copy()
        self.filter.found = [(time, height) for time, height in arrays["spikes"].tolist()]
        self.residue, self.listed.floor = arrays["residue"].copy(), np.inf
        self.matrix.add(Cycles(*arrays["matrix"].copy()))
        self.intervals = [Interval(*row) for row in arrays["intervals"].tolist()]


def _extreme(stretch: Stretch, at: int, stop: int) -> Extreme:
    """The reading `at`, which is the first of the highest or lowest up to `stop`."""
    before, stress, after = stretch.padded[at : at + 3].tolist()
    cliff = _cliff(stretch.padded[at : stop + 1], stress) if after == stress else 0.0
    return Extreme(stress, float(stretch.times[at]), abs(before - 2 * stress + after), cliff)


def _cliff(values: np.ndarray, level: float) -> float:
    """The largest step from a value onto several that are all at the `level`."""
    held = np.flatnonzero(values[1:] == level)
    reach = _FLAT_READINGS - 1
    flat = held[:-reach][held[reach:] - held[:-reach] == reach]
    return float(np.nanmax(np.abs(values[flat] - level), initial=0.0))

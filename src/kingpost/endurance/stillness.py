"""Readings that stand still or run smoothly, and whether that is a fault or a rest between loads.

Only a channel with noise of its own can be known to have frozen. One without may truly rest.
"""

import numpy as np
import pandas as pd

from kingpost.endurance.matrix import RainflowMatrix
from kingpost.series.compiling import compiled, kernel

# The least repeats in a run, for each of three tallies. Noise of a count or more
# never makes the shortest, unless it is filtered.
RUNS = (30, 300, 3000)
_BATCH = 128  # Readings whose turns are counted at once. Below `_SMOOTH_READINGS`, any will do.

# All by judgement.
# Noise turns every few readings, and no load rises or falls for so long without a ripple.
_SMOOTH_READINGS, _SMOOTH_SECONDS = 200, 30.0
# The share of its readings at which a channel turns, from which it has noise. White noise turns at
# two thirds, and a last digit that flickers at a quarter or less.
_NOISY_TURNS = 0.25
# A rest returns to its level or creeps on from it, and a freeze holds any. The share of runs that
# moved otherwise, from which they are freezes.
_MOVED = 0.35
MOST_NOISE = 0.05  # Of the largest range, above which the usual cycle is a load.
# Noise makes cycles of much the same size, and a vibration that dies away makes all sizes. The most
# that the upper quartile of the ranges may be, in medians; and the least, in the logger's counts.
_NOISE_SPREAD, _NOISE_COUNTS = 3.0, 2.1
_LINGERING = 12  # Times the mean run of equal readings, for which filtered noise never lingers.
_LEAST_SHARE = 0.01  # Of all readings. Fewer turns, or fewer in runs, come by chance.


def unrecorded(intervals: pd.DataFrame, matrix: RainflowMatrix, largest_range: float) -> pd.Series:
    """Each interval's readings that were frozen or interpolated."""
    total = intervals.sum()

    def frozen(run: int) -> pd.Series:
        are_freezes = total[f"moved_{run}"] >= _MOVED * total[f"runs_{run}"]
        return intervals[f"held_{run}"] * are_freezes

    still = np.maximum(intervals["smooth"], frozen(RUNS[0]))
    least = _LEAST_SHARE * total["readings"]
    if total["turns"] > max(_NOISY_TURNS * (total["readings"] - still.sum()), least):
        return still
    if _has_filtered_noise(matrix, intervals["least_range"].min(), largest_range):
        changes = total["readings"] - total["ties"]
        for run in RUNS:
            mean_run = (total["readings"] - total[f"held_{run}"]) / changes
            if run >= _LINGERING * mean_run and frozen(run).sum() > least:
                return frozen(run)
    return 0.0 * still


def _has_filtered_noise(matrix: RainflowMatrix, one_count: float, largest_range: float) -> bool:
    """Whether most cycles are small and alike, yet more than a last digit that flickers.

    The matrix cannot tell such a flicker from noise if a count is under half of its first class.
    """
    median, upper = matrix.range_quantile(0.5), matrix.range_quantile(0.75)
    is_small = median <= MOST_NOISE * largest_range
    return is_small and _NOISE_COUNTS * one_count < upper <= _NOISE_SPREAD * median


def shortest_smooth_run(step: float) -> int:
    """The readings with no turn from which they are `smooth`, if they are `step` seconds apart."""
    return max(_SMOOTH_READINGS, round(_SMOOTH_SECONDS / step) if step else 0)


@kernel
def count_turns(padded: np.ndarray, run: int, least: int) -> tuple[int, int, int]:
    """The `turns` and `smooth` of an `Interval`, and the `run` of readings since the last turn."""
    turns = smooth = 0
    for start in range(0, len(padded) - 2, _BATCH):
        batch = padded[start : start + _BATCH + 2]
        count, found = len(batch) - 2, 0
        for at in range(count):
            found += _is_turn(batch, at)
        before = after = 0
        while before < count and not _is_turn(batch, before):
            before += 1
        while found and not _is_turn(batch, count - 1 - after):
            after += 1
        if run + before >= least:
            smooth += before if run >= least else run + before
        turns, run = turns + found, after if found else run + count
    return turns, smooth, run


@compiled
def _is_turn(padded: np.ndarray, at: int) -> bool:
    return (padded[at + 1] - padded[at]) * (padded[at + 2] - padded[at + 1]) < 0


@kernel
def count_runs(values: np.ndarray, repeats: int, levels: np.ndarray, tallies: np.ndarray) -> int:
    """Add all values but the first to the `tallies`. Returns the `repeats` in a row at the end.

    For each of `RUNS`, the tallies are `held`, `runs` and `moved`, and `levels` has the last run's.
    The last of the `levels` is the value before the present one.
    """
    stop, shortest = len(values) - 1, RUNS[0]
    for start in range(0, stop, shortest // 2):
        end = min(start + shortest // 2, stop)
        # Nearly always no run reaches either end of such a step, and one inside it is too short.
        if not repeats and values[end] != values[end - 1]:
            levels[-1] = values[end - 1]
            continue
        for at in range(start, end):
            repeats = repeats + 1 if values[at + 1] == values[at] else 0
            if not repeats:
                levels[-1] = values[at]
            for place, least in enumerate(RUNS):
                if repeats < least:
                    break
                tallies[place, 0] += least if repeats == least else 1
                if repeats == least:
                    tallies[place, 1] += 1
                    tallies[place, 2] += values[at] != levels[place] and levels[-1] != levels[place]
                    levels[place] = values[at]
    return repeats

"""Cycles kept in bounded memory: by class of range and of mean, and singly while they are few."""

import math

import numpy as np
import pandas as pd

from kingpost.endurance.rainflow import Cycles, joined
from kingpost.series.compiling import kernel

# Classes in one MPa of range, and MPa in one class of mean. By judgement: a range of 30 MPa is
# then at most 0.3% too large, and its damage 2%.
RANGE_CLASSES, MEAN_WIDTH = 10, 5.0
# A key holds both classes. The outermost classes take any range or mean beyond them.
_MEAN_CLASSES, _MOST_RANGE_CLASSES = 1 << 24, 1 << 36
_FIRST_SLOTS, _EMPTY = 1024, -1
_SPREADING = 0x9E3779B97F4A7C15 - (1 << 64)  # 2^64 over the golden ratio, as in Knuth's hashing.


class RainflowMatrix:
    """A hash table with open addressing, which is never more than half full."""

    def __init__(self) -> None:
        self._keys, self._counts = np.full(_FIRST_SLOTS, _EMPTY), np.zeros(_FIRST_SLOTS)
        self._used = 0

    def add(self, cycles: Cycles) -> None:
        while len(cycles.ranges):
            taken, self._used = _add(self._keys, self._counts, self._used, *cycles)
            cycles = Cycles(*(part[taken:] for part in cycles))
            if len(cycles.ranges):
                self._grow()

    def _grow(self) -> None:
        held, slots = self.centres(), 4 * len(self._keys)
        self._keys, self._counts, self._used = np.full(slots, _EMPTY), np.zeros(slots), 0
        self.add(held)

    def classes(self) -> Cycles:
        """The counts in order, each at the top of its range's class and amid its mean's."""
        used = np.flatnonzero(self._keys != _EMPTY)
        used = used[np.argsort(self._keys[used])]
        ranges, means = np.divmod(self._keys[used], _MEAN_CLASSES)
        means = (means - _MEAN_CLASSES // 2) * MEAN_WIDTH
        return Cycles(ranges / RANGE_CLASSES, means, self._counts[used])

    def range_quantile(self, share: float) -> float:
        """The top of the class that has this share of the cycles in or below it; inf if none."""
        ranges, _, counts = self.classes()
        at = np.searchsorted(counts.cumsum(), share * counts.sum())
        return float(ranges[at]) if len(ranges) else math.inf

    def centres(self) -> Cycles:
        """As `classes`, at the middle of each class of range. Added to a matrix, they copy this."""
        classes = self.classes()
        return classes._replace(ranges=classes.ranges - 0.5 / RANGE_CLASSES)


class CycleList:
    """The single cycles whose ranges are over `floor`, which rises so that `most` are never passed.

    First go those in the classes under the range `harmless`, and then all the rest.
    """

    def __init__(self, most: int, harmless: float) -> None:
        self.floor, self._most = 0.0, most
        self._higher_floors = [math.floor(harmless * RANGE_CLASSES) / RANGE_CLASSES, math.inf]
        self._parts: list[Cycles] = []
        self._size = 0

    def add(self, cycles: Cycles) -> None:
        if math.isinf(self.floor):
            return
        # Compared in classes, so that rounding puts no cycle on both sides of the floor.
        listed = cycles.where(cycles.ranges * RANGE_CLASSES > round(self.floor * RANGE_CLASSES))
        self._parts.append(listed)
        self._size += len(listed.ranges)
        if self._size > self._most:
            held = joined(self._parts)
            self.floor, self._parts, self._size = self._higher_floors.pop(0), [], 0
            self.add(held)

    def with_classes(self, matrix: RainflowMatrix) -> Cycles:
        """All the cycles, in order of range and mean. Those that are alike share a row."""
        classes = matrix.classes()
        smaller = classes.where(classes.ranges <= self.floor)
        if not self._parts:
            return smaller
        singles = pd.DataFrame(joined(self._parts)._asdict())
        singles = singles.groupby(["ranges", "means"], as_index=False).sum()
        return joined([smaller, Cycles(*singles.to_numpy().T)])


@kernel
def _add(
    keys: np.ndarray,
    totals: np.ndarray,
    used: int,
    ranges: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int]:
    """Add cycles until the table is half full. Returns how many, and the slots then in use."""
    last_slot = len(keys) - 1
    for at in range(len(ranges)):
        range_class = int(np.ceil(min(ranges[at] * RANGE_CLASSES, _MOST_RANGE_CLASSES)))
        mean_class = means[at] * (1 / MEAN_WIDTH) + (_MEAN_CLASSES // 2 + 0.5)
        key = range_class * _MEAN_CLASSES + int(min(max(mean_class, 0.0), _MEAN_CLASSES - 1.0))
        slot = (key * _SPREADING >> 40) & last_slot
        while keys[slot] != key:
            if keys[slot] != _EMPTY:
                slot = (slot + 1) & last_slot
            elif 2 * used > last_slot:
                return at, used
            else:
                keys[slot] = key
                used += 1
        totals[slot] += counts[at]
    return len(ranges), used

"""Which thermometers and drivers explain a channel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kingpost.series.neighbours import forward_selection
from kingpost.series.normal import terms
from kingpost.series.normal.days import Days, usual_interval
from kingpost.series.normal.terms import TermList

# By judgement.
_THERMOMETERS, _DRIVERS = 3, 4  # at most, for one channel
_READINGS = 250  # the latest, by whose changes causes are ranked
_LATEST = 3  # readings, at one of which a cause must have been read
# A cause that covers less than this share of the readings costs the model all the others. So it
# must cover so many, or else half, and explain this share of the changes there.
_FULL_COVER, _LEAST_READINGS, _LEAST_EXPLAINED = 0.7, 45, 0.3
_GRADIENT_GAIN = 0.02  # the share of what is left that a further thermometer must explain


class Causes(NamedTuple):
    """The columns that may explain a channel."""

    thermometers: Sequence[int]
    drivers: Sequence[int]

    @property
    def columns(self) -> list[int]:
        return [*self.thermometers, *self.drivers]

    def among(self, columns: Sequence[int]) -> "Causes":
        return Causes(*([each for each in kind if each in columns] for kind in self))

    @property
    def most_terms(self) -> int:
        thermometers = min(len(self.thermometers), _THERMOMETERS)
        heat = terms.THERMOMETER_TERMS + (thermometers - 1) * terms.GRADIENT_TERMS
        water = min(len(self.drivers), _DRIVERS) * terms.DRIVER_TERMS
        return terms.TIME_TERMS + water + (heat if thermometers else 0)


class HeldCauses(NamedTuple):
    """The causes [day, cause], each held for its usual `intervals` after a reading."""

    causes: Causes
    values: np.ndarray
    intervals: np.ndarray

    @classmethod
    def of(cls, days: Days, causes: Causes, day: float) -> "HeldCauses":
        values, intervals = days.means[:, causes.columns], np.full(len(causes.columns), day)
        for place in np.flatnonzero(np.isfinite(values).mean(axis=0) < _FULL_COVER):
            rows = np.flatnonzero(np.isfinite(values[:, place]))
            if len(rows) > 1:
                intervals[place] = usual_interval(days.times[rows])
                last = rows[
                    np.maximum(np.searchsorted(rows, np.arange(len(values)), "right") - 1, 0)
                ]
                age = days.times - days.times[last]
                fresh = (age >= 0) & (age < intervals[place])
                values[:, place] = np.where(fresh, values[last, place], np.nan)
        return cls(causes, values, intervals)

    def of_some(self, causes: Causes) -> "HeldCauses":
        places = [self.causes.columns.index(column) for column in causes.columns]
        return HeldCauses(causes, self.values[:, places], self.intervals[places])


class Choice(NamedTuple):
    """`waiting` is whether a cause that is being read was left out for having too few readings."""

    causes: Causes
    waiting: bool


def choose(
    days: Days, held: HeldCauses, column: int, rows: np.ndarray, still_read: bool = True
) -> Choice:
    """The causes of a column that was read on these rows; if `still_read`, on the last of them too.

    Drivers are taken as the user named them.
    """
    values = held.values[rows]
    read = np.isfinite(values)
    counts, alive = read.sum(axis=0), read[-_LATEST if still_read else 0 :].any(axis=0)
    alive &= np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    latest = rows[-_READINGS:]
    changes = np.diff(values[-_READINGS:], axis=0)
    own = np.diff(days.means[latest, column])
    own[days.marks[latest[1:], column] > 0] = 0.0
    usable = alive & (counts >= _FULL_COVER * len(rows))
    for place in np.flatnonzero(alive & ~usable & (counts >= min(_LEAST_READINGS, len(rows) / 2))):
        both = np.isfinite(changes[:, place])
        found = forward_selection(changes[both, place, None], own[both], 1, _LEAST_EXPLAINED)
        usable[place] = bool(found)
    is_driver = np.arange(len(usable)) >= len(held.causes.thermometers)
    changes = np.nan_to_num(changes)
    drivers = np.flatnonzero(usable & is_driver)
    if len(drivers) > _DRIVERS:
        drivers = drivers[forward_selection(changes[:, drivers], own, _DRIVERS, 0.0)]
    thermometers = np.flatnonzero(usable & ~is_driver)
    if len(thermometers) > 1:
        ranked = forward_selection(changes[:, thermometers], own, _THERMOMETERS, _GRADIENT_GAIN)
        # A massive structure may follow its thermometer only over weeks.
        thermometers = thermometers[ranked or [0]]
    columns = np.array(held.causes.columns, int)
    chosen = Causes(columns[thermometers].tolist(), columns[drivers].tolist())
    return Choice(chosen, bool((alive & ~usable).any()))


def list_terms(
    days: Days, held: HeldCauses, chosen: Causes, rows: np.ndarray, day: float
) -> TermList:
    """The terms of these causes and of time, for a channel that was read on these rows."""
    listed, columns = TermList(day), held.causes.columns
    for column in chosen.columns:
        place = columns.index(column)
        values = held.values[rows, place]
        if column in chosen.drivers:
            add = listed.driver
        else:
            add = listed.thermometer if column == chosen.thermometers[0] else listed.gradient
        add(column, values[np.isfinite(values)], held.intervals[place])
    times = days.times[rows]
    if chosen.columns:
        first_read = np.isfinite(days.means[:, chosen.columns]).argmax(axis=0).max()
        listed.start(days.times[first_read], times[0])
    listed.time(times, usual_interval(times))
    return listed

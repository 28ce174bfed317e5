"""Each day's reading less the expected value, by the model that sizes the channel's changes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from kingpost.detection.state import ALONE, FORMER, DetectionState
from kingpost.series.normal.days import Days, usual_reference
from kingpost.series.normal.model import tabulate

_NEW_ZERO = 7  # readings after a reset, whose mean is the level accepted; by judgement


def departures(
    state: DetectionState, channels: Iterable[str] | None = None, days: Days | None = None
) -> pd.DataFrame:
    """A column for each channel, indexed by the seconds at the middle of each day.

    By default they are for every channel and for the days that the state holds.
    """
    days = state.days if days is None else days
    names = list(state.columns if channels is None else channels)
    table = np.full((len(days.times), len(names)), np.nan)
    for place, name in enumerate(names):
        rows, values = of_channel(state, state.column(name), days)
        table[rows, place] = values
    middles = days.times + (state.calendar.day - state.calendar.cell) / 2
    return pd.DataFrame(table, middles, names)


def of_channel(state: DetectionState, column: int, days: Days) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the `days` on which a channel could be judged, and its departures on them."""
    own = [each.episode for each in state.changes.get(column, []) if each.episode.kind != "trend"]
    # A changed sensitivity shows only against the model from before it.
    which = FORMER if any(each.kind == "sensitivity" for each in own) else ALONE
    model = state.model(column, which).copy()
    if not len(model.terms):
        return np.empty(0, int), np.empty(0)
    readings = tabulate(model, days)
    values, times = model.departures(readings.values), readings.conditions["time"]
    if not len(times):
        return readings.rows, values
    first_change = min((each.start for each in own), default=np.inf) - state.calendar.day
    is_reference = times <= max(min(usual_reference(times), first_change), times[0])
    values -= values[is_reference].mean()
    for time in (time for its_column, time in state.resets if its_column == column):
        later = np.flatnonzero(times > time)
        if len(later):
            values[later] -= np.median(values[later[:_NEW_ZERO]])
    return readings.rows, values

"""Jumps in a channel's first readings, which came before any search could raise them."""

import numpy as np

from kingpost.detection.coverage import MOST_NAMED, searched
from kingpost.detection.departing import of_channel
from kingpost.detection.refitting import FIRST_FIT
from kingpost.detection.state import DetectionState
from kingpost.series.normal.gridding import lasting_jumps
from kingpost.words import listed

_READINGS = 60  # whose changes are the usual ones, beside an early jump; by judgement


def early_jumps(state: DetectionState, since: float = -np.inf) -> list[str]:
    """A sentence on the channels with such a jump `since` a time, if there are any."""
    names = [name for name in searched(state) if _has_jumped(state, state.column(name), since)]
    if not names:
        return []
    return [
        f"The first readings of {listed(names, most=MOST_NAMED)} jump to a new level, too early"
        " for the search to judge."
    ]


def _has_jumped(state: DetectionState, column: int, since: float) -> bool:
    days, watch = state.days, state.watches[column]
    read = days.times[np.isfinite(days.means[:, column])]
    are_first_days_held = len(read) + FIRST_FIT > watch["readings"]
    was_reset = any(its_column == column for its_column, _ in state.resets)
    if was_reset or not (are_first_days_held and (read[:FIRST_FIT] >= since).any()):
        return False
    rows, values = of_channel(state, column, days)
    known = [each.episode.start for each in state.changes.get(column, []) if each.is_told]
    return any(
        place < FIRST_FIT
        and since <= days.times[rows[place]]
        and days.times[rows[place + 1]] < min(known, default=np.inf)
        and abs(values[place + 1] - values[0]) > watch["smallest"]
        for place in lasting_jumps(values[:_READINGS], settled=FIRST_FIT)
    )

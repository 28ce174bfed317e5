"""The running summaries of a column that the second stage regresses on."""

import numpy as np

from kingpost.series.compiling import compiled
from kingpost.series.screening import period_of

from .records import AMPLITUDES, LEVELS, SUMS, ColumnTrack, RowSignals
from .running import newest_share

# The memory of each summary. All values in this file are set by judgement.
_LATEST_STEPS = 1 / 20  # of the first sum, which is thus the latest innovation alone
_SHORTEST_STEPS, _LONGEST_PERIODS = 1.5, 48  # of the other sums, which are spaced geometrically
_LEVEL_PERIODS = (6, 24, 168)
_AMPLITUDE_PERIODS = (2, 8, 24, 48)  # The last serves only to steady the others,
_STEADYING = 0.3  # with this weight.
_MOST_AMPLITUDE = 1.5
_SIZE_WINDOW, _MOST_STANDARD = 200.0, 4.0  # readings, and sizes
# The sums by their place.
LATEST, SHORT, MEDIUM, LONG = range(4)


def fading(step: float, spans: np.ndarray) -> np.ndarray:
    """What is kept over each span `[span, summary]`: of sums, then levels, then amplitudes."""
    period = period_of(step)
    sums = np.geomspace(_SHORTEST_STEPS * step, _LONGEST_PERIODS * period, SUMS - 1)
    others = period * np.array(_LEVEL_PERIODS + _AMPLITUDE_PERIODS)
    return np.exp(-spans[:, None] / np.r_[_LATEST_STEPS * step, sums, others])


@compiled
def summarise(
    column: ColumnTrack, kept: np.ndarray, innovation: float, change: float, out: RowSignals
) -> None:
    """Take in a row's standardised innovation and expected change, both 0 if it has no reading."""
    for i in range(SUMS):
        out.sums[i] = column.sums[i] = kept[i] * column.sums[i] + innovation
    for i in range(LEVELS):
        share = max(1 - kept[SUMS + i], out.fresh / column.count)
        column.levels[i] += share * (column.now - column.levels[i])
        out.departures[i] = column.now - column.levels[i]
    # An amplitude is the slope of innovations on expected changes.
    for i in range(AMPLITUDES + 1):
        column.power[i] += (1 - kept[SUMS + LEVELS + i]) * (change**2 - column.power[i])
    for i in range(AMPLITUDES):
        column.along[i] += (1 - kept[SUMS + LEVELS + i]) * (change * innovation - column.along[i])
        power = column.power[i] + _STEADYING * column.power[AMPLITUDES]
        slope = column.along[i] / power if power else 0.0
        out.amplitudes[i] = max(-_MOST_AMPLITUDE, min(_MOST_AMPLITUDE, slope))
    if out.fresh and out.floor:
        share = newest_share(column.count - 1, _SIZE_WINDOW)
        for i in range(2):
            term = innovation if i == 0 else column.sums[MEDIUM] - innovation
            column.sizes[i] += share * (abs(term) - column.sizes[i])
            standard = term / (column.sizes[i] + out.floor)
            out.standard[i] = max(-_MOST_STANDARD, min(_MOST_STANDARD, standard))

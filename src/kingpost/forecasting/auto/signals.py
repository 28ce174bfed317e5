"""The running summaries of a column that the second stage regresses on."""

from typing import Any

import numpy as np

from .numerics import compiled, gain, layout
from .processes import MEMBERS, unit_of

SURPRISES, LEVELS, SWELLS = 5, 3, 3
SIGNALS = layout(
    count=(), fresh=(),  # of readings believed so far, and whether this row has one
    typical=(),  # whether the last reading is as recent as is usual for this column
    origin=(),  # the first reading plus all steps, from which the rest is measured
    now=(), reading=(),  # the value as believed or estimated, and as read
    held=(), floor=(), unrest=(), tails=(), misses=MEMBERS, cycles=(), driven=(),
    surprises=SURPRISES,  # sums of recent surprises, from the shortest memory to the longest
    departures=LEVELS,  # from recent means
    swells=SWELLS,  # how much larger than usual the cycle has lately been
    standard=2,  # this row's surprise and those before it, free of units
)  # fmt: skip
FIELDS = {
    "surprises": SURPRISES, "sizes": 2, "levels": LEVELS, "along": SWELLS, "power": SWELLS + 1
}  # fmt: skip


def fading(step: float, spans: np.ndarray) -> np.ndarray:
    """What is kept over each span `[span, summary]`: of surprises, then levels, then swells."""
    unit = unit_of(step)
    surprises = [step / 20, *np.geomspace(1.5 * step, 48 * unit, SURPRISES - 1)]
    memories = np.append(surprises, unit * np.array([6, 24, 168, 2, 8, 24, 48]))
    return np.exp(-spans[:, None] / memories)


@compiled
def summarise(column: Any, kept: np.ndarray, surprise: float, change: float, out: Any) -> None:
    """Take in a row's surprise, and the change that was expected in it (both 0 if missing)."""
    for i in range(SURPRISES):
        out.surprises[i] = column.surprises[i] = kept[i] * column.surprises[i] + surprise
    for i in range(LEVELS):
        share = max(1 - kept[SURPRISES + i], out.fresh / column.count)
        column.levels[i] += share * (column.now - column.levels[i])
        out.departures[i] = column.now - column.levels[i]
    for i in range(SWELLS, -1, -1):
        share = 1 - kept[SURPRISES + LEVELS + i]
        column.power[i] += share * (change**2 - column.power[i])
        if i < SWELLS:
            column.along[i] += share * (change * surprise - column.along[i])
            power = column.power[i] + 0.3 * column.power[SWELLS]
            out.swells[i] = max(-1.5, min(1.5, column.along[i] / power)) if power else 0.0
    if out.fresh and out.floor:
        for i, term in enumerate((surprise, column.surprises[2] - surprise)):
            column.sizes[i] += gain(column.count - 1, 200) * (abs(term) - column.sizes[i])
            out.standard[i] = max(-4.0, min(4.0, term / (column.sizes[i] + out.floor)))

"""The onsets that a daily search weighs: a slot for each, of a shape and in a band of ages."""

from typing import NamedTuple

import numpy as np

STEP, RAMP, GAIN = range(3)
# By judgement, with the measured records of `python -m benchmarks detection` in view.
# For each shape, the readings between onsets and how many are kept. Old ones need be less exact.
_ONSETS = {
    STEP: ((1, 6), (3, 4), (9, 4), (27, 3)),
    RAMP: ((2, 4), (5, 4), (14, 4), (42, 3), (126, 3)),
    GAIN: ((4, 3), (16, 2)),
}
GAP, AT_A_GAP = 8.0, -1  # usual intervals; and the phase of the slot for it

BANDS = [(shape, apart, kept) for shape in _ONSETS for apart, kept in _ONSETS[shape]]
# Changes hide in gaps, so one more slot holds the onset at the last gap.
SHAPES = np.array([shape for shape, _, kept in BANDS for _ in range(kept)] + [STEP])
SLOTS = len(SHAPES)


class Schedule(NamedTuple):
    """Each slot takes a new onset when the count of readings, modulo its period, is its phase."""

    periods: np.ndarray
    phases: np.ndarray


ROLLING = Schedule(
    np.array([apart * kept for _, apart, kept in BANDS for _ in range(kept)] + [1]),
    np.array([apart * place for _, apart, kept in BANDS for place in range(kept)] + [AT_A_GAP]),
)
OLDEST = int(ROLLING.periods.max())
BAND_SHAPES = np.array([shape for shape, _, _ in BANDS])


def _band_of(shape: int, age: int) -> int:
    own = [band for band, (its_shape, _, _) in enumerate(BANDS) if its_shape == shape]
    return next((band for band in own if age <= BANDS[band][1] * BANDS[band][2]), own[-1])


BAND_AT = np.array([[_band_of(shape, age) for age in range(OLDEST + 1)] for shape in _ONSETS])

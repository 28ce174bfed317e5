"""Newmark's average-acceleration rule on uncoupled modes, compiled."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def integrate_in_place(
    history: np.ndarray,
    displacement: np.ndarray,
    eigenvalues: np.ndarray,
    rates: np.ndarray,
    step: float,
    order: int,
) -> None:
    """Replace modal forces [time, mode] by the `order`-th derivative of the displacements."""
    count = len(eigenvalues)
    velocity, acceleration, gain = np.zeros(count), np.zeros(count), np.zeros(count)
    half, quarter = step / 2, step * step / 4
    kept = (displacement, velocity, acceleration)[order]
    for mode in range(count):
        acceleration[mode] = history[0, mode] - eigenvalues[mode] * displacement[mode]
        gain[mode] = 1 / (1 + half * rates[mode] + quarter * eigenvalues[mode])
        history[0, mode] = kept[mode]
    for time in range(1, len(history)):
        row = history[time]
        for mode in range(count):
            moved = displacement[mode] + step * velocity[mode] + quarter * acceleration[mode]
            sped = velocity[mode] + half * acceleration[mode]
            pushed = gain[mode] * (row[mode] - rates[mode] * sped - eigenvalues[mode] * moved)
            displacement[mode] = moved + quarter * pushed
            velocity[mode] = sped + half * pushed
            acceleration[mode] = pushed
        for mode in range(count):
            row[mode] = kept[mode]

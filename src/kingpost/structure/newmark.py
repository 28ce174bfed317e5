"""Newmark's average-acceleration rule on uncoupled modes, compiled."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def integrate_in_place(
    history: np.ndarray,
    place: np.ndarray,
    eigenvalues: np.ndarray,
    rates: np.ndarray,
    step: float,
    order: int,
) -> None:
    """Replace modal forces [time, mode] by the `order`-th derivative of the displacements."""
    count = len(eigenvalues)
    speed, push, gain = np.zeros(count), np.zeros(count), np.zeros(count)
    half, quarter = step / 2, step * step / 4
    kept = place if order == 0 else speed if order == 1 else push
    for mode in range(count):
        push[mode] = history[0, mode] - eigenvalues[mode] * place[mode]
        gain[mode] = 1 / (1 + half * rates[mode] + quarter * eigenvalues[mode])
        history[0, mode] = kept[mode]
    for time in range(1, len(history)):
        row = history[time]
        for mode in range(count):
            moved = place[mode] + step * speed[mode] + quarter * push[mode]
            sped = speed[mode] + half * push[mode]
            pushed = gain[mode] * (row[mode] - rates[mode] * sped - eigenvalues[mode] * moved)
            place[mode] = moved + quarter * pushed
            speed[mode] = sped + half * pushed
            push[mode] = pushed
        for mode in range(count):
            row[mode] = kept[mode]

"""The response in time, from rest, to forces at points and to ground motion."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from kingpost.structure.modal import Modes
from kingpost.structure.model import Damping, Factors, Structure
from kingpost.structure.residual import complete_basis
from kingpost.structure.sensors import Loads

Integrator = Literal["exact", "newmark"]
# Modes are taken in batches of about this many values, so that long records need little memory.
_BATCH_VALUES = 2_000_000
# A massless freedom is given this circular frequency times the step: far past any record's band.
_INSTANT = 1e6


def respond(
    structure: Structure,
    modes: Modes,
    rows: np.ndarray,
    loads: Loads,
    forces: np.ndarray,
    step: float,
    *,
    orders: int | Sequence[int] | np.ndarray = 2,
    integrator: Integrator = "exact",
    factors: Factors | None = None,
    damping: Damping | None = None,
) -> np.ndarray:
    """The response [time, row] to the inputs `forces` [time, input].

    `orders` makes each row a displacement (0) or velocity (1) relative to the ground, or an
    absolute acceleration (2). `factors` must be those that gave the modes. "exact" takes the
    samples as those of a band-limited signal; "newmark" is the average-acceleration rule at the
    record's step.
    """
    system, factors = structure.system, factors or Factors.ones(structure)
    orders = np.broadcast_to(orders, len(rows))
    response, pushes = np.zeros((len(forces), len(rows))), loads.rows
    if loads.ground.any():
        rigid = np.tile(np.eye(6, 3), (len(structure.nodes), 1)) @ loads.ground.T
        pushes = pushes - system.momentum(factors, rigid).T
        response += forces @ (rows @ rigid).T * (orders == 2)
    basis = complete_basis(system, factors, modes, pushes, (np.pi / step) ** 2)
    least = basis.stiffness * (step / _INSTANT) ** 2
    mass = np.maximum(basis.mass, least)
    squares, instant = basis.stiffness / mass, basis.mass < least
    rates = (damping or structure.damping).rates(squares)
    inputs, outputs = pushes @ basis.vectors / mass, rows @ basis.vectors
    integrate = {"exact": _exact, "newmark": _newmark}[integrator]
    width = max(_BATCH_VALUES // len(forces), 8)
    for order in set(orders.tolist()):
        seen = (outputs * (orders == order)[:, None]).T
        for first in range(0, len(squares), width):
            some = slice(first, first + width)
            oscillators = squares[some], rates[some], instant[some]
            response += integrate(*oscillators, forces, inputs[:, some], seen[some], step, order)
    return response


def _newmark(
    squares: np.ndarray,
    rates: np.ndarray,
    instant: np.ndarray,
    forces: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    step: float,
    order: int,
) -> np.ndarray:
    from kingpost.structure.newmark import integrate_in_place

    history = np.dot(forces, inputs)
    start = history[0] / np.where(instant, squares, np.inf)
    integrate_in_place(history, start, squares, rates, float(step), order)
    return history @ outputs


def _exact(
    squares: np.ndarray,
    rates: np.ndarray,
    instant: np.ndarray,
    forces: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    step: float,
    order: int,
) -> np.ndarray:
    """The steady response to the forces' Fourier series, less the free motion from its start.

    Only odd harmonics are used, so that a mechanism never meets a frequency of zero.
    """
    from scipy import fft

    count = len(forces)
    period = 4 * fft.next_fast_len(count // 2 + 128, real=True)
    turns = 2j * np.pi * fft.rfftfreq(period, step)[1::2, None]
    steady = 2 * fft.rfft(forces, period, axis=0)[1::2] @ inputs
    steady /= squares + turns * (rates + turns)
    spectrum = np.zeros((period // 2 + 1, outputs.shape[1]), complex)
    spectrum[1::2] = steady @ outputs * turns**order
    place, speed = (np.vstack([turns.T**0, turns.T]) @ steady).real * ~instant * 2 / period
    free = _free_motion(squares, rates, place, speed, step, count, order)
    return fft.irfft(spectrum, period, axis=0)[:count] - free @ outputs


def _free_motion(
    squares: np.ndarray,
    rates: np.ndarray,
    place: np.ndarray,
    speed: np.ndarray,
    step: float,
    count: int,
    order: int,
) -> np.ndarray:
    """[time, mode] for any damping, critical and none included."""
    for _ in range(order):
        place, speed = speed, -squares * place - rates * speed
    fast = -rates / 2 - np.sqrt((rates**2 / 4 - squares).astype(complex))
    slow = squares / np.where(fast == 0, 1, fast)
    apart = (fast - slow) * step
    apart[apart == 0] = -1e-30
    decay = np.exp(slow * step)
    sine = step * decay * np.expm1(apart) / apart
    cosine = decay - slow * sine
    advance = np.array([[cosine, sine], [-squares * sine, cosine - rates * sine]]).real
    # Each pass doubles the stretch of time that is known.
    states = np.array([place, speed])[:, None]
    while states.shape[1] < count:
        known = states[:, : count - states.shape[1]]
        later = advance[:, 0, None] * known[0] + advance[:, 1, None] * known[1]
        states = np.concatenate([states, later], axis=1)
        advance = np.einsum("ijm,jkm->ikm", advance, advance)
    return states[0]

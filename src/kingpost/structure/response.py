"""The response in time, from rest, to forces at points and to ground motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kingpost.structure.assembled import Structure
from kingpost.structure.modal import Modes
from kingpost.structure.model import Damping, Factors
from kingpost.structure.residual import complete_basis
from kingpost.structure.sensors import Loads

Integrator = Literal["exact", "newmark"]
# All by judgement.
# Work is done in batches of about this many values, so that long records need little memory.
_BATCH_VALUES, _SMALLEST_BATCH = 200_000, 8
# A massless freedom is given this circular frequency times the step: far past any record's band.
_INSTANT = 1e6
_PADDING = 128  # samples, in each quarter of the Fourier period
_DIED_AWAY = 1e-100  # smaller motions are set to zero, since denormal numbers are slow
_NEARLY_CRITICAL = -1e-30  # in place of the zero gap between the roots at critical damping


@dataclass(frozen=True, eq=False)
class _Oscillators:
    """Uncoupled unit masses. An `instant` one is massless in truth, and starts in equilibrium."""

    eigenvalues: np.ndarray
    rates: np.ndarray
    instant: np.ndarray
    inputs: np.ndarray  # [input, mode]
    outputs: np.ndarray  # [mode, row]
    orders: np.ndarray  # [row]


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
    response = np.zeros((len(forces), len(rows)))
    pushes = loads.effective_forces(structure, factors)
    if loads.ground.any():
        # Accelerations are absolute, so the ground's own is added to them.
        response += forces @ (rows @ loads.ground_motions(structure)).T * (orders == 2)
    basis = complete_basis(system, factors, modes, pushes, (np.pi / step) ** 2)
    least = basis.stiffness * (step / _INSTANT) ** 2
    mass = np.maximum(basis.mass, least)
    eigenvalues, instant = basis.stiffness / mass, basis.mass < least
    rates = (damping or structure.damping).rates(eigenvalues)
    inputs, outputs = pushes @ basis.vectors / mass, (rows @ basis.vectors).T
    oscillators = _Oscillators(eigenvalues, rates, instant, inputs, outputs, orders)
    integrate = {"exact": _exact, "newmark": _newmark}[integrator]
    return response + integrate(oscillators, forces, step)


def _batches(count: int, each: int) -> Iterator[slice]:
    size = max(_BATCH_VALUES // each, _SMALLEST_BATCH)
    return (slice(first, first + size) for first in range(0, count, size))


def _newmark(modal: _Oscillators, forces: np.ndarray, step: float) -> np.ndarray:
    from kingpost.structure.newmark import integrate_in_place

    response = np.zeros((len(forces), len(modal.orders)))
    for order in set(modal.orders.tolist()):
        for some in _batches(len(modal.eigenvalues), len(forces)):
            history, eigenvalues = np.dot(forces, modal.inputs[:, some]), modal.eigenvalues[some]
            start = history[0] / np.where(modal.instant[some], eigenvalues, np.inf)
            integrate_in_place(history, start, eigenvalues, modal.rates[some], float(step), order)
            response += history @ (modal.outputs[some] * (modal.orders == order))
    return response


def _exact(modal: _Oscillators, forces: np.ndarray, step: float) -> np.ndarray:
    """The steady response to the forces' Fourier series, less the free motion from its start.

    Only odd harmonics are used, so that a mechanism never meets a frequency of zero.
    """
    from scipy import fft

    period = 4 * fft.next_fast_len(len(forces) // 2 + _PADDING, real=True)
    harmonics = 2j * np.pi * fft.rfftfreq(period, step)[1::2, None]
    amplitudes = np.column_stack([2 * fft.rfft(force, period)[1::2] for force in forces.T])
    spectrum = np.zeros((period // 2 + 1, len(modal.orders)), complex)
    start = np.zeros((2, len(modal.eigenvalues)))
    for some in _batches(len(harmonics), len(modal.eigenvalues)):
        turns = harmonics[some]
        steady = (
            amplitudes[some] @ modal.inputs / (modal.eigenvalues + turns * (modal.rates + turns))
        )
        spectrum[1::2][some] = steady @ modal.outputs * turns**modal.orders
        start += (np.vstack([np.ones_like(turns.T), turns.T]) @ steady).real * 2 / period
    free = _free_response(modal, start * ~modal.instant, step, len(forces))
    return fft.irfft(spectrum, period, axis=0)[: len(forces)] - free


def _free_response(modal: _Oscillators, start: np.ndarray, step: float, count: int) -> np.ndarray:
    """[time, row] from each mode's displacement and velocity."""
    advance, states = _transition(modal.eigenvalues, modal.rates, step), start[:, None]
    # Each pass doubles the stretch of time that is known, until it makes a batch.
    while states.shape[1] < count and states.size < _BATCH_VALUES:
        states = np.concatenate([states, _advanced(advance, states)], axis=1)
        advance = _advanced(advance, advance)
    one, zero = np.ones_like(modal.eigenvalues), np.zeros_like(modal.eigenvalues)
    readings = np.array([[one, zero, -modal.eigenvalues], [zero, one, -modal.rates]])
    outputs = readings[:, modal.orders].mT * modal.outputs
    response, length = np.zeros((count, len(modal.orders))), states.shape[1]
    for first in range(0, count, length):
        response[first : first + length] = (states[:, : count - first] @ outputs).sum(axis=0)
        if first + length < count:
            states = _advanced(advance, states)
            states[np.abs(states) < _DIED_AWAY] = 0
    return response


def _advanced(advance: np.ndarray, states: np.ndarray) -> np.ndarray:
    return advance[:, 0, None] * states[0] + advance[:, 1, None] * states[1]


def _transition(eigenvalues: np.ndarray, rates: np.ndarray, step: float) -> np.ndarray:
    """[2, 2, mode]: one step of free motion for any damping, critical and none included."""
    fast = -rates / 2 - np.sqrt((rates**2 / 4 - eigenvalues).astype(complex))
    slow = eigenvalues / np.where(fast == 0, 1, fast)
    apart = (fast - slow) * step
    apart[apart == 0] = _NEARLY_CRITICAL
    decay = np.exp(slow * step)
    sine = step * decay * np.expm1(apart) / apart
    cosine = decay - slow * sine
    return np.array([[cosine, sine], [-eigenvalues * sine, cosine - rates * sine]]).real

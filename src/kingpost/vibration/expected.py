"""The modes that a record yet to be taken would give, from the likelihoods' Fisher information."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from kingpost.vibration import ambient, response
from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.poles import FEWEST_CYCLES, Poles
from kingpost.vibration.screening import real_modes
from kingpost.vibration.whittle import InnovationsModel

# All by judgement.
_PASSBAND = 0.4  # of the rate: where a logger's filter starts to cut
_EFFICIENCY = 0.8  # of an output-only fit, which has to learn the background too
_MOST_LINES = 20_000
_PARTING = 1e-8  # the relative gap put between repeated frequencies
_LEAST_DAMPING, _MOST_DAMPING = 1e-4, 0.9
_SLOWEST = 1e-9  # rad/s, in place of a mechanism's zero
_STILL_SENSOR = 0.01  # the least level of a sensor, over the largest of its kind
_UNSEEN = 1e-9  # a mode's share of the sensors' power


def expected_modes(
    frequencies: np.ndarray,
    damping: np.ndarray,
    shapes: np.ndarray,
    excitation: np.ndarray,
    rate: float,
    seconds: float,
    noise: float | np.ndarray = 0.1,
    forced: bool = False,
    orders: Sequence[int] | np.ndarray | None = None,
) -> IdentifiedModes:
    """What `identify_modes` would find, without its random errors.

    `shapes` [mode, sensor] and `excitation` [mode, load] are mass-normalised shapes at the sensors
    and at independent white loads, which are measured if `forced`. `noise` is a share of each
    sensor's root mean square response. Modes above the band, if given, count as background.
    """
    orders = np.broadcast_to(2 if orders is None else orders, shapes.shape[1])
    # A symmetric model's repeated frequencies are parted, as any real structure's are.
    natural = 2 * np.pi * np.asarray(frequencies) * (1 + _PARTING * np.arange(len(frequencies)))
    damping = np.broadcast_to(damping, natural.shape).clip(_LEAST_DAMPING, _MOST_DAMPING)
    poles = natural * (-damping + 1j * np.sqrt(1 - damping**2))
    inside = (seconds * natural > 2 * np.pi) & (natural < 2 * np.pi * _PASSBAND * rate)
    strengths = np.sum(excitation**2, axis=1) / (4 * damping * natural.clip(_SLOWEST) ** 3)
    powers = (inside * strengths)[:, None] * (shapes * natural[:, None] ** orders) ** 2
    scales = np.sqrt(powers.sum(axis=0))
    # A sensor that does not move still has noise.
    alike = np.where(orders[:, None] == orders, scales, 0).max(axis=1)
    scales = np.maximum(scales, _STILL_SENSOR * alike) + (alike == 0)
    inside &= np.sum(powers / scales**2, axis=1) > _UNSEEN
    readings = shapes / scales * poles[:, None] ** orders
    noise = np.broadcast_to(noise, scales.shape)
    if not inside.any():
        found = Poles.none(len(scales))
    elif forced:
        found = _forced(poles[inside], readings[inside], excitation[inside], rate, seconds, noise)
    else:
        direct = _feedthrough(natural, shapes / scales, excitation, orders, inside)
        process = _process(poles[inside], readings[inside], excitation[inside], rate, noise, direct)
        samples = _EFFICIENCY * rate * seconds
        found = ambient.described(process, ambient.peaks(process, 0, samples), rate, samples)
    return real_modes(found.between(FEWEST_CYCLES / seconds, rate / 2), orders, scales)


def _feedthrough(
    natural: np.ndarray,
    shapes: np.ndarray,
    excitation: np.ndarray,
    orders: np.ndarray,
    inside: np.ndarray,
) -> np.ndarray:
    """The response [sensor, load] with no resonance: inertia, and the give of the stiffer modes."""
    above, usual = natural > natural[inside].max(), np.median(natural[inside])
    tails = shapes[above] * (-1.0) ** (orders // 2) * usual**orders / natural[above, None] ** 2
    return tails.T @ excitation[above] + (shapes[inside] * (orders == 2)).T @ excitation[inside]


def _forced(
    poles: np.ndarray,
    readings: np.ndarray,
    excitation: np.ndarray,
    rate: float,
    seconds: float,
    noise: np.ndarray,
) -> Poles:
    """The poles of the exact frequency response, with the errors that this noise would give."""
    count = int(rate * seconds / 2)
    kept = min(count, _MOST_LINES)
    omega = np.pi * rate * np.arange(1, kept) / kept
    # Only the forces' power matters, but their phases must differ from line to line.
    phases = np.random.default_rng(0).random((len(omega), excitation.shape[1]))
    inputs = np.column_stack([np.exp(2j * np.pi * phases), np.ones(len(omega))])
    weights = np.full(len(omega), np.sqrt(rate * count / kept))
    empty = np.zeros((len(omega), len(noise)))
    lines = response.Lines(omega, inputs, empty, 0, seconds, weights, np.diag(noise))
    loads = np.column_stack([excitation, np.zeros(len(poles))]).astype(complex)
    motions = response.ResponseFit(lines, abs(poles), -poles.real, loads).motions
    exact = motions @ readings / weights[:, None]
    fit = response.ResponseFit(replace(lines, measured=exact), abs(poles), -poles.real, loads)
    return response.described(response.pruned(fit))


def _process(
    poles: np.ndarray,
    readings: np.ndarray,
    excitation: np.ndarray,
    rate: float,
    noise: np.ndarray,
    feedthrough: np.ndarray,
) -> InnovationsModel:
    """The modes as a sampled process in innovations form, each mode's state of unit size."""
    roots = np.exp(poles / rate)
    sizes = np.linalg.norm(excitation, axis=1) / np.sqrt(1 - abs(roots) ** 2)
    residues = readings / (1j * poles.imag[:, None] * np.sqrt(rate))
    transition = block_diag(*([[z.real, -z.imag], [z.imag, z.real]] for z in roots))
    output = (residues * (roots * sizes)[:, None]).T.copy().conj().view(float)
    drive = np.zeros((2 * len(poles), excitation.shape[1]))
    drive[::2] = excitation / sizes[:, None]
    direct = (residues / 2).real.T @ excitation + feedthrough * np.sqrt(rate)
    measurement = direct @ direct.T + np.diag(noise**2)
    cross = drive @ direct.T
    states = solve_discrete_are(transition.T, output.T, drive @ drive.T, measurement, s=cross)
    innovation = output @ states @ output.T + measurement
    gain = np.linalg.solve(innovation, output @ states @ transition.T + cross.T).T
    return InnovationsModel(transition, output, gain, innovation)

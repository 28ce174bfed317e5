"""Simulated vibration records with known modes, and the errors of modes identified from them."""

import importlib.util
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from benchmarks.measure import SHARED
from kingpost.examples import truss as examples
from kingpost.structure import load_patterns, sensor_rows, solve_modes


@dataclass(frozen=True)
class Truth:
    """Every mode's frequency, damping, and mass-normalised shape at the sensors and the loads."""

    frequencies: np.ndarray
    damping: np.ndarray
    shapes: np.ndarray
    excitation: np.ndarray
    rate: float
    seconds: float
    forced: bool


def shake(truth, random, noise=0.1, orders=2):
    """Responses and any measured forces: coloured, band-limited, and cut in mid-motion."""
    count = int(truth.rate * truth.seconds)
    omega = 2 * np.pi * np.fft.rfftfreq(2 * count, 1 / truth.rate)[:, None]
    share, loads = omega / (2 * np.pi * truth.rate), truth.excitation.shape[1]
    colour = (1 + (share / 0.4) ** 32) ** -0.5 * (
        1 + (share / random.uniform(0.1, 0.4)) ** 2
    ) ** -0.5
    forces = colour * np.fft.rfft(random.normal(size=(2 * count, loads)), axis=0)
    natural = 2 * np.pi * truth.frequencies
    motions = (
        forces @ truth.excitation.T / (natural**2 - omega**2 + 2j * truth.damping * natural * omega)
    )
    responses = np.fft.irfft(motions @ truth.shapes * (1j * omega) ** orders, axis=0)[:count]
    responses += noise * responses.std(axis=0) * random.normal(size=responses.shape)
    return responses, np.fft.irfft(forces, axis=0)[:count] if truth.forced else None


def shear_frame(
    random, floors=(0, 1, 2, 3, 4), forced=False, rate=100.0, seconds=400.0, stiffness=1.0
):
    """Five storeys with modes from 1.7 to 12 Hz, pushed at every floor or shaken at the top."""
    storeys = 3500 * random.lognormal(0, 0.1, 5) * stiffness
    drifts = np.eye(5) - np.eye(5, k=-1)
    squares, shapes = eigh(drifts.T @ np.diag(storeys) @ drifts, 2.4 * np.eye(5))
    loads = shapes[-1:] if forced else shapes * random.uniform(0.5, 2, (5, 1))
    damping = random.uniform(0.004, 0.025, 5)
    frequencies = np.sqrt(squares) / (2 * np.pi)
    return Truth(frequencies, damping, shapes[list(floors)].T, loads.T, rate, seconds, forced)


def building(random, forced=False):
    """Four eccentric storeys that sway both ways and twist, with four sensors a floor."""
    drifts = np.eye(4) - np.eye(4, k=-1)
    sides = np.array([[1, 0, 1.25], [1, 0, -1.25], [0, 1, 1.25], [0, 1, -1.25]])
    rows = np.kron(drifts, sides)
    springs = np.tile([35e6, 35e6, 40e6, 40e6], 4) * random.lognormal(0, 0.05, 16)
    masses = np.kron([3450, 2650, 2650, 1810], [1, 1, 1.1])
    squares, shapes = eigh(rows.T @ (springs[:, None] * rows), np.diag(masses))
    sensed = (np.kron(np.eye(4), sides) @ shapes).T
    loads = sensed[:, [12, 14]] if forced else sensed * random.uniform(0.5, 2, 16)
    frequencies = np.sqrt(squares) / (2 * np.pi)
    return Truth(
        frequencies, np.full(12, 0.01), sensed, loads, 250.0, 40 if forced else 200, forced
    )


def road_bridge(random, forced=False):
    """A 60 m truss with many close modes, and nine sensors."""
    with tempfile.TemporaryDirectory() as folder:
        structure = examples.write_model(Path(folder), examples.ROAD_BRIDGE)
    modes = solve_modes(structure, examples.as_built(structure, random))
    points = [f"B{side}{at}.z" for side in "FR" for at in (2, 4, 7)] + ["BF2.y", "BF5.y", "BF7.y"]
    loads = [["BF3.z", "BF3.y"]] if forced else examples.ambient_loads(structure)
    shapes = (sensor_rows(structure, points) @ modes.shapes).T
    excitation = (load_patterns(structure, loads).rows @ modes.shapes).T
    damping = random.uniform(0.008, 0.02, len(shapes))
    return Truth(
        modes.frequencies, damping, shapes, excitation, 64.0, 120 if forced else 900, forced
    )


@cache
def _generator():
    spec = importlib.util.spec_from_file_location("make_case", SHARED / "truss" / "make_case.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def pratt(random, forced=False, bays=9):
    """The reference generator's truss, with its sensors, loads and length of record."""
    generator = _generator()
    truss = generator.pratt(bays)
    members = len(truss.members)
    joints = random.uniform(5000, 18000) * random.lognormal(0, 0.15, members)
    masses = random.normal(1, 0.02, len(truss.nodes))
    squares, shapes = generator.modes(truss, random.normal(0.97, 0.02, members), joints, masses)
    panels = np.linspace(0, bays, max(5, bays // 2) + 2)[1:-1].round().astype(int)
    sensors = [truss.dof(f"B{side}{at}.z") for side in "FR" for at in panels]
    deck = [f"B{side}{at}.{axis}" for side in "FR" for at in range(1, bays) for axis in "yz"]
    loads = [truss.dof(point) for point in ([f"TF{bays // 2 - 1}.z"] if forced else deck)]
    excitation = shapes[loads].T * random.uniform(0.5, 2, len(loads))
    damping = 0.015 + 0.004 * np.sin(2 * np.log(squares) + random.uniform(0, 2 * np.pi))
    frequencies = np.sqrt(squares) / (2 * np.pi)
    return Truth(
        frequencies, damping, shapes[sensors].T, excitation, 256.0, 30 if forced else 300, forced
    )


def matched(frequencies, shapes, truth):
    """The true mode nearest each one found, or -1 for a spurious or repeated one."""
    true = truth.shapes / np.linalg.norm(truth.shapes, axis=1, keepdims=True).clip(1e-30)
    likeness = abs(shapes @ true.T) ** 2 / np.sum(abs(shapes) ** 2, axis=1, keepdims=True)
    costs = (np.log(frequencies[:, None] / truth.frequencies) / 0.02) ** 2 + (1 - likeness) / 0.3
    index = np.full(len(frequencies), -1)
    for found in np.argsort(costs.min(axis=1)):
        best = costs[found].argmin()
        if costs[found, best] < 1.5:
            index[found], costs[:, best] = best, np.inf
    return index


def scores(modes, truth):
    """By mode: the true mode's index, z of frequency, z of damping, and the shape's mean z²."""
    index, size = matched(modes.frequencies, modes.shapes, truth), modes.values.shape[1]
    covariance = modes.covariance.reshape(len(modes), size, len(modes), size)
    squares = np.full(len(modes), np.nan)
    for i, true in enumerate(truth.shapes[index] if size > 2 else []):
        variances, axes = np.linalg.eigh(covariance[i, 1:, i, 1:])
        squares[i] = np.mean((true @ axes[:, 1:]) ** 2 / variances[1:]) / (true @ true)
    frequency = (modes.frequencies - truth.frequencies[index]) / modes.frequency_sd
    return index, frequency, (modes.damping - truth.damping[index]) / modes.damping_sd, squares

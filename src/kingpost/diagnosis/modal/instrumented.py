"""A structure with its sensors: the modes that they would read, and the derivatives.

One vector of `settings` describes a state. It holds the logarithms of the factors on members,
member ends, node masses and sensor gains, and then each sensor's two tilts in radians.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from kingpost.structure import (
    Factors,
    Modes,
    Sensor,
    Structure,
    sensitivities,
    sensor_rows,
    solve_modes,
)

# Damage and stiff drawings bring down modes from above the measured band.
_BAND_MARGIN = 1.6


@dataclass(frozen=True)
class Reading:
    """The model's elastic modes in one state, with shapes [mode, sensor]."""

    factors: Factors
    modes: Modes
    numbers: np.ndarray
    log_frequencies: np.ndarray
    shapes: np.ndarray
    gains: np.ndarray
    rows: np.ndarray

    @property
    def motions(self) -> np.ndarray:
        return self.modes.shapes[:, self.numbers]


@dataclass(frozen=True, eq=False)
class Instrumented:
    """`sideways` [2, sensor, freedom] is what a tilted sensor picks up. `reach` is how much each
    sensor moves in a typical mode."""

    structure: Structure
    rows: np.ndarray
    sideways: np.ndarray
    mode_count: int
    reach: np.ndarray

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """Where each kind of setting lies in the vector."""
        members, sensors = len(self.structure.members), len(self.rows)
        counts = {"members": members, "joints": 2 * members, "masses": len(self.structure.nodes)}
        counts |= {"gains": sensors, "tilts": 2 * sensors}
        ends = np.cumsum(list(counts.values()))
        return dict(zip(counts, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    @property
    def size(self) -> int:
        return sum(map(len, self.places.values()))

    def read(self, settings: np.ndarray) -> Reading:
        *logs, tilts = (settings[places] for places in self.places.values())
        members, joints, masses, gains = (np.exp(each.clip(-20, 20)) for each in logs)
        factors = Factors(members, joints.reshape(-1, 2), masses)
        modes = solve_modes(self.structure, factors, self.mode_count)
        numbers = np.flatnonzero(modes.squares > 0)
        rows = gains[:, None] * (
            self.rows + np.sum(tilts.reshape(2, len(gains), 1) * self.sideways, 0)
        )
        shapes = (rows @ modes.shapes[:, numbers]).T
        log_frequencies = np.log(modes.frequencies[numbers])
        return Reading(factors, modes, numbers, log_frequencies, shapes, gains, rows)

    def slopes(self, reading: Reading, which: np.ndarray) -> np.ndarray:
        """[mode, log frequency and then each sensor, setting], for the modes `which`."""
        numbers, factors, sensors = reading.numbers[which], reading.factors, len(self.rows)
        found = sensitivities(self.structure, factors, reading.modes, reading.rows, numbers)
        values = np.concatenate([factors.members, factors.joints.ravel(), factors.masses])
        slopes = np.zeros((len(which), 1 + sensors, self.size))
        squares = reading.modes.squares[numbers, None]
        slopes[:, 0, : len(values)] = found.squares * values / (2 * squares)
        slopes[:, 1:, : len(values)] = found.shapes * values
        each, places = 1 + np.arange(sensors), self.places
        slopes[:, each, places["gains"]] = reading.shapes[which]
        picked_up = reading.gains[:, None] * (self.sideways @ reading.modes.shapes[:, numbers])
        slopes[:, np.tile(each, 2), places["tilts"]] = picked_up.reshape(-1, len(which)).T
        return slopes

    def visibility(self, reading: Reading) -> np.ndarray:
        """How strongly each mode moves the sensors, beside a typical mode."""
        if not len(self.rows):
            return np.ones(len(reading.numbers))
        return np.sqrt(np.mean((reading.shapes / self.reach) ** 2, axis=1))


def instrument(structure: Structure, sensors: Sequence[Sensor], highest: float) -> Instrumented:
    """Ready to compare with modes measured up to `highest` hertz."""
    rows, modes = sensor_rows(structure, sensors), solve_modes(structure)
    below = np.searchsorted(modes.frequencies, [highest, _BAND_MARGIN * highest]) + 2
    reach = np.sqrt(np.mean((rows @ modes.shapes[:, : below[0]]) ** 2, axis=1))
    sideways = np.zeros((2, *rows.shape))
    for number, (sensor, row) in enumerate(zip(sensors, rows, strict=True)):
        if sensor.node is not None:
            first = 6 * structure.node_index(sensor.node)
            if (direction := row[first : first + 3]).any():
                sideways[:, number, first : first + 3] = null_space(direction[None]).T
    reach = np.maximum(reach, 1e-9 * reach.max(initial=0) + np.finfo(float).tiny)
    return Instrumented(structure, rows, sideways, int(below[1]), reach)

"""Measured modes in the coordinates where their errors are Gaussian.

A mode is its log frequency and its shape's departure, within the plane that touches the unit
sphere at the measured shape. The sign and scale of a shape therefore never matter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.special import gammaln

from kingpost.vibration import IdentifiedModes
from kingpost.vibration.poles import transformed

_RESOLUTION = 1e-6
_SPURIOUS_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Observed:
    """The modes of a record that are `kept` for comparison, by their numbers in it.

    The shapes of those `by_frequency` serve only to pair them.
    """

    record: IdentifiedModes
    kept: np.ndarray
    by_frequency: tuple[int, ...] = ()

    @cached_property
    def modes(self) -> IdentifiedModes:
        return self.record.select(self.kept)

    @cached_property
    def planes(self) -> np.ndarray:
        """[mode, 1 + sensor, 1 + sensor], of which the rows in `used` mean something."""
        width = self.modes.values.shape[1]
        planes = np.zeros((len(self.modes), width, width))
        planes[:, 0, 0] = np.isfinite(self.modes.frequencies)
        for plane, shape, number in zip(planes, self.modes.shapes, self.kept, strict=True):
            sensors = np.flatnonzero(np.isfinite(shape))
            if len(sensors) > 1 and number not in self.by_frequency:
                plane[1 : len(sensors), 1 + sensors] = null_space(shape[None, sensors]).T
        return planes

    @cached_property
    def used(self) -> np.ndarray:
        return np.count_nonzero(self.planes, axis=2) > 0

    @cached_property
    def mode_of_row(self) -> np.ndarray:
        return np.nonzero(self.used)[0]

    @cached_property
    def is_shape(self) -> np.ndarray:
        """For each row: false for a frequency."""
        return np.nonzero(self.used)[1] > 0

    @cached_property
    def part_of_row(self) -> np.ndarray:
        """Each mode of the whole record has two parts, its frequency and its shape."""
        return 2 * self.kept[self.mode_of_row] + self.is_shape

    @cached_property
    def noise(self) -> np.ndarray:
        to_logs, rows = self.planes.copy(), self.used.ravel()
        to_logs[:, 0, 0] = np.nan_to_num(1 / self.modes.frequencies)
        noise = transformed(self.modes.covariance, to_logs)[np.ix_(rows, rows)]
        return noise + _RESOLUTION**2 * np.eye(len(noise))

    def compare(
        self, log_frequencies: np.ndarray, shapes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Measured less computed, and the maps from changes of the computed values to its rows."""
        shapes = np.where(np.isfinite(self.modes.shapes * shapes), shapes, 0.0)
        signs = np.where(np.nansum(shapes * self.modes.shapes, axis=1) < 0, -1.0, 1.0)[:, None]
        norms = np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-30) * signs
        units = shapes / norms
        shifts = np.nan_to_num(np.log(self.modes.frequencies) - log_frequencies)
        residuals = np.einsum("mij,mj->mi", self.planes, np.column_stack([shifts, -units]))
        maps = self.planes.copy()
        maps[:, 1:, 1:] += residuals[:, 1:, None] * units[:, None, :]
        maps[:, 1:, 1:] /= norms[:, :, None]
        return residuals[self.used], maps

    @cached_property
    def log_density_left_out(self) -> float:
        """That of the other modes, if the model has none such: any frequency nearby, any shape."""
        sensors = np.maximum(np.isfinite(self.record.shapes).sum(axis=1), 1)
        sensors[list(self.by_frequency)] = 1
        log_half_sphere = sensors / 2 * np.log(np.pi) - gammaln(sensors / 2)
        return float(np.delete(np.log(_SPURIOUS_SHARE) - log_half_sphere, self.kept).sum())

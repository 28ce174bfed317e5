"""Measured modes in the coordinates where their errors are Gaussian.

A mode is its log frequency and its shape's departure, within the plane that touches the unit
sphere at the measured shape. The sign and scale of a shape therefore never matter.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.special import gammaln

from kingpost.vibration import IdentifiedModes

_RESOLUTION = 1e-6
_SPURIOUS_SHARE = 0.02


@dataclass(frozen=True)
class Observed:
    """`planes` is [mode, 1 + sensor, 1 + sensor], of which the rows in `used` mean something."""

    modes: IdentifiedModes
    planes: np.ndarray
    used: np.ndarray
    noise: np.ndarray

    @property
    def mode_of_row(self) -> np.ndarray:
        return np.nonzero(self.used)[0]

    def compare(
        self, log_frequencies: np.ndarray, shapes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Measured less computed, and the maps from changes of the computed values to its rows."""
        shapes = np.where(np.isfinite(self.modes.shapes), shapes, 0.0)
        signs = np.where(np.nansum(shapes * self.modes.shapes, axis=1) < 0, -1.0, 1.0)[:, None]
        norms = np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-30) * signs
        units = shapes / norms
        gaps = np.column_stack([np.log(self.modes.frequencies) - log_frequencies, -units])
        residuals = np.einsum("mij,mj->mi", self.planes, gaps)
        maps = self.planes.copy()
        maps[:, 1:, 1:] += residuals[:, 1:, None] * units[:, None, :]
        maps[:, 1:, 1:] /= norms[:, :, None]
        return residuals[self.used], maps


def observe(modes: IdentifiedModes) -> Observed:
    width = modes.values.shape[1]
    planes = np.zeros((len(modes), width, width))
    planes[:, 0, 0] = 1
    for plane, shape in zip(planes, modes.shapes, strict=True):
        sensors = np.flatnonzero(np.isfinite(shape))
        if len(sensors) > 1:
            plane[1 : len(sensors), 1 + sensors] = null_space(shape[None, sensors]).T
    used = np.count_nonzero(planes, axis=2) > 0
    to_logs = planes.copy()
    to_logs[:, 0, 0] = 1 / modes.frequencies
    rows = block_diag(*to_logs)[used.ravel()]
    noise = rows @ modes.covariance @ rows.T + _RESOLUTION**2 * np.eye(len(rows))
    return Observed(modes, planes, used, noise)


def log_density_unpaired(modes: IdentifiedModes) -> np.ndarray:
    """Each mode's density if the model has no such mode: any frequency nearby, and any shape."""
    sensors = np.maximum(np.isfinite(modes.shapes).sum(axis=1), 1)
    log_half_sphere = sensors / 2 * np.log(np.pi) - gammaln(sensors / 2)
    return np.log(_SPURIOUS_SHARE) - log_half_sphere

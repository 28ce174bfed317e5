"""Modes identified from a record, with their uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag


@dataclass(frozen=True)
class Dropped:
    """A peak that is not reported as a mode. `reason` is a `PeakFault`, or else in words."""

    frequency: float
    reason: str


@dataclass(frozen=True)
class IdentifiedModes:
    """Real modes in ascending frequency (Hz).

    `shapes` is [mode, sensor], in displacement terms, of unit norm and any sign; NaN marks a sensor
    that says nothing of a mode. `covariance` is that of `values.ravel()`, is singular along each
    shape, and holds zeros for the NaNs. `noise` is each sensor's root mean square noise in its own
    unit, and `signal_to_noise` each mode's peak density over that of the noise. A frequency is NaN
    where a table gave only the shape. `assumed` says whether the errors of the frequencies, and
    those of the shapes, are only a default because a table stated none.
    """

    frequencies: np.ndarray
    damping: np.ndarray
    damping_sd: np.ndarray
    shapes: np.ndarray
    covariance: np.ndarray
    signal_to_noise: np.ndarray | None = None
    noise: np.ndarray | None = None
    band: tuple[float, float] | None = None
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[str, ...] = ()
    assumed: tuple[bool, bool] = (False, False)

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def values(self) -> np.ndarray:
        """[mode, 1 + sensor]: each mode's frequency, then its shape."""
        return np.column_stack([self.frequencies, self.shapes])

    @property
    def frequency_sd(self) -> np.ndarray:
        return self._sd[:, 0]

    @property
    def shape_sd(self) -> np.ndarray:
        return np.where(np.isnan(self.shapes), np.nan, self._sd[:, 1:])

    @cached_property
    def _sd(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance).clip(0)).reshape(self.values.shape)

    def select(self, modes: Sequence[int] | np.ndarray) -> "IdentifiedModes":
        """Only the modes with these indices, in this order."""
        modes = np.asarray(modes, int)
        rows = np.arange(self.values.size).reshape(self.values.shape)[modes].ravel()
        by_mode = {
            name: getattr(self, name)[modes] for name in _BY_MODE if getattr(self, name) is not None
        }
        return replace(self, covariance=self.covariance[np.ix_(rows, rows)], **by_mode)

    def joined(self, other: "IdentifiedModes") -> "IdentifiedModes":
        """These modes and those of an independent record, in ascending frequency."""
        joint = IdentifiedModes(
            np.r_[self.frequencies, other.frequencies],
            np.r_[self.damping, other.damping],
            np.r_[self.damping_sd, other.damping_sd],
            np.vstack([self.shapes, other.shapes]),
            block_diag(self.covariance, other.covariance),
        )
        return joint.select(np.argsort(joint.frequencies, kind="stable"))

    def placed(self, present: np.ndarray) -> "IdentifiedModes":
        """The modes among more sensors, of which those not `present` say nothing."""
        shapes = np.full((len(self), len(present)), np.nan)
        shapes[:, present] = self.shapes
        rows = np.tile(np.r_[True, present], len(self))
        covariance = np.zeros((len(rows), len(rows)))
        covariance[np.ix_(rows, rows)] = self.covariance
        return replace(self, shapes=shapes, covariance=covariance)


_BY_MODE = (
    "frequencies",
    "damping",
    "damping_sd",
    "shapes",
    "signal_to_noise",
)

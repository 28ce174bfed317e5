"""Modes as the table in modes.csv, and back."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from kingpost.errors import InputError, nearest
from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.poles import TINY

# All by judgement.
# Assumed where a table states no uncertainty: what careful field tests repeat to.
FREQUENCY_SD, DAMPING_SD, SHAPE_SD = 0.005, 0.3, 0.05  # as shares of the value, or the shape's norm
_DEAD_MODES = 3  # a sensor that is exactly still in every one of so many modes is dead
_NEAREST = 0.01  # the gap in log frequency within which neighbours leak alike
_LEAST_LEAK = 1e-9
_OWN = ("mode", "frequency", "damping", "frequency_sd", "damping_sd", "signal_to_noise")


def to_table(modes: IdentifiedModes, sensors: Sequence[str]) -> pd.DataFrame:
    """Each shape is scaled to a largest value of 1."""
    names = [*_OWN[:3], *sensors, *_OWN[3:5], *(f"{name}_sd" for name in sensors), _OWN[5]]
    for name in sensors:
        if names.count(name) > 1:
            problem = f"A channel is named '{name}', as another column of the table of modes is"
            raise InputError(problem, remedy="Rename it or leave it out")
    largest = np.nan_to_num(abs(modes.shapes)).max(axis=1, keepdims=True, initial=TINY)
    signal = np.full(len(modes), np.nan) if modes.signal_to_noise is None else modes.signal_to_noise
    columns = [modes.frequencies, modes.damping, modes.shapes / largest, modes.frequency_sd]
    columns += [modes.damping_sd, modes.shape_sd / largest, signal]
    table = pd.DataFrame(np.column_stack(columns), columns=names[1:])
    table.insert(0, "mode", np.arange(1, len(modes) + 1))
    return table


def from_table(
    table: pd.DataFrame, sensors: Sequence[str], file: str | None = None
) -> IdentifiedModes:
    """Modes from a table that holds frequencies, shapes or both, and any damping and errors."""
    table = table.rename(columns=lambda name: str(name).strip())
    table = table.rename(columns=lambda name: name.lower() if name.lower() in _OWN else name)
    _check_columns(list(table.columns), sensors, file)

    def numbers(name: str) -> np.ndarray:
        return _numbers(table, name, file)

    frequencies, damping = numbers("frequency"), numbers("damping")
    shapes, shape_sd = (
        np.reshape([numbers(name + end) for name in sensors], (len(sensors), len(table))).T
        for end in ("", "_sd")
    )
    moving = np.nan_to_num(shapes).any(axis=0)
    dead = (np.sum(shapes == 0, axis=0) >= _DEAD_MODES) & ~moving & moving.any()
    shapes = np.where(dead, np.nan, shapes)
    notes = tuple(
        f"'{sensors[at]}' is zero in every mode, and was left out."
        for at in np.flatnonzero(dead).tolist()
    )
    norms = np.sqrt(np.nansum(shapes**2, axis=1, keepdims=True))
    norms[norms == 0] = np.nan
    shapes, shape_sd = shapes / norms, shape_sd / norms
    timed, shaped = np.isfinite(frequencies), np.isfinite(shapes).sum(axis=1) > 1
    useless = np.where(timed, frequencies <= 0, ~shaped)
    if useless.any():
        problem = "Every mode needs a frequency above 0 Hz, or a shape at the study's sensors"
        raise InputError(problem, file=file, place=f"row {useless.argmax() + 1}")
    frequency_sd = np.where(timed, _stated(numbers("frequency_sd"), FREQUENCY_SD * frequencies), 0)
    assumed = (
        not (numbers("frequency_sd") > 0).any() and bool(timed.any()),
        not (shape_sd > 0).any() and bool(shaped.any()),
    )
    # Without frequencies, the order of the rows says which modes are neighbours.
    spacing = frequencies if timed.all() else np.arange(1.0, len(table) + 1)
    parts = [
        block_diag(frequency_sd[i] ** 2, _shape_covariance(i, spacing, shapes, shape_sd[i]))
        for i in range(len(table))
    ]
    covariance = block_diag(*parts) if parts else np.zeros((0, 0))
    damping_sd = _stated(numbers("damping_sd"), DAMPING_SD * damping)
    modes = IdentifiedModes(
        frequencies, damping, damping_sd, shapes, covariance, notes=notes, assumed=assumed
    )
    return modes.select(np.argsort(frequencies, kind="stable"))


def _check_columns(columns: list[str], sensors: Sequence[str], file: str | None) -> None:
    if "frequency" not in columns and not set(columns) & set(sensors):
        remedy = f"Name the column of frequencies (Hz) 'frequency'. {nearest('frequency', columns)}"
        raise InputError("The table of modes has no column 'frequency'", file=file, remedy=remedy)
    others = [name for name in columns if name not in _OWN and not name.endswith("_sd")]
    if sensors and others and not set(others) & set(sensors):
        raise InputError(
            f"The table of modes has shapes at none of the sensors, such as '{sensors[0]}'",
            file=file,
            remedy=f"Name its columns as the sensors are named. {nearest(sensors[0], others)}",
        )


def _numbers(table: pd.DataFrame, name: str, file: str | None) -> np.ndarray:
    if name not in table.columns:
        return np.full(len(table), np.nan)
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(float)
    cells = table[name].to_numpy()
    unread = np.flatnonzero(~np.isfinite(values) & pd.notna(cells))
    if wrong := [row for row in unread if str(cells[row]).strip()]:
        place, remedy = f"row {wrong[0] + 1}, column '{name}'", "Write a number, or leave it empty"
        raise InputError(
            f"'{table[name].iloc[wrong[0]]}' is not a number", file=file, place=place, remedy=remedy
        )
    return values


def _stated(values: np.ndarray, defaults: np.ndarray | float) -> np.ndarray:
    return np.where(values > 0, values, defaults)


def _shape_covariance(
    index: int, frequencies: np.ndarray, shapes: np.ndarray, stated: np.ndarray
) -> np.ndarray:
    """A table has no correlations, yet most of a shape's error is its neighbours leaking into it.

    So the stated variance is counted twice: by sensor, and along the other shapes by nearness.
    """
    known = np.isfinite(shapes[index])
    variances = known * _stated(stated, SHAPE_SD / np.sqrt(max(known.sum(), 1))) ** 2
    filled = np.nan_to_num(shapes) * known
    across = np.diag(known) - np.outer(filled[index], filled[index])
    nearness = 1 / (np.log(frequencies / frequencies[index]) ** 2 + _NEAREST**2)
    nearness[index] = 0
    leaks = across @ (filled.T * nearness) @ filled @ across
    leaks = leaks * variances.sum() / max(np.trace(leaks), _LEAST_LEAK)
    return across @ np.diag(variances) @ across + leaks

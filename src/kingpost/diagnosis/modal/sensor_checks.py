"""Mistakes of wiring and units, which would otherwise pass for damage or for a poor model."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from kingpost.diagnosis.modal.instrumented import instrument
from kingpost.diagnosis.modal.pairing import assurance
from kingpost.diagnosis.study import Study
from kingpost.vibration import IdentifiedModes

_GAINS = np.outer([1, -1], 10 ** np.union1d(np.arange(-7, 8), np.arange(-20, 21) / 10)).ravel()
_NEAR = 0.2
_CLEARLY_BETTER = 6


def check_sensors(study: Study, records: Sequence[IdentifiedModes], highest: float) -> None:
    """Refuse a slip between the drawings and the first record, or between that and the last."""
    first, sensors = records[0], study.keys.sensors
    model = instrument(study.structure, list(sensors.values()), highest)
    drawn = model.read(np.zeros(model.size))
    remedy = "Check the sensors' places, directions and units in the study and in the record"
    if slip := miswiring(first, np.exp(drawn.log_frequencies), drawn.shapes, list(sensors), 2.5):
        raise study.error(f"Beside the model, {slip}", "sensors", remedy)
    if slip := miswiring(records[-1], first.frequencies, first.shapes, list(sensors), 1.3):
        raise study.error(f"Beside the baseline, {slip}", "data", remedy)


def miswiring(
    modes: IdentifiedModes,
    frequencies: np.ndarray,
    shapes: np.ndarray,
    sensors: Sequence[str],
    tolerated_gain: float,
) -> str | None:
    """The one slip, if any, that makes most of these modes agree with the reference shapes."""
    near = ~(np.abs(np.log(modes.frequencies[:, None] / frequencies)) > _NEAR)
    shaped = near.any(axis=1) & (np.isfinite(modes.shapes).sum(axis=1) >= 3)
    if shaped.sum() < 3:
        return None

    def mismatch(measured: np.ndarray) -> float:
        best = np.max(assurance(measured, np.nan_to_num(shapes)) * near[shaped], axis=1)
        return float(np.exp(np.mean(np.log(1.001 - best))))

    measured = modes.shapes[shaped]
    if (before := mismatch(measured)) < 0.01:
        return None
    slips = ((mismatch(mended), gain, words) for mended, gain, words in _slips(measured, sensors))
    after, gain, words = min(slips)
    serious = not 1 / tolerated_gain < gain < tolerated_gain
    return words if serious and after < before / _CLEARLY_BETTER else None


def _slips(shapes: np.ndarray, sensors: Sequence[str]) -> Iterator[tuple[np.ndarray, float, str]]:
    """The shapes with each slip undone, its gain (none for a swap), and the slip in words."""
    columns = np.arange(len(sensors))
    for first, second in combinations(range(len(sensors)), 2):
        order = columns.copy()
        order[[first, second]] = second, first
        yield shapes[:, order], 0.0, f"'{sensors[first]}' and '{sensors[second]}' seem exchanged"
    for column, name in enumerate(sensors):
        for gain in _GAINS:
            words = f"'{name}' seems to read {gain:.2g} times what it should"
            if -1.5 < gain < -0.7:
                words = f"'{name}' seems to point the other way"
            yield shapes / np.where(columns == column, gain, 1), gain, words

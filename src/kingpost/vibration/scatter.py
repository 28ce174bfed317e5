"""The errors of tables that state none, learned from how their repeats scatter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.poles import TINY
from kingpost.vibration.pooling import pair, paired

# All by judgement.
_FEWEST_FREEDOMS = 3  # with fewer independent differences, the assumed errors stay
_POOLED_WEIGHT = 3.0  # repeats that the scatter of all frequencies counts for, in that of one
# Copies of one table, or rounded ones, scatter less than any measurement does.
_LEAST_FREQUENCY_SD, _LEAST_SHAPE_SD = 1e-4, 1e-4
_MOST_LEADING, _FREEDOMS_PER_LEADING = 2, 3  # directions that carry most of a shape's scatter


@dataclass(frozen=True)
class _Repeats:
    """One state's mean modes, and each record's departures [record, mode, 1 + sensor] from them.

    The departures' squares add up to `freedom` [mode, frequency or shape] times their variance.
    """

    modes: IdentifiedModes
    departures: np.ndarray
    freedom: np.ndarray


def with_learned_errors(states: Sequence[Sequence[IdentifiedModes]]) -> list[list[IdentifiedModes]]:
    """The records of each state, with assumed errors replaced by the scatter within all states.

    A shift common to a record's frequencies is not counted, since temperature causes that.
    """
    repeated = [_repeats(records) for records in states if len(records) > 1]
    repeated = [each for each in repeated if len(each.modes)]
    return [
        [_learned(each, repeated) if repeated and any(each.assumed) else each for each in records]
        for records in states
    ]


def _repeats(records: Sequence[IdentifiedModes]) -> _Repeats:
    laid = paired(records, least=2 / len(records))
    values = np.ma.masked_invalid(laid.split_common()[1].values)
    mean, counts = values.mean(axis=0), values.count(axis=0)
    freedom = np.column_stack([counts[:, 0], counts[:, 1:].max(axis=1, initial=0)]).clip(1) - 1.0
    # Each record's common shift uses up one of its frequencies.
    freedom[:, 0] *= 1 - 1 / max(values[..., 0].count(axis=1).mean(), 1)
    departures, mean = (values - mean).filled(0), mean.filled(np.nan)
    norms = np.sqrt(np.nansum(mean[:, 1:] ** 2, axis=1, keepdims=True)).clip(TINY)
    departures[..., 1:] /= norms
    unknown, blank = np.full(len(mean), np.nan), np.zeros((mean.size, mean.size))
    modes = IdentifiedModes(np.exp(mean[:, 0]), unknown, unknown, mean[:, 1:] / norms, blank)
    return _Repeats(modes, departures, freedom)


def _learned(record: IdentifiedModes, repeated: list[_Repeats]) -> IdentifiedModes:
    """The record with the repeats' scatter in place of whichever errors it only assumed."""
    width, covariance = record.values.shape[1], record.covariance.copy()
    total = sum(each.freedom[:, 0].sum() for each in repeated)
    usual = sum(np.sum(each.departures[..., 0] ** 2) for each in repeated) / max(total, 1)
    frequencies = record.assumed[0] and total >= _FEWEST_FREEDOMS
    indices, shapes = [pair(record, each.modes, changed=True) for each in repeated], False
    for mode in range(len(record)):
        found = [
            (each, at[mode]) for each, at in zip(repeated, indices, strict=True) if at[mode] >= 0
        ]
        departures = np.vstack([np.zeros((0, width)), *(s.departures[:, at] for s, at in found)])
        freedom = np.sum([np.zeros(2), *(each.freedom[at] for each, at in found)], axis=0)
        first, known = mode * width, np.isfinite(record.shapes[mode])
        if frequencies and np.isfinite(record.frequencies[mode]):
            squares = np.sum(departures[:, 0] ** 2) + _POOLED_WEIGHT * usual
            variance = squares / (freedom[0] + _POOLED_WEIGHT) * (1 + 2 / total)
            variance += _LEAST_FREQUENCY_SD**2
            covariance[first, first] = variance * record.frequencies[mode] ** 2
        if record.assumed[1] and freedom[1] * (known.sum() - 1) >= _FEWEST_FREEDOMS:
            rows, shapes = slice(first + 1, first + width), True
            covariance[rows, rows] = _shape_scatter(record, mode, departures[:, 1:], freedom[1])
    assumed = record.assumed[0] and not frequencies, record.assumed[1] and not shapes
    return replace(record, covariance=covariance, assumed=assumed)


def _shape_scatter(
    record: IdentifiedModes, mode: int, departures: np.ndarray, freedom: float
) -> np.ndarray:
    """The sample covariance, which few repeats leave singular, plus what they have not yet shown.

    Most scatter is one or two directions, such as a close mode leaking in. The rest is spread over
    all sensors, so that those directions do not blur what the others measure well.
    """
    known = np.isfinite(record.shapes[mode])
    shape = np.nan_to_num(record.shapes[mode])
    across = np.diag(known) - np.outer(shape, shape)
    sample = across @ departures.T @ departures @ across / freedom
    directions, levels = known.sum() - 1, np.linalg.eigvalsh(sample)[::-1]
    leading = min(int(min(freedom, directions) / _FREEDOMS_PER_LEADING), _MOST_LEADING)
    rest = levels[leading:].sum() / (directions - leading) * freedom / (freedom - leading)
    return sample * (1 + 1 / freedom) + (rest + _LEAST_SHAPE_SD**2 / directions) * across

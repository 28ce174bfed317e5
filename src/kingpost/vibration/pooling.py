"""Several records' modes: paired one to one, and pooled into one estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.optimize import linear_sum_assignment

from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.poles import TINY, transformed, unit_shapes

# The values in this file are by judgement.

# Pairing. A change of each of these sizes costs one unit.
_SHIFT = 0.02  # of log frequency
_LARGE_FALL, _LARGE_RISE = 0.2, 0.12  # the same, in a structure that may have changed
_UNLIKENESS = 0.12  # of 1 - MAC
_UNPAIRED = 3.0  # the cost at which a mode is left without a partner
CLOSE = 0.025
"""Modes within this share of one frequency may turn in their plane from record to record."""
_TURNED_COST = 1.4  # the shape of such a mode costs this times the logarithm of 1 + the usual
_NEARLY_ALL = 0.75  # the share of the modes that a large common shift must pair
_NOISE_WEIGHT = 30  # on a sensor's variance, so that scaling does not magnify a noisy one
_CONSULTED = 16  # records searched for modes that the fullest one missed

# Pooling.
_ALTERNATIONS = 20  # between the modes' means and the records' common shifts
_LEAST_VARIANCE = 1e-16
_POOLED_WEIGHT = 4  # degrees of freedom that the scatter of all modes counts for, in that of one


@dataclass(frozen=True)
class Paired:
    """Records laid against common modes. `index` [record, mode] is -1 where a mode was missed.

    `values` and `variances` are [record, mode, 1 + sensor]: the log frequency, then the shape with
    the sign and scale of the common one, NaN where missing. `factors` are the derivatives of the
    values in the records' own.
    """

    records: Sequence[IdentifiedModes]
    index: np.ndarray
    values: np.ndarray
    variances: np.ndarray
    factors: np.ndarray

    def select(self, rows: np.ndarray) -> "Paired":
        arrays = self.index[rows], self.values[rows], self.variances[rows], self.factors[rows]
        return Paired([self.records[row] for row in rows], *arrays)

    def split_common(self) -> tuple["Paired", "Paired"]:
        """Each record's shift common to all log frequencies, as one mode; and what that leaves."""
        weights, logs = precisions(self.variances)[..., 0], np.nan_to_num(self.values[..., 0])
        totals, common = weights.sum(axis=1), np.zeros(len(weights))
        for _ in range(_ALTERNATIONS):
            means = np.sum(weights * (logs - common[:, None]), axis=0) / (weights.sum(0) + TINY)
            common = np.sum(weights * (logs - means), axis=1) / (totals + TINY)
            common -= common.mean()
        values, timed = self.values.copy(), np.where(totals > 0, 1.0, np.nan)[:, None, None]
        values[..., 0] -= common[:, None]
        one, variances = np.ones(1), 1 / (totals[:, None, None] + TINY) * timed
        records = [
            IdentifiedModes(one, one, one, np.zeros((1, 0)), v) for v in np.nan_to_num(variances)
        ]
        arrays = common[:, None, None] * timed, variances, np.nan_to_num(timed)
        shifts = Paired(records, np.zeros((len(records), 1), int), *arrays)
        return shifts, replace(self, values=values)

    def combined(self, weights: np.ndarray) -> np.ndarray:
        """The covariance of the sum over records of weights times values, from their errors."""
        size = self.values.shape[2]
        total = np.zeros((self.values[0].size,) * 2)
        for record, index, factors in zip(
            self.records, self.index, weights * self.factors, strict=True
        ):
            if factors.any():
                rows = (size * index.clip(0)[:, None] + np.arange(size)).ravel()
                total += record.covariance[np.ix_(rows, rows)] * np.outer(factors, factors)
        return total

    def modes(self, values: np.ndarray, covariance: np.ndarray) -> IdentifiedModes:
        """Values in these terms as modes, with the records' usual damping."""
        frequencies, known = np.exp(values[:, 0]), np.isfinite(values[:, 1:])
        # A mode without a shape is given one for the sake of the arithmetic.
        filled = np.where(known, values[:, 1:], ~known.any(axis=1, keepdims=True))
        shapes, maps = unit_shapes(filled, np.ones(1))
        maps[:, 0, 0] = np.nan_to_num(frequencies)
        maps[:, 1:] *= known[:, :, None]
        damping, damping_sd = self._gathered("damping"), self._gathered("damping_sd")
        count = np.sum(self.index >= 0, axis=0)
        modes = IdentifiedModes(
            frequencies,
            np.ma.median(damping, axis=0).filled(np.nan),
            np.ma.median(damping_sd, axis=0).filled(np.nan) / np.sqrt(count),
            np.where(known, shapes, np.nan),
            transformed(covariance, maps),
            band=self.records[0].band,
            assumed=tuple(np.any([each.assumed for each in self.records], axis=0).tolist()),
        )
        order = np.argsort(frequencies, kind="stable")
        return modes.select(order[np.isfinite(values).any(axis=1)[order]])

    def _gathered(self, name: str) -> np.ma.MaskedArray:
        rows = zip(self.records, self.index, strict=True)
        return np.ma.masked_invalid(
            [np.append(getattr(each, name), np.nan)[at] for each, at in rows]
        )


def pair(reference: IdentifiedModes, record: IdentifiedModes, changed: bool = False) -> np.ndarray:
    """The record's index of each reference mode, or -1. A shift common to all is free.

    If the structure may have `changed`, modes left over are paired across much larger shifts.
    """
    index = np.full(len(reference), -1)
    if not (len(reference) and len(record)):
        return index
    shifts = np.log(record.frequencies / reference.frequencies[:, None])
    unlike = _shape_costs(reference, record)
    # A shape without a frequency and a frequency without a shape have nothing to be paired by.
    shaped = [np.isfinite(modes.shapes).sum(axis=1) > 1 for modes in (reference, record)]
    unlike[np.isnan(shifts) & ~np.outer(*shaped)] = 2 * _UNPAIRED
    shifts = np.nan_to_num(shifts)
    unlike += shifts**2  # of two pairings that tie, this favours the one that keeps the order
    rows, columns = assigned(abs(shifts) / _SHIFT + unlike)
    if changed and 2 * len(rows) <= min(unlike.shape):
        rows, columns = _scaled_alike(shifts, unlike, rows, columns)
    elif len(rows) > 2:
        rows, columns = assigned(abs(shifts - np.median(shifts[rows, columns])) / _SHIFT + unlike)
    index[rows] = columns
    if changed:
        costs = (
            np.maximum(-shifts / _LARGE_FALL, shifts / _LARGE_RISE)
            + np.maximum(unlike, (1 - likeness(reference, record)) / _UNLIKENESS) / 2
        )
        costs[rows], costs[:, columns] = _UNPAIRED, _UNPAIRED
        rows, columns = assigned(costs)
        index[rows] = columns
    # Without shapes, nothing could show that two modes have crossed.
    blind = np.flatnonzero((index >= 0) & ~(shaped[0] & shaped[1][index]))
    index[blind] = np.sort(index[blind])
    return index


def _scaled_alike(
    shifts: np.ndarray, unlike: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs after a large shift common to all, if that pairs nearly all; or else those given."""
    for common in shifts[0, :2]:
        found = assigned(abs(shifts - common) / _SHIFT + unlike)
        if len(found[0]) >= max(_NEARLY_ALL * min(unlike.shape), 2, len(rows) + 1):
            return found
    return rows, columns


def assigned(costs: np.ndarray, unpaired: float = _UNPAIRED) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest one-to-one pairs, less any that cost as much as being left `unpaired`."""
    rows, columns = linear_sum_assignment(np.minimum(costs, unpaired))
    good = costs[rows, columns] < unpaired
    return rows[good], columns[good]


def _shape_costs(reference: IdentifiedModes, record: IdentifiedModes) -> np.ndarray:
    """A mode with a close neighbour may have turned far, so its shape counts for less."""
    costs, crowded = (1 - likeness(reference, record)) / _UNLIKENESS, []
    for modes in reference, record:
        gaps = np.abs(np.log(modes.frequencies[:, None] / modes.frequencies))
        crowded.append(np.sum(gaps < CLOSE, axis=1) > 1)
    return np.where(
        crowded[0][:, None] | crowded[1], np.minimum(costs, _TURNED_COST * np.log1p(costs)), costs
    )


def likeness(reference: IdentifiedModes, record: IdentifiedModes) -> np.ndarray:
    """The modal assurance criterion over the sensors that both modes have, whatever their units."""
    spread = np.nan_to_num(reference.shapes**2 + _NOISE_WEIGHT * reference.shape_sd**2).mean(axis=0)
    first, second = (modes.shapes / np.sqrt(spread + TINY) for modes in (reference, record))
    in_first, in_second = np.isfinite(first), np.isfinite(second) & (spread > 0)
    first, second = np.where(in_first, first, 0), np.where(in_second, second, 0)
    norms = (first**2 @ in_second.T) * (in_first @ second.T**2)
    return np.divide((first @ second.T) ** 2, norms, out=np.ones_like(norms), where=norms > 0)


def _common_modes(records: Sequence[IdentifiedModes], changed: bool) -> IdentifiedModes:
    """The fullest record's modes, with those that it missed and others found."""
    spaced = list(records[:: ceil(len(records) / _CONSULTED)])
    reference = max(spaced, key=lambda each: (len(each), np.isfinite(each.values).sum()))
    for record in spaced:
        missed = record.select(
            np.setdiff1d(np.arange(len(record)), pair(reference, record, changed))
        )
        reference = reference.joined(missed)
    # A row without a shape takes one from any record that has it, so that all can be scaled alike.
    shapes = reference.shapes.copy()
    for record in spaced:
        index = pair(reference, record, changed)
        blank = np.isnan(shapes).all(axis=1) & (index >= 0)
        shapes[blank] = record.shapes[index[blank]]
    return replace(reference, shapes=shapes)


def paired(records: Sequence[IdentifiedModes], changed: bool = False, least: float = 0.5) -> Paired:
    """The records laid against the modes that at `least` a share of them hold."""
    common = _common_modes(records, changed)
    index = np.array([pair(common, record, changed) for record in records])
    held = np.mean(index >= 0, axis=0)
    kept = np.flatnonzero((held >= least) & (held > 0))
    index, shapes = index[:, kept], common.shapes[kept]
    values, variances, factors = np.full((3, *index.shape, 1 + shapes.shape[1]), np.nan)
    for row, record in enumerate(records):
        found = index[row] >= 0
        own, at = record.shapes[index[row, found]], index[row, found]
        both = np.isfinite(own * shapes[found])
        overlap = np.sum(own * shapes[found], axis=1, where=both)
        scale = np.sum(shapes[found] ** 2, axis=1, where=both) / np.where(overlap == 0, 1, overlap)
        scale[overlap == 0] = 1
        factors[row, found, 0], factors[row, found, 1:] = 1 / record.frequencies[at], scale[:, None]
        values[row, found] = np.column_stack([np.log(record.frequencies[at]), own * scale[:, None]])
        variances[row, found] = np.diag(record.covariance).reshape(len(record), values.shape[2])[at]
    variances = np.where(np.isnan(values), np.nan, variances * factors**2)
    return Paired(records, index, values, variances, np.where(np.isnan(values), 0, factors))


def by_part(values: np.ndarray) -> np.ndarray:
    """Values [..., 1 + sensor] with each shape's replaced by their mean, and 0 for NaN."""
    means, present = np.nan_to_num(values), np.isfinite(values[..., 1:])
    means[..., 1:] = means[..., 1:].sum(-1, keepdims=True) / present.sum(-1, keepdims=True).clip(1)
    return means


def precisions(variances: np.ndarray) -> np.ndarray:
    """Weights [record, mode, 1 + sensor], one for a whole shape so that it keeps its direction."""
    return np.isfinite(variances) / (by_part(variances) + _LEAST_VARIANCE)


def pooled(records: Sequence[IdentifiedModes], least: float = 0.5) -> IdentifiedModes:
    """One estimate from several records of one state, of the modes in at `least` a share of them.

    The records may differ by a factor common to all frequencies, as from temperature. Where they
    disagree by more than that and their own errors, the result is widened to match.
    """
    if len(records) == 1:
        return records[0]
    laid = paired(records, least=least)
    if not laid.index.size:
        return records[0].select([])
    weights, values = precisions(laid.variances), np.nan_to_num(laid.split_common()[1].values)
    seen = weights.any(axis=0)
    shares = weights / np.where(seen, weights.sum(axis=0), 1)
    mean = np.sum(shares * values, axis=0)
    squares = np.sum(weights * (values - mean) ** 2, axis=0)
    freedom = np.sum(weights > 0, axis=0) - 1
    widening = np.ones(mean.shape)
    for part in (np.s_[:, :1], np.s_[:, 1:]):
        each, counts = squares[part].sum(axis=1), freedom[part].clip(0).sum(axis=1)
        overall = each.sum() / max(counts.sum(), 1)
        scatter = (each + _POOLED_WEIGHT * overall) / (counts + _POOLED_WEIGHT)
        widening[part] = np.maximum(1, scatter)[:, None]
    covariance = laid.combined(shares * np.sqrt(widening))
    return laid.modes(np.where(seen, mean, np.nan), covariance)

"""From a fit's complex poles to real modes: which poles are modes, and how sure each one is."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtri

from kingpost.vibration.modes import Dropped, IdentifiedModes
from kingpost.vibration.poles import (
    MOST_DAMPING,
    TINY,
    PeakFault,
    Poles,
    blocks,
    real_form,
    rows_of,
    transformed,
    unit_shapes,
)

# The values in this file are by judgement.

# What a mode must be.
_MOST_DAMPING_SD = 0.5  # as a share of the damping
_MOST_SHAPE_SD = 0.3  # the length of a unit shape's error; past it, errors are far from normal
_MOST_LONE_SHAPE_SD = 0.6  # for a strong peak that no neighbour can be mistaken for
_LONE = 3  # half widths, of both peaks together
_MOST_IMAGINARY = 0.6  # the length of a shape's imaginary part over that of its real part

# Two modes of one frequency.
_APART = 4.5  # standard deviations: chance alone pushes two equal poles apart by about 2.5
# Their shapes span a plane if the second singular value passes this, and this many times the rest.
_LEAST_SPAN, _SPAN_OVER_REST = 0.3, 3
_TURN = 0.7  # the deviation of a repeated mode's shape towards its twin's

# One mode fitted as two poles. Gaps are in half widths of both together, and likeness is the MAC.
_SPLIT_GAP, _SPLIT_LIKENESS = 1, 0.95
_SLIGHT_LIKENESS = 0.9  # is enough for a pole that is low or thin
_LOW_HEIGHT, _LOW_GAP = 10, 1.5  # the height is over the noise
_THIN_WIDTH, _THIN_GAP = 0.25, 3  # the width is over the other pole's

# A shape's imaginary part.
_CHANCE = 1e-3  # that noise passes for one
_TRIAL_VARIANCES = np.geomspace(1e-12, 1, 120)
_LEAST_VARIANCE = 1e-20


def real_modes(poles: Poles, orders: np.ndarray, scales: np.ndarray) -> IdentifiedModes:
    """The poles that are modes, given that modes are real. `scales` restores the sensors' units.

    A strong peak whose damping the record cannot fix is kept, with NaN for its damping.
    """
    poles, turns = _with_repeats(poles.select(np.argsort(poles.frequencies)), orders)
    sensors, size = len(orders), 2 + 2 * len(orders)
    values, covariance, own = _nearly_real(poles, orders)
    limits = np.where(poles.strong & _lone(poles), _MOST_LONE_SHAPE_SD, _MOST_SHAPE_SD)
    doubts = map(_doubt, values, own, poles.strong, limits)
    own_faults = [fault or doubt for fault, doubt in zip(poles.faults, doubts, strict=True)]
    shifts, faults = _absorb_splits(values, poles.signal_to_noise, own_faults)
    values[:, 0] += shifts
    kept = np.flatnonzero([not fault for fault in faults])
    dropped = tuple(
        Dropped(float(frequency), fault)
        for frequency, fault in zip(poles.frequencies, faults, strict=True)
        if fault
    )
    if turns.any():
        covariance += _nearly_real(replace(poles, covariance=turns), orders)[1]
    covariance = blocks(covariance, kept, size)
    for row, i in enumerate(kept.tolist()):
        misfit = np.r_[shifts[i] ** 2, 0, np.full(2 * sensors, _complexity(values[i], own[i]))]
        place = slice(row * size, (row + 1) * size)
        covariance[place, place] += np.diag(misfit) + _second_order(values, own, i, poles.clear)
    values, covariance = _given_real(values[kept], covariance)
    if turns.any():
        # Equal modes make that conditioning nearly singular, and rounding must not leave a variance
        # below zero.
        scale = np.sqrt(np.abs(np.diag(covariance))) + TINY
        levels, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
        covariance = (axes * np.abs(levels)) @ axes.T * np.outer(scale, scale)
    rank = np.argsort(values[:, 0])
    values, covariance = values[rank], blocks(covariance, rank, 2 + sensors)
    to_displacement = scales / (2 * np.pi * values[:, :1]) ** orders
    largest = np.take_along_axis(values[:, 2:], abs(values[:, 2:]).argmax(1)[:, None], 1)
    shapes, maps = unit_shapes(values[:, 2:], np.sign(largest) * to_displacement)
    damping_sd = np.sqrt(np.diag(covariance)[1 :: 2 + sensors])
    fixed = _damping_fixed(values[:, 1], damping_sd) | ~poles.strong[kept][rank]
    return IdentifiedModes(
        frequencies=values[:, 0],
        damping=np.where(fixed, values[:, 1], np.nan),
        damping_sd=np.where(fixed, damping_sd, np.nan),
        shapes=shapes,
        covariance=transformed(covariance, np.insert(maps, 1, 0, axis=2)),
        signal_to_noise=poles.signal_to_noise[kept][rank],
        dropped=dropped,
    )


def _with_repeats(poles: Poles, orders: np.ndarray) -> tuple[Poles, np.ndarray]:
    """Two modes of one frequency, as a round tower has, fix only the plane of their shapes.

    Such a pair becomes two real shapes in that plane, each free to turn towards the other. That
    freedom is the second result, a covariance that is no reason to doubt them.
    """
    values, _, own = _nearly_real(poles, orders)
    doubts = map(_doubt, values, own, poles.strong)
    loose = np.array([doubt in (PeakFault.LOOSE, PeakFault.COMPLEX) for doubt in doubts])
    turns, done = np.zeros_like(poles.covariance), -1
    for pair in map(list, pairwise(np.flatnonzero(poles.clear).tolist())):
        gap, width = abs(np.diff(poles.values[pair])[0]), -poles.values[pair].real.mean()
        apart = gap / (2 * np.pi) > _APART * np.sqrt(own[pair, 0, 0].sum())
        # A weak mode beside a strong one is loose by itself, and must not unfix the strong one.
        fixed = np.trace(own[pair, 2:, 2:], axis1=1, axis2=2).min() < (_MOST_SHAPE_SD / 2) ** 2
        if pair[0] == done or gap > width or fixed or (apart and not loose[pair].any()):
            continue
        shapes = poles.shapes[pair] / 1j**orders
        unit = shapes / np.linalg.norm(shapes, axis=1, keepdims=True)
        _, spans, axes = np.linalg.svd(np.r_[unit.real, unit.imag], full_matrices=False)
        if len(spans) > 1 and spans[1] > max(_LEAST_SPAN, _SPAN_OVER_REST * spans[2:].sum()):
            plane = axes[:2] * 1j**orders
            poles, done = _in_plane(poles, pair, plane), pair[1]
            # Towards the plane's own axis: the twin's imaginary noise would seem to fix the turn.
            for i, towards in zip(pair, plane[::-1], strict=True):
                free = real_form(block_diag(gap / 2, _TURN * towards[:, None]))
                rows = rows_of([i], len(free))
                turns[np.ix_(rows, rows)] = free @ free.T
    return poles, turns


def _in_plane(poles: Poles, pair: list[int], plane: np.ndarray) -> Poles:
    """The pair with these orthonormal shapes, and only their errors out of the plane."""
    mixing = np.linalg.inv(poles.shapes[pair] @ plane.conj().T)
    across = np.eye(plane.shape[1]) - plane.T @ plane.conj()
    change = np.block([[real_form(block_diag(0.5, m * across)) for m in row] for row in mixing])
    rows = rows_of(pair, len(change) // 2)
    covariance, shapes = poles.covariance.copy(), poles.shapes.copy()
    covariance[rows] = change @ covariance[rows]
    covariance[:, rows] = covariance[:, rows] @ change.T
    shapes[pair] = mixing @ shapes[pair]
    return replace(poles, shapes=shapes, covariance=covariance)


def _nearly_real(poles: Poles, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pole's frequency, damping, real shape and imaginary shape, turned to be most real.

    Returns those values [pole, value], their joint covariance, and its blocks [pole, value, value].
    """
    count, sensors = poles.shapes.shape
    values = np.zeros((count, 2 + 2 * sensors))
    maps = np.zeros((count, 2 + 2 * sensors, 2 + 2 * sensors))
    for i, (pole, shape) in enumerate(zip(poles.values, poles.shapes, strict=True)):
        phase = pole / abs(pole)
        turn = phase ** -orders.astype(float)
        turn = turn * np.exp(-0.5j * np.angle(np.sum((turn * shape) ** 2)))
        turn /= np.linalg.norm((turn * shape).real)
        shape = turn * shape
        values[i] = [abs(pole) / (2 * np.pi), -phase.real, *shape.real, *shape.imag]
        relative = real_form(np.eye(1, 1 + sensors) / pole)
        maps[i, :2] = relative * [[values[i, 0]], [phase.imag]]
        slopes = np.column_stack([np.zeros(sensors), np.diag(turn)])
        # A shape's complex scale is arbitrary: hold its product with the real part fixed.
        maps[i, 2:] = real_form(slopes - np.outer(shape, shape.real @ slopes))
    covariance, each = transformed(poles.covariance, maps), np.arange(count)
    return values, covariance, covariance.reshape(2 * values.shape)[each, :, each]


def _damping_fixed(damping: np.ndarray, damping_sd: np.ndarray) -> np.ndarray:
    return damping_sd <= _MOST_DAMPING_SD * damping


def _lone(poles: Poles) -> np.ndarray:
    """Flags on the poles that have no likely mode nearby."""
    gaps = abs(poles.values.imag[:, None] - poles.values.imag)
    near = gaps < -_LONE * (poles.values.real[:, None] + poles.values.real)
    np.fill_diagonal(near, False)
    return ~np.any(near & poles.clear, axis=1)


def _doubt(
    values: np.ndarray, covariance: np.ndarray, strong: bool, most_shape_sd: float = _MOST_SHAPE_SD
) -> PeakFault:
    """Why one pole's values, as `_nearly_real` gives them, are not those of a mode."""
    sensors = len(values) // 2 - 1
    variances = np.diag(covariance)
    if values[1] > MOST_DAMPING:
        return PeakFault.OVERDAMPED
    if not (strong or _damping_fixed(values[1], np.sqrt(variances[1]))):
        return PeakFault.UNFIXED
    if variances[2 : 2 + sensors].sum() > most_shape_sd**2:
        return PeakFault.LOOSE
    if np.linalg.norm(values[2 + sensors :]) > _MOST_IMAGINARY:
        return PeakFault.COMPLEX
    return PeakFault.NONE


def _absorb_splits(
    values: np.ndarray, heights: np.ndarray, faults: list[PeakFault]
) -> tuple[np.ndarray, list[str]]:
    """Take the lesser of two overlapping poles of one shape as part of the greater.

    A frequency that wanders with amplitude or temperature is fitted as such a pair. Returns the
    shift of each frequency by its parts, and every pole's reason to be dropped, if it has one.
    """
    shapes = values[:, 2 : 1 + values.shape[1] // 2]
    widths, shifts = abs(values[:, 0] * values[:, 1]), np.zeros(len(values))
    gaps, areas = values[:, 0] - values[:, 0, None], heights * widths
    overlaps, likeness = abs(gaps) / (widths[:, None] + widths), (shapes @ shapes.T) ** 2
    low = (heights < _LOW_HEIGHT) & (overlaps < _LOW_GAP)
    thin = (widths < _THIN_WIDTH * widths[:, None]) & (overlaps < _THIN_GAP)
    split = (likeness > _SPLIT_LIKENESS) & (overlaps < _SPLIT_GAP)
    split |= (likeness > _SLIGHT_LIKENESS) & (low | thin)
    split &= np.array([fault is not PeakFault.WEAK for fault in faults], bool)
    reasons: list[str] = list(faults)
    for i in np.argsort(-areas):
        if reasons[i]:
            continue
        for j in np.flatnonzero(split[i] & (areas < areas[i])):
            reasons[j] = reasons[j] or f"part of the mode at {values[i, 0]:.4g} Hz"
            pull = gaps[i, j] * areas[j] / (areas[i] + areas[j])
            shifts[i] += np.clip(pull, -widths[i], widths[i])
    return shifts, reasons


def _second_order(values: np.ndarray, own: np.ndarray, index: int, clear: np.ndarray) -> np.ndarray:
    """Covariance that a linear analysis misses: a neighbour leaks in with errors of its own."""
    leaks = np.trace(own[:, 2:, 2:], axis1=1, axis2=2)
    poles = values[:, 0] * (1 + 1j * values[:, 1])
    near = clear & (abs(poles.real - poles[index].real) < poles.imag + poles[index].imag)
    near[index] = False
    sensors = values.shape[1] // 2 - 1
    shape, extra = values[index, 2 : 2 + sensors], np.zeros_like(own[index])
    across = np.kron(np.eye(2), np.eye(sensors) - np.outer(shape, shape))
    for j in np.flatnonzero(near):
        both = leaks[index] / 2 / max(1, leaks[j])
        extra[2:, 2:] += both * across @ own[j, 2:, 2:] @ across
        extra[0, 0] += (
            both * leaks[j] / 2 * min(abs(poles[j] - poles[index]), poles[index].imag) ** 2
        )
    return extra


def _complexity(values: np.ndarray, covariance: np.ndarray) -> float:
    """The variance per sensor that explains a shape's imaginary part, where chance does not."""
    sensors = len(values) // 2 - 1
    if sensors == 1:
        return 0.0
    variances, axes = np.linalg.eigh(covariance[-sensors:, -sensors:])
    squares, variances = (values[-sensors:] @ axes[:, 1:]) ** 2, variances[1:].clip(_LEAST_VARIANCE)
    if np.sum(squares / variances) < chdtri(sensors - 1, _CHANCE):
        return 0.0
    misfits = np.sum(squares / (variances + _TRIAL_VARIANCES[:, None]), axis=1)
    return float(_TRIAL_VARIANCES[np.argmax(misfits < sensors - 1)])


def _given_real(values: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Condition on the imaginary parts being zero, which sharpens close modes most."""
    count, size = values.shape
    sensors = size // 2 - 1
    hidden = np.tile(np.arange(size) >= 2 + sensors, count)
    imaginary = covariance[np.ix_(hidden, hidden)]
    # Each imaginary part is singular along its real one; filling that in changes nothing else.
    level = np.diag(imaginary).reshape(count, sensors).mean(1) + _LEAST_VARIANCE
    along = values[:, 2 : 2 + sensors, None] * values[:, None, 2 : 2 + sensors]
    if count:
        imaginary = imaginary + block_diag(*(level[:, None, None] * along))
    cross = covariance[np.ix_(hidden, ~hidden)]
    gain = np.linalg.solve(imaginary, cross).T
    mean = values.ravel()[~hidden] - gain @ values.ravel()[hidden]
    return mean.reshape(count, 2 + sensors), covariance[np.ix_(~hidden, ~hidden)] - gain @ cross

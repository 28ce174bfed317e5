"""Roving setups merged into one set of modes, through the reference sensors that they share.

Each setup's shapes have a scale of their own. The setups are taken in one at a time, by least
squares on the condition that each shape agrees at the references, with that scale free. The step
is linear in both sets of values, which carries their joint covariance through it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from kingpost.errors import InputError
from kingpost.vibration.modes import Dropped, IdentifiedModes
from kingpost.vibration.poles import TINY, transformed, unit_shapes
from kingpost.vibration.references import (
    log_variances,
    partners_in,
    reconciled,
    rough_scale,
    sensor_sizes,
)
from kingpost.words import listed

# Of log frequency, by judgement. Setups that fix a frequency better than this weigh alike.
_USUAL_DRIFT = 0.002


@dataclass(frozen=True)
class _Merger:
    """The setups so far. `index` [mode, setup] gives each setup's own number of a mode, or -1.

    Frequencies are means, with `weights` as the sum of their setups' weights.
    """

    modes: IdentifiedModes
    index: np.ndarray
    weights: np.ndarray


def linking_order(held: np.ndarray) -> list[int]:
    """The setups that references link to the first, each sharing most with those before it.

    `held` [setup, sensor] flags the sensors of each setup.
    """
    order = [0]
    while True:
        shared = np.sum(held & held[order].any(axis=0), axis=1)
        shared[order] = 0
        if not shared.any():
            return order
        order.append(int(shared.argmax()))


def setup_names(count: int) -> list[str]:
    """What to call setups that have no names of their own."""
    return [f"setup {number + 1}" for number in range(count)]


def merged(
    setups: Sequence[IdentifiedModes], names: Sequence[str] | None = None
) -> IdentifiedModes:
    """One set of modes from setups over the same list of sensors, with NaN where each had none.

    A shape keeps NaN at the sensors of a setup that missed the mode, or whose references hardly
    move in it. The notes say where, calling the setups by `names`.
    """
    if len(setups) == 1:
        return setups[0]
    names = names or setup_names(len(setups))
    held = np.array([np.isfinite(setup.shapes).any(axis=0) for setup in setups])
    order = linking_order(held)
    if apart := [name for at, name in enumerate(names) if at not in order]:
        raise InputError(
            f"No working sensor links {listed(apart)} to {names[0]}",
            remedy="Roving setups need reference sensors that keep their places and their names",
        )
    sizes = sensor_sizes(setups)
    merger = _Merger(setups[0].select([]), np.zeros((0, len(setups)), int), np.zeros(0))
    for number in order:
        merger = _with_setup(merger, setups[number], number, sizes)
    modes = _normalised(_with_scatter(merger, setups))
    return _described(modes, merger.index, setups, names, held)


def _with_setup(merger: _Merger, setup: IdentifiedModes, number: int, sizes: np.ndarray) -> _Merger:
    """The merger with one more setup: paired, scaled, reconciled, then blended in."""
    known = merger.modes
    partners = partners_in(known, setup, sizes)
    scales = np.full(len(setup), np.nan)
    for j in np.flatnonzero(partners >= 0).tolist():
        scales[j] = rough_scale(known, partners[j], setup, j, sizes)
    linked = np.isfinite(scales)
    links = [(int(partners[j]), len(known) + j) for j in np.flatnonzero(linked).tolist()]
    both = reconciled(_stacked(known, setup, np.where(linked, scales, 1)), links, sizes)

    places, new = partners.copy(), partners < 0
    places[new] = len(known) + np.arange(new.sum())
    index = np.pad(merger.index, ((0, new.sum()), (0, 0)), constant_values=-1)
    index[places, number] = np.arange(len(setup))
    weights, own = np.pad(merger.weights, (0, new.sum())), _weights(setup)
    weights[places] += own
    # The share that each of the setup's values has in the mode it joins; the rest is the known's.
    shares = np.zeros(setup.values.shape)
    earlier = np.pad(known.values, ((0, new.sum()), (0, 0)), constant_values=np.nan)
    unknown = np.isnan(earlier[places])
    shares[:, 0] = np.where(
        unknown[:, 0], 1, np.isfinite(setup.frequencies) * own / weights[places]
    )
    # Shapes that cannot be brought to one scale cannot be joined, so the fuller one stands.
    fuller = np.isfinite(setup.shapes).sum(axis=1) > np.sum(~unknown[:, 1:], axis=1)
    shares[:, 1:] = np.where(linked[:, None], unknown[:, 1:], fuller[:, None])
    return _Merger(_blended(both, len(index), places, shares), index, weights)


def _weights(setup: IdentifiedModes) -> np.ndarray:
    return 1 / (log_variances(setup) + _USUAL_DRIFT**2)


def _bare(values: np.ndarray, covariance: np.ndarray) -> IdentifiedModes:
    """Modes with only frequencies and shapes, from values [mode, 1 + sensor]."""
    unknown = np.full(len(values), np.nan)
    return IdentifiedModes(values[:, 0], unknown, unknown, values[:, 1:], covariance)


def _stacked(known: IdentifiedModes, setup: IdentifiedModes, scales: np.ndarray) -> IdentifiedModes:
    """The known modes, then the setup's with their shapes scaled."""
    factors = np.ones(setup.values.shape)
    factors[:, 1:] = scales[:, None]
    covariance = block_diag(known.covariance, setup.covariance * np.outer(factors, factors))
    return _bare(np.vstack([known.values, setup.values * factors]), covariance)


def _blended(
    both: IdentifiedModes, count: int, places: np.ndarray, shares: np.ndarray
) -> IdentifiedModes:
    """`count` modes, in which the last of `both` have these `shares` of those at `places`."""
    size, earlier = shares.shape[1], len(both) - len(places)
    kept = np.ones((count, size))
    kept[places] -= shares
    cells = np.arange(count * size).reshape(count, size)
    rows = np.r_[cells[:earlier].ravel(), cells[places].ravel()]
    entries = np.r_[kept[:earlier].ravel(), shares.ravel()]
    blend = sparse.csr_array((entries, (rows, np.arange(len(rows)))), (count * size, len(rows)))
    values = both.values.ravel()
    values = np.where(blend @ np.isfinite(values) > 0, blend @ np.nan_to_num(values), np.nan)
    return _bare(values.reshape(count, size), blend @ (blend @ both.covariance).T)


def _by_setup(index: np.ndarray, values: Sequence[np.ndarray]) -> np.ma.MaskedArray:
    """[mode, setup], from each setup's values for its own modes."""
    columns = [np.append(each, np.nan)[at] for each, at in zip(values, index.T, strict=True)]
    return np.ma.masked_invalid(np.transpose(columns))


def _with_scatter(merger: _Merger, setups: Sequence[IdentifiedModes]) -> IdentifiedModes:
    """With frequencies that are as unsure as the setups differ, and stand for the same mean state.

    A mode that some setups missed is moved by what the other modes did in those setups.
    """
    modes, index = merger.modes, merger.index
    found = _by_setup(index, [setup.frequencies for setup in setups])
    departures = found / modes.frequencies[:, None] - 1
    shares = _by_setup(index, [_weights(setup) for setup in setups]) / merger.weights[:, None]
    counts = departures.count(axis=1)
    common = np.ma.median(departures[counts == len(setups)], axis=0).filled(0)
    missed = np.where(counts < len(setups), np.sum(shares * common, axis=1).filled(0), 0)

    # Taking the scatter as it lies keeps a drift that all modes share common to them.
    scatter = (shares * departures).filled(0) * np.sqrt(counts / (counts - 1).clip(1))[:, None]
    seen = np.sum(scatter**2, axis=1) + TINY
    beyond = np.sqrt((1 - log_variances(modes) / seen).clip(0))
    excess = scatter * (beyond * np.nan_to_num(modes.frequencies))[:, None]
    covariance, size = modes.covariance.copy(), modes.values.shape[1]
    covariance[::size, ::size] += excess @ excess.T
    return replace(modes, frequencies=modes.frequencies / (1 + missed), covariance=covariance)


def _normalised(modes: IdentifiedModes) -> IdentifiedModes:
    known = np.isfinite(modes.shapes)
    # A mode without a shape is given one for the sake of the arithmetic.
    filled = np.where(known, modes.shapes, ~known.any(axis=1, keepdims=True))
    largest = np.take_along_axis(filled, abs(filled).argmax(axis=1)[:, None], axis=1)
    shapes, maps = unit_shapes(filled, np.sign(largest))
    maps[:, 1:] *= known[:, :, None]
    covariance = transformed(modes.covariance, maps)
    return replace(modes, shapes=np.where(known, shapes, np.nan), covariance=covariance)


def _damping(index: np.ndarray, setups: Sequence[IdentifiedModes]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and its deviation, if at least half the setups with the mode fixed its damping."""
    ratios = _by_setup(index, [setup.damping for setup in setups])
    stated = _by_setup(index, [setup.damping_sd for setup in setups])
    counts = ratios.count(axis=1)
    scatter = ratios.var(axis=1).filled(0) * counts / (counts - 1).clip(1)
    variances = np.maximum(np.mean(stated**2, axis=1).filled(np.nan), scatter) / counts.clip(1)
    fixed = 2 * counts >= np.sum(index >= 0, axis=1)
    means = ratios.mean(axis=1).filled(np.nan)
    return np.where(fixed, means, np.nan), np.where(fixed, np.sqrt(variances), np.nan)


def _described(
    modes: IdentifiedModes,
    index: np.ndarray,
    setups: Sequence[IdentifiedModes],
    names: Sequence[str],
    held: np.ndarray,
) -> IdentifiedModes:
    """The modes in order, less any that only one of several setups saw, with what they lack."""
    damping, damping_sd = _damping(index, setups)
    signals = [
        np.full(len(setup), np.nan) if setup.signal_to_noise is None else setup.signal_to_noise
        for setup in setups
    ]
    bands = np.array([setup.band for setup in setups if setup.band])
    lone = (np.sum(index >= 0, axis=1) == 1) & (len(setups) > 2)
    dropped = [
        Dropped(float(modes.frequencies[i]), f"found only in {names[index[i].argmax()]}")
        for i in np.flatnonzero(lone)
    ]
    kept = [i for i in np.argsort(modes.frequencies, kind="stable").tolist() if not lone[i]]
    notes = [f"A peak at {each.frequency:.4g} Hz is left out as {each.reason}." for each in dropped]
    for number, i in enumerate(kept, 1):
        if np.isfinite(modes.shapes[i]).any():
            lacking = np.any(held & np.isnan(modes.shapes[i]), axis=1)
            notes += _gaps(number, lacking, index[i] >= 0, names)
    return replace(
        modes,
        damping=damping,
        damping_sd=damping_sd,
        signal_to_noise=np.ma.median(_by_setup(index, signals), axis=1).filled(np.nan),
        band=(float(bands.min()), float(bands.max())) if len(bands) else None,
        dropped=tuple(dropped),
        notes=tuple(notes),
    ).select(kept)


def _gaps(number: int, lacking: np.ndarray, found: np.ndarray, names: Sequence[str]) -> list[str]:
    causes = {
        "it was not found there": lacking & ~found,
        "the references do not fix its scale": lacking & found,
    }
    return [
        f"Mode {number} has no shape at the roving sensors of "
        f"{listed(np.compress(flags, names), most=3)}: {cause}."
        for cause, flags in causes.items()
        if flags.any()
    ]

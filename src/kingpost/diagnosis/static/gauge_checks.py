"""Each gauge's zero and drift, and the slips of gauges that would pass for damage."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kingpost.diagnosis.static.runs import MANY_READINGS, LoadRun
from kingpost.words import listed

TINY = np.finfo(float).tiny
_LOADED_WEIGHT = 0.1  # of a reading under load, beside an unloaded one, in finding the zero
_ALIKE = 0.85  # the correlation with the computed line from which a slip is believed
_SIGNED = 0.4  # the size of a gauge's ratio from which its sign is believed
_UNIT_STEP, _NEAR_A_STEP = 1000.0, 2.5  # a ratio within this factor of a power of that is a unit
_NEIGHBOURS, _SPIKE = 5, 10  # readings around one; its gap from them, in usual steps, as a spike
# Two gauges are exchanged if each has this correlation with the other's line, and its own line
# leaves this many times as much of its variance over, and at least this share.
_EXCHANGED, _FAR_WORSE, _ASTRAY = 0.95, 5.0, 0.02
# A reading is stuck if it stays the same for so many rows, while the computed line moves by this
# share of its range and by so many of the gauge's smallest steps.
_STUCK_ROWS, _STUCK_SHARE, _STUCK_STEPS = 5, 0.1, 5
_SILENT, _WELL_LOADED = 0.05, 0.2  # of its computed line; and that, of a typical gauge's
# What stays after unloading counts from this share of the peak, and so many standard errors. By
# judgement: a sound structure's gauges creep and its bearings stick by less.
_PERMANENT, _PLAIN_SET = 0.1, 4.0
# The drift is carried across the passage from its two short ends, which a slow wander tilts. One of
# half the noise makes the step's error so many times that from the noise alone.
_WANDER = 2.0


def free_zero(run: LoadRun) -> tuple[bool, bool]:
    """Whether a run can show its gauges' zeros, and their drift. If not, it is taken as zeroed."""
    loaded = run.is_loaded
    if len(loaded) >= MANY_READINGS:
        return True, True
    return bool((~loaded).any()), not (loaded[0] or loaded[-1])


def ratios(measured: np.ndarray, computed: np.ndarray) -> np.ndarray:
    """[gauge]: measured over computed [reading, gauge], by least squares; NaN with no reading."""
    computed = np.where(np.isfinite(measured), computed, 0)
    squares = np.sum(computed**2, axis=0)
    return np.nansum(measured * computed, axis=0) / np.where(squares > 0, squares, np.nan)


def typical_peaks(peaks: np.ndarray, si_units: Sequence[str]) -> np.ndarray:
    """[gauge]: the upper quartile of the peaks of the gauges that measure the same quantity."""
    kinds = np.array(si_units)
    return np.array([np.quantile(peaks[kinds == kind], 0.75) for kind in kinds])


def checked(
    run: LoadRun, computed: np.ndarray, names: Sequence[str], si_units: Sequence[str]
) -> LoadRun:
    """The run without its zeros and drift, with slips undone and dead gauges left out.

    `computed` [reading, gauge] is what the drawings give.
    """
    run = replace(run, readings=_without_spikes(run.readings, computed))
    run = _without_stuck_readings(_in_own_columns(run, computed, names, si_units), computed, names)
    readings = run.readings - _zero_lines(run, computed)
    absent = np.isnan(readings).all(axis=0)
    peaks = np.abs(computed).max(axis=0)
    loaded = peaks > _WELL_LOADED * typical_peaks(peaks, si_units)
    ratio = np.nan_to_num(ratios(readings, computed))
    computed = np.where(np.isfinite(readings), computed, 0)
    sizes = np.sqrt(np.nansum(readings**2, axis=0) / (np.sum(computed**2, axis=0) + TINY))
    alike = np.abs(ratio) > _ALIKE * sizes
    steps = _UNIT_STEP ** np.round(np.log(np.abs(ratio) + TINY) / np.log(_UNIT_STEP))
    slipped = alike & (np.abs(np.log(np.abs(ratio) / steps + TINY)) < np.log(_NEAR_A_STEP))
    steps = _shared_by_weak(np.where(slipped & loaded, steps, 1.0), loaded, run.units, si_units)
    ratio, sizes = ratio / steps, sizes / steps
    signed = alike & loaded & (np.abs(ratio) > _SIGNED)
    reverse = signed & (ratio < 0)
    frozen = (np.fmax.reduce(run.readings) == np.fmin.reduce(run.readings)) & (len(readings) > 1)
    silent = np.abs(ratio) < _SILENT * min(np.max(np.abs(ratio[loaded]), initial=0), 1)
    dead = ~absent & loaded & (frozen | silent)
    readings = np.where(dead, np.nan, readings / steps * np.where(reverse, -1, 1))
    notes = _notes(np.array(names), absent, dead, reverse & ~dead, np.where(dead, 1, steps))
    notes = [*run.notes, *(f"{run.name}: {note}" for note in notes)]
    quiet = tuple(np.flatnonzero(dead & ~frozen).tolist())
    residuals = {
        gauge: share
        for gauge in np.flatnonzero(loaded & ~dead & ~absent).tolist()
        if (share := _residual(run, gauge))
    }
    return replace(
        run,
        readings=readings,
        noise=run.noise / steps,
        silent=quiet,
        signs={gauge: int(np.sign(ratio[gauge])) for gauge in np.flatnonzero(signed).tolist()},
        residuals=residuals,
        notes=tuple(notes),
    )


def _residual(run: LoadRun, gauge: int) -> float:
    """The share of a gauge's peak that stays once the load is gone; zero unless that is plain.

    It is negative if it is against the load.
    Drift is allowed for as far as the readings before and after the load show it.
    """
    known = np.isfinite(run.readings[:, gauge])
    readings, phases, loaded = run.readings[known, gauge], run.phases[known], run.is_loaded[known]
    before, after = np.cumsum(loaded) == 0, np.cumsum(loaded[::-1])[::-1] == 0
    if not (loaded.any() and before.any() and after.any()):
        return 0.0
    if (idle := before | after).sum() < MANY_READINGS:
        step, error = readings[-1] - readings[before][-1], np.sqrt(2) * run.noise[gauge]
        drift = np.full(len(readings), readings[before][-1])
    else:
        design = np.column_stack([np.ones(len(phases)), phases, after])
        inverse = np.linalg.pinv(design[idle])
        terms = inverse @ readings[idle]
        scatter = np.std(readings[idle] - design[idle] @ terms, ddof=len(terms))
        # A drift that wanders must not make a step of a gauge that came back.
        step = min(terms[2], readings[after].mean() - readings[before].mean(), key=abs)
        error, drift = _WANDER * scatter * np.linalg.norm(inverse[2]), design[:, :2] @ terms[:2]
    peak = max((readings - drift)[loaded], key=abs)
    is_plain = abs(step) > _PERMANENT * abs(peak) > 0 and abs(step) > _PLAIN_SET * error
    return float(step / peak) if is_plain else 0.0


def _without_spikes(readings: np.ndarray, computed: np.ndarray) -> np.ndarray:
    """NaN for single readings of a passage that lie far from their neighbours."""
    if len(readings) < MANY_READINGS:
        return readings
    table = pd.DataFrame(readings)
    around = table.rolling(_NEIGHBOURS, center=True, min_periods=1).median()
    gaps = (table - around).abs()
    # Coarse samples of a sharp line stray too, but no further than the whole line is high.
    far = np.maximum(around.max() - around.min(), _SPIKE * table.diff().abs().median())
    return table.mask(gaps > np.maximum(far, np.ptp(computed, axis=0))).to_numpy()


def _in_own_columns(
    run: LoadRun, computed: np.ndarray, names: Sequence[str], si_units: Sequence[str]
) -> LoadRun:
    """With two columns changed back, if each follows the other's line and neither its own."""
    known = np.isfinite(run.readings).any(axis=1, keepdims=True)
    measured, lines = (
        each / (np.linalg.norm(each, axis=0) + TINY)
        for each in (np.nan_to_num(run.readings - _zero_lines(run, computed)), computed * known)
    )
    alike, kinds = measured.T @ lines, np.array(si_units)
    left = 1 - alike**2
    follows = (alike > _EXCHANGED) & (left.diagonal()[:, None] > (_FAR_WORSE * left).clip(_ASTRAY))
    order, notes = np.arange(len(kinds)), list(run.notes)
    for one, other in np.argwhere(np.triu(follows & follows.T & (kinds[:, None] == kinds))):
        if order[one] == one and order[other] == other:
            order[[one, other]] = other, one
            notes.append(
                f"{run.name}: took the columns of {names[one]} and {names[other]} as exchanged, "
                "since each follows the other's line; check this."
            )
    return replace(run, readings=run.readings[:, order], notes=tuple(notes))


def _without_stuck_readings(run: LoadRun, computed: np.ndarray, names: Sequence[str]) -> LoadRun:
    """NaN where a gauge of a passage holds one value for a time, as at the end of its range."""
    readings, stuck_gauges = run.readings.copy(), []
    for name, own, line in zip(names, readings.T, computed.T, strict=True):
        steps = np.abs(np.diff(own, prepend=np.nan))
        if not (steps > 0).any():
            continue
        spells = pd.Series(line).groupby(np.cumsum(steps != 0))
        moved = spells.transform("max") - spells.transform("min")
        least = max(_STUCK_SHARE * np.ptp(line), _STUCK_STEPS * steps[steps > 0].min())
        if (stuck := (spells.transform("size") >= _STUCK_ROWS) & (moved > least)).any():
            own[stuck] = np.nan
            stuck_gauges.append(name)
    if not stuck_gauges:
        return run
    note = f"{run.name}: left out the readings of {listed(stuck_gauges)} that stuck at one value."
    return replace(run, readings=readings, notes=(*run.notes, note))


def _zero_lines(run: LoadRun, computed: np.ndarray) -> np.ndarray:
    """[reading, gauge], by weighted least squares beside a multiple of the computed line."""
    terms = np.column_stack([np.ones(len(run.times)), run.phases])[:, np.array(free_zero(run))]
    weights, lines = np.where(run.is_loaded, _LOADED_WEIGHT, 1), np.zeros(computed.shape)
    for gauge, (readings, line) in enumerate(zip(run.readings.T, computed.T, strict=True)):
        known = np.isfinite(readings)
        design = np.column_stack([terms, line / (np.abs(line).max() + TINY)]) * weights[:, None]
        found = np.linalg.lstsq(design[known], (weights * readings)[known])[0]
        lines[:, gauge] = terms @ found[:-1]
    return lines


def _shared_by_weak(
    steps: np.ndarray, loaded: np.ndarray, units: Sequence[str], si_units: Sequence[str]
) -> np.ndarray:
    """A gauge that is hardly loaded cannot show its unit, and takes that of the others like it."""
    kinds, steps = np.char.add(np.array(units), np.array(si_units)), steps.copy()
    for gauge in np.flatnonzero(~loaded):
        if len(others := steps[loaded & (kinds == kinds[gauge])]):
            steps[gauge] = np.quantile(others, 0.5, method="lower")
    return steps


def _notes(
    names: np.ndarray, absent: np.ndarray, dead: np.ndarray, reverse: np.ndarray, steps: np.ndarray
) -> list[str]:
    notes = []
    if absent.any():
        notes.append(f"there are no readings of {listed(names[absent])}.")
    if dead.any():
        notes.append(
            f"left out {listed(names[dead])}, which did not respond to the load. Either the gauge "
            "is dead or its member carries nothing: check which."
        )
    if reverse.any():
        notes.append(f"took {listed(names[reverse])} as reversed, beside the model; check this.")
    for step in np.unique(steps[steps != 1]):
        notes.append(
            f"divided {listed(names[steps == step])} by {step:,.10g}, since the readings are about "
            "that many times the computed ones. State the units of the gauges and of the loads."
        )
    return notes

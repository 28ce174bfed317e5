"""A vibration record made ready for its Fourier transform, or refused with the cause."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import fft

from kingpost.errors import InputError
from kingpost.record import Record

FEWEST_SAMPLES = 512
MOST_SENSORS = 64
_MOST_VALUES = 100_000_000
_BRIDGED = 2  # gaps of up to this many samples are interpolated


def check_record(record: Record) -> tuple[np.ndarray, float]:
    """A record's values [time, channel] on an even grid, NaN where missing, and its rate in Hz."""
    values, file = record.frame.to_numpy(float), record.origin
    check_size(len(values), values.shape[1], file)
    places, step = _grid(record.seconds - record.seconds[0], file)
    if places[-1] > 4 * len(values):
        raise InputError(
            "Most of the record's span holds no readings",
            file=file,
            remedy="Give one continuous record at a time",
        )
    for name, column in zip(record.channels, values.T, strict=True):
        _check_clipping(column[np.isfinite(column)], name, file)
    even = np.full((places[-1] + 1, values.shape[1]), np.nan)
    even[places] = values
    return even, 1 / step


def check_size(samples: int, channels: int, file: str | None = None) -> None:
    needed = max(FEWEST_SAMPLES, 50 * channels)
    if channels > MOST_SENSORS or samples * channels > _MOST_VALUES:
        raise InputError(
            f"The record has {channels} channels of {samples:,} samples; modes are identified from "
            f"up to {MOST_SENSORS} channels and {_MOST_VALUES:,} values",
            file=file,
            remedy="Choose fewer channels, or a part of the record",
        )
    if samples < needed:
        raise InputError(
            f"The record is too short to give modes: it has {samples} samples clear of gaps",
            file=file,
            remedy=f"Give at least {needed}, and some hundreds of cycles of the lowest mode",
        )


def _grid(seconds: np.ndarray, file: str) -> tuple[np.ndarray, float]:
    """Each row's place on an even grid, and the step. Stamps may be rounded, and rows missing."""
    steps = np.diff(seconds)
    usual = steps[steps < 1.6 * np.median(steps)].mean()
    for places in (np.arange(len(seconds)), np.r_[0, np.cumsum(np.rint(steps / usual).clip(1))]):
        step, start = np.polyfit(places, seconds, 1)
        if abs(seconds - start - step * places).max() < 0.45 * step:
            return places.astype(int), float(step)
    raise InputError(
        f"The samples are not evenly spaced: their steps run from {steps.min():.4g} to "
        f"{steps.max():.4g} s",
        file=file,
        remedy="Give a record taken at one rate. If only its time stamps are rough, remove them "
        "and state the rate",
    )


def _check_clipping(values: np.ndarray, name: str, file: str) -> None:
    """A channel is clipped when readings pile up on its highest or lowest value."""
    for sign in (1, -1) if len(values) else ():
        signed = sign * values
        piled = np.count_nonzero(signed == signed.max())
        # A level held most of the time is rest, as a hammer's is; two levels are a binary drive.
        if piled < max(5, 2e-4 * len(values)) or piled > 0.4 * len(values):
            continue
        counts = np.unique(signed, return_counts=True)[1]
        if len(counts) > 8 and piled > 5 * counts[-4:-1].mean():
            raise InputError(
                f"The channel '{name}' is clipped: {piled:,} of its readings stand at "
                f"{sign * signed.max():g}",
                file=file,
                remedy="Leave it out, or record again with a wider range",
            )


def unstuck(values: np.ndarray) -> np.ndarray:
    """The values with NaN wherever a sensor holds one reading for long."""
    values, long = values.copy(), max(200, len(values) // 50)
    for column in values.T:
        changes = np.r_[0, np.flatnonzero(column[1:] != column[:-1]) + 1, len(column)]
        for run in np.flatnonzero(np.diff(changes) > long):
            column[changes[run] : changes[run + 1]] = np.nan
    return values


def usable(values: np.ndarray) -> np.ndarray:
    """Which channels both rise and fall, and are present for most of the time that the best is."""
    counts, steps = np.isfinite(values).sum(axis=0), np.diff(values, axis=0)
    return (counts > 0.6 * counts.max()) & (steps > 0).any(axis=0) & (steps < 0).any(axis=0)


def spikes(values: np.ndarray) -> np.ndarray:
    """Flags on lone wild samples: far outside a channel's usual range and their neighbours'."""
    flags = np.zeros(values.shape, bool)
    for channel, column in enumerate(values.T):
        sample = column[np.isfinite(column)][:: 1 + len(column) // 5000]
        centre = np.median(sample)
        distance = np.nan_to_num(abs(column - centre))
        wild = np.flatnonzero(distance > 4 * np.quantile(abs(sample - centre), 0.95))
        around = distance.take(wild[:, None] + np.r_[-8:-1, 2:9], mode="wrap")
        flags[wild, channel] = distance[wild] > 4 * around.max(axis=1)
    return flags


def spectra(values: np.ndarray, width: int) -> np.ndarray:
    """Covariances [group, channel, channel] of groups of lines, were the whole band like each."""
    lines = fft.rfft(values, axis=0)[1:]
    groups = lines[: len(lines) // width * width].reshape(-1, width, values.shape[1])
    return groups.conj().mT @ groups / (len(values) * width)


def noise_levels(values: np.ndarray) -> np.ndarray:
    """Each channel's noise: what the others do not explain, in the quieter parts of the band."""
    channels = values.shape[1]
    width = max(4 * channels, 64, len(values) // 400)
    precisions = np.linalg.inv(spectra(values, width) + np.diag(1e-12 * values.var(axis=0)))
    unexplained = width / (width - channels + 1) / precisions.diagonal(axis1=1, axis2=2).real
    return np.sqrt(np.quantile(unexplained, 0.25, axis=0))


def principal_spectra(values: np.ndarray, rate: float, resolution: float) -> pd.DataFrame:
    """By frequency, the three largest eigenvalues of the standardised channels' density (1/Hz)."""
    values = levelled(values[:, usable(values)])[0]
    width = int(np.clip(resolution * len(values) / rate, 4, len(values) // 100))
    levels = np.linalg.eigvalsh(spectra(values / values.std(axis=0), width))[:, :-4:-1]
    centres = (width * np.arange(len(levels)) + (width + 1) / 2) * rate / len(values)
    return pd.DataFrame(levels * 2 / rate, index=centres)


def levelled(values: np.ndarray) -> tuple[np.ndarray, Sequence[slice]]:
    """Values less their straight trends, short gaps bridged, and the stretches without gaps."""
    time, missing = np.arange(len(values)), np.zeros(len(values), bool)
    values = np.array(values, order="F")
    for column in values.T:
        present = np.isfinite(column)
        centred, level = time - time[present].mean(), column[present].mean()
        when = centred[present]
        column -= level + centred * (when @ (column[present] - level)) / (when @ when)
        if not present.all():
            column[~present] = np.interp(time[~present], time[present], column[present])
            for gap in _runs(~present):
                missing[gap] |= gap.stop - gap.start > _BRIDGED
    return values, _runs(~missing)


def _runs(flags: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False]))
    return [slice(*pair) for pair in edges.reshape(-1, 2)]


def window(length: int, stretches: Sequence[slice]) -> np.ndarray:
    """Ones over the stretches, falling smoothly to the zeros between them."""
    weights = np.zeros(length)
    for stretch in stretches:
        count = stretch.stop - stretch.start
        inward = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
        weights[stretch] = np.sin(np.pi / 2 * np.minimum(1, inward / max(8, count / 200))) ** 2
    return weights

"""A vibration record made ready for its Fourier transform, or refused with the cause."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import fft

from kingpost.errors import InputError
from kingpost.record import Record

# The values in this file are by judgement.

# The size of a record, and its grid.
FEWEST_SAMPLES, _FEWEST_PER_CHANNEL = 512, 50
MOST_SENSORS = 64
_MOST_VALUES = 100_000_000
_MOST_SPAN = 4  # places on the grid for each row that the record has
_LONGEST_STEP = 1.6  # over the median; a longer one spans a missing row
_MOST_JITTER = 0.45  # of a step
_BRIDGED = 2  # gaps of up to this many samples are interpolated
_TAPER_SAMPLES, _TAPERS_PER_STRETCH = 8, 200  # a taper's least length, and else its share

# Clipping: readings piled on the extreme value.
_FEWEST_PILED, _LEAST_PILED_SHARE = 5, 2e-4
_RESTING_SHARE = 0.4  # a level held for longer is rest, as a hammer's is
_FEW_LEVELS = 8  # up to so many are a drive such as a binary one
_PILE_HEIGHT, _NEXT_LEVELS = 5, 3  # the pile is this many times the mean count of the next levels

# Sensors that fail.
_STUCK_SAMPLES, _STUCK_PARTS = 200, 50  # a stuck run passes both so many samples and one such part
_LEAST_PRESENCE = 0.6  # of the fullest channel's readings
_RANGE_SAMPLES, _RANGE_QUANTILE = 5000, 0.95  # that give a channel's usual range
_SPIKE_HEIGHT = 4  # over that range, and over the neighbours
_NEIGHBOURS = np.r_[-8:-1, 2:9]  # the adjacent samples may be part of the spike

# Spectra.
_NOISE_LINES, _NOISE_LINES_PER_CHANNEL = 64, 4  # in a group, at least
_SAMPLES_PER_NOISE_LINE = 400  # so that a long record has 200 groups
_QUIET_QUANTILE = 0.25
_ROUNDING = 1e-12  # of a channel's variance
_DRAWN_LINES, _SAMPLES_PER_DRAWN_LINE = 4, 100  # a drawn group's least and greatest width
_DRAWN_CURVES = 3


def check_record(record: Record) -> tuple[np.ndarray, float]:
    """A record's values [time, channel] on an even grid, NaN where missing, and its rate in Hz."""
    values, file = record.frame.to_numpy(float), record.origin
    check_size(len(values), values.shape[1], file)
    places, step = _grid(record.seconds - record.seconds[0], file)
    if places[-1] > _MOST_SPAN * len(values):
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
    needed = max(FEWEST_SAMPLES, _FEWEST_PER_CHANNEL * channels)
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
    usual = steps[steps < _LONGEST_STEP * np.median(steps)].mean()
    for places in (np.arange(len(seconds)), np.r_[0, np.cumsum(np.rint(steps / usual).clip(1))]):
        step, start = np.polyfit(places, seconds, 1)
        if abs(seconds - start - step * places).max() < _MOST_JITTER * step:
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
    if not len(values):
        return
    fewest = max(_FEWEST_PILED, _LEAST_PILED_SHARE * len(values))
    for sign in (1, -1):
        signed = sign * values
        piled = np.count_nonzero(signed == signed.max())
        if not fewest <= piled <= _RESTING_SHARE * len(values):
            continue
        counts = np.unique(signed, return_counts=True)[1]
        next_levels = counts[:-1][-_NEXT_LEVELS:]
        if len(counts) > _FEW_LEVELS and piled > _PILE_HEIGHT * next_levels.mean():
            raise InputError(
                f"The channel '{name}' is clipped: {piled:,} of its readings stand at "
                f"{sign * signed.max():g}",
                file=file,
                remedy="Leave it out, or record again with a wider range",
            )


def unstuck(values: np.ndarray) -> np.ndarray:
    """The values with NaN wherever a sensor holds one reading for long."""
    values, long = values.copy(), max(_STUCK_SAMPLES, len(values) // _STUCK_PARTS)
    for column in values.T:
        changes = np.r_[0, np.flatnonzero(column[1:] != column[:-1]) + 1, len(column)]
        for run in np.flatnonzero(np.diff(changes) > long):
            column[changes[run] : changes[run + 1]] = np.nan
    return values


def usable(values: np.ndarray) -> np.ndarray:
    """Which channels both rise and fall, and are present for most of the time that the best is."""
    counts, steps = np.isfinite(values).sum(axis=0), np.diff(values, axis=0)
    present = counts > _LEAST_PRESENCE * counts.max()
    return present & (steps > 0).any(axis=0) & (steps < 0).any(axis=0)


def spikes(values: np.ndarray) -> np.ndarray:
    """Flags on lone wild samples: far outside a channel's usual range and their neighbours'."""
    flags = np.zeros(values.shape, bool)
    for channel, column in enumerate(values.T):
        sample = column[np.isfinite(column)][:: 1 + len(column) // _RANGE_SAMPLES]
        centre = np.median(sample)
        distance = np.nan_to_num(abs(column - centre))
        usual = np.quantile(abs(sample - centre), _RANGE_QUANTILE)
        wild = np.flatnonzero(distance > _SPIKE_HEIGHT * usual)
        around = distance.take(wild[:, None] + _NEIGHBOURS, mode="wrap")
        flags[wild, channel] = distance[wild] > _SPIKE_HEIGHT * around.max(axis=1)
    return flags


def spectra(values: np.ndarray, width: int) -> np.ndarray:
    """Cross-spectral matrices [group, channel, channel], each the mean of `width` Fourier lines.

    They are scaled so that white noise gives its covariance.
    """
    lines = fft.rfft(values, axis=0)[1:]
    groups = lines[: len(lines) // width * width].reshape(-1, width, values.shape[1])
    return groups.conj().mT @ groups / (len(values) * width)


def noise_levels(values: np.ndarray) -> np.ndarray:
    """Each channel's noise: what the others do not explain, in the quieter parts of the band."""
    channels = values.shape[1]
    width = max(
        _NOISE_LINES_PER_CHANNEL * channels, _NOISE_LINES, len(values) // _SAMPLES_PER_NOISE_LINE
    )
    precisions = np.linalg.inv(spectra(values, width) + np.diag(_ROUNDING * values.var(axis=0)))
    unexplained = width / (width - channels + 1) / precisions.diagonal(axis1=1, axis2=2).real
    return np.sqrt(np.quantile(unexplained, _QUIET_QUANTILE, axis=0))


def principal_spectra(values: np.ndarray, rate: float, resolution: float) -> pd.DataFrame:
    """By frequency, the three largest eigenvalues of the standardised channels' density (1/Hz)."""
    values = detrended(values[:, usable(values)])[0]
    widest = len(values) // _SAMPLES_PER_DRAWN_LINE
    width = int(np.clip(resolution * len(values) / rate, _DRAWN_LINES, widest))
    levels = np.linalg.eigvalsh(spectra(values / values.std(axis=0), width))
    levels = levels[:, ::-1][:, :_DRAWN_CURVES]
    centres = (width * np.arange(len(levels)) + (width + 1) / 2) * rate / len(values)
    return pd.DataFrame(levels * 2 / rate, index=centres)


def detrended(values: np.ndarray) -> tuple[np.ndarray, Sequence[slice]]:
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
        taper = max(_TAPER_SAMPLES, count / _TAPERS_PER_STRETCH)
        weights[stretch] = np.sin(np.pi / 2 * np.minimum(1, inward / taper)) ** 2
    return weights

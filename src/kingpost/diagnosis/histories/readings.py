"""The readings that a model's time histories are held against, and whether they bear it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from kingpost.diagnosis.study import Study
from kingpost.inference import Noise, read_marginal
from kingpost.record import Record

MOST_READINGS = 2_000_000
FEWEST_READINGS = 4
QUIETEST = 1e-8
"""The least noise variance, as a share of the signal's. Below it one would be fitting rounding."""
CHANCE = 1e-6
"""How rarely noise alone may fail a test of fit."""
# By judgement: how large a departure must be to mislead, as a ratio to what noise would give.
_TOO_NOISY, _WORSE_THAN_REST, _FOLLOWS_RESPONSE = 1.5, 1.2, 1.5
_LAGS, _PATTERN = 20, 0.5  # the autocorrelations tested, and their summed squares in a pattern
_LAGS_PER_SHAPE = 8  # 2 if they were independent; more makes the test less ready to fail
_LOUDEST = 100  # the most noise variance, as a share of the signal's
_LEAST_RANGE = 10  # the ratio of a stated variance's bounds that raising the lower one leaves


@dataclass(frozen=True)
class Readings:
    """`values` is [channel, time] over all records, NaN where missing. `noise` has one group for
    each channel, or a single group for them all."""

    units: Mapping[str, str]
    seconds: np.ndarray
    values: np.ndarray
    noise: Noise


def records_of(study: Study) -> list[Record]:
    if not study.keys.data:
        raise study.error("The key 'data' is missing", remedy='Add: data = "record.csv"')
    return [study.read(each) for each in study.keys.data]


def readings_of(
    study: Study, records: Sequence[Record], units: Mapping[str, str], known: Mapping[str, float]
) -> Readings:
    """Of the channels in `units`. `known` has the noise deviations that the study states."""
    values = np.hstack([record.frame[list(units)].to_numpy().T for record in records])
    if values.size > MOST_READINGS:
        problem = f"Time histories take up to {MOST_READINGS:,} readings, not {values.size:,}"
        raise study.error(problem, "data", "Use a shorter record or fewer channels")
    counts = np.isfinite(values).sum(axis=1)
    for name, count, channel in zip(units, counts, values, strict=True):
        if count < FEWEST_READINGS or np.nanmin(channel) == np.nanmax(channel):
            problem = f"'{name}' has too few readings, or they never change"
            raise study.error(problem, "data", "Leave that channel out")
    seconds = [record.seconds - record.seconds[0] for record in records]
    starts = np.cumsum([0, *(each[-1] + each[-1] / len(each) for each in seconds)])
    stated = study.keys.likelihood.variance if study.keys.likelihood else None
    power = np.nanmean(values**2, axis=1)
    if stated is None:
        # From the data's scale alone, so that every class has the same prior.
        fixed = np.array([known.get(name, np.nan) for name in units]) ** 2
        low, high = (
            np.where(np.isnan(fixed), share * power, fixed) for share in (QUIETEST, _LOUDEST)
        )
        noise = Noise(counts, low, high)
    elif known or len(set(units.values()) - {""}) > 1:
        problem = "One variance cannot serve sensors of different units, or with their own 'noise'"
        raise study.error(problem, "likelihood.variance", "Remove it, and each sensor gets its own")
    else:
        noise = _shared_noise(study, stated, counts.sum(keepdims=True), QUIETEST * power.mean())
    return Readings(units, np.concatenate(list(map(np.add, seconds, starts))), values, noise)


def _shared_noise(study: Study, stated: dict | float, counts: np.ndarray, floor: float) -> Noise:
    family, bounds = "fixed", [stated, stated]
    if isinstance(stated, dict):
        read_marginal(stated, "likelihood.variance", study.file)
        ((family, bounds),) = ((name.lower(), value) for name, value in stated.items())
    low, high = np.array(bounds, float)[:, None]
    if family not in ("fixed", "uniform", "loguniform") or low < 0 or high <= 0:
        remedy = (
            "Give a number above zero, or a uniform or loguniform prior that starts at or above it"
        )
        raise study.error(f"The variance cannot be {stated}", "likelihood.variance", remedy)
    return Noise(
        counts, np.maximum(low, np.minimum(floor, high / _LEAST_RANGE)), high, family == "uniform"
    )


def misfit(readings: Readings, residuals: np.ndarray) -> str | None:
    """Why these residuals [channel, time] are not the independent noise that was assumed.

    Each test asks for a departure that is both beyond chance and large enough to mislead, since
    a long enough record fails any test of chance alone.
    """
    noise, measured = readings.noise, np.nan_to_num(readings.values)
    sums, power = np.vecdot(residuals, residuals), np.vecdot(measured, measured)
    if (sums < QUIETEST * power).all():
        return None  # Noise-free data, whose residuals are rounding.
    pooled = sums.reshape(len(noise.counts), -1).sum(axis=1) / noise.counts / noise.high
    if _beyond(pooled, noise.counts / 2, _TOO_NOISY).any():
        return f"the residuals' variance is {pooled.max():.3g} times the largest that was allowed"
    counts = np.isfinite(readings.values).sum(axis=1)
    for name, share, count in zip(readings.units, sums / power, counts, strict=True):
        if _beyond(share, count / 2, _WORSE_THAN_REST):
            return f"at '{name}' the model does worse than no motion at all"
    lengths = np.sqrt(sums)[:, None] + 1e-300
    errors, signal = np.fft.rfft(np.array([residuals, measured - residuals]) / lengths)
    # A wrong model errs at the frequencies and in the shapes at which it responds; noise does not.
    strength = (np.abs(signal) ** 2).sum(axis=0) + 1e-150
    weights = strength / (strength + 3 * len(signal))
    aligned = weights @ (np.abs(np.vecdot(signal.T, errors.T)) ** 2 / strength) / weights.sum()
    if _beyond(aligned, weights.sum() ** 2 / (weights @ weights), _FOLLOWS_RESPONSE):
        return f"the residuals follow the response, with {aligned:.1f} times the power of noise"
    autocorrelations = np.fft.irfft(np.abs(errors) ** 2, residuals.shape[1])
    lags = autocorrelations[:, 1 : 1 + min(_LAGS, counts.min() // 4)]
    for name, row, count in zip(readings.units, lags, counts, strict=True):
        if row @ row > _PATTERN and _beyond(count * np.mean(row**2), len(row) / _LAGS_PER_SHAPE, 1):
            return f"the residuals at '{name}' follow a pattern in time"
    return None


def _beyond(ratio: np.ndarray, shape: np.ndarray | float, least: float) -> np.ndarray:
    """Whether a ratio exceeds `least`, and what a gamma variable of mean 1 would by chance."""
    return (ratio > least) & (gammaincc(shape, shape * ratio) < CHANCE)

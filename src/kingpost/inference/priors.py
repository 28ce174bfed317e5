"""Priors, and the coordinates in which the sampler moves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from kingpost.errors import InputError, nearest

Function = Callable[[np.ndarray], np.ndarray]

# A joint prior's gradient is a forward difference. Both values are by judgement.
_DIFFERENCE_STEP = 1e-6  # in deviations of the prior
_SCALING_DRAWS = 100  # that measure those deviations


@dataclass(frozen=True)
class Marginal:
    """One unknown: its value at a standard normal score, and its log density at a value."""

    value: Function
    log_density: Function
    discrete: bool = False


@dataclass(frozen=True)
class Prior:
    """A density over points (one a row), which `values` turns into the user's parameters.

    `slopes` is the derivative of each value by its own coordinate. The points of a `standardised`
    prior are normal scores. `discrete` numbers the parameters that take only separate values.
    """

    names: tuple[str, ...]
    draw: Callable[[np.random.Generator, int], np.ndarray]
    log_density: Function
    gradient: Function
    values: Function = np.asarray
    slopes: Function = np.ones_like
    standardised: bool = False
    discrete: tuple[int, ...] = ()


def read_prior(description: Any, standardised: bool = True) -> Prior:
    """A prior from one distribution, a list of them or a table of them by name.

    Standardised points are normal scores, which have no bounds and no heavy tails to stall on.
    """
    if hasattr(description, "rvs") and not hasattr(description, "ppf"):
        return _joint(description)
    if not isinstance(description, Mapping) or _is_family(description):
        listed = description if isinstance(description, list | tuple) else [description]
        description = {f"x{number}": each for number, each in enumerate(listed)}
    if not description:
        raise InputError("The prior has no parameters", remedy=_EXAMPLE)
    marginals = [read_marginal(each, str(name)) for name, each in description.items()]
    return _independent(tuple(map(str, description)), marginals, standardised)


def read_marginal(description: Any, place: str, file: Any = None) -> Marginal:
    """From a table such as `{uniform = [0, 1]}`, or from a distribution of SciPy."""
    if isinstance(description, Marginal):
        return description
    if hasattr(description, "ppf"):
        if hasattr(description, "logpdf"):
            return _by_quantiles(description.ppf, description.isf, description.logpdf)
        marginal = _by_quantiles(description.ppf, description.isf, description.logpmf)
        return replace(marginal, discrete=True)
    if hasattr(description, "icdf"):
        marginal = _by_quantiles(description.icdf, description.iccdf, description.logpdf)
        # SciPy gives a discrete variable an infinite density at each of its values.
        return replace(marginal, discrete=bool(np.isposinf(description.pdf(description.median()))))
    if not isinstance(description, Mapping) or len(description) != 1:
        problem = f"{description!r:.60} is not a prior"
        raise InputError(problem, file=file, place=place, remedy=_EXAMPLE)
    ((name, numbers),) = description.items()
    if str(name).lower() not in _FAMILIES:
        remedy = nearest(name, _FAMILIES)
        raise InputError(f"There is no prior '{name}'", file=file, place=place, remedy=remedy)
    build, valid, form = _FAMILIES[name.lower()]
    try:
        first, second = np.asarray(numbers, float).reshape(2)
    except (TypeError, ValueError):
        first = second = np.nan
    if not (np.isfinite([first, second]).all() and valid(first, second)):
        problem = f"The {name} prior cannot be {numbers!r:.60}"
        raise InputError(problem, file=file, place=place, remedy=f"Give {form}")
    return build(first, second)


def _uniform(low: float, high: float) -> Marginal:
    inside = np.nextafter(low, high), np.nextafter(high, low)  # A model may fail at a bound.
    return Marginal(
        lambda score: np.clip(low + (high - low) * ndtr(score), *inside),
        lambda value: np.where((low <= value) & (value <= high), -np.log(high - low), -np.inf),
    )


def _normal(mean: float, deviation: float) -> Marginal:
    return Marginal(
        lambda score: mean + deviation * score,
        lambda value: log_normal((value - mean) / deviation) - np.log(deviation),
    )


def _exponential_of(inner: Marginal) -> Marginal:
    def log_density(value: np.ndarray) -> np.ndarray:
        logarithm = np.log(np.where(value > 0, value, 1))
        return np.where(value > 0, inner.log_density(logarithm) - logarithm, -np.inf)

    return Marginal(lambda score: np.exp(inner.value(score)), log_density)


_EXAMPLE = "Write, for example, { uniform = [0.7, 1.05] }"
_FAMILIES: dict[str, tuple[Callable[..., Marginal], Callable[..., bool], str]] = {
    "uniform": (_uniform, lambda low, high: low < high, "[lowest, highest]"),
    "normal": (_normal, lambda _, spread: spread > 0, "[mean, standard deviation above 0]"),
    "loguniform": (
        lambda low, high: _exponential_of(_uniform(np.log(low), np.log(high))),
        lambda low, high: 0 < low < high,
        "[lowest above 0, highest]",
    ),
    "lognormal": (
        lambda median, spread: _exponential_of(_normal(np.log(median), spread)),
        lambda median, spread: median > 0 and spread > 0,
        "[median, standard deviation of the logarithm], both above 0",
    ),
}


def _is_family(table: Mapping[str, Any]) -> bool:
    return len(table) == 1 and isinstance(next(iter(table.values())), list | tuple)


def _by_quantiles(below: Function, above: Function, log_density: Function) -> Marginal:
    def value(score: np.ndarray) -> np.ndarray:
        tail = ndtr(-np.abs(score))  # Counted from the nearer end, where it keeps its digits.
        return np.where(score < 0, below(tail), above(tail))

    return Marginal(value, log_density)


def log_normal(score: np.ndarray) -> np.ndarray:
    return -0.5 * (score**2 + np.log(2 * np.pi))


def _independent(
    names: tuple[str, ...], marginals: Sequence[Marginal], standardised: bool
) -> Prior:
    def values(scores: np.ndarray) -> np.ndarray:
        return np.column_stack([each.value(scores[:, at]) for at, each in enumerate(marginals)])

    def log_densities(x: np.ndarray) -> np.ndarray:
        return np.column_stack([each.log_density(x[:, at]) for at, each in enumerate(marginals)])

    def scores(random: np.random.Generator, count: int) -> np.ndarray:
        return random.standard_normal((count, len(names)))

    def log_density(points: np.ndarray) -> np.ndarray:
        return (log_normal if standardised else log_densities)(points).sum(axis=1)

    def slopes(points: np.ndarray) -> np.ndarray:
        return np.exp(log_normal(points) - log_densities(values(points)))

    def unstandardised_draw(random: np.random.Generator, count: int) -> np.ndarray:
        return values(scores(random, count))

    discrete = tuple(at for at, each in enumerate(marginals) if each.discrete)
    if standardised:
        return Prior(names, scores, log_density, np.negative, values, slopes, True, discrete)
    return Prior(names, unstandardised_draw, log_density, np.zeros_like, discrete=discrete)


def _joint(distribution: Any) -> Prior:
    """Any object with SciPy's `rvs` and `logpdf`, such as a multivariate normal."""

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return np.reshape(distribution.rvs(size=count, random_state=random), (count, -1))

    def log_density(points: np.ndarray) -> np.ndarray:
        return np.reshape(distribution.logpdf(points), len(points))

    def gradient(points: np.ndarray) -> np.ndarray:
        here = log_density(points)
        return (
            np.column_stack([log_density(points + step) - here for step in np.diag(steps)]) / steps
        )

    steps = _DIFFERENCE_STEP * draw(np.random.default_rng(0), _SCALING_DRAWS).std(axis=0)
    return Prior(tuple(f"x{number}" for number in range(len(steps))), draw, log_density, gradient)

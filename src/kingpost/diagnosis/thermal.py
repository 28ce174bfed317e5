"""How a sound structure's modes follow temperature, and how far they stray from that.

Each log frequency and each entry of each shape is a Gaussian process in temperature: a line, plus
a Matérn term held at a few knots. Odd records are given less weight, as under Student's t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kingpost.forecasting.kernels import KERNELS
from kingpost.vibration.pooling import Paired, by_part, precisions

# By judgement, with a simulated year of the truss and the measured mast in view.
_LENGTH, _KNOT_SPACING, _MOST_KNOTS = 20.0, 3.0, 20  # degrees
_SLACK = 0.01  # of the spacing, so that rounding adds no knot
_AMPLITUDES = np.geomspace(1e-4, 0.03, 6)  # of the Matérn term, among which the records choose
_FIRST_AMPLITUDE = _AMPLITUDES[3]
# In twice the log evidence: the cost of each e-fold past the amplitude expected, and how far behind
# the best an amplitude is still allowed.
_COST_OF_EXCESS, _STILL_ALLOWED = 4.0, 3.0
_REWEIGHTINGS, _AMPLITUDES_CHOSEN_AT = 4, 2
_LEAST_FREEDOM = 0.02  # of a record, however much of its own fit it decides
_PASSES_FOR_BULK = 5  # that part the noise's eigenvalues from those past the Marchenko-Pastur edge
_THERMOMETERS = 3  # combinations of them that are used
_LEAST_SCATTER = 0.25  # of one record's variance: no number of records removes the method's bias
_ODD, _WILD = 3.0, 4.0  # standard deviations, past which a value loses weight or is cut back
_MEDIAN_SQUARE = 0.455  # of a standard normal
_CONSULTED = 40  # records whose covariances give the usual one


@dataclass(frozen=True)
class Sensitivity:
    """What is expected of a value before any record: the deviation of its slope per degree, and the
    largest amplitude of its Matérn term that needs no evidence."""

    slope: float
    amplitude: float


ANY = Sensitivity(2e-3, 0.03)  # ten times the slope of steel's frequencies
# Temperature moves all frequencies much alike, and shapes little. Few records cannot show that.
COMMON, BESIDE_COMMON = Sensitivity(1e-3, 0.01), Sensitivity(1.5e-4, 5e-4)


@dataclass(frozen=True)
class Basis:
    """Columns for temperatures [record, thermometer]: 1, the linear terms, then the knots."""

    centre: np.ndarray
    axes: np.ndarray
    knots: np.ndarray
    expected: Sensitivity

    @classmethod
    def spanning(cls, temperatures: np.ndarray, expected: Sensitivity) -> "Basis":
        centre, count = temperatures.mean(axis=0), temperatures.shape[1]
        if not count:
            return cls(centre, np.zeros((0, 0)), np.zeros(0), expected)
        # The thermometers' mean comes first; the rest are gradients across the structure.
        gradients = temperatures - centre - np.mean(temperatures - centre, axis=1, keepdims=True)
        others = np.linalg.eigh(gradients.T @ gradients)[1][:, :0:-1][:, : _THERMOMETERS - 1]
        axes = np.column_stack([np.full(count, 1 / count), others - others.mean(axis=0)])
        main = (temperatures - centre) @ axes[:, 0]
        knots = min(_MOST_KNOTS, 1 + int(np.ceil(np.ptp(main) / _KNOT_SPACING - _SLACK)))
        return cls(centre, axes, np.linspace(main.min(), main.max(), knots), expected)

    def at(self, temperatures: np.ndarray) -> np.ndarray:
        linear, correlation = (
            (temperatures - self.centre) @ self.axes,
            KERNELS["matern32"].correlation,
        )
        root = np.linalg.cholesky(correlation(abs(self.knots[:, None] - self.knots), _LENGTH))
        smooth = (
            np.linalg.solve(root, correlation(abs(linear[:, :1] - self.knots).T, _LENGTH)).T
            if len(root)
            else linear
        )
        return np.column_stack([np.ones(len(linear)), linear, smooth])

    def priors(self, amplitudes: np.ndarray) -> np.ndarray:
        """The columns' prior variances, for each amplitude of the Matérn term."""
        fixed = np.r_[
            100.0, np.full(self.axes.shape[1], self.expected.slope**2), np.zeros(len(self.knots))
        ]
        return np.where(fixed > 0, fixed, amplitudes[..., None] ** 2)

    def beyond(self, columns: np.ndarray) -> np.ndarray:
        """The share of the Matérn term's variance that the knots do not hold."""
        held = np.sum(columns[..., 1 + self.axes.shape[1] :] ** 2, axis=-1)
        return (1 - held).clip(0) * bool(len(self.knots))


@dataclass(frozen=True)
class Dependence:
    """Arrays are by [mode, 1 + sensor], as `Paired.values` are, after any axis of records."""

    laid: Paired
    basis: Basis
    columns: np.ndarray
    variances: np.ndarray  # of noise and scatter together
    weights: np.ndarray
    amplitudes: np.ndarray
    coefficients: np.ndarray
    uncertainty: np.ndarray  # the coefficients' covariance

    def expected(self, columns: np.ndarray) -> np.ndarray:
        """At columns [record, column]; NaN for what no record has shown."""
        mean = np.einsum("rc,msc->rms", columns, self.coefficients)
        return np.where(self.weights.any(axis=0), mean, np.nan)

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.laid.values - self.expected(self.columns)

    @cached_property
    def leverages(self) -> np.ndarray:
        flat = self.uncertainty.reshape(*self.amplitudes.shape, -1)
        return self.weights * np.moveaxis(flat @ _products(self.columns).T, -1, 0)

    @cached_property
    def noise(self) -> np.ndarray:
        """The covariance of a usual record's errors."""
        chosen = np.zeros((len(self.columns), 1, 1))
        chosen[:: -(-len(chosen) // _CONSULTED)] = 1
        weights = chosen * np.sqrt(precisions(self.laid.variances))
        counts = np.sum(weights**2, axis=0)
        return self.laid.combined(weights / np.sqrt(np.where(counts > 0, counts, 1)))

    @cached_property
    def scatter(self) -> np.ndarray:
        """The covariance of what temperature and the records' own errors leave unexplained."""
        bound = _WILD * np.sqrt(self.variances * (1 - self.leverages).clip(_LEAST_FREEDOM))
        limited = np.nan_to_num(self.residuals).clip(-bound, bound)
        freedom = np.sum((self.weights > 0) - self.leverages, axis=0).clip(0).ravel()
        limited, scatter = limited.reshape(len(limited), -1), np.zeros_like(self.noise)
        for part in self.parts:
            scatter[np.ix_(part, part)] = _excess(
                limited[:, part], freedom[part], self.noise[np.ix_(part, part)]
            )
        return scatter

    @property
    def parts(self) -> list[np.ndarray]:
        """Flat indices of the frequencies, and of the shapes, that the records have shown."""
        first = np.arange(self.amplitudes.size) % self.amplitudes.shape[1] == 0
        shown = np.diag(self.noise) > 0
        return [np.flatnonzero(shown & first), np.flatnonzero(shown & ~first)]

    def forecast(self, columns: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true values' mean over records with these columns and shares, and its covariance."""
        mean = np.einsum("rms,rc->msc", shares, columns)
        pulls = np.einsum("rc,msc->rms", self.columns, _times(self.uncertainty, mean))
        pulls *= self.weights
        # The records' errors are correlated between values; the rest of the doubt is not.
        measured = self.errors(pulls, self.laid.variances)
        doubt = np.vecdot(mean, _times(self.uncertainty, mean)) * self.weights.any(axis=0)
        doubt -= np.sum(pulls**2 / np.where(self.weights > 0, self.weights, 1), axis=0)
        doubt = doubt.clip(0) + self.amplitudes**2 * np.tensordot(
            self.basis.beyond(columns), shares, 1
        )
        carried = np.sqrt(np.sum(pulls**2, axis=0)).ravel()
        covariance = (
            measured + self.scatter * (1 + np.outer(carried, carried)) + np.diag(doubt.ravel())
        )
        return np.sum(shares * self.expected(columns), axis=0), covariance

    def errors(self, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The covariance of a weighted sum of records, whose errors are correlated as usual."""
        total = by_part(np.nansum(weights**2 * variances, axis=0))
        usual = by_part(np.diag(self.noise).reshape(total.shape))
        scales = np.sqrt(total / np.where(usual > 0, usual, 1)).ravel()
        return self.noise * np.outer(scales, scales)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _products(columns: np.ndarray) -> np.ndarray:
    return (columns[:, :, None] * columns[:, None, :]).reshape(len(columns), -1)


def _excess(residuals: np.ndarray, freedom: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Covariance beyond the noise: a multiple of it, and the directions that stand above chance."""
    levels, axes = np.linalg.eigh(noise)
    kept = levels > 1e-9 * levels.max(initial=0)
    if not kept.any():
        return 0 * noise
    root, count = axes[:, kept] * np.sqrt(levels[kept]), np.median(freedom)
    white = (residuals / np.sqrt(freedom + 1)) @ (axes[:, kept] / np.sqrt(levels[kept]))
    # One imagined record, of twice the noise, speaks where the real ones are too few.
    levels, axes = np.linalg.eigh(white.T @ white + 2 * np.eye(kept.sum()) / (count + 1))
    edge, bulk = (1 + np.sqrt(kept.sum() / (count + 1))) ** 2, levels.mean()
    for _ in range(_PASSES_FOR_BULK):
        bulk = max(1, levels[levels <= edge * bulk].mean())
    excess = np.where(levels > edge * bulk, levels, bulk) - 1
    return root @ (axes * excess.clip(_LEAST_SCATTER)) @ axes.T @ root.T


def tempered(squares: np.ndarray) -> np.ndarray:
    """Factors on the weights of values with these squared standard scores, one a shape."""
    return 1 / np.maximum(1, by_part(squares) / _ODD**2) ** 2


def learn(laid: Paired, temperatures: np.ndarray, expected: Sensitivity = ANY) -> Dependence:
    basis, values = Basis.spanning(temperatures, expected), np.nan_to_num(laid.values)
    columns, own = basis.at(temperatures), precisions(laid.variances)
    present, noise = own > 0, 1 / np.where(own > 0, own, 1)
    products, size = _products(columns), columns.shape[1]
    variances, weights, amplitudes = (
        noise,
        own,
        np.full(values.shape[1:], min(_FIRST_AMPLITUDE, expected.amplitude)),
    )
    for turn in range(_REWEIGHTINGS):
        grams = np.tensordot(weights, products, (0, 0)).reshape(*amplitudes.shape, size, size)
        moments = np.tensordot(weights * values, columns, (0, 0))
        if turn == _AMPLITUDES_CHOSEN_AT:
            amplitudes = _amplitudes(basis, grams, moments)
        uncertainty = np.linalg.inv(grams + np.eye(size) / basis.priors(amplitudes)[..., None])
        solution = _times(uncertainty, moments), uncertainty
        fit = Dependence(laid, basis, columns, variances, weights, amplitudes, *solution)
        squares = fit.residuals**2 / (1 - fit.leverages).clip(_LEAST_FREEDOM)
        # Medians, so that a few odd records are not taken for scatter.
        excess = np.ma.masked_invalid(squares / _MEDIAN_SQUARE - noise)
        variances = noise + by_part(np.ma.median(excess, axis=0).filled(0)).clip(0)
        weights = present * tempered(squares / variances) / variances
    return fit


def _amplitudes(basis: Basis, grams: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The largest amplitudes that the records allow: a narrow range proves no straight line."""
    evidence = []
    for prior in basis.priors(_AMPLITUDES):
        posterior = grams + np.diag(1 / prior)
        fitted = np.vecdot(moments, np.linalg.solve(posterior, moments[..., None])[..., 0])
        evidence.append(fitted - np.linalg.slogdet(posterior)[1] - np.log(prior).sum())
    totals = (
        by_part(np.array(evidence) - evidence[0])
        * np.r_[1, np.full(moments.shape[1] - 1, moments.shape[1] - 1)]
    )
    totals -= (
        _COST_OF_EXCESS * np.log(_AMPLITUDES / basis.expected.amplitude).clip(0)[:, None, None]
    )
    allowed = totals > totals.max(axis=0) - _STILL_ALLOWED
    return np.max(allowed * _AMPLITUDES[:, None, None], axis=0)

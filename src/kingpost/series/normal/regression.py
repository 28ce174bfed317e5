"""Bayesian regression from a Gram matrix: the products of a whitened reading and its terms.

The reading comes first. The coefficients' priors are Gaussian about zero. Those of each group of
terms follow MacKay's updates (Bayesian Interpolation, 1992), held back by a hyperprior.
"""

import numpy as np

from kingpost.series.compiling import plain_kernel
from kingpost.series.normal.terms import FIXED, Term

# By judgement: the hyperprior's weight, and the share of its prior that an unneeded group keeps.
_HYPERPRIOR_TERMS, _UNNEEDED = 0.5, 0.03
_FIRST_SHARE = 0.1  # of the reading's variance, as a first guess at what the terms leave
# Numerical: the least variance over the channel's spread squared, and a ridge against rounding.
LEAST_VARIANCE, _RIDGE = 1e-8, 1e-12


def posterior(
    gram: np.ndarray, priors: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients' mean and covariance."""
    swept = np.empty(gram.shape)
    _sweep(gram, priors.copy(), variance, np.True_, swept)
    return swept[1:, 0], variance * swept[1:, 1:]


def weigh(grams: np.ndarray, priors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of several grams of `count` readings, the log evidence and the variance left.

    The evidence lacks the determinant of the filter that whitened them.
    """
    evidence, variances = np.empty((2, len(grams)))
    _weigh(grams, priors.copy(), count, np.empty(grams.shape[1:]), evidence, variances)
    return evidence, variances


def learn(
    gram: np.ndarray, terms: np.ndarray, variance: float, count: int, passes: int
) -> tuple[np.ndarray, float, float]:
    """Set the terms' priors and coefficients, from a first `variance`.

    Returns the coefficients' covariance, and the variance and the degrees of freedom left.
    """
    swept, priors = np.empty(gram.shape), np.empty(len(terms))
    by_group = np.empty((2, terms["group"].max() + 1))
    used, variance, freedom = _learn(gram, terms, variance, count, passes, swept, priors, *by_group)
    return used * swept[1:, 1:], variance, freedom


@plain_kernel
def _sweep(
    gram: np.ndarray, priors: np.ndarray, variance: float, whole: np.bool_, swept: np.ndarray
) -> float:
    """Eliminate the terms, and return the log of their posterior precision over their prior's.

    That leaves the penalised sum of squares at the head of `swept`. If it is done for the `whole`,
    the coefficients stand below that, and their covariance over `variance` beside them (Goodnight,
    A Tutorial on the SWEEP Operator, 1979).
    """
    size, log_determinant = len(gram), 0.0
    for row in range(size):
        for column in range(size):
            swept[row, column] = gram[row, column]
        swept[row, row] += _RIDGE * gram[row, row]
    for term in range(size - 1, 0, -1):
        ridge = variance / priors[term - 1]
        inverse = 1 / (max(swept[term, term], 0.0) + ridge)
        log_determinant -= np.log(inverse * ridge)
        reach = size if whole else term
        for row in range(reach):
            if row != term:
                share = swept[row, term] * inverse
                for column in range(reach):
                    swept[row, column] -= share * swept[term, column]
                swept[row, term] = -share
        for column in range(reach):
            swept[term, column] *= inverse
        swept[term, term] = inverse
    return log_determinant


@plain_kernel
def _weigh(
    grams: np.ndarray,
    priors: np.ndarray,
    count: int,
    swept: np.ndarray,
    evidence: np.ndarray,
    variances: np.ndarray,
) -> None:
    for place in range(len(grams)):
        variance = max(_FIRST_SHARE * grams[place, 0, 0] / count, LEAST_VARIANCE)
        for _ in range(2):
            log_determinant = _sweep(grams[place], priors, variance, np.False_, swept)
            variance = max(swept[0, 0] / count, LEAST_VARIANCE)
        evidence[place] = -(count * np.log(variance) + log_determinant) / 2
        variances[place] = variance


@plain_kernel
def _learn(
    gram: np.ndarray,
    terms: np.ndarray,
    variance: float,
    count: int,
    passes: int,
    swept: np.ndarray,
    priors: np.ndarray,
    sizes: np.ndarray,
    determined: np.ndarray,
) -> tuple[float, float, float]:
    """`sizes` and `determined` are by group. The first variance returned is that of `swept`."""
    for group in range(len(sizes)):
        sizes[group] = determined[group] = 1.0
    for _ in range(passes):
        for place in range(len(terms)):
            term: Term = terms[place]
            share = 1.0 if term.group == FIXED else sizes[term.group] / determined[term.group]
            priors[place] = term.prior = term.stated * share
        _sweep(gram, priors, variance, np.True_, swept)
        for group in range(len(sizes)):
            sizes[group], determined[group] = _HYPERPRIOR_TERMS * _UNNEEDED, _HYPERPRIOR_TERMS
        used, squares, freedom = variance, swept[0, 0], float(count)
        for place in range(len(terms)):
            term = terms[place]
            term.coefficient = swept[1 + place, 0]
            known = 1 - used * swept[1 + place, 1 + place] / term.prior
            squares -= used * term.coefficient**2 / term.prior
            freedom -= known
            if term.group != FIXED:
                sizes[term.group] += term.coefficient**2 / term.stated
                determined[term.group] += known
        freedom = max(freedom, 1.0)
        variance = max(squares / freedom, LEAST_VARIANCE)
    return used, variance, freedom

"""The wander's filter and the regression behind it, against dense algebra."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov, solve_triangular
from scipy.stats import multivariate_normal

from kingpost.series.normal import fitting, regression
from kingpost.series.normal.days import DRIFTING, HALTED, SHIFTED
from kingpost.series.normal.model import NORMAL
from kingpost.series.normal.terms import FIXED, TERM
from kingpost.series.normal.wander import CONDITIONS, WANDERS


def dense_covariance(wander, days):
    """Of the readings on these days, from the wander's stationary state."""
    passage = np.diag([wander[f"{part}_memory"] for part in ("short", "long", "slope")])
    passage[1, 2] = 1
    at_rest = solve_discrete_lyapunov(passage, np.diag(wander[["short", "long", "slope"]].item()))
    by_lag = [(np.linalg.matrix_power(passage, lag) @ at_rest)[:2, :2].sum() for lag in range(99)]
    return np.array(by_lag)[abs(days[:, None] - days)] + wander["noise"] * np.eye(len(days))


def test_every_wander_whitens_as_a_cholesky_factor_does_across_gaps_and_marks():
    days = np.delete(np.arange(60), [7, 20, 21, 22, 41])
    conditions, normal = np.zeros(len(days), CONDITIONS), np.zeros(1, NORMAL)
    normal["calm"] = normal["variance"] = 1
    conditions["intervals"] = np.diff(days, prepend=-1)
    conditions["marks"][[12, 25, 40]] = SHIFTED, DRIFTING, HALTED
    values = np.random.default_rng(0).normal(size=(len(days), 2))
    whitened, _ = fitting._whitened(normal, WANDERS, conditions, values)

    ramp = days.clip(days[24], days[39]) - days[24]
    free = 1e7 * np.outer(ramp, ramp) + 1e10 * (1 + np.outer(days >= days[12], days >= days[12]))
    for wander, found in zip(WANDERS, whitened, strict=True):
        factor = np.linalg.cholesky(dense_covariance(wander, days) + free)
        assert found == pytest.approx(solve_triangular(factor, values, lower=True), abs=0.02)


@pytest.fixture
def table():
    """A reading, which follows the first two of six terms, and those terms."""
    random = np.random.default_rng(1)
    terms = random.normal(size=(200, 6)) @ (np.eye(6) + 0.3)
    return np.c_[terms[:, :2] @ [1.0, -2.0] + 0.5 * random.normal(size=200), terms]


def test_the_posterior_and_the_evidence_are_the_gaussians(table):
    reading, terms, priors = table[:, 0], table[:, 1:], np.geomspace(3, 0.01, 6)
    mean, covariance = regression.posterior(table.T @ table, priors, 0.3)
    exact = np.linalg.inv(terms.T @ terms / 0.3 + np.diag(1 / priors))
    assert covariance == pytest.approx(exact)
    assert mean == pytest.approx(exact @ terms.T @ reading / 0.3)

    (evidence,), (variance,) = regression.weigh((table.T @ table)[None], priors, 200)
    gaussian = multivariate_normal(cov=variance * np.eye(200) + terms * priors @ terms.T)
    assert evidence - 100 * np.log(2 * np.pi * np.e) == pytest.approx(
        gaussian.logpdf(reading), abs=0.2
    )


def test_an_unneeded_group_loses_its_prior_and_a_fixed_term_keeps_it(table):
    terms = np.zeros(6, TERM)
    terms["group"], terms["stated"] = [0, 0, 1, 1, 1, FIXED], 1.0
    _, variance, freedom = regression.learn(table.T @ table, terms, 1.0, 200, 4)
    assert terms["coefficient"] == pytest.approx([1, -2, 0, 0, 0, 0], abs=0.1)
    assert terms["prior"][0] == pytest.approx(5 / 2.5, rel=0.1)
    assert terms["prior"][2] < 0.02
    assert terms["prior"][5] == 1
    assert variance == pytest.approx(0.25, rel=0.2)
    assert 194 < freedom < 197

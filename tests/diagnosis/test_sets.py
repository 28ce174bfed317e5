import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, sparse
from scipy.special import logsumexp

from kingpost.diagnosis.modal.comparison import Point, residuals
from kingpost.diagnosis.modal.observed import observe
from kingpost.diagnosis.modal.problems import comparison_for
from kingpost.diagnosis.modal.sets import Quadratic, scores
from kingpost.diagnosis.study import read_study
from kingpost.diagnosis.suspects import Suspects
from kingpost.vibration import from_table


def suspects(count, share=0.9):
    names, kinds = tuple(map(str, range(count))), np.array(["member"] * count)
    return Suspects(names, kinds, sparse.eye_array(count).tocsc(), np.full(count, share))


@given(st.floats(0.0, 0.6), st.floats(0.05, 0.3), st.floats(-0.8, 0.8), st.floats(0.2, 0.95))
def test_a_pair_s_evidence_matches_quadrature(size, sd, correlation, share):
    them, pair = suspects(2, share), np.array([[0, 1]])
    curvature = np.array([[1, correlation], [correlation, 1]]) / sd**2
    centre = np.array([size, 0.2])
    likelihood = Quadratic(0.0, curvature @ centre, curvature, centre)
    axis = np.concatenate([np.linspace(-0.9, -1e-9, 150), np.linspace(0, 0.999, 300)])
    losses = np.stack(np.meshgrid(axis, axis), axis=-1)
    sizes = them.size(pair[0], losses)
    logs = np.sum(sizes * (likelihood.slope - sizes @ curvature / 2), axis=-1)
    logs += them.log_loss_density(pair[0], losses).sum(axis=-1)
    mass = integrate.trapezoid(integrate.trapezoid(np.exp(logs - logs.max()), axis), axis)
    expected = np.log(mass) + logs.max() + them.log_prior(pair)[0]
    assert scores(likelihood, them, pair)[0] == pytest.approx(expected, abs=0.08)


def test_the_prior_gives_each_count_of_faults_its_stated_share():
    pairs = np.argwhere(np.triu(np.ones((7, 7)), 1))
    assert np.exp(logsumexp(suspects(7).log_prior(pairs))) == pytest.approx(1 / 12)
    assert np.exp(suspects(7).log_prior(np.zeros((1, 0), int))) == pytest.approx(0.5)


def test_the_slopes_match_differences_of_the_exact_model(rig):
    study, random = read_study(**rig.keys), np.random.default_rng(0)
    modes = observe(from_table(rig.table(), list(rig.keys["sensors"])))
    comparison = comparison_for(study, study.structure, 100).with_records(modes, modes)
    shape = len(comparison.owners), len(comparison.suspects)
    point = Point(random.normal(0, 0.002, shape[0]), random.uniform(0, 0.02, shape[1]))
    away = Point(point.unknowns + random.normal(size=shape[0]), random.normal(size=shape[1]))
    linear = comparison.linearise(point, comparison.match(point))
    ahead, behind = (residuals(comparison.match(point.toward(away, h))) for h in (1e-5, -1e-5))
    change = linear.by_unknown @ (away.unknowns - point.unknowns)
    change += linear.by_size @ (away.sizes - point.sizes)
    np.testing.assert_allclose((behind - ahead) / 2e-5, change, atol=1e-4 * np.abs(change).max())

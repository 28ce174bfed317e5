import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from kingpost.diagnosis.modal.calibration import calibrate
from kingpost.diagnosis.modal.comparison import Point
from kingpost.diagnosis.modal.problems import against_baseline, against_drawings, model_for
from kingpost.diagnosis.modal.sets import Base, Quadratic
from kingpost.diagnosis.scenarios import CRACK, MEMBER, TAKEN_AWAY, Scenario, Scenarios
from kingpost.diagnosis.study import read_study
from kingpost.vibration import from_table


def members(count, share=0.9):
    each = tuple(Scenario(str(at), MEMBER, softens=[at]) for at in range(count))
    return Scenarios(count, (), each, np.ones(count), np.full(count, share))


def by_quadrature(scenarios, slope, curvature):
    """The log evidence of two scenarios, by the midpoint rule within each cell of the prior."""
    edges, steps = scenarios.edges[0], (np.arange(16) + 0.5) / 16
    axis = (edges[:-1, None] + np.diff(edges)[:, None] * steps).ravel()
    masses = np.log(MEMBER.severity.masses / 16).repeat(16)
    sizes = np.stack(np.meshgrid(axis, axis), axis=-1)
    return logsumexp(np.sum(sizes * (slope - sizes @ curvature / 2), -1) + masses + masses[:, None])


@given(st.floats(0.0, 3.0), st.floats(0.05, 0.5), st.floats(-0.8, 0.8), st.floats(0.2, 0.95))
def test_a_pair_s_evidence_matches_quadrature(size, sd, correlation, share):
    them = members(2, share)
    curvature = np.array([[1, correlation], [correlation, 1]]) / sd**2
    centre = np.array([min(size, them.edges[0, -1]), 0.2])
    slope = curvature @ centre
    likelihood = Quadratic(0.0, slope, curvature.diagonal(), (0, 1), curvature, centre)
    expected = by_quadrature(them, slope, curvature) + them.log_prior((0, 1))
    assert Base(likelihood, them, (0, 1)).score == pytest.approx(expected, abs=0.1)


@given(st.floats(0.3, 0.8), st.floats(0.02, 0.06), st.floats(-0.6, 0.6))
def test_an_addition_scores_as_the_pair_does(size, sd, correlation):
    them, curvature = members(2), np.array([[1, correlation], [correlation, 1]]) / sd**2
    slope = curvature @ [size, 0.1]
    first = Quadratic(0.0, slope, curvature.diagonal(), (0,), curvature[:, :1], np.array([size, 0]))
    expected = by_quadrature(them, slope, curvature) + them.log_prior((0, 1))
    assert Base(first, them, (0,)).addition_scores[1] == pytest.approx(expected, abs=0.5)


def test_the_prior_gives_each_count_of_faults_its_stated_share():
    pairs = np.argwhere(np.triu(np.ones((7, 7)), 1))
    assert np.exp([members(7).log_prior(pair) for pair in pairs]).sum() == pytest.approx(1 / 12)
    assert np.exp(members(7).log_prior(())) == pytest.approx(0.5)


@pytest.fixture(scope="module")
def state(rig):
    study = read_study(**rig.keys)
    modes = from_table(rig.table(), list(rig.keys["sensors"]))
    return study, against_drawings(study, model_for(study, study.structure, 100), modes)


def slope_error(comparison, point, away):
    linear = comparison.linearise(point, comparison.match(comparison.predict(point)))
    ahead, behind = (
        comparison.match(comparison.predict(point.toward(away, h))).residuals for h in (1e-5, -1e-5)
    )
    change = linear.by_unknown @ (away.unknowns - point.unknowns)
    change += linear.by_size(slice(None)) @ (away.sizes - point.sizes)
    return np.abs((behind - ahead) / 2e-5 - change).max() / np.abs(change).max()


def test_the_slopes_by_the_drawings_errors_match_differences(state):
    comparison, random = state[1], np.random.default_rng(0)
    point = Point(random.normal(0, 0.002, len(comparison.owners)), np.zeros(0))
    away = Point(point.unknowns + random.normal(size=len(point.unknowns)), np.zeros(0))
    assert slope_error(comparison, point, away) < 1e-4


def test_the_slopes_by_the_scenarios_match_differences(state):
    study, drawn = state
    comparison = against_baseline(study, calibrate(drawn), drawn.observed.record, 0.03)
    scenarios, sizes = comparison.scenarios, np.zeros(len(comparison.scenarios))
    chosen = [2, *(np.flatnonzero(scenarios.of_kind(kind))[-1] for kind in (CRACK, TAKEN_AWAY))]
    sizes[chosen] = scenarios.size(np.array(chosen), np.array([0.3, 0.8, 0.9]))
    assert slope_error(comparison, Point(np.zeros(0), sizes), Point(np.zeros(0), 2 * sizes)) < 0.02

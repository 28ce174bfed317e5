"""The sampler against known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import kingpost
from benchmarks import problems
from kingpost import InputError
from kingpost.inference import mixture, moves, ranked, verdict, weigh_classes
from kingpost.inference.path import TemperingPath
from kingpost.inference.priors import read_prior
from kingpost.inference.reparameterise import Reparameterisation
from kingpost.inference.straightening import straighten

KNOWN = problems.known()
UNIT = {"uniform": [0, 1]}


def solve(problem, **options):
    return kingpost.sample(problem.prior, problem.log_likelihood, vectorized=True, **options)


@pytest.mark.parametrize("name", sorted(KNOWN.keys() - {"turned-8", "products-8", "ridges-12"}))
def test_the_evidence_is_right_within_its_error(name):
    found = solve(KNOWN[name])
    assert abs(found.log_evidence - KNOWN[name].log_evidence) < 4 * found.error < 0.2


def test_a_ridge_at_an_angle_is_straightened_and_bent_back():
    random = np.random.default_rng(0)
    points = random.standard_normal((1000, 4)) * [1, 0.1, 1, 1]
    points[:, 1] += points[:, 0] ** 2
    points = points @ np.linalg.qr(random.normal(size=(4, 4)))[0]
    prior = read_prior([{"normal": [0, 1]}] * 4)
    bends = straighten(prior, points)
    straight, stretch = bends.straight(points)
    # The true density is that of three standard normals and one of deviation 0.1.
    density = stats.multivariate_normal(straight.mean(0), np.cov(straight.T)).logpdf(straight)
    assert (density + stretch).mean() == pytest.approx(-4 * 1.419 - np.log(0.1), abs=0.2)
    back, shrink = bends.bent(straight)
    assert np.allclose(back, points) and np.allclose(shrink, -stretch)
    nudged = bends.straight(points[0] + 1e-7 * np.eye(4))[0]
    assert np.linalg.slogdet((nudged - straight[0]) / 1e-7)[1] == pytest.approx(
        stretch[0], abs=1e-3
    )
    assert straighten(prior, random.standard_normal((1000, 4))) is None


def test_modes_get_their_masses():
    assert (solve(KNOWN["two-modes-6"]).samples["x0"] > 0).mean() == pytest.approx(0.1, abs=0.02)
    storeys = solve(KNOWN["two-storeys"]).samples
    means = storeys.groupby(storeys["x0"] > 1.5).mean().to_numpy()
    assert means == pytest.approx(np.array([[1, 1], [2, 0.5]]), abs=0.02)
    assert (storeys["x0"] > 1.5).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("sampler", ["auto", "tmcmc"])
def test_a_constant_shifts_the_evidence_and_nothing_else(sampler):
    problem = KNOWN["two-modes-6"]
    lowered = problem._replace(log_likelihood=lambda x: problem.log_likelihood(x) - 5000)
    plain, shifted = solve(problem, sampler=sampler), solve(lowered, sampler=sampler)
    assert shifted.log_evidence - plain.log_evidence == pytest.approx(-5000, abs=1e-8)
    np.testing.assert_allclose(shifted.samples, plain.samples, atol=1e-8)


def test_a_flat_likelihood_takes_one_stage_and_says_so():
    found = kingpost.sample({"a": UNIT, "b": {"normal": [3, 2]}}, lambda x: 0.0)
    assert (found.log_evidence, len(found.stages)) == (0, 1)
    assert "say nothing" in found.answer
    assert found.samples["b"].std() == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("share", [0.1, 0.002])
def test_a_likelihood_that_is_mostly_zero(share):
    found = kingpost.sample([UNIT] * 2, lambda x: 0.0 if x[0] < share else -np.inf)
    assert abs(found.log_evidence - np.log(share)) < 4 * found.error < 0.1
    assert len(found.stages) == 1
    assert found.samples["x0"].max() < share


def test_tmcmc_as_published_solves_an_easy_problem():
    found = solve(KNOWN["conjugate-2"], sampler="tmcmc")
    probes = found.calls - 1000 * (len(found.stages) + 1)
    assert 0 < probes <= 5  # at the best draw, and beyond the draws on each side of each parameter
    assert found.log_evidence == pytest.approx(-2.837926, abs=0.8)
    assert found.samples.mean().to_numpy() == pytest.approx(0.99, abs=0.05)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        ({"lognormal": [2, 0.5]}, stats.lognorm(0.5, scale=2)),
        ({"LogUniform": [0.01, 100]}, stats.loguniform(0.01, 100)),
        (stats.gamma(3), stats.gamma(3)),
        (stats.Normal(mu=1.0, sigma=2.0), stats.norm(1, 2)),
        (stats.multivariate_normal([1], [[4]]), stats.norm(1, 2)),
    ],
)
def test_any_prior(prior, reference):
    truth = integrate.quad(lambda x: reference.pdf(x) * stats.norm.pdf(2, x, 0.3), -2, 6)[0]
    found = kingpost.sample(prior, lambda x: problems.log_normal(2, x, 0.3), vectorized=True)
    assert abs(found.log_evidence - np.log(truth)) < 4 * found.error < 0.05


@pytest.mark.parametrize(
    ("prior", "log_likelihood", "options", "words"),
    [
        ({"k": UNIT}, lambda x: np.nan if x[0] > 0.5 else 0, {}, r"nan at k = 0\.[5-9]"),
        ({"k": UNIT}, lambda x: -np.inf, {"particles": 50}, "zero at all"),
        ([UNIT] * 2, lambda x: x, {}, "one number"),
        ({"k": {"unifrom": [0, 1]}}, sum, {}, "Did you mean 'uniform'"),
        ({"k": {"uniform": [1, 0]}}, sum, {}, "lowest, highest"),
        ({"k": 3}, sum, {}, "not a prior"),
        ([UNIT] * 501, sum, {}, "up to 500"),
        (UNIT, sum, {"particle": 100}, "Did you mean 'particles'"),
    ],
)
def test_bad_input_is_named(prior, log_likelihood, options, words):
    with pytest.raises(InputError, match=words):
        kingpost.sample(prior, log_likelihood, **options)


def test_a_gradient_leaves_the_answer_right():
    problem = problems.skewed(12)
    found = solve(problem, gradient=problems.skewed_gradient)
    assert abs(found.log_evidence - problem.log_evidence) < 4 * found.error < 0.3


@pytest.mark.parametrize("shared", [[True, False], [True, True]])
def test_reparameterised_coordinates_keep_values_and_gradients(shared):
    prior = read_prior([UNIT, {"lognormal": [2, 0.5]}])
    change = Reparameterisation(prior, np.array(shared))

    def path(base):
        return TemperingPath(base, lambda x: np.column_stack([x.prod(1), x[:, ::-1]]), base, True)

    scored = path(prior).at(prior.draw(np.random.default_rng(0), 20))
    moved, there = change.forward(scored), path(change.prior)
    for ours, direct in zip(moved, there.at(moved.points), strict=True):
        np.testing.assert_allclose(ours, direct, atol=1e-9)
    slopes = [
        (there.at(moved.points + h).log_ratio - moved.log_ratio) / 1e-8 for h in 1e-8 * np.eye(2)
    ]
    np.testing.assert_allclose(moved.ratio_gradient, np.transpose(slopes), rtol=1e-4)


def test_turns_keep_the_target_and_go_further_with_a_gradient():
    """From exact draws of a narrow normal, about a mixture that fits it badly."""
    random, prior, rates = np.random.default_rng(0), read_prior([{"normal": [0, 1]}] * 8), {}
    wrong = mixture.fit(0.1 + random.standard_normal((200, 8)) * np.linspace(0.4, 1, 8))

    def with_gradient(x):
        return np.column_stack([-1.5 * np.vecdot(x, x), -3 * x])

    for has, function in ((False, lambda x: with_gradient(x)[:, 0]), (True, with_gradient)):
        path = TemperingPath(prior, function, prior, has)
        particles = path.at(0.5 * random.standard_normal((3000, 8)))
        for _ in range(10):
            end, correction = moves._turn(path, 1.0, particles, wrong, 0.3, 3, has, random)
            accepted = moves._accept(
                end.log_density(1) - particles.log_density(1) + correction, random
            )
            particles, rates[has] = particles.replaced(accepted, end), accepted.mean()
        assert particles.points.std(axis=0) == pytest.approx(0.5, abs=0.025)
        assert particles.points.mean(axis=0) == pytest.approx(0, abs=0.035)
    assert rates[True] > 2 * rates[False]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(any), st.integers(1, 200))
def test_resampling_is_within_one_of_proportional(weights, count):
    weights = np.array(weights)
    picks = np.bincount(
        moves.resample(weights, count, np.random.default_rng(0)), minlength=len(weights)
    )
    assert np.abs(picks - count * (weights / weights.sum())).max() <= 1 + 1e-9


def test_classes_follow_bayes_rule_with_their_priors():
    classes = weigh_classes(
        ["a", "b", "c"], [-5000, -5000 + np.log(6), -9000], [0.01] * 3, [2, 1, 1]
    )
    assert classes["probability"].to_numpy() == pytest.approx([0.25, 0.75, 0])
    assert list(ranked(classes)["class"]) == ["b", "a", "c"]
    assert "only narrowly" in verdict(classes)


def test_classes_within_their_error_are_undecided():
    classes = weigh_classes(["a", "b", "c"], [0, -3, -50], [1, 1, 1])
    assert list(classes["undecided"]) == [True, True, False]
    assert "undecided: a and b" in verdict(classes)


@pytest.mark.parametrize("measured", [0.4, 0.65, 1.35, 1.6])
def test_a_posterior_far_in_either_tail_of_its_prior(measured):
    found = kingpost.sample(
        {"k": {"normal": [1, 0.03]}},
        lambda x: stats.norm.logpdf(x[:, 0], measured, 0.01),
        vectorized=True,
    )
    exact = stats.norm.logpdf(measured, 1, np.hypot(0.03, 0.01))
    assert abs(found.log_evidence - exact) < 4 * found.error < 0.2
    assert found.samples["k"].mean() == pytest.approx(1 + 0.9 * (measured - 1), abs=0.002)


@pytest.mark.parametrize(
    ("prior", "measured"), [(stats.norm(), -45), (stats.norm(), 45), (stats.truncnorm(-30, 30), 12)]
)
def test_a_posterior_beyond_the_reach_of_its_priors_quantiles(prior, measured):
    found = kingpost.sample(
        prior, lambda x: problems.log_normal(x, measured, 0.1), vectorized=True, particles=200
    )
    exact = stats.norm.logpdf(measured, 0, np.hypot(1, 0.1))
    assert abs(found.log_evidence - exact) < 4 * found.error < 0.2


@pytest.mark.parametrize(
    ("prior", "log_likelihood", "sampler", "words"),
    [
        (UNIT, lambda x: 1e18 * (x[:, 0] - 1), "auto", "'x0' pile up at 1"),
        (stats.t(3), lambda x: problems.log_normal(x, -1e6, 1e4), "auto", "too far in its prior"),
        (stats.t(10), lambda x: problems.log_normal(x, 300, 25), "auto", "too far in its prior"),
        (
            [stats.norm(), stats.t(10)],
            lambda x: (
                problems.log_normal(x[:, :1], 0, 0.1) + problems.log_normal(x[:, 1:], -300, 25)
            ),
            "auto",
            "'x1' near or beyond -",
        ),
        (stats.lognorm(0.5), lambda x: problems.log_normal(x, 60, 5), "tmcmc", "too far in its"),
        ({"uniform": [1, 2]}, lambda x: 1e18 * (1 - x[:, 0]), "tmcmc", "'x0' pile up at 1"),
        ({"normal": [0, 1]}, lambda x: problems.log_normal(x, 20, 0.3), "tmcmc", "stalled"),
        ({"normal": [0, 1]}, lambda x: problems.log_normal(x, -20, 0.3), "tmcmc", "stalled"),
    ],
)
def test_draws_that_are_stuck_are_an_error(prior, log_likelihood, sampler, words):
    with pytest.raises(InputError, match=words):
        kingpost.sample(prior, log_likelihood, vectorized=True, sampler=sampler, particles=200)


def test_a_model_may_fail_far_beyond_the_draws():
    def log_likelihood(x):
        if x.max() > 1000:
            raise ValueError("out of range")
        return 0.1 * x[:, 0]

    found = kingpost.sample(stats.t(30), log_likelihood, vectorized=True, particles=200)
    assert found.log_evidence == pytest.approx(0.1**2 * stats.t(30).var() / 2, abs=0.05)

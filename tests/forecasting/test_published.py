"""The window and full models against plain dense algebra and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks.window import measured_windows, peer
from kingpost.forecasting import full, window
from kingpost.forecasting.kernels import KERNELS

SE = "squared-exponential"


def dense(times, values, kernel, fitted):
    """scikit-learn's dense model, held at the hyperparameters of the last origin."""
    length, signal, noise = (
        fitted[key][-1, 0] for key in ("length_scale", "signal_variance", "noise_variance")
    )
    if kernel == "periodic":
        shape = kernels.ExpSineSquared(length, fitted["period"][-1, 0])
    else:
        shape = kernels.Matern(length, nu=np.inf if kernel == SE else int(kernel[-2]) / 2)
    covariance = signal * shape + kernels.WhiteKernel(noise)
    return GaussianProcessRegressor(covariance, alpha=0, optimizer=None).fit(times[:, None], values)


def assert_matches_dense(found, times, values, targets, kernel):
    model = dense(times, values, kernel, found)
    mean, sd = model.predict(targets[:, None], return_std=True)
    assert found["mean"][-1] == pytest.approx(mean, rel=1e-8, abs=1e-8)
    assert found["sd"][-1] == pytest.approx(sd, rel=1e-8)
    assert found["log_likelihood"][-1, 0] == pytest.approx(
        model.log_marginal_likelihood(), rel=1e-8
    )


def series(count, seed=0, intervals=(1.0, 1.0, 1.0, 2.0, 7.5)):
    random = np.random.default_rng(seed)
    times = random.choice(intervals, count).cumsum()
    return times, 3 + np.sin(2 * np.pi * times / 24) + random.normal(0, 0.1, count)


@given(
    st.sampled_from(list(KERNELS)),
    st.integers(2, 40),
    st.floats(-1.5, 7),
    st.floats(-9, 3),
    st.integers(0, 99),
)
def test_both_solvers_match_dense_algebra_at_equal_hyperparameters(
    kernel, count, length, ratio, seed
):
    times, values = series(count, seed)
    targets = times[-1:, None] + [1, 3.3, 50]
    point = np.array([length, 3.1, ratio] if kernel == "periodic" else [length, ratio])
    for found in (
        window.predict(times[:, None], values[:, None], targets, kernel, point[:, None]),
        full.predict(times, values, np.array([count - 1]), targets, kernel, point),
    ):
        assert_matches_dense(found, times, values, targets[0], kernel)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_full_model_reports_the_fit_that_it_forecast_with(kernel):
    times, values = series(150)
    targets = times[-1:, None] + [1, 5]
    found = full.forecast(times, values, np.array([149]), targets, kernel)
    assert_matches_dense(found, times, values, targets[0], kernel)
    model = dense(times, values, kernel, found)
    polished = minimize(lambda x: -model.log_marginal_likelihood(x), model.kernel_.theta)
    assert found["log_likelihood"].item() > -polished.fun - 0.01
    if kernel == "periodic":
        assert found["period"].item() == pytest.approx(24, abs=0.1)


def test_the_optimum_is_no_worse_than_five_starts_of_scikit_learn(shared):
    for times, values in measured_windows(24, np.random.default_rng(0)):
        ours = window.forecast(times, values, np.array([9]), times[None, -1:], SE, 10)
        assert ours["log_likelihood"].item() > peer(times, values, SE)[0] - 0.01


@pytest.mark.parametrize("intervals", [(1.0,), (0.97, 1.02), (1.0, 1.0, 6.0)])
def test_a_window_is_fitted_to_a_maximum_on_its_true_times(intervals):
    times, values = series(400, 1, intervals)
    origins = np.arange(9, 400, 26)
    found = window.forecast(times, values, origins, times[origins, None] + 1, SE, 10)
    for number, origin in enumerate(origins):
        own, rows = (
            {key: column[[number]] for key, column in found.items()},
            slice(origin - 9, origin + 1),
        )
        model = dense(times[rows], values[rows], SE, own)
        nearby = model.kernel_.theta + 0.1 * np.vstack([np.eye(3), -np.eye(3)])
        assert own["log_likelihood"].item() > max(map(model.log_marginal_likelihood, nearby)) - 2e-3


@pytest.mark.parametrize("model", [full.forecast, lambda *data: window.forecast(*data, 10)])
def test_an_origin_alone_gets_the_forecast_that_it_gets_among_others(model):
    times, values = series(140, intervals=(1.0,) * 9 + (3.0,))
    origins = np.arange(9, 140)
    together = model(times, values, origins, times[origins, None] + [1, 4], SE)
    for origin in (9, 30, 77, 139):
        past = slice(origin + 1)
        alone = model(
            times[past], values[past], np.array([origin]), times[[origin], None] + [1, 4], SE
        )
        for key in ("mean", "sd"):
            assert alone[key][0] == pytest.approx(together[key][origin - 9], rel=1e-9)


@pytest.mark.parametrize("level", [0.0, 5e6])
@pytest.mark.parametrize("kernel", KERNELS)
def test_constant_readings_give_that_constant(kernel, level):
    times, values, origins = np.arange(40.0), np.full(40, level), np.array([39])
    data = times, values, origins, np.array([[40.0, 44.0]]), kernel
    for found in (window.forecast(*data, 10), full.forecast(*data)):
        assert found["mean"] == pytest.approx(level, rel=1e-6)
        assert (found["sd"] <= 1e-4 * level + 1e-20).all()


def test_the_full_model_finds_the_narrow_valley_of_a_cycle(shared):
    readings = pd.read_csv(shared / "records" / "sedyatmo.csv")["strain_b"].dropna()[:251]
    times = readings.index.to_numpy(float)
    data = times, readings.to_numpy(), np.array([250]), times[None, -1:] + 1, SE
    points = np.mgrid[1:9:0.2, -22:-5:1.0].reshape(2, -1).T
    best = max(full.predict(*data, point)["log_likelihood"].item() for point in points)
    assert full.forecast(*data)["log_likelihood"].item() > best - 0.01

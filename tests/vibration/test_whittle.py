"""The closed forms of the spectral likelihood, against plain sums over frequency lines."""

import numpy as np
import pytest

from kingpost.vibration import whittle

ANGLES = 2 * np.pi * np.arange(2048) / 2048


def process(seed):
    random, transition = np.random.default_rng(seed), np.diag([0.0, 0, 0.5])
    transition[:2, :2] = [[0.6, -0.7], [0.7, 0.6]]
    output, gain = random.normal(size=(2, 3)), 0.1 * random.normal(size=(3, 2))
    return whittle.InnovationsModel(transition, output, gain, np.array([[1, 0.3], [0.3, 2]]))


def transfer(transition, output, gain):
    shifts = np.exp(1j * ANGLES)[:, None, None] * np.eye(3)
    return np.eye(2) + output @ np.linalg.inv(shifts - transition) @ gain


def spectrum(model):
    factor = transfer(model.transition, model.output, model.gain)
    return factor @ model.innovation @ factor.conj().mT


def test_slope_is_that_of_the_likelihood_summed_over_lines():
    observed, start = spectrum(process(0)), process(1)
    ahead = np.fft.ifft(observed, axis=0).real[:1024]
    fit, slope = whittle._fitted(start.transition - start.gain @ start.output, start.gain, ahead)

    def likelihood(gain):
        density = spectrum(
            whittle.InnovationsModel(fit.transition, fit.output, gain, fit.innovation)
        )
        misfit = np.trace(np.linalg.solve(density, observed), axis1=1, axis2=2).real
        return -np.mean(np.linalg.slogdet(density)[1] + misfit) / 2

    steps = 1e-6 * np.eye(6).reshape(6, 3, 2)
    plain = [(likelihood(fit.gain + step) - likelihood(fit.gain - step)) / 2e-6 for step in steps]
    assert slope.ravel() == pytest.approx(plain, abs=1e-6)


def test_pole_covariance_is_the_inverse_of_the_plain_information():
    model = process(0)
    point = np.r_[model.transition.ravel(), model.output.ravel(), model.gain.ravel()]

    def moved(values):
        parts = values[:9].reshape(3, 3), values[9:15].reshape(2, 3), values[15:].reshape(3, 2)
        changed = whittle.InnovationsModel(*parts, model.innovation)
        pole = np.log(max(changed.modal[0], key=np.imag))
        return spectrum(changed), np.array([pole.real, pole.imag])

    pairs = [(moved(point + step), moved(point - step)) for step in 1e-6 * np.eye(len(point))]
    relative = np.linalg.solve(spectrum(model), np.array([(a[0] - b[0]) / 2e-6 for a, b in pairs]))
    slopes = np.array([(a[1] - b[1]) / 2e-6 for a, b in pairs])
    information = np.einsum("pkab,qkba->pq", relative, relative).real / len(ANGLES) / 2
    plain = slopes.T @ np.linalg.pinv(information, 1e-9) @ slopes
    closed = 1e9 * whittle.pole_covariance(model, np.array([model.modal[0].imag.argmax()]), 1e9)
    assert closed[::3, ::3] == pytest.approx(plain, rel=1e-3)

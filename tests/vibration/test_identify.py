"""Modes identified from simulated records, against the modes that made them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.shaking import Truth, scores, shake, shear_frame
from kingpost.errors import InputError
from kingpost.vibration import expected_modes, identify_modes

both_kinds = pytest.mark.parametrize("forced", [False, True], ids=["ambient", "forced"])


def frame(forced, seed=0, **keys):
    random = np.random.default_rng(seed)
    truth = shear_frame(
        random, forced=forced, **{"rate": 40.0, "seconds": 60 if forced else 400} | keys
    )
    return truth, *shake(truth, random)


def assert_true(modes, truth):
    index, frequency, damping, shape = scores(modes, truth)
    assert index.tolist() == list(range(len(truth.frequencies)))
    assert abs(frequency).max() < 4
    assert abs(damping).max() < 4.5
    assert np.nan_to_num(shape).max() < 6


@both_kinds
def test_errors_are_as_large_as_stated(forced):
    rows = []
    for seed in range(10):
        truth, responses, forces = frame(forced, seed)
        rows.append(np.column_stack(scores(identify_modes(responses, truth.rate, forces), truth)))
    index, frequency, damping, shape = np.vstack(rows).T
    assert len(index) >= 48
    assert index.min() >= 0
    for squares in (frequency**2, damping**2, shape):
        assert 0.5 < squares.mean() < 1.7


def twins(gap, forced, seed):
    shapes, loads = (
        np.array([[1, 1, 0.5, 0], [1, -1, 0, 0.5]]) / 1.5,
        np.array([[1, 0.3], [0.4, 1]]),
    )
    truth = Truth(np.array([5, 5 + gap]), np.full(2, 0.015), shapes, loads, 32.0, 400, forced)
    responses, forces = shake(truth, np.random.default_rng(seed))
    return truth, identify_modes(responses, truth.rate, forces)


@both_kinds
def test_close_modes_leak_into_each_other_as_stated(forced):
    distances = []
    for seed in range(6):
        truth, modes = twins(0.06, forced, seed)
        true = truth.shapes * np.sign(np.sum(truth.shapes * modes.shapes, axis=1, keepdims=True))
        errors = (modes.values - np.c_[truth.frequencies, true]).ravel()
        distances.append(errors @ np.linalg.pinv(modes.covariance, 1e-10) @ errors)
        assert abs(modes.covariance[1:5, 1:5] @ modes.shapes[0]).max() < 1e-12
    assert 3 < np.mean(distances) < 14  # of 8 degrees of freedom


@pytest.mark.parametrize("seed", range(3))
def test_repeated_modes_fix_their_plane_and_say_no_more(seed):
    truth, modes = twins(0, False, seed)
    assert modes.frequencies == pytest.approx([5, 5], abs=0.03)
    assert np.linalg.svd(modes.shapes @ truth.shapes.T)[1].min() > 0.4
    assert np.linalg.norm(modes.shapes @ truth.shapes.T, axis=1).min() > 0.9995
    assert np.linalg.norm(modes.shape_sd, axis=1).min() > 0.1
    facts = truth.frequencies, truth.damping, truth.shapes, truth.excitation
    assert len(expected_modes(*facts, truth.rate, truth.seconds)) == 2


@both_kinds
def test_mixed_sensors_give_shapes_of_displacement(forced):
    truth, orders = frame(forced)[0], np.array([2, 0, 1, 2, 0])
    responses, forces = shake(truth, np.random.default_rng(2), orders=orders)
    assert_true(identify_modes(responses, truth.rate, forces, orders), truth)


@both_kinds
def test_one_sensor_gives_frequencies(forced):
    truth, responses, forces = frame(forced, floors=(0,))
    modes = identify_modes(responses[:, 0], truth.rate, forces)
    assert len(modes) >= 4
    assert abs(scores(modes, truth)[1]).max() < 4


@both_kinds
def test_slow_modes_in_a_fast_long_record(forced):
    truth, responses, forces = frame(forced, floors=(0, 4), rate=500.0, seconds=150)
    assert_true(identify_modes(responses, truth.rate, forces), truth)


@both_kinds
def test_noise_and_drift_hold_no_modes(forced):
    random = np.random.default_rng(3)
    noise, forces = random.normal(size=(8000, 4)), random.normal(size=8000) if forced else None
    assert len(identify_modes(noise, 100, forces)) == 0
    assert len(identify_modes(noise.cumsum(axis=0), 100, forces)) == 0


@both_kinds
def test_machine_tones_are_dropped(forced):
    truth, responses, forces = frame(forced)
    time = np.arange(len(responses))[:, None] / truth.rate
    for hertz in (3.313, 6.626):
        responses += responses.std(axis=0) * np.sin(2 * np.pi * hertz * time) * [1, 2, -1, 0.5, 1]
    modes = identify_modes(responses, truth.rate, forces)
    assert_true(modes, truth)
    tones = {round(peak.frequency, 1) for peak in modes.dropped if "tone" in peak.reason}
    assert tones == {3.3, 6.6}


@both_kinds
def test_gaps_spikes_and_a_sensor_that_sticks(forced):
    truth, responses, forces = frame(forced, seconds=200)
    responses[6000:6300], responses[100::701, 0] = np.nan, np.nan
    responses[50::997, 1] = 500 * np.nanstd(responses)
    responses[3000:, 2] = responses[3000, 2]
    modes = identify_modes(responses, truth.rate, forces)
    assert np.isnan(modes.shapes[:, 2]).all()
    assert len(modes.notes) == 3
    rows = np.tile([True, True, True, False, True, True], len(modes))
    live = replace(
        modes, shapes=modes.shapes[:, [0, 1, 3, 4]], covariance=modes.covariance[np.ix_(rows, rows)]
    )
    assert_true(live, replace(truth, shapes=truth.shapes[:, [0, 1, 3, 4]]))


@both_kinds
def test_a_sensor_out_of_step_widens_the_shapes(forced):
    truth, responses, forces = frame(forced, rate=100.0, seconds=150)
    clean = identify_modes(responses, truth.rate, forces)
    responses[:, 0] = np.roll(responses[:, 0], 1)
    lagged = identify_modes(responses, truth.rate, forces)
    assert_true(lagged, truth)
    assert np.linalg.norm(lagged.shape_sd[2]) > 5 * np.linalg.norm(clean.shape_sd[2])


def test_unmeasured_loads_widen_a_forced_test():
    truth, responses, forces = frame(True)
    wind = replace(truth, excitation=0.1 * truth.shapes, forced=False)
    quiet = identify_modes(responses, truth.rate, forces)
    windy = identify_modes(responses + shake(wind, np.random.default_rng(4))[0], truth.rate, forces)
    assert_true(windy, truth)
    assert (windy.frequency_sd > 3 * quiet.frequency_sd).all()


@settings(max_examples=4)
@given(st.lists(st.integers(-6, 6), min_size=3, max_size=3), st.booleans())
def test_units_and_offsets_change_nothing(powers, forced):
    truth, responses, forces = frame(forced, floors=(0, 2, 4))
    scales = 10.0 ** np.array(powers)
    plain = identify_modes(responses, truth.rate, forces)
    scaled = identify_modes((responses + 1e3) * scales, truth.rate, forces)
    assert (abs(scaled.frequencies - plain.frequencies) < 0.3 * plain.frequency_sd).all()
    shapes = scaled.shapes / scales
    assert abs(np.sum(shapes * plain.shapes, axis=1)) == pytest.approx(
        np.linalg.norm(shapes, axis=1), 1e-4
    )


@both_kinds
def test_a_band_limits_the_search(forced):
    truth, responses, forces = frame(forced)
    modes = identify_modes(responses, truth.rate, forces, band=(3, 9))
    assert modes.frequencies == pytest.approx(truth.frequencies[1:3], rel=0.01)
    with pytest.raises(InputError, match="band"):
        identify_modes(responses, truth.rate, forces, band=(30, 40))


@both_kinds
def test_expected_modes_foretell_the_errors(forced):
    truth, responses, forces = frame(forced, seconds=400)
    found = identify_modes(responses, truth.rate, forces)
    facts = truth.frequencies, truth.damping, truth.shapes, truth.excitation
    expected = expected_modes(*facts, truth.rate, truth.seconds, forced=forced)
    assert expected.frequencies == pytest.approx(truth.frequencies)
    for stated in (lambda modes: modes.frequency_sd, lambda modes: modes.shape_sd):
        assert np.median(stated(found) / stated(expected)) == pytest.approx(1, abs=0.25)


def test_a_lone_ambient_mode_reaches_the_known_bound():
    expected = expected_modes(
        np.array([2.0]), 0.01, np.ones((1, 2)), np.ones((1, 1)), 20, 1000, 0.01
    )
    assert expected.frequency_sd[0] / 2 == pytest.approx(
        np.sqrt(0.01 / (2 * np.pi * 2000)), rel=0.25
    )


@both_kinds
def test_unseen_and_unshaken_modes_are_not_expected(forced):
    shapes, loads = np.array([[1, 1], [0, 0], [1, -1.0]]), np.array([[1], [1], [0.0]])
    facts = np.array([2.0, 4, 6]), 0.01, shapes
    assert expected_modes(*facts, loads, 20, 300, forced=forced).frequencies == pytest.approx([2])
    assert len(expected_modes(*facts, 0 * loads, 20, 300, forced=forced)) == 0

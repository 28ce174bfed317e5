"""The step function: any split, any unit, a saved state, and the filters against dense algebra."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.detection_records import begin, episodes, events, seconds, sound, with_fault
from kingpost import InputError, detection
from kingpost.detection import filters, records, tails


@pytest.fixture(scope="module")
def troubled():
    frame = sound(60, 3, 1, missing=0.1)
    faults = [(0, "step", 500, 40), (1, "step", 501, 30), (2, "drift", 700, 3)]
    for number, *fault in [*faults, (0, "stuck", 903, 0), (1, "spike", 1001, 200)]:
        frame = with_fault(frame, f"strain_{number}", *fault)
    return frame.assign(late=frame.strain_0[300:] ** 2)


def _through_disk(state):
    file = io.BytesIO()
    np.savez(file, **detection.to_arrays(state))
    return detection.from_arrays(dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False)))


def _in_parts(frame, cuts, carry):
    state, found = begin(frame, limits={"strain_0": (None, 70)}), []
    times, values = seconds(frame), frame.to_numpy()
    for first, stop in pairwise([0, *sorted(cuts), len(frame)]):
        state, new = detection.advance(carry(state), times[first:stop], values[first:stop])
        found += new
    return detection.table(found)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 1440), max_size=12))
def test_any_split_through_disk_gives_the_same_episodes(troubled, cuts):
    whole = _in_parts(troubled, [], _through_disk)
    assert {"step", "drift", "stuck", "limit"} <= set(whole.kind)
    pd.testing.assert_frame_equal(_in_parts(troubled, cuts, _through_disk), whole, check_exact=True)


def test_row_by_row_equals_the_whole(troubled):
    whole, single = (_in_parts(troubled, cuts, lambda state: state) for cuts in ([], range(1440)))
    pd.testing.assert_frame_equal(single, whole, check_exact=True)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-9, 0), (1, 1e6), (-1, 0)])
def test_results_follow_the_unit(troubled, scale, offset):
    plain = events(troubled)
    changed = events(
        troubled.apply(lambda one: one if one.name == "temperature" else one * scale + offset)
    )
    same = ["id", "kind", "start", "end", "cause", "probability"]
    pd.testing.assert_frame_equal(changed[same], plain[same], rtol=1e-4)
    sized = plain.kind.isin(["step", "drift", "spike"]) & (plain.channel != "temperature")
    np.testing.assert_allclose(changed["size"][sized], scale * plain["size"][sized], rtol=1e-4)


@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from([np.nan, np.inf, 0.0, 1.0, -3.5, 1e-12, 1e15]), min_size=1, max_size=9
    ),
    st.sampled_from([0.01, 60.0, 3600.0, 86400.0, 3e6]),
    st.integers(0, 99),
)
def test_odd_readings_give_finite_episodes(values, step, seed):
    random = np.random.default_rng(seed)
    readings = random.choice(values, (400, 3)).repeat(random.integers(1, 4, 400), axis=0)
    times = step * random.choice([1, 1, 1, 50], len(readings)).cumsum()
    _, found = detection.advance(detection.start(["a", "b", "temp"], step), times, readings)
    assert all(np.isfinite(one.size) and 0 <= one.probability <= 1 for one in found)
    assert all(one.start <= one.raised and (one.end or np.inf) >= one.start for one in found)


def test_a_step_leaves_its_state_alone_and_the_state_does_not_grow(troubled):
    state = begin(troubled)
    assert episodes(state, troubled) == episodes(state, troubled)
    later, _ = detection.advance(state, seconds(troubled), troubled.to_numpy())
    sizes = [sum(map(np.size, detection.to_arrays(one).values())) for one in (state, later)]
    assert sizes[1] - sizes[0] < 5000
    with pytest.raises(ValueError, match="order of time"):
        episodes(later, troubled[-1:])
    with pytest.raises(InputError, match="format 99"):
        detection.from_arrays(detection.to_arrays(later) | {"version": np.array(99)})


def test_candidates_match_generalised_least_squares():
    random, count = np.random.default_rng(0), 60
    bank, model = np.zeros(1, records.BANK), np.zeros((1, 1), records.FILTER)
    bank["neighbours"], bank["threshold"], bank["gross"] = -1, np.inf, np.inf
    model["noise"], model["wander"], model["memory"] = 0.5, 1.0, 0.7
    model["squares"] = model["freedom"] = 1e3
    prior = np.r_[1 / (1 - 0.49), 9, 0, 0, 0, [2.0] * 13]
    model["covariance"] = np.diag(prior)
    inputs = np.c_[np.ones((count, 4)), np.zeros(count), random.normal(size=(count, 13))]
    ticks = np.cumsum(random.choice([1, 1, 2], count))
    readings, feed = random.normal(size=count), np.zeros(1, records.FEED)
    for tick, reading, row in zip(ticks, readings, inputs, strict=True):
        feed["reading"], feed["time"], feed["inputs"] = reading, tick, row
        filters.advance(bank, model, feed, tick, True)
    covariance = 0.5 * np.eye(count) + prior[0] * 0.7 ** np.abs(ticks[:, None] - ticks)
    covariance += inputs[:, 1:] * prior[1:] @ inputs[:, 1:].T
    for slot in np.flatnonzero(bank["born"][0] > 0):
        ramp = (ticks - bank["since"][0, slot]).clip(0)
        shape = ramp if slot >= records.STEPS else 1.0 * (ramp > 0)
        weights = np.linalg.solve(covariance, shape)
        assert model["evidence"][0, 0, slot] == pytest.approx(weights @ readings)
        assert model["information"][0, 0, slot] == pytest.approx(weights @ shape)


@pytest.mark.parametrize("law", ["gaussian", "pareto"])
def test_thresholds_give_about_the_rate_asked_of_a_known_tail(law):
    chances = np.random.default_rng(0).random((300, 130))
    peaks = np.sqrt(6.25 - 2 * np.log(chances)) if law == "gaussian" else 2.5 * chances**-0.25
    banks = np.zeros(300, records.BANK)
    banks["peaks"][:, 0], banks["count"], banks["ticks"] = np.sort(peaks)[:, -40:], 8766, 8766
    levels = tails.threshold(banks, tails.ABRUPT, 1 / 8766 / tails.ABRUPT.share)
    above = np.exp((6.25 - levels**2) / 2) if law == "gaussian" else (levels / 2.5) ** -4
    assert 0.5 < 130 * above.mean() < 2

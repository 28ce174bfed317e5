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
from kingpost.detection.state import MOST_DAYS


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


def test_the_state_stops_growing():
    days = np.arange(MOST_DAYS + 400.0)
    state, sizes = detection.start(["a"], 86400), []
    for part in np.split(days, [MOST_DAYS + 10]):
        state, _ = detection.advance(state, 86400 * part, np.ones(len(part)))
        sizes.append(sum(array.nbytes for array in state.arrays().values()))
    assert sizes[0] == sizes[1]


def test_a_step_leaves_its_state_alone(troubled):
    state = begin(troubled)
    assert episodes(state, troubled) == episodes(state, troubled)
    later, _ = detection.advance(state, seconds(troubled), troubled.to_numpy())
    with pytest.raises(ValueError, match="order of time"):
        episodes(later, troubled[-1:])
    with pytest.raises(InputError, match="format 99"):
        detection.from_arrays(detection.to_arrays(later) | {"version": np.array(99)})

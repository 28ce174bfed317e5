"""The default model's promises: one step, no future, no units, a small state."""

import io
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kingpost import parallel
from kingpost.errors import InputError
from kingpost.forecasting import auto

HOUR, ROWS, HORIZONS = 3600.0, 600, (1, 3, 24, 50)
NAMES = ["strain", "temperature", "level", *"abcde"]


@pytest.fixture(scope="module")
def site():
    """A simulated record with jitter, gaps, a spike, a step, a driver and spare neighbours."""
    generator = np.random.default_rng(0)
    seconds = np.delete(np.arange(ROWS + 30) * HOUR, np.s_[300:330])
    seconds = 1.7e9 + seconds + generator.integers(-60, 60, ROWS)
    values = generator.normal(size=(ROWS, len(NAMES))).cumsum(0)
    values[:, 1] += 5 * np.sin(seconds * 2 * np.pi / 86400)
    values[:, 0] += 3 * values[:, 1] + 2 * values[:, 2] + values[:, 7]
    values[250, 0] += 500
    values[400:, 0] += 900
    values[generator.random(values.shape) < 0.05] = np.nan
    return seconds, values


def begin(**options):
    return auto.start(NAMES, HOUR, options.pop("horizons", HORIZONS), **options)


def same(one, other):
    np.testing.assert_array_equal(one, other)


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(0, ROWS), max_size=6))
def test_any_split_of_the_rows_gives_the_same_bits(site, cuts):
    seconds, values = site
    known, state = (seconds, values[:, [2]]), begin(drivers=["level"])
    _, whole = auto.advance(state, seconds, values, known=known)
    pieces = []
    for rows in np.split(np.arange(ROWS), sorted(cuts)):
        state, made = auto.advance(state, seconds[rows], values[rows], known=known)
        pieces.append(made)
    same(np.concatenate([piece.quantiles for piece in pieces]), whole.quantiles)
    same(np.concatenate([piece.parts for piece in pieces]), whole.parts)


def test_readings_one_at_a_time_through_a_saved_state_equal_the_backtest(site):
    seconds, values = site
    _, whole = auto.advance(begin(), seconds, values)
    state, _ = auto.advance(begin(), seconds[:230], values[:230])
    sizes = set()
    for row in range(230, 270):
        np.savez(file := io.BytesIO(), **auto.to_arrays(state))
        sizes.add(file.tell())
        file.seek(0)
        state = auto.from_arrays(np.load(file, allow_pickle=False))
        state, made = auto.advance(state, seconds[[row]], values[[row]])
        same(made.quantiles[0], whole.quantiles[row])
    assert len(sizes) == 1


@pytest.mark.parametrize("origin", [40, 255, 256, 401])
def test_changing_the_future_changes_no_forecast(site, origin):
    seconds, values = site
    later = np.arange(ROWS) > origin
    changed = np.where(later[:, None], -1e4 * values[::-1], values)
    _, first = auto.advance(begin(), seconds, values)
    _, second = auto.advance(begin(), seconds + 999 * later.cumsum(), changed)
    same(first.quantiles[~later], second.quantiles[~later])
    same(first.parts[~later], second.parts[~later])
    assert not np.allclose(first.mean[-1], second.mean[-1])


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (1e-6, 0), (1, 1e6), (-1.8, 32)])
def test_results_scale_and_shift_with_the_unit(site, factor, offset):
    seconds, values = site

    def run(values):
        known = seconds, values[:, [2]]
        return auto.advance(begin(drivers=["level"]), seconds, values, known=known)[1]

    plain, other = run(values), run(values * factor + offset)
    np.testing.assert_allclose((other.mean - offset) / factor, plain.mean, atol=1e-5)
    np.testing.assert_allclose(other.sd / abs(factor), plain.sd, rtol=1e-5)


def test_workers_and_other_questions_change_nothing(site):
    _, whole = auto.advance(begin(), *site)
    with parallel.pool(2, threads=True) as map_:
        same(auto.advance(begin(), *site, map_=map_)[1].quantiles, whole.quantiles)

    def elsewhere(work, jobs):  # as another process would, on copies
        return (work(pickle.loads(pickle.dumps(job))) for job in jobs)

    same(auto.advance(begin(), *site, map_=elsewhere)[1].quantiles, whole.quantiles)
    _, alone = auto.advance(begin(targets=["strain"], horizons=[24]), *site)
    same(alone.quantiles[:, 0, 0], whole.quantiles[:, 0, 2])


@pytest.mark.parametrize("rows", [251, 256, ROWS])
def test_a_forecast_equals_the_last_row_of_the_backtest(site, rows):
    seconds, values = site
    state, made = auto.advance(begin(), seconds[:rows], values[:rows])
    ahead = auto.forecast(state, 50)
    same(ahead.quantiles[:, np.array(HORIZONS) - 1], made.quantiles[-1])
    assert (ahead.quantiles[..., 0] < ahead.mean).all()
    assert (ahead.mean < ahead.quantiles[..., 1]).all()


def test_the_parts_add_up_to_the_reading(site):
    _, made = auto.advance(begin(), *site)
    np.testing.assert_allclose(made.parts.sum(-1), site[1], atol=1e-9)


def test_an_empty_or_constant_column_harms_nothing():
    values = np.c_[np.full(300, 7.0), np.full(300, np.nan), np.sin(np.arange(300))]
    state = auto.start(["constant", "empty", "live"], HOUR, [1, 24])
    state, made = auto.advance(state, np.arange(300) * HOUR, values)
    assert (made.quantiles[2:, 0] == 7).all()
    assert np.isnan(made.mean[:, 1]).all()
    assert np.isfinite(made.sd[2:, [0, 2]]).all()
    same(auto.passing(state, 24, upper=[8, 8, np.nan])[:, -1], [0, np.nan, 0])
    assert auto.passing(state, 24, upper=6)[0, 0] == 1
    assert "never changed" in auto.describe(state)["constant"]


def test_bad_input_is_refused(site):
    seconds, values = site
    state, _ = auto.advance(begin(), seconds[:9], values[:9])
    arrays = auto.to_arrays(state)
    for message, call in {
        "do not rise": lambda: auto.advance(state, seconds[8:], values[8:]),
        "shape": lambda: auto.advance(state, seconds[9:], values[9:, :2]),
        "Did you mean 'level'": lambda: begin(drivers=["levle"]),
        "out of range": lambda: begin(horizons=[0]),
        "has not learned": lambda: auto.forecast(state, 51),
        "another version": lambda: auto.from_arrays(arrays | {"version": np.array(0)}),
        "damaged": lambda: auto.from_arrays(arrays | {"means": arrays["means"][1:]}),
    }.items():
        with pytest.raises(InputError, match=message):
            call()

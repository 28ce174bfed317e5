"""Steps and drifts: known faults in simulated records, and the measured records' own."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.detection_records import (
    begin,
    daily_range,
    episodes,
    events,
    seconds,
    sound,
    structural,
    with_fault,
)
from kingpost import detection

HOUR = pd.Timedelta("1h")
QUIET = {"false_alarms": 0.02}


@pytest.fixture(scope="module")
def site():
    return sound(120, 3, 5, freedom=8)


def changes(frame, **options):
    return structural(events(frame, **QUIET | options)).reset_index()


@pytest.mark.parametrize("size", [25.0, -25.0, 5000.0])
def test_a_lone_step_stays_open_and_spares_the_neighbours(site, size):
    (step,) = changes(with_fault(site, "strain_1", "step", 1000, size)).itertuples()
    assert (step.channel, step.kind, step.cause) == ("strain_1", "step", "sensor")
    assert step.start == site.index[1000] and step.raised - step.start <= 8 * HOUR
    assert step.size == pytest.approx(size, abs=4)
    assert pd.isna(step.end) and step.probability > 0.9 and "strain_0" in step.reason


def test_a_step_in_every_channel_is_the_structure(site):
    for name in site.columns[:3]:
        site = with_fault(site, name, "step", 1200, 25)
    assert changes(site).cause.tolist() == ["structure"] * 3


def test_one_gauge_in_two_units_is_not_two_witnesses(site):
    frame = with_fault(site[["strain_0", "temperature"]], "strain_0", "step", 1200, 25)
    found = changes(frame.assign(stress=0.2 * frame.strain_0))
    assert found.cause.tolist() == ["unknown"] * 2


def test_earlier_events_do_not_hide_a_step_of_a_daily_range():
    frame = sound(90, 1, 2, gain=0.5, freedom=30)
    swing = daily_range(frame.strain_0)
    for row, size in ((400, 1.5), (700, 2), (1000, 1.5), (1300, 2), (1600, 1)):
        frame = with_fault(frame, "strain_0", "step", row, size * swing)
    assert frame.index[1600] in structural(events(frame)).start.tolist()


def test_a_daily_thermometer_that_misses_a_warm_spell_makes_no_change():
    frame = sound(400, 1, 4, freedom=30).resample("D").mean()
    frame.iloc[300:305] += [25, 8]
    frame.iloc[300:305, 1] = np.nan
    assert changes(frame).empty


def test_a_second_step_is_found_and_a_return_closes(site):
    for row, size in ((900, 30), (1500, 60), (2200, -60)):
        site = with_fault(site, "strain_0", "step", row, size)
    found = changes(site)
    assert found.start.tolist() == site.index[[900, 1500]].tolist()
    assert pd.isna(found.end[0]) and found.end[1] == site.index[2200]


@pytest.mark.parametrize("days", [15, 70])
def test_a_drift_is_measured_and_stays_open_once_it_stops(site, days):
    site = with_fault(site, "strain_2", "drift", 1100, 3)
    site = with_fault(site, "strain_2", "drift", 1100 + 24 * days, -3)
    (drift,) = changes(site, false_alarms=0.3).itertuples()
    assert (drift.channel, drift.kind) == ("strain_2", "drift") and pd.isna(drift.end)
    assert abs(drift.start - site.index[1100]) < 6 * 24 * HOUR
    assert drift.size == pytest.approx(3 * days, rel=0.3)


def test_only_a_decision_resets_the_baseline(site):
    site = with_fault(with_fault(site, "strain_0", "step", 900, 40), "strain_0", "step", 2400, -40)
    state, (step,) = _changes(begin(site, **QUIET), site[:2000])
    state, (closed,) = detection.reset(state, "strain_0")
    assert (closed.id, closed.end) == (step.id, state.time)
    # Going back to the old level is now a change.
    _, (back,) = _changes(state, site[2000:])
    assert back.end is None and back.size == pytest.approx(-40, abs=4)


def test_work_done_at_a_reset_raises_nothing(site):
    site = with_fault(site, "strain_0", "step", 1002, 500)
    state, _ = _changes(begin(site, **QUIET), site[:1000])
    assert _changes(detection.reset(state, "strain_0")[0], site[1000:])[1] == []


def _changes(state, frame):
    state, found = detection.advance(state, seconds(frame), frame.to_numpy())
    return state, [one for one in found if one.kind in detection.STRUCTURAL]


def test_a_heat_wave_beyond_the_range_learned_is_no_change(site):
    wave = 15 * np.clip(1 - np.abs(np.arange(len(site)) - 2000) / 150, 0, 1)
    gains = site.rolling(48).mean().cov().temperature / site.temperature.rolling(48).mean().var()
    assert changes(site + np.outer(wave, gains)).empty


@pytest.mark.parametrize("fault", ["step", "stuck", "dead"])
def test_a_faulty_thermometer_is_not_blamed_on_the_structure(site, fault):
    if fault == "dead":
        site = site.assign(temperature=site.temperature[:1500])
    else:
        site = with_fault(site, "temperature", fault, 1500, 20)
    found = events(site, **QUIET)
    found = found[found.kind != "spike"]
    assert found[["channel", "cause"]].to_numpy().tolist() == [["temperature", "sensor"]]


def test_a_driver_explains_what_would_be_a_step(site):
    level = np.random.default_rng(0).normal(size=len(site)).cumsum() / 10
    level[1500:] += 5
    frame = site.assign(strain_0=site.strain_0 + 10 * level, water=level)
    assert changes(frame, drivers=["water"]).empty
    assert len(changes(frame.drop(columns="water")))


@pytest.mark.parametrize(
    ("every", "days"), [("1min", 25), ("10min", 40), ("6h", 200), ("1D", 600), ("7D", 1500)]
)
def test_any_interval_between_rows(every, days):
    frame = sound(days, 1, 3, freedom=8).resample(every).first().interpolate()
    frame += np.random.default_rng(0).normal(0, 0.2, frame.shape)
    row = len(frame) * 2 // 3
    found = events(with_fault(frame, "strain_0", "step", row, 40), **QUIET)
    (step,) = found[found.kind != "spike"].itertuples()
    assert step.kind == "step" and abs(step.start - frame.index[row]) <= HOUR
    assert step.size == pytest.approx(40, rel=0.2) and pd.isna(step.end)


def test_a_single_channel_without_temperature(site):
    (step,) = changes(with_fault(site[["strain_0"]], "strain_0", "step", 1000, 25)).itertuples()
    assert (step.start, step.cause) == (site.index[1000], "unknown")


def test_a_step_during_a_gap_starts_at_the_first_reading_after_it(site):
    site = with_fault(site, "strain_0", "step", 1100, 40).drop(site.index[1000:1300])
    (step,) = changes(site, false_alarms=0.3).itertuples()
    assert step.start == site.index[1000] and step.size == pytest.approx(40, abs=10)


def test_a_channel_read_weekly_among_daily_rows():
    frame = sound(1200, 2, 4, freedom=8).asfreq("1D")
    frame["strain_0"] = frame.strain_0[::7]
    found = events(with_fault(frame, "strain_0", "step", 700, 30), **QUIET)
    (step,) = found[found.kind != "spike"].itertuples()
    assert (step.kind, step.start) == ("step", frame.index[700])


def test_many_sound_channels_raise_about_the_rate_asked():
    # A three-sigma rule would raise about 5,000 alarms on these ten channel-years.
    frames = [sound(365, 2, seed, freedom=4) for seed in range(5)]
    assert 3 <= sum(len(structural(events(frame))) for frame in frames) <= 20


def _measured(shared, name):
    return pd.read_csv(shared / "records" / f"{name}.csv", index_col=0, parse_dates=True)


def test_the_real_step_of_a_pier(shared):
    found = structural(events(_measured(shared, "sedyatmo")))
    found = found[found.start.between("2026-01-16", "2026-01-17") & found.end.isna()]
    sizes = dict(zip(found.channel, found["size"], strict=True))
    assert sizes == pytest.approx({"strain_b": -215, "strain_d": 65}, abs=15)
    assert (found.cause == "structure").all() and (found.probability > 0.9).all()


def test_a_measured_bridge_is_mostly_quiet_and_shows_a_step(shared):
    frame = _measured(shared, "nansanhuan")
    assert len(structural(events(frame))) <= 4
    faulty = with_fault(frame, "strain_7", "step", 700, daily_range(frame.strain_7))
    found = [one for one in episodes(begin(faulty), faulty) if one.start == seconds(frame)[700]]
    assert [(one.channel, one.kind, one.end) for one in found] == [("strain_7", "step", None)]

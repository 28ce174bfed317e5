"""Counts against the `rainflow` library and ASTM E1049; damage and life against sums by hand."""

import numpy as np
import pandas as pd
import pytest
import rainflow
from hypothesis import given, settings
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsWriter
from scipy import signal

import kingpost
from kingpost import InputError
from kingpost.endurance import walk
from kingpost.endurance.counter import CycleCounter
from kingpost.endurance.curves import SNCurve
from kingpost.endurance.options import FatigueOptions
from kingpost.examples.traffic import simulate_traffic
from kingpost.readers import frames
from kingpost.units.durations import YEAR

CURVE = SNCurve.of(71, FatigueOptions())
TRAFFIC = simulate_traffic("2026-03-02 11:55", seconds=600, rate=20)


def record(values, step=0.02, heading="S (MPa)"):
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta(step * np.arange(len(values)), "s")
    return pd.DataFrame({heading: np.asarray(values, float)}, times.rename("time"))


def sine(size, cycles=100, readings=100):
    return -size / 2 * np.cos(2 * np.pi * np.arange(cycles * readings + 1) / readings)


def by_the_library(values):
    cycles = [cycle[:3] for cycle in rainflow.extract_cycles(values) if cycle[0]]
    table = pd.DataFrame(cycles, columns=["range", "mean", "count"], dtype=float)
    return table.groupby(["range", "mean"], as_index=False).sum().to_numpy()


def cycles_of(found, channel="S1 (MPa)"):
    return found.cycles[found.cycles["channel"] == channel].iloc[:, 1:].to_numpy()


def test_the_example_in_astm_e1049():
    found = kingpost.fatigue(record([-2, 1, -3, 5, -1, 3, -4, 4, -2]), category=71)
    counts = found.cycles.groupby("range")["count"].sum().to_dict()
    assert counts == {3: 0.5, 4: 1.5, 6: 0.5, 8: 1, 9: 0.5}


@pytest.mark.parametrize("form", ["csv", "with an index", "no header", "parquet", "frame"])
def test_bare_numbers_are_counted_in_their_order_as_mpa(tmp_path, form):
    whole = pd.DataFrame({"stress": 20.0 * np.array([-2, 1, -3, 5, -1, 3, -4, 4, -2])})
    parts = [whole[:4], whole[4:]]
    for at, part in enumerate(parts):
        if form == "parquet":
            part.to_parquet(tmp_path / f"{at}.parquet")
        else:
            layout = {"index": form == "with an index", "header": form != "no header"}
            part.to_csv(tmp_path / f"{at}.csv", **layout)
    found = kingpost.fatigue(parts if form == "frame" else tmp_path, category="71 MPa")
    counts = found.cycles.groupby("range")["count"].sum()
    assert counts.to_dict() == {60: 0.5, 80: 1.5, 120: 0.5, 160: 1, 180: 0.5}
    [row] = found.itertuples()
    assert row.damage == pytest.approx(counts @ (counts.index / 71) ** 3 / 2e6)
    assert np.isnan(row.life_years) and row.doubts == "no times; no unit"


def test_the_curve_of_en_1993():
    assert CURVE.range_at(5e6) / 71 == pytest.approx(0.737, abs=5e-4)
    assert CURVE.cut_off_range / 71 == pytest.approx(0.405, abs=5e-4)
    ranges = np.array([142, 71, CURVE.range_at(5e6) / 1.5, 28])
    np.testing.assert_allclose(CURVE.damage(ranges), [8 / 2e6, 1 / 2e6, 1.5**-5 / 5e6, 0])


@settings(max_examples=40)
@given(st.lists(st.integers(-5, 5), min_size=2, max_size=90), st.lists(st.integers(0, 90)))
def test_any_split_gives_the_librarys_counts(values, cuts):
    values, counter = 20.0 * np.array(values), CycleCounter(CURVE, True, 1000)
    for rows in np.split(np.arange(len(values)), sorted(cuts)):
        counter.take(rows / 100, values[rows])
    table = pd.DataFrame(np.transpose(counter.result().cycles)).groupby([0, 1], as_index=False)
    np.testing.assert_array_equal(table.sum().to_numpy(float), by_the_library(values))


@pytest.mark.parametrize("split", ["in order", "shuffled", "overlapping", "interleaved", "beside"])
def test_files_are_joined_however_they_come(tmp_path, monkeypatch, split):
    monkeypatch.setattr(frames, "BATCH_CELLS", 7000)
    rows = np.array_split(np.arange(len(TRAFFIC)), 4)
    parts = {
        "in order": [TRAFFIC.iloc[each] for each in rows],
        "shuffled": [TRAFFIC.iloc[rows[2]], TRAFFIC[:6000][::-1], TRAFFIC.iloc[rows[3]]],
        "overlapping": [TRAFFIC[:5000], TRAFFIC[4000:], TRAFFIC[4000:]],
        "interleaved": [TRAFFIC[::2], TRAFFIC[1::2]],
        "beside": [TRAFFIC[[name]] for name in TRAFFIC],
    }[split]
    for at, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{at}.parquet")
    (tmp_path / "empty.csv").write_text("")
    found = kingpost.fatigue(tmp_path, category=71)
    np.testing.assert_array_equal(cycles_of(found), by_the_library(TRAFFIC["S1 (MPa)"]))
    pd.testing.assert_frame_equal(found, kingpost.fatigue(TRAFFIC, category=71), rtol=1e-9)


def test_runs_with_no_dates_follow_one_another(tmp_path):
    for at, rows in enumerate(np.array_split(np.arange(len(TRAFFIC)), 12)):
        TRAFFIC.iloc[rows].to_csv(tmp_path / f"run{at}.csv", index=False)
    found = kingpost.fatigue(tmp_path, category=71, rate=20)
    np.testing.assert_array_equal(cycles_of(found), by_the_library(TRAFFIC["S1 (MPa)"]))
    assert found["recorded"].tolist() == pytest.approx([1, 1])


def test_a_gauge_that_only_later_files_have():
    parts = [TRAFFIC[:3000][["S1 (MPa)"]], TRAFFIC[3000:6000][["S1 (MPa)"]], TRAFFIC[6000:]]
    found = kingpost.fatigue(parts, category="x=71", gauges={"derived": {"x": "2 * S2"}})
    np.testing.assert_array_equal(
        cycles_of(found, "x"), by_the_library(2 * TRAFFIC[6000:]["S2 (MPa)"])
    )


@pytest.mark.parametrize("scale", [1, 4])
def test_a_tdms_file_is_read_in_blocks(tmp_path, monkeypatch, scale):
    monkeypatch.setattr("kingpost.readers.tdms.BATCH_CELLS", 5000)
    stated = {"wf_start_time": TRAFFIC.index[0].to_datetime64(), "wf_increment": 0.05}
    if scale != 1:
        linear = {"Scale_Type": "Linear", "Linear_Slope": float(scale), "Linear_Y_Intercept": 0.0}
        stated |= {f"NI_Scale[0]_{key}": value for key, value in linear.items()}
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for rows in (slice(1000), slice(1000, 9000), slice(9000, None)):
            part = TRAFFIC[rows] / scale
            writer.write_segment([ChannelObject("g", n, part[n].to_numpy(), stated) for n in part])
    assert kingpost.read(tmp_path).tz_localize(None).equals(TRAFFIC)
    found = kingpost.fatigue(tmp_path, category=71)
    np.testing.assert_array_equal(cycles_of(found), by_the_library(TRAFFIC["S1 (MPa)"]))


def test_many_cycles_are_put_in_the_librarys_classes(monkeypatch):
    exact = kingpost.fatigue(TRAFFIC, category=71)
    monkeypatch.setattr(walk, "MOST_LISTED", 0)
    found = kingpost.fatigue(TRAFFIC, category=71)
    counts = pd.DataFrame(cycles_of(found)).groupby(0)[2].sum()
    expected = [each for each in rainflow.count_cycles(TRAFFIC["S1 (MPa)"], binsize=0.1) if each[1]]
    np.testing.assert_allclose(counts.reset_index(), expected)
    assert found["damage"].tolist() == exact["damage"].tolist()


def test_the_cycles_that_do_damage_are_the_last_to_be_put_in_classes(monkeypatch):
    monkeypatch.setattr(walk, "MOST_LISTED", 100)
    found, expected = kingpost.fatigue(TRAFFIC, category=71), by_the_library(TRAFFIC["S1 (MPa)"])
    cycles = cycles_of(found)
    assert cycles[:, 2].sum() == expected[:, 2].sum() and "under the cut-off" in found.answer
    np.testing.assert_array_equal(cycles[cycles[:, 0] > 28.7], expected[expected[:, 0] > 28.7])


@pytest.mark.parametrize(
    ("heading", "scale"),
    [("S (MPa)", 1), ("S (Pa)", 1e6), ("S (ksi)", 0.145037738), ("S (µε)", 1 / 0.21)],
)
def test_damage_and_life_in_any_unit(heading, scale):
    [row] = kingpost.fatigue(record(scale * sine(71), heading=heading), category=71).itertuples()
    assert row.damage == pytest.approx(100 / 2e6)
    assert row.life_years == pytest.approx(2e6 * 2 / YEAR, rel=1e-3)
    assert row.lower < row.life_years / 2 < row.upper


def test_growth_age_and_gaps():
    frame = record(sine(40, readings=400))
    plain = kingpost.fatigue(frame, category=71)["life_years"][0]
    grown = kingpost.fatigue(frame, category=71, growth="3%", age=1)["life_years"][0]
    assert (1.03**grown - 1) / np.log(1.03) == pytest.approx(plain - 1, rel=1e-5)
    gapped = pd.concat([frame, frame.shift(2400, "s")])
    [row] = kingpost.fatigue(gapped, category=71).itertuples()
    assert (row.recorded, row.life_years) == pytest.approx((0.5, plain), rel=1e-3)
    quiet = kingpost.fatigue(gapped, category=71, triggered=True)["life_years"][0]
    assert quiet == pytest.approx(2 * plain, rel=1e-3)


def test_a_stated_curve():
    options = {"category": 100, "slope": 5, "knee": "none", "cut_off": "none"}
    found = kingpost.fatigue(record(sine(20)), partial_factor=1.25, **options)
    assert found["damage"][0] == pytest.approx(100 * (20 / 80) ** 5 / 2e6)


def test_spikes_are_left_out_and_sharp_peaks_are_not():
    clean = np.random.default_rng(0).normal(0, 0.3, 6000) + sine(30, 6, 1000)[:-1]
    clean[1000:1005] += [20, 70, 100, 70, 20]
    clean[3000:3100] += 150 * np.cos(np.arange(100) * 2.0) * 0.9 ** np.arange(100)
    spiked = clean.copy()
    spiked[[500, 2000, 2007, 4000, 4001, 4002]] += [90, -300, 200, 5000, 5000, 5000]
    found = kingpost.fatigue([record(spiked)[:2003], record(spiked)[2003:]], category=71)
    expected = by_the_library(np.delete(clean, [500, 2000, 2007, 4000, 4001, 4002]))
    np.testing.assert_array_equal(cycles_of(found, "S (MPa)"), expected)
    assert len(found.spikes) == 4 and "4 spikes" in found.answer
    assert found.peaks["maximum"].max() == clean.max()


def test_no_life_is_confidently_too_long():
    def answer(frame, **options):
        found = kingpost.fatigue(frame, category=71, **options)
        return found.iloc[0], found.answer.partition("\n")[0]

    slow = record(sine(71, 2), step=600)
    assert np.isnan(answer(slow)[0]["life_years"]) and "No life" in answer(slow)[1]
    assert answer(slow, slow_loading=True)[0]["life_years"] > 0
    assert answer(record(sine(71e-6)))[0]["doubts"] == "too quiet"
    row, headline = answer(record(sine(28)))
    assert np.isinf(row["life_years"]) and row["lower"] < 10 and "under a week" in headline
    assert "may miss peaks" in answer(record(sine(71, readings=4)))[1]
    pulses = record(100.0 * (np.arange(6000) % 100 == 50) + sine(2, 60)[:-1])
    assert answer(pulses)[0]["lower"] < answer(pulses, keep_spikes=True)[0]["life_years"]
    assert "taken to be in MPa" in answer(record(sine(71), heading="S_a"))[1]
    assert "not deducted" in headline and "not deducted" not in answer(TRAFFIC, age=5)[1]
    row, headline = answer(TRAFFIC.clip(upper=25))
    assert row["lower"] == 0 and "cut off" in headline
    assert "clipped" not in answer(TRAFFIC.round())[0]["doubts"]
    stuck = pd.concat([record(sine(71), 0.1), record(np.zeros(9000), 0.1).shift(2, "h")])
    assert answer(stuck)[0]["life_years"] < 1.001 * answer(record(sine(71), 0.1))[0]["life_years"]


@pytest.mark.parametrize("filling", [pd.DataFrame.ffill, pd.DataFrame.interpolate])
def test_time_that_was_frozen_or_interpolated_counts_as_a_gap(filling):
    gapped = TRAFFIC.copy()
    gapped.iloc[2000:5000] = gapped.iloc[7000:9500] = np.nan
    filled = filling(gapped).round(3)
    expected = kingpost.fatigue(gapped, category=71)
    found = kingpost.fatigue([filled[:2100], filled[2100:8000], filled[8000:]], category=71)
    assert list(found["life_years"]) == pytest.approx(list(expected["life_years"]), rel=0.002)
    assert "interpolated" in found.answer


@pytest.mark.parametrize("live", [60, 8])
def test_freezes_of_a_few_seconds_count_as_gaps(live):
    gapped = TRAFFIC.copy()
    gapped.iloc[np.arange(len(gapped)) % 100 >= live] = np.nan
    frozen = gapped.ffill()
    found = kingpost.fatigue([frozen[:2075], frozen[2075:]], category=71)
    assert list(found["recorded"]) == pytest.approx([live / 100] * len(found), abs=0.002)
    expected = kingpost.fatigue(gapped, category=71)
    assert list(found["life_years"]) == pytest.approx(list(expected["life_years"]), rel=0.005)
    assert "froze" in found.answer


@pytest.mark.parametrize("one_count", [1e-9, 0.02, 0.2])
@pytest.mark.parametrize("period", [1000, 20_000])
def test_freezes_in_a_filtered_channel_count_as_gaps(period, one_count):
    noise = signal.lfilter(*signal.butter(4, 0.2), np.random.default_rng(0).normal(0, 0.5, 20_000))
    loads = np.tile(np.append(sine(71, 1)[1:] + 35.5, np.zeros(900)), 20)
    sound = np.round((loads + noise) / one_count) * one_count
    gapped = record(np.where(np.arange(20_000) % period < 0.62 * period, sound, np.nan))
    found = kingpost.fatigue(gapped.ffill(), category=71)
    assert found["recorded"][0] == pytest.approx(0.62, abs=0.005)
    expected = kingpost.fatigue(gapped, category=71)
    assert found["life_years"][0] == pytest.approx(expected["life_years"][0], rel=0.01)
    assert kingpost.fatigue(record(sound), category=71)["recorded"][0] == 1


def test_a_triggered_logger_that_froze_missed_loads():
    frozen = TRAFFIC.copy()
    frozen.iloc[np.arange(len(frozen)) % 100 >= 60] = np.nan
    found = kingpost.fatigue(frozen.ffill(), category=71, triggered=True)
    expected = kingpost.fatigue(frozen, category=71)
    assert list(found["life_years"]) == pytest.approx(list(expected["life_years"]), rel=0.01)


def test_a_channel_that_rests_between_loads_is_not_frozen():
    loads = np.tile(np.append(sine(71, 1) + 35.5, np.zeros(3000)), 4)
    noise = np.random.default_rng(0).normal(0, 0.15, len(loads))
    ringing = np.tile(np.append(np.random.default_rng(1).normal(0, 20, 100), np.zeros(300)), 30)
    warming = (loads + np.linspace(30, 33, len(loads))).round(1)
    slow = sine(71, 300, 3400)
    for values in loads, (loads + noise).round(), ringing, ringing + 35, warming, slow:
        assert kingpost.fatigue(record(values), category=71)["recorded"][0] == 1


@pytest.mark.parametrize(("idle", "is_doubted"), [([5, 6, 12, 13], False), (range(9, 14), True)])
def test_a_gauge_that_comes_loose_is_told_from_a_weekend(idle, is_doubted):
    minutes = np.arange(14 * 1440)
    loads = 40 * np.sin(minutes / 3) * ~np.isin(minutes // 1440, idle)
    noise = np.random.default_rng(0).normal(0, 0.3, len(loads))
    found = kingpost.fatigue(record(loads + noise, 60), category=71, slow_loading=True)
    assert ("stopped showing loads" in found.answer.partition("\n")[0]) == is_doubted
    working = record((loads + noise)[: 9 * 1440], 60)
    if is_doubted:
        alone = kingpost.fatigue(working, category=71, slow_loading=True)
        assert found["life_years"][0] == pytest.approx(alone["life_years"][0], rel=0.02)


def test_refusals(tmp_path):
    means = tmp_path / "means"
    kingpost.convert(TRAFFIC, every="0.2s", out=means)
    flagged = TRAFFIC.assign(**{"S1 (MPa) [filled]": 1.0 * (np.arange(len(TRAFFIC)) == 9)})
    for source, options, message in (
        (TRAFFIC, {"every": "1s"}, "lost their cycles"),
        (means, {}, "mean over 0.2 s"),
        (kingpost.read(TRAFFIC, every="1s"), {}, "mean over 1 s"),
        (record(sine(50), heading="S_Avg (MPa)"), {}, "mean or another statistic"),
        (flagged, {}, "filled values"),
        (record(sine(50), heading="strain"), {}, "--unit"),
        (record(sine(50), heading="S (tsx)"), {}, "--unit"),
        (record(sine(50), heading="S (mm)"), {"channel": "S"}, "is in mm"),
        (TRAFFIC, {"category": None}, "No detail category"),
        (TRAFFIC, {"category": "S9=71"}, "no channel 'S9'"),
        (TRAFFIC, {"growth": 0.5}, "Add the %"),
        (TRAFFIC, {"from_": "2027"}, "holds no readings"),
    ):
        with pytest.raises(InputError, match=message):
            kingpost.fatigue(source, **{"category": 71} | options)


def test_from_the_command_line_with_a_gauge_file(tmp_path, cli):
    raw = (TRAFFIC / 0.2 + 500).set_axis(["a (µε)", "b (µε)"], axis=1)
    raw.to_csv(tmp_path / "a.csv")
    gauges = 'material = "steel"\nmodulus = 200\nzero = "first"\n[[gauge]]\nchannel = "a"\n'
    (tmp_path / "g.toml").write_text(gauges + "category = 56\n")
    window = ["--from", "2026-03-02 12:00", "--gauges", tmp_path / "g.toml"]
    done = cli("fatigue", tmp_path / "a.csv", *window, "--out", tmp_path / "out")
    assert done.code == 0, done.err
    found = pd.read_csv(tmp_path / "out/fatigue.csv")
    expected = kingpost.fatigue(TRAFFIC["2026-03-02 12:00":], category={"S1": 56})
    assert found["channel"].tolist() == ["a"]
    assert found["damage"][0] == pytest.approx(expected["damage"][0])
    assert (tmp_path / "out/report.html").exists()

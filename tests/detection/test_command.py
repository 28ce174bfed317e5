"""`detect` as users call it."""

import json

import numpy as np
import pandas as pd
import pytest

import kingpost
from benchmarks.detection_records import sound, states_before, with_fault
from kingpost import detection

NAME = "=<b>gauge</b>"


@pytest.fixture(scope="module")
def frame():
    stepped = with_fault(sound(40, 2, 8, freedom=30), "strain_0", "step", 600, 40)
    return with_fault(stepped, "strain_1", "stuck", 400).rename(columns={"strain_1": NAME})


@pytest.fixture
def record(frame, tmp_path):
    frame.to_csv(tmp_path / "record.csv")
    return tmp_path / "record.csv"


def test_files_answer_and_report(cli, record, tmp_path, open_page):
    done = cli("detect", record, "--out", tmp_path / "out", "--limit", "strain_0=-1000:60")
    assert (
        done.code == 0 and "strain_0 had a step of +" in done.out and "2021-01-26 00:00" in done.out
    )
    events = pd.read_csv(tmp_path / "out" / "events.csv")
    assert list(events)[:6] == ["channel", "kind", "start", "end", "size", "probability"]
    assert set(events.kind) == {"step", "stuck", "limit"} and f"'{NAME}" in set(events.channel)
    assert (
        json.loads((tmp_path / "out" / "run.json").read_text())["settings"]["false_alarms"] is None
    )
    page = open_page(tmp_path / "out" / "report.html")
    assert NAME in page.inner_text("body") and page.locator(".js-plotly-plot").count() >= 4


def test_choosing_a_channel_keeps_the_others_as_evidence(frame):
    every, one = kingpost.detect(frame), kingpost.detect(frame, channel="strain_0")
    pd.testing.assert_frame_equal(one, every[every.channel == "strain_0"].reset_index(drop=True))


@pytest.mark.parametrize(
    "reset", ["strain_0=2021-02-01", ["2021-02-01"], {"strain_0": pd.Timestamp("2021-02-01")}]
)
def test_a_decision_closes_the_step_on_the_right_clock(frame, reset):
    events = kingpost.detect(frame.tz_localize("UTC"), reset=reset, channel="strain_0")
    assert events.end.tolist() == [pd.Timestamp("2021-02-01", tz="UTC")]


def test_a_record_without_dates(frame, tmp_path):
    undated = frame.set_axis(pd.Index(range(0, 3600 * len(frame), 3600), float, name="time"))
    assert kingpost.detect(undated, out=tmp_path).start.tolist() == [400 * 3600, 600 * 3600]


def test_a_short_record_is_not_called_sound(frame, tmp_path):
    events = kingpost.detect(frame[:50], out=tmp_path)
    assert events.empty and events.attrs["answer"].startswith("Too few")


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--false-alarms", "0", "0.001 to 12"),
        ("--false-alarms", "nan", "false_alarms"),
        ("--temperature", "temprature", "'temperature'"),
        ("--reset", "strain_0=soon", "not a time"),
        ("--reset", "strain_9=2021-02-01", "strain_9"),
        ("--reset", "1999-01-01", "before the record"),
        ("--limit", "5:1", "lower limit"),
        ("--smallest", "-1", "not a size"),
        ("--smallest", "strain_9=1", "strain_9"),
        ("--stale", "long", "not a period"),
    ],
)
def test_bad_options(cli, record, tmp_path, option, value, words):
    done = cli("detect", record, "--out", tmp_path / "out", option, value)
    assert done.code == 2 and words in done.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("smallest", "found"), [(30, 1), ("60", 0), (["60", "strain_0=1"], 1), ({"strain_0": 60}, 0)]
)
def test_changes_too_small_to_matter_are_ignored(frame, smallest, found):
    assert (kingpost.detect(frame, smallest=smallest).kind == "step").sum() == found


def test_what_could_not_be_judged_is_in_the_answer(frame):
    calm = frame[["strain_0", "temperature"]][:590]
    answer = kingpost.detect(calm).answer
    assert (
        "smallest step that would now show" in answer and "too early to look for a steady" in answer
    )
    jumped = with_fault(calm, "strain_0", "step", 589, 500)
    assert "A jump in the last readings of strain_0" in kingpost.detect(jumped).answer


def test_the_faulty_thermistor(shared):
    events = kingpost.detect(shared / "loggers" / "zion-toa5.dat")
    faults = events[events.channel.str.match("T") & (events.kind != "spike")]
    assert set(faults.channel) == {"TT_CTRL"} and set(faults.cause) == {"sensor"}
    assert faults.start.min() == pd.Timestamp("2019-11-07 17:30")


def test_a_limit_is_checked_on_the_readings_behind_the_means():
    times = pd.date_range("2024-03-01", periods=600, freq="10min", name="time")
    frame = pd.DataFrame({"S (MPa)": [1.0, 2.0, 4.0] * 200}, times)
    frame.iloc[[100, 500], 0] = 130, -90
    found = kingpost.detect(frame, every="1h", limit=(-80, 120))
    assert list(found.query("kind == 'limit'")["size"]) == [10, -10]
    assert "A limit was passed" in found.answer


def test_a_gauge_that_has_stopped_is_told_apart_from_an_old_gap():
    frame = sound(40, 2, 1)
    frame.iloc[300:400, 0] = frame.iloc[720:, 1] = float("nan")
    since = f"{frame.index[719]:%Y-%m-%d %H:%M}"
    assert f"since {since}, and so not judged: strain_1." in kingpost.detect(frame).answer


@pytest.mark.parametrize("slip", [0, 1])
def test_a_gauge_read_weekly_has_not_jumped_if_it_followed_its_driver(slip):
    times = pd.date_range("2020-01-01", periods=7 * 120 + 1, name="time")
    random = np.random.default_rng(0)
    level = 100 + np.cumsum(random.normal(0, 0.03, len(times)))
    for first in (140, 400, 610, len(times) - 7):
        level[first : first + 21] += np.hanning(23)[1 : 1 + len(level[first : first + 21])] * 6
    joint = 0.5 * level + random.normal(0, 0.02, len(times))
    joint[-1] += slip
    frame = pd.DataFrame({"level": level, "joint": joint}, times)
    frame.loc[np.arange(len(times)) % 7 > 0, "joint"] = np.nan
    assert ("A jump in the last" in kingpost.detect(frame, driver="level").answer) == bool(slip)


def test_a_record_timed_in_days_is_answered_in_days(tmp_path):
    days = np.arange(400)
    width = np.random.default_rng(0).normal(0, 0.1, 400) + 2 * (days > 300)
    pd.DataFrame({"time [d]": days, "crack": width}).to_csv(tmp_path / "days.csv", index=False)
    assert " from 301 d " in kingpost.detect(tmp_path / "days.csv").answer


def test_limits_on_a_record_that_came_averaged_are_said_to_be_on_its_means(tmp_path):
    times = pd.date_range("2024-01-01", periods=3000, freq="5min", name="time")
    frame = pd.DataFrame({"strain": np.random.default_rng(0).normal(size=len(times))}, times)
    kingpost.convert(frame, every="1h", out=tmp_path)
    for twin in (kingpost.detect, kingpost.forecast, kingpost.period_report):
        assert "only against each mean over 1 h" in twin(tmp_path / "record.csv", limit=2).answer


def test_a_step_on_the_second_day_is_not_taken_for_the_weather_and_hides_no_later_one():
    random, days = np.random.default_rng(2), np.arange(45 * 24) / 24
    air = 12 + 4 * np.sin(2 * np.pi * days) + 5 * np.sin(days / 3.1) + 3 * np.sin(days / 1.3)
    times = pd.date_range("2024-03-01", periods=len(days), freq="h", name="time")
    plain = pd.DataFrame({"gap": 2 * air + random.normal(0, 0.05, len(days)), "temp": air}, times)
    stepped = plain.assign(gap=plain["gap"] + 5 * (days > 1.5))
    assert kingpost.detect(stepped).answer.startswith("The first readings of gap jump")

    def margins(record):
        last = kingpost.baseline(record).iloc[-1]
        (state,) = states_before(record, [len(record)])
        return np.array([detection.smallest_found(state, "gap"), last["upper"] - last["lower"]])

    assert (margins(stepped) < 1.5 * margins(plain)).all()


def test_early_jumps_add_up_and_only_a_later_reset_accepts_them():
    times = pd.date_range("2024-02-01", periods=60, name="time")
    crack = pd.DataFrame({"crack": np.random.default_rng(0).normal(1, 0.02, 60)}, times)
    crack.iloc[2:] += 0.5
    crack.iloc[6:] += 0.5
    assert "jump to a new level" in kingpost.detect(crack, smallest=0.7).answer
    assert not kingpost.detect(crack, reset="2024-02-01").answer.startswith("No step")
    assert "jump to a new level" not in kingpost.detect(crack, reset="2024-02-08").answer


@pytest.mark.parametrize("seed", range(4))
def test_a_step_that_a_young_search_misses_is_named_and_is_not_put_a_week_earlier(seed):
    days = np.arange(40 * 24) / 24
    readings = np.random.default_rng(seed).normal(size=len(days)) + 6 * (days >= 13)
    times = pd.date_range("2024-02-01", periods=len(days), freq="h", name="time")
    record = pd.DataFrame({"gap": readings}, times)
    assert not kingpost.detect(record).answer.startswith("No step")
    (state,) = states_before(record, [len(record)])
    assert all(time >= times[12 * 24].timestamp() for _, time, _ in state.early_jumps)
    assert detection.jumped_early(
        detection.from_arrays(detection.to_arrays(state))
    ) == detection.jumped_early(state)


@pytest.mark.parametrize("every", ["1D", "7D", "30D"])
@pytest.mark.parametrize("place", [1, 2, 4, 6, 8, 9])
def test_a_step_in_the_first_readings_is_raised_or_named(every, place):
    times = pd.date_range("2020-01-01", periods=40, freq=every, name="time")
    crack = pd.DataFrame({"crack": np.random.default_rng(place).normal(1, 0.02, 40)}, times)
    assert kingpost.detect(crack).answer.startswith("No step")
    crack.iloc[place:] += 0.5
    answer = kingpost.detect(crack).answer
    assert answer.startswith(("1 change", "The first readings of crack jump"))
    assert "jump to a new level" not in kingpost.detect(crack, smallest=0.7).answer
    crack.iloc[place + 4] += 0.5
    assert not kingpost.detect(crack).answer.startswith("No step")

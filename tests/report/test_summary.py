"""The summary is never calmer than the evidence."""

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost import detection

WIDE = {"warm": (-1000, 1000)}


@pytest.fixture
def sound(spring):
    return spring.loc[:"2024-05", ["warm (mm)", "air (degC)"]].copy()


def headline(record, **options):
    return kingpost.period_report(record, **options).answer.partition("\n")[0]


def test_only_a_whole_and_sound_month_with_limits_is_calm(sound):
    calm = "No change was found in the 1 gauge searched"
    assert headline(sound, limit=WIDE).endswith(f"{calm}, and no reading passed a limit.")
    assert headline(sound).endswith(f"{calm}. No limits are set.")


@pytest.mark.parametrize(
    ("since", "value", "told"),
    [
        ("2024-05-01", np.nan, "no gauge was read"),
        ("2024-05-29", np.nan, "Stopped: warm (mm) (last read 2024-05-28)"),
        ("2024-05-20", 25.0, "That holds for only part of the period in warm (mm)"),
    ],
)
def test_a_sensor_that_fails_is_in_the_headline(sound, since, value, told):
    sound.loc[since:, "warm (mm)"] = value
    answer = kingpost.period_report(sound, limit=WIDE).answer
    assert "1 of 2 sensors could not be judged in full" in answer.partition("\n")[0]
    assert told in answer


def test_a_logger_that_stops_is_told_though_no_row_shows_it(sound):
    told = headline(sound.loc[:"2024-05-20"], from_="2024-05", to="2024-05", limit=WIDE)
    assert "2 of 2 sensors could not be judged in full" in told


def test_a_short_record_gets_no_reassurance(sound):
    told = headline(sound.iloc[:30])
    assert "2024-03-01 to 2024-03-03" in told and "No gauge could be searched" in told


def test_a_step_is_told_in_its_month_and_after_and_is_not_taken_for_a_rate(sound):
    sound.loc["2024-04-20":, "warm (mm)"] += 5
    april = kingpost.period_report(sound, to="2024-04", from_="2024-04", limit={"warm": 70})
    assert "Needs attention: warm (mm) changed." in april.answer
    assert april["limit_at_present_rate"].isna().all()
    assert "warm (mm) still showed an earlier change" in headline(sound)


def test_a_month_over_range_is_neither_empty_nor_within_its_limit(sound, tmp_path):
    coded = sound.astype(object)
    coded.loc["2024-05":, "warm (mm)"] = "OVER"
    coded.to_csv(tmp_path / "a.csv")
    answer = kingpost.period_report(tmp_path / "a.csv", channel="warm", limit=WIDE).answer
    assert "warm (mm) went over range" in answer and "stayed within" not in answer


def test_an_outage_is_told_though_most_readings_came(sound):
    sound.loc["2024-05-12":"2024-05-13", "warm (mm)"] = np.nan
    assert "(1 with gaps). No change was found" in headline(sound, limit=WIDE)


def test_a_mean_hides_no_passed_limit_and_later_ones_are_remarked_on(spring):
    record = spring.copy()
    record.loc["2024-05-20 04:00", "warm (mm)"] = -90
    record.loc["2024-06-05 04:00", "creep (mm)"] = 90
    table = kingpost.period_report(record, every="1d", limit={"warm": (-80, 80), "creep": 80})
    assert table["exceedances"][:2].tolist() == [1, 0]
    assert table["minimum"].tolist() == record.loc["2024-05"].min().tolist()
    assert table["maximum"].tolist() == record.loc["2024-05"].max().tolist()
    assert "In them, creep (mm) passed a limit" in table.answer.partition("\n")[0]


def test_every_step_is_told(sound):
    sound.loc["2024-04-05":, "warm (mm)"] -= 20
    sound.loc["2024-04-20":, "warm (mm)"] += 5
    answer = kingpost.period_report(sound.loc[:"2024-04"]).answer
    assert "from 2024-04-05" in answer and "from 2024-04-20" in answer


def test_a_creep_is_no_earlier_change_and_is_seen_in_its_first_month(spring):
    assert "creep (mm) went on moving" in headline(spring)
    assert "Needs attention: creep (mm)" in headline(spring.loc[:"2024-03"])


def test_a_blow_to_several_gauges_and_a_last_jump_are_in_the_headline(sound):
    sound["cool (mm)"] = np.random.default_rng(0).normal(0, 0.05, len(sound))
    sound.loc["2024-05-10 04:00", ["warm (mm)", "cool (mm)"]] += 100
    sound.loc["2024-05-31 22:00", "cool (mm)"] += 100
    told = headline(sound)
    assert "jumped together once" in told and "cool (mm) jumped in the last readings" in told


def test_a_jump_in_the_first_readings_leads_the_first_report_only(sound):
    sound.loc[sound.index[0] + pd.Timedelta("36h") :, "warm (mm)"] += 5
    first = kingpost.period_report(sound, limit=WIDE, to=f"{sound.index[0]:%Y-%m}")
    told, _, points = first.answer.partition("\n")
    assert "warm (mm) jumped to a new level in the first readings" in told.partition("No other")[0]
    assert "Changes: The first readings of warm (mm) jump" in points
    assert "No change was found" not in told and "No step" not in points
    assert first["state"][0] == "jumped early"
    assert "jumped" not in headline(sound, limit=WIDE)


def test_an_early_jump_of_a_weekly_gauge_is_told_once_it_is_searched():
    times = pd.date_range("2024-02-01", periods=13, freq="7D", name="time")
    crack = pd.DataFrame({"crack": np.random.default_rng(1).normal(1, 0.02, 13)}, times)
    crack.iloc[2:] += 0.5
    assert "crack jumped to a new level" in headline(crack, from_="2024-04", to="2024-04")


def test_a_gauge_that_leaves_the_baselines_interval_is_told_unless_that_was_accepted(sound):
    sound.loc["2024-04-20":, "warm (mm)"] += 5
    accepted = kingpost.period_report(sound, reset="2024-04-25")
    assert accepted["state"][0] == "no change found"
    sound.loc["2024-04-20":, "warm (mm)"] -= 5
    last = kingpost.baseline(sound).iloc[-1]
    sound.loc["2024-05-25":, "warm (mm)"] += 1.25 * (last["upper"] - last["expected"])
    assert "mostly outside their interval: warm" in kingpost.baseline(sound).answer
    assert kingpost.period_report(sound, smallest=5)["state"][0] == "not as expected"


@pytest.mark.parametrize(
    ("probability", "told"),
    [(0.05, "No likely change was found"), (0.3, "Needs attention: warm (mm) may have changed")],
)
def test_an_improbable_change_is_named_but_needs_no_attention(
    sound, monkeypatch, probability, told
):
    table = detection.table
    monkeypatch.setattr(
        detection, "table", lambda *given: table(*given).assign(probability=probability)
    )
    sound.loc["2024-05-10":"2024-05-15", "warm (mm)"] += 5
    found = headline(sound)
    assert told in found and ("faint sign" in found) == (probability < 0.1)


def test_a_spike_that_closed_the_last_period_is_no_movement_in_this_one():
    times = pd.date_range("2021-01-01", "2023-12-31", freq="7D", name="time")
    seepage = pd.Series(np.random.default_rng(0).normal(5, 0.1, len(times)), times, name="seepage")
    seepage["2022-12-30"] += 20
    row = kingpost.period_report(seepage, from_="2023", to="2023").iloc[0]
    assert abs(row["change"]) < 0.5 and row["state"] == "no change found"


def test_a_creep_counts_once_it_has_reached_the_smallest_size(spring):
    assert "Needs attention" in headline(spring, smallest=5)
    told = kingpost.period_report(spring, smallest=50).answer
    assert "Needs attention" not in told and "a trend in creep (mm)" in told


def test_a_movement_at_a_level_never_seen_is_not_said_to_be_unexplained():
    times = pd.date_range("2020-01-01", "2022-12-31", freq="7D", name="time")
    random = np.random.default_rng(0)
    level = 100 + 5 * np.sin(np.arange(len(times)) / 5) + random.normal(0, 0.5, len(times))
    level[-12:] = np.linspace(level[-13], 112, 12)
    joint = 0.02 * level + 0.4 * np.maximum(level - 107, 0) + random.normal(0, 0.01, len(times))
    frame = pd.DataFrame({"level": level, "joint": joint}, times)
    told = kingpost.period_report(frame, driver="level", from_="2022", to="2022").answer
    assert "Needs attention: joint" in told and "with level beyond the reference period's" in told


def test_a_gauge_far_outside_its_range_is_named_until_a_change_accounts_for_it(sound, monkeypatch):
    sound.loc["2024-04-20":, "warm (mm)"] += 5
    options = {"reference": "2024-03"}
    assert "outside" not in headline(sound, reset="2024-04-25", **options)
    table = detection.table
    monkeypatch.setattr(detection, "table", lambda *given: table(*given).iloc[:0])
    assert "warm (mm) ended outside the expected range" in headline(sound, **options)

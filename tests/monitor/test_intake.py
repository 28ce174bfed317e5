"""Every reading is stored once, however its files arrive."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kingpost.monitor.intake import contents, files, readings, rows
from kingpost.monitor.store import opened

NOW = "2024-03-03"


@given(
    st.lists(
        st.tuples(
            st.integers(0, 150), st.integers(1, 60), st.sets(st.sampled_from("abc"), min_size=1)
        ),
        min_size=1,
        max_size=8,
    )
)
def test_blocks_hold_what_a_dictionary_would(pieces):
    expected = {}
    with pytest.MonkeyPatch.context() as patch, opened(":memory:") as store:
        patch.setattr(readings, "_BLOCK_CELLS", 1)
        for value, (first, length, names) in enumerate(pieces):
            frame = pd.DataFrame(
                float(value), np.arange(first, first + length) * 1.0, sorted(names)
            )
            offered = frame.stack().to_dict()
            merged = readings.merge(store, "f", frame, replace=True)
            assert merged.added == len(offered.keys() - expected.keys())
            assert merged.differed == len(offered.keys() & expected.keys())
            expected |= offered
        stored = readings.read(store, "f", -np.inf, np.inf)
    assert stored.index.is_monotonic_increasing and stored.index.is_unique
    assert stored.stack().dropna().to_dict() == expected


def test_overlapping_and_resent_files_count_once(yard, sound):
    yard.send("a.csv", sound[:30])
    yard.send("b.csv", sound[20:48])
    assert yard.watch(NOW).files_taken == 2
    yard.send("a.csv", sound[:30])
    yard.send("again/b (1).csv", sound[20:48])
    status = yard.watch(NOW)
    assert status.files_taken == 0
    assert status.folders[["readings", "replaced"]].to_numpy().tolist() == [[48 * 4, 0]]
    np.testing.assert_allclose(yard.stored()[sound.columns], sound[:48])


def test_old_files_are_not_opened_again(yard, sound, monkeypatch):
    yard.send("a.csv", sound[:30])
    yard.send("bad.csv", "time,x\nnot a time,1\nnor this,2\n")
    yard.watch(NOW)
    monkeypatch.setattr(files, "_take", lambda *_: pytest.fail("a file was opened"))
    assert yard.watch("2024-03-04").files_taken == 0


def test_half_a_line_waits_for_its_end(yard):
    yard.send("a.csv", "time,x\n2024-03-02 21:00,120.5\n2024-03-02 22:00,121.5\n2024-03-02 23:00,1")
    assert "unfinished" in yard.watch(NOW).remarks["remark"].item()
    assert yard.stored()["x"].tolist() == [120.5, 121.5]
    yard.send("a.csv", "22.5\n", "a")
    assert yard.watch(NOW).remarks.empty
    assert yard.stored()["x"].tolist() == [120.5, 121.5, 122.5]


def test_a_last_line_with_no_end_is_taken_after_an_hour_and_can_still_be_finished(yard):
    yard.send("a.csv", "time,x\n2024-03-02 21:00,1\n2024-03-02 22:00,2\n2024-03-02 23:00,3")
    yard.watch(NOW)
    yard.watch("2024-03-03 01:00")
    assert yard.stored()["x"].tolist() == [1, 2, 3]
    yard.send("a.csv", "3\n", "a")
    yard.watch("2024-03-03 01:00")
    assert yard.stored()["x"].tolist() == [1, 2, 33]


def test_a_large_growing_file_is_read_as_its_head_and_new_lines(yard, sound, monkeypatch):
    monkeypatch.setattr(contents, "_HEAD", 400)
    monkeypatch.setattr(contents, "_LARGE", 1000)
    lines = sound[:48].to_csv(lineterminator="\r\n").splitlines(keepends=True)
    yard.send("a.csv", "".join(lines[:46]))
    yard.watch(NOW)
    lengths, read = [], rows._read
    monkeypatch.setattr(rows, "_read", lambda p, f: lengths.append(p.stat().st_size) or read(p, f))
    yard.send("a.csv", "".join(lines[46:]), "a")
    yard.watch(NOW)
    assert lengths[0] < 600
    np.testing.assert_allclose(yard.stored()[sound.columns], sound[:48])


def test_a_correction_stands_and_is_reported(yard, sound):
    os.utime(yard.send("live.csv", sound[:40]), (0, 0))
    yard.send("fix.csv", sound[5:8] + [1, 0, 0, 0])
    yard.watch(NOW)
    yard.send("live.csv", sound[:48])
    status = yard.watch(NOW)
    assert "replaced 3 readings" in status.answer
    np.testing.assert_allclose(yard.stored()["north"].iloc[5:8], sound["north"][5:8] + 1)


def test_one_bad_file_is_reported_and_the_rest_go_on(yard, sound):
    yard.send("a.csv", sound[:48])
    bad = yard.folder / "logger" / "b.xlsx"
    bad.write_bytes(b"PK\x03\x04\0\0 cut short")
    status = yard.watch(NOW)
    assert status.remarks["file"].tolist() == ["b.xlsx"]
    assert "1 file could not be read" in status.answer and "kingpost-" not in status.answer
    assert len(yard.stored()) == 48
    bad.unlink()
    assert yard.watch(NOW).remarks.empty


def test_a_partial_hour_is_not_averaged_early(yard):
    times = pd.date_range("2024-03-02 18:00", periods=36, freq="10min", name="time")
    record = pd.DataFrame({"x": np.arange(36.0)}, times)
    yard.send("a.csv", record[:33])
    assert yard.watch(NOW, every="1h").recent["x"].tolist() == [2.5, 8.5, 14.5, 20.5, 26.5]
    yard.send("a.csv", record)
    assert yard.watch(NOW, every="1h").recent["x"].iloc[-1] == 32.5


def test_two_loggers_with_one_heading_stay_two_channels(yard, sound):
    yard.send("east/a.csv", sound[:48])
    yard.send("west/a.csv", sound[["north"]][:48] + 100)
    recent = yard.watch(NOW, folders=[yard.folder / "logger" / s for s in ("east", "west")]).recent
    np.testing.assert_allclose(recent["west/north"] - recent["north"], 100)


def test_a_wrong_logger_clock_does_not_carry_the_analysis_away(yard, sound):
    yard.send("a.csv", sound[:48])
    yard.send("b.csv", sound[:3].shift(20_000, "D"))
    status = yard.watch(NOW)
    assert status.forecast["origin"].iloc[0] == sound.index[47]
    assert "future" in status.open_alarms["text"].item()


def test_a_change_of_clocks_loses_no_hour(yard):
    times = pd.date_range("2024-10-26 12:00", periods=30, freq="h", tz="Europe/Berlin", name="time")
    yard.send("a.csv", pd.DataFrame({"x": np.arange(30.0)}, times.tz_localize(None)))
    status = yard.watch("2024-10-27 18:00", timezone="Europe/Berlin", report=True)
    assert status.recent.index.tolist() == times.tolist()


def test_stamps_with_and_without_a_zone_are_not_mixed(yard, sound):
    yard.send("a.csv", sound[:24])
    yard.watch(NOW)
    yard.send("b.csv", sound[24:48].tz_localize("+08:00"))
    assert "timezone" in yard.watch(NOW).remarks["remark"].item()
    assert len(yard.stored()) == 24


def test_a_zero_from_the_first_reading_follows_a_late_earlier_file(yard):
    keys = 'channel = "s"\nzero = "first"\nreading = "microstrain"\noutput = "apparent"'
    (yard.folder / "gauges.toml").write_text(f"[[gauge]]\n{keys}\n")
    times = pd.date_range("2024-03-02 18:00", periods=6, freq="h", name="time")
    record = pd.DataFrame({"s": [100.0, 103, 110, 111, 115, 112]}, times)
    yard.describe('gauges = "gauges.toml"').send("b.csv", record[2:5])
    yard.watch(NOW)
    yard.send("c.csv", record[5:])
    assert yard.watch(NOW).recent["s"].tolist() == [0, 1, 5, 2]
    yard.send("a.csv", record[:2])
    assert yard.watch(NOW).recent["s"].tolist() == [0, 3, 10, 11, 15, 12]


def test_a_stamp_just_before_the_hour_is_that_hours_reading(yard):
    yard.send("a.csv", "time,x\n2024-03-02 17:00,1\n2024-03-02 17:59,2\n2024-03-02 19:00,3\n")
    assert yard.watch(NOW, every="1h").recent["x"].tolist() == [1, 2, 3]


def test_over_range_is_an_alarm_that_outlasts_its_spell_until_it_is_corrected(yard, sound):
    logged = sound[:90].astype(object)
    logged.iloc[40:80, 0] = "OVER"
    yard.describe("limits = { north = { upper = 500 } }").send("a.csv", logged[:75])
    status = yard.watch(sound.index[75])
    alarm = status.open_alarms.squeeze()
    assert (alarm["subject"], alarm["kind"]) == ("north", "over range")
    assert alarm["start"] == sound.index[40] and status.limits["probability"].isna().all()
    assert "perhaps past a limit: north" in status.answer

    yard.send("b.csv", logged[75:])
    later = yard.watch(sound.index[90]).open_alarms.squeeze()
    assert (later["id"], later["end"]) == (alarm["id"], sound.index[79])
    yard.send("a.csv", sound[:90])
    assert yard.watch(sound.index[90]).open_alarms.empty


def test_empty_short_and_foreign_files_stop_nothing_and_are_named(yard, sound):
    yard.send("a.csv", sound[:47])
    yard.send("empty.csv", "")
    yard.send("header.csv", sound[:0])
    yard.send("one-row.csv", sound[47:48])
    yard.send("calibration.csv", "gauge,factor,zero\nnorth,4.06,812\nmid,4.11,790\n")
    status = yard.watch(NOW)
    assert len(yard.stored()) == 48 and status.open_alarms.empty
    assert "calibration.csv" in status.answer and status.folders["unread"].item() == 0
    yard.send("header.csv", sound[48:50])
    assert "no rows in empty.csv and header.csv" in status.answer
    assert yard.watch("2024-03-04").remarks["file"].tolist() == ["calibration.csv", "empty.csv"]


def test_a_folder_with_nothing_yet_stops_no_other_and_a_limit_spans_folders(yard, sound):
    keys = 'zero = 0\nreading = "microstrain"\noutput = "apparent"'
    (yard.folder / "gauges.toml").write_text(f'[[gauge]]\nchannel = "pile"\n{keys}\n')
    limits = {"north": {"upper": 500}, "pile": {"upper": 500}, "mid": {"upper": 500}}
    pier = yard.folder / "pier"
    pier.mkdir()
    site = {"folders": [yard.folder / "logger", pier], "gauges": yard.folder / "gauges.toml"}
    yard.send("a.csv", sound[:48])
    status = yard.watch(NOW, limits=limits, **site)
    assert status.limits["channel"].tolist() == ["north", "mid"]
    assert "for the limit on pile" in status.answer

    (sound[:48].assign(pile=1) + [1000, 0, 0, 0, 0]).to_csv(pier / "a.csv")
    status = yard.watch(NOW, limits=limits, **site)
    assert status.open_alarms.query("kind == 'limit'")["subject"].tolist() == ["pier/north"]


def test_a_zone_that_a_file_states_stands_and_the_answer_says_so(yard, sound):
    yard.send("a.csv", sound[:48].rename_axis("time (UTC)"))
    status = yard.watch("2024-03-03 01:00", timezone="Europe/Oslo")
    assert status.recent.index[0] == pd.Timestamp("2024-03-01", tz="UTC")
    assert "Europe/Oslo" in status.questions[0].answer

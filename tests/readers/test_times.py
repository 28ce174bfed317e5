"""Day and month, zones, epochs, repeats and means."""

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost import InputError
from kingpost.readers import text
from kingpost.series import loading


def table(stamps, header="time,a"):
    return header + "\n" + "".join(f"{stamp},{at}.5\n" for at, stamp in enumerate(stamps))


def test_day_and_month_that_could_be_either_are_asked_about(read):
    doubtful = table(["01/02/2024 23:00", "02/02/2024 00:00"])
    with pytest.raises(InputError, match="1 February 2024 or 2 January 2024.*--dates day-first"):
        read(doubtful)
    assert read(doubtful, dates="month-first").index[0] == pd.Timestamp("2024-01-02 23:00")
    assert read(doubtful, table(["13/02/2024 00:00"])).index[0] == pd.Timestamp("2024-02-01 23:00")


@pytest.mark.parametrize(
    ("stamps", "options", "message"),
    [
        (["13/02/2024", "02/14/2024"], {}, "different orders"),
        (["13/02/2024"], {"dates": "month-first"}, "not a month-first date"),
        (["19/11/07 10:00", "19/11/07 11:00"], {}, "--dates year-first"),
        (["2024-11-01", "2024-12-01", "13/01/2024", "14/01/2024"], {}, "swapped day and month"),
        (["soon", "later"], {}, "row 2, column 'time'.*--time-format"),
        (["45000.25", "45000.5"], {}, "--time-format 'excel' \\(2023-03-15 06:00\\)"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], {}, "--timezone"),
        (["0", "1", "2", "3", "4"], {"rate": 100}, "their own times last 4 s"),
        (["2024-01-01"], {"timezone": "Europe/Olso"}, "Europe/Oslo"),
    ],
)
def test_doubtful_times_are_refused_with_the_cause(read, stamps, options, message):
    with pytest.raises(InputError, match=message):
        read(table(stamps), **options)


@pytest.mark.parametrize(
    ("header", "stamp", "options", "expected"),
    [
        ("time", "1704067200", {}, "2024-01-01 00:00Z"),
        ("time", "1704067200250", {}, "2024-01-01 00:00:00.25Z"),
        ("Date", "45292.3333333333", {}, "2024-01-01 08:00"),
        ("time", "36", {"time_format": "h since 2024-01-01"}, "2024-01-02 12:00"),
        ("time", "010224", {"time_format": "%d%m%y"}, "2024-02-01"),
        ("time", "2024-01-31 24:00", {}, "2024-02-01"),
        ("time", "13 janv. 2024 12:30 AM", {}, "2024-01-13 00:30"),
        ("time", "2024/1/13 下午 3:05:00", {}, "2024-01-13 15:05"),
        ("time", "13.07.2024 12:00:00 +0200", {}, "2024-07-13 10:00Z"),
        ('"Date Time, GMT-05:00"', "2024-07-13 12:00", {}, "2024-07-13 17:00Z"),
        ("time", "2024-07-13 12:00", {"timezone": "europe/oslo"}, "2024-07-13 10:00Z"),
    ],
)
def test_stamps(read, header, stamp, options, expected):
    assert read(table([stamp], f"{header},a"), **options).index[0] == pd.Timestamp(expected)


@pytest.mark.parametrize(
    ("header", "stamps", "seconds"),
    [
        ("t [ms],a", ["0", "4", "8"], [0, 0.004, 0.008]),
        ("time,a", ["23:59:59.5", "00:00:00.0"], [86399.5, 86400]),
        ("", ["0.00", "0.01", "0.02"], [0, 0.01, 0.02]),
    ],
)
def test_times_without_dates_are_seconds(read, header, stamps, seconds):
    assert read(table(stamps, header)).index.tolist() == seconds


def test_a_rate_spreads_coarse_stamps(read):
    coarse = table(np.repeat([f"2024-01-01 00:00:{at:02}" for at in range(12)], 10))
    with pytest.raises(InputError, match="--rate"):
        read(coarse)
    assert set(read(coarse, rate=10).index.diff()[1:]) == {pd.Timedelta("100ms")}


@pytest.mark.parametrize("step", ["1h", "10min"])
@pytest.mark.parametrize("night", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_change_of_clocks_loses_no_hour(read, night, step, order):
    times = pd.date_range(night, f"{night} 06:00", freq=step, tz="Europe/Oslo")[::order]
    wall = times.tz_localize(None)
    for frame in (read(table(times)), read(table(wall), timezone="Europe/Oslo")):
        assert list(frame.index) == sorted(times)
        assert frame["a"].count() == len(times)
    assert list(read(table(wall)).index) == sorted(set(wall))


def test_repeats_merge_or_are_reported(read):
    body = "time,a\n2024-01-01 19:00,3\n2024-01-01 17:00,1\n2024-01-01 17:59,2\n2024-01-01 17:00,"
    assert read(body + "1\n")["a"].tolist() == [1, 2, 3]
    assert read(body + "2\n", repeats="last")["a"].tolist() == [2, 2, 3]
    assert "share the time 2024-01-01 17:00" in " ".join(read(body + "2\n").attrs["notes"])
    hourly = read(body + "1\n", every="1h")
    assert hourly["a"].tolist() == [1, 2, 3] and hourly.index.hour.tolist() == [17, 18, 19]


def test_seconds_beside_one_date_are_not_taken_for_a_clock(read):
    seconds = table([f"2024-01-13,{at / 100}" for at in range(30)], "date,time,a")
    with pytest.raises(InputError, match="share their times"):
        read(seconds)
    assert read(seconds, time_column="time").index[-1] == 0.29


def test_channels_at_different_rates_keep_their_own_times(read):
    frame = read("Time 1 - fast,a,Time 2 - slow,b\n0,1.5,0,7.5\n1,2.5,2,8.5\n2,3.5,,\n")
    assert frame["b"].dropna().to_dict() == {0: 7.5, 2: 8.5}


def test_separate_tests_are_not_averaged_together(read):
    with pytest.raises(InputError, match="one by one"):
        read(table(range(30)), table(range(30)).replace(".5", ".25"))


def test_units_are_converted_between_files_or_refused(read):
    first = table(["2024-01-01"], "time,T (°C)")
    assert read(first, "time,t [°F]\n2024-01-02,212\n")["T (°C)"].tolist() == pytest.approx(
        [0.5, 100]
    )
    with pytest.raises(InputError, match="in kN here, but in mm"):
        read("time,a\n,mm\n0,1.5\n", "time,a\n,kN\n1,1.5\n")
    assert read(first, unit="T=K")["T (K)"].iloc[0] == pytest.approx(273.65)
    with pytest.raises(InputError, match="cannot be converted"):
        read(first, unit={"T": "mm"})


@pytest.mark.parametrize("pieces", [[slice(None)], [slice(1500, None), slice(1800)]])
@pytest.mark.parametrize("gauged", [False, True])
def test_streamed_means_equal_pandas(tmp_path, monkeypatch, pieces, gauged):
    """Blocks end within hours, days are doubtful in the first, and the clocks go back."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(loading, "STREAMED_BYTES", 0)
    times = pd.date_range("2024-10-08", periods=3000, freq="10min", tz="Europe/Oslo")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), times, ["a", "b"])
    frame = frame.mask(frame > 1.5)
    for at, piece in enumerate(pieces):
        frame[piece].to_csv(
            tmp_path / f"{at}.csv", date_format="%d/%m/%Y %H:%M", index_label="time"
        )
    gauges = [{"channel": "a", "reading": "microstrain", "zero": "first", "output": "apparent"}]
    means = kingpost.read(
        tmp_path, every="1h", timezone="Europe/Oslo", gauges=gauges if gauged else None
    )
    expected = frame.resample("1h").mean() - [gauged * frame["a"].iloc[0], 0]
    assert list(means.index) == list(expected.index)
    np.testing.assert_allclose(means, expected, atol=1e-12)


def test_a_short_year_before_a_named_month_is_asked_about(tmp_path):
    rows = "".join(f"24-Mar-{day} 10:00,{day}\n" for day in (11, 12, 13))
    (tmp_path / "a.csv").write_text(f"time,a\n{rows}")
    with pytest.raises(kingpost.InputError, match="year first or last"):
        kingpost.read(tmp_path / "a.csv")
    read = kingpost.read(tmp_path / "a.csv", dates="year-first")
    assert str(read.index[0]) == "2024-03-11 10:00:00"

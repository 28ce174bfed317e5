"""A zone, unit, scale or time base that a text file states is honoured, or refused by name."""

import pandas as pd
import pytest

from kingpost import InputError

NOON = "2025-07-20 12:00:00"


def noon(heading="time", title="", ending=""):
    return f'{title}"{heading}",a\n{NOON}{ending},1.5\n2025-07-20 13:00:00{ending},2.5\n'


def said(frame):
    return " ".join(frame.attrs["notes"])


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        *((noon(ending=f" {name}"), 16) for name in ("EDT", "(EDT)", "edt", "ET", "US/Eastern")),
        (noon(ending=" AEST"), 2),
        (noon(ending=" GMT+0200 (Central European Summer Time)"), 10),
        (noon("Date-Time (EST)"), 17),
        (noon("timestamp_pst"), 20),
        (noon("TimeUTC"), 12),
        (noon("Time (Central European Summer Time)"), 10),
        (noon(title="Start: 2025-07-20 12:00 UTC+2\n"), 10),
        (noon("Time [CET/CEST]"), 10),
        (noon("Time (UTC−03:30)"), 15.5),
        (noon("Time (UTC+5.5)"), 6.5),
        (noon("Time (+08:00)"), 4),
        (noon("Time America/Argentina/Buenos_Aires"), 15),
        (noon("时间(北京时间)"), 4),
        (noon(title="# All times are in EST\n"), 17),
        (noon(title="Time zone: Etc/GMT+5\n"), 17),
        (noon(title="Time zone,Eastern Time\n"), 16),
        (noon(title="Pier 3; UTC offset (h): -5\n"), 17),
        (noon(title="Hourly readings (UTC)\n"), 12),
        (f"time,a,b\nMST,mm,mm\n{NOON},1.5,2.5\n", 19),
        (f"time,tz,a\n{NOON},EDT,1.5\n", 16),
        (f"time,UTC offset,a\n{NOON},-4,1.5\n", 16),
        (f"time,offset to UTC,a\n{NOON},+05:30,1.5\n", 6.5),
        ("date,time,a\n07/20/2025,12:00 PM EDT,1.5\n", 16),
        ("time,a\nSun Jul 20 12:00:00 PDT 2025,1.5\n", 19),
        (f"time a\n{NOON} EDT 1.5\n2025-07-20 13:00:00 EDT 2.5\n", 16),
    ],
)
@pytest.mark.parametrize("option", [None, "Asia/Tokyo"])
def test_the_files_own_zone_comes_before_the_option(read, text, hour, option):
    frame = read(text, timezone=option)
    assert frame.index[0] == pd.Timestamp("2025-07-20", tz="UTC") + pd.Timedelta(hours=hour)
    assert frame["a"].iloc[0] == 1.5 and ("--timezone" in said(frame)) == bool(option)


@pytest.mark.parametrize(
    "text",
    [
        noon(ending=" Uhr"),
        noon("Time (local)"),
        noon("Time WEST pier"),
        noon(title="Time zone: local\n"),
        noon(title="Exported 2025-08-01 10:00 UTC\n"),
    ],
)
def test_what_is_not_the_readings_zone(read, text):
    assert read(text).index[0] == pd.Timestamp(NOON)


@pytest.mark.parametrize(
    ("text", "name", "option", "hour"),
    [
        (noon(ending=" CST"), "CST", "America/Chicago", 18),
        (noon("Time (CST)"), "CST", "Asia/Shanghai", 4),
        (noon(ending=" PKT"), "PKT", "Asia/Karachi", 7),
        (noon(ending=" NPT"), "NPT", "UTC+05:00", 7),
        (noon(title="Time zone: W. Europe Standard Time\n"), "W. Europe", "Europe/Berlin", 10),
    ],
)
def test_a_doubtful_zone_is_refused_until_it_is_given(read, text, name, option, hour):
    with pytest.raises(InputError, match=f"{name}.*--timezone"):
        read(text)
    assert read(text, timezone=option).index[0].hour == hour


@pytest.mark.parametrize("options", [{}, {"time_format": "%Y-%m-%d %H:%M %Z"}])
def test_abbreviations_tell_apart_the_hour_that_comes_twice(read, options):
    clocks = ["00:30 EDT", "01:00 EDT", "01:30 EDT", "01:00 EST", "01:30 EST"]
    frame = read("time,a\n" + "".join(f"2025-11-02 {at},1.5\n" for at in clocks), **options)
    assert list(frame.index) == list(pd.date_range("2025-11-02 04:30Z", periods=5, freq="30min"))


def test_a_stated_order_of_day_and_month(read):
    text = "Date (dd/mm/yyyy),a\n01/02/2024,1.5\n"
    assert read(text).index[0].month == 2
    overruled = read(text, dates="month-first")
    assert overruled.index[0].month == 1 and "states day-first" in said(overruled)


@pytest.mark.parametrize(
    ("head", "second"),
    [
        ("Zeit [Std.],a", 7200),
        ("ElapsedMs,a", 0.002),
        ("t,a\nms,g", 0.002),
        ("Time (0.1 s),a", 0.2),
        ("Time (×10^-3 s),a", 0.002),
        ("Time unit: min\ntime,a", 120),
        ("Time (hours since 2024-1-1 06:00 +02:00),a", pd.Timestamp("2024-01-01 06:00Z")),
        ("time,a\ndays since 2024-01-01,mm", pd.Timestamp("2024-01-03")),
    ],
)
def test_stated_units_of_time(read, head, second):
    assert read(f"{head}\n0,1.5\n2,2.5\n4,3.5\n").index[1] == second


def test_a_unit_of_time_is_not_dropped_or_overruled_without_a_word(read):
    with pytest.raises(InputError, match="'samples'.*--time-format 5ms"):
        read("Time (samples),a\n0,1.5\n2,2.5\n")
    with pytest.raises(InputError, match="'dager' is not known"):
        read("Time (dager),a\n0,1.5\n2,2.5\n")
    assert read("Time (samples),a\n0,1.5\n2,2.5\n", time_format="5ms").index[1] == 0.01
    assert "counts its times in 'ms'" in said(read("t (ms),a\n0,1.5\n2,2.5\n", time_format="s"))


@pytest.mark.parametrize(
    "title",
    ["Sample rate: 200 Hz", "Sampling frequency (kHz),0.2", "# dt = 5 ms", "Pier 3; fs=200"],
)
def test_a_stated_rate(read, title):
    text = f"{title}\na,b,c\n1.5,2.5,1.5\n0.5,1.5,2.5\n1.5,0.5,1.5\n"
    assert read(text).index.tolist() == [0, 0.005, 0.01]
    assert "states 200 Hz" in said(read(text, rate=100))


@pytest.mark.parametrize(
    ("head", "units"),
    [
        ("Units: mm\ntime,a,temp", {"a": "mm"}),
        ("Pier 3. All values in µm/m\ntime,a,b", {"a": "µm/m", "b": "µm/m"}),
        ("Acceleration (gal)\ntime,a,b", {"a": "gal", "b": "gal"}),
        ("Strains in ue, temperatures in °F\ntime,strain,temp", {"strain": "ue", "temp": "°F"}),
        ("CH1 unit,kN\nCH2 unit,mm\ntime,CH1,CH2", {"CH1": "kN", "CH2": "mm"}),
        ("Unit,kN,mm\nSerial,17,18\ntime,a,b", {"a": "kN", "b": "mm"}),
        ("time,a,b\nUnits,furlongs,perches", {"a": "furlongs", "b": "perches"}),
        ("time,a (10^-3 mm),b (inches)", {"a (10^-3 mm)": "10^-3 mm", "b (inches)": "inches"}),
        ("Unit 7\nBridge in A\ntime,a,b", {}),
    ],
)
def test_units_stated_above_the_readings(read, head, units):
    assert read(f"{head}\n{NOON},1.5,2.5\n2025-07-21 12:00:00,1.5,2.5\n").attrs["units"] == units


@pytest.mark.parametrize("title", ["Units: kN, mm", "Scale factor: 0.001"])
def test_what_cannot_be_applied_is_named(read, title):
    assert title in said(read(f"{title}\ntime,a,b\n{NOON},1.5,2.5\n"))


def test_units_in_cells_are_converted(read):
    frame = read("time,a (m)\n0,1500 mm\n1,2.5\n2,350 cm\n")
    assert frame["a (m)"].tolist() == pytest.approx([1.5, 2.5, 3.5])


def test_a_heading_and_a_row_of_units_that_differ(read):
    with pytest.raises(InputError, match="in m by its heading, but in mm"):
        read("time,a (m),b\ns,mm,kN\n0,1.5,2.5\n")


@pytest.mark.parametrize(
    "clocks",
    [
        ["0:00:00", "24:00:00", "120:00:00"],
        ["0:00:00", '"1 day, 0:00:00"', '"5 days, 0:00:00"'],
        ["0 days 00:00:00", "1 days 00:00:00", "5 days 00:00:00"],
        ["00:00:00", "1.00:00:00", "5.00:00:00"],
    ],
)
def test_elapsed_times(read, clocks):
    frame = read("time,a\n" + "".join(f"{clock},1.5\n" for clock in clocks))
    assert frame.index.tolist() == [0, 86400, 432000]


TIMES = pd.date_range("2024-12-30 20:00", periods=60, freq="h")


@pytest.mark.parametrize(
    "form", ["P3,%Y,%j,%H%M,0", "101,%Y,%j,%H%M", "%Y,%j,%H%M", "%Y,%m,%d,%H,%M", "%Y %m %d %H"]
)
def test_dates_in_numbers_with_no_header(read, form):
    mark = "," if "," in form else " "
    frame = read("".join(f"{time:{form}}{mark}{at}.5\n" for at, time in enumerate(TIMES)))
    assert list(frame.index) == list(TIMES) and frame.iloc[7, -1] == 7.5


def test_arrays_of_one_logger_stay_apart(read):
    frame = read("101,2024,60,2300,1.5\n101,2024,60,2400,2.5\n124,2024,60,2400,9.5\n")
    assert frame.loc["2024-03-01 00:00"].to_dict() == {"101": 2.5, "124": 9.5}


@pytest.mark.parametrize(
    ("header", "first", "other", "step"),
    [
        ("Date,Time", "%Y-%m-%d,%H:%M", ",%H:%M", "10min"),
        ("Date,Time", "%d/%m/%Y,%H:%M", "-,%H:%M", "12h"),
        ("Date,Time", "%d/%m/%Y\n,%H:%M", ",%H:%M", "1h"),
        ("Date,Hour", "%Y-%m-%d,%H", ",%H", "1h"),
        ("Time", "%Y-%m-%d %H:%M", "%H:%M", "3h"),
    ],
)
def test_a_date_on_each_days_first_row(read, monkeypatch, header, first, other, step):
    monkeypatch.setattr("kingpost.readers.text.BLOCK_BYTES", 700)
    times = pd.date_range("2024-01-13 12:00", periods=130, freq=step)
    forms = [first if time in (times[0], time.floor("D")) else other for time in times]
    rows = [f"{time:{form}},1.5,2.5\n" for form, time in zip(forms, times, strict=True)]
    assert list(read(f"{header},a,b\n" + "".join(rows)).index) == list(times)

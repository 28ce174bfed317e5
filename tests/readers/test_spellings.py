"""Less usual ways of stating a unit, zone, scale or over range, and words that only look so."""

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.parquet
import pytest
from scipy.io import savemat

import kingpost
from kingpost import InputError, readers, tables
from kingpost.series import loading


def hourly(heading="a", values=(1.5, 2.5), title="", time="time"):
    stamps = pd.date_range("2025-07-01 12:00", periods=len(values), freq="h")
    rows = "".join(f"{stamp},{value}\n" for stamp, value in zip(stamps, values, strict=True))
    return f"{title}\n{time},{heading}\n{rows}".lstrip()


@pytest.fixture
def record(tmp_path):
    def run(text, **options):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return readers.read_record(tmp_path / "a.csv", **options)

    return run


def caveats(record):
    return " ".join(caveat.text for caveat in record.caveats)


@pytest.mark.parametrize(
    ("heading", "unit", "factor"),
    [
        ("d_ft", "m", 0.3048),
        ("d_mm_Avg", "m", 1e-3),
        ("d [mm] left", "m", 1e-3),
        ("d (1/1000 in)", "mm", 0.0254),
        ("d (gon)", "deg", 0.9),
        ("d (rev/min)", "Hz", 1 / 60),
    ],
)
def test_a_unit_anywhere_in_a_heading_is_converted(record, heading, unit, factor):
    assert record(hourly(heading), unit={"d*": unit}).frame.iat[0, 0] == pytest.approx(1.5 * factor)


@pytest.mark.parametrize("heading", ["SG_mV/V", "SG_mV_V", "SG (mVperV)"])
def test_a_bridge_s_output_is_known_by_any_spelling(record, heading):
    with pytest.raises(InputError, match="gauge factor"):
        record(hourly(heading), unit={"SG*": "microstrain"})


def test_an_option_says_what_it_does_not_take_for_a_unit(record):
    assert "'in' is not read" in caveats(record(hourly("gap_in"), unit={"gap_in": "mm"}))
    assert not record(hourly("gap_in"), unit={"gap_in": "inch"}).caveats


@pytest.mark.parametrize(
    "title", ["Y scale factor: 0.5", "Values multiplied by 1000", "Gain: 8", "Units: tenths of mm"]
)
def test_a_scale_that_is_not_applied_is_a_caveat(record, title):
    assert title in caveats(record(hourly(title=title)))


@pytest.mark.parametrize("title", ["Sensitivity: 100 mV/g", "Full scale: 2", "Scale factor: 1.0"])
def test_settings_of_calibrated_readings_are_no_caveat(record, title):
    assert not record(hourly("a (g)", title=title)).caveats


@pytest.mark.parametrize(
    "title",
    [
        "Time-dependent losses of PT tendons",
        "GMT Tower",
        "Times are local, not UTC",
        "Pier (+1250)",
    ],
)
def test_a_title_that_only_looks_like_a_zone_states_none(record, title):
    assert record(hourly(title=title)).frame.index.tz is None


@pytest.mark.parametrize(
    ("title", "time", "hour"),
    [
        ("", "UTCTime", 12),
        ("", "Time (London)", 11),
        ("", "Time (Eastern)", 16),
        ("", "Time (+02)", 10),
        ("Time zone: CET (no DST)", "time", 11),
        ("Clock set to UTC by GPS", "time", 12),
    ],
)
def test_zones(record, title, time, hour):
    first = record(hourly(title=title, time=time)).frame.index[0]
    assert first == pd.Timestamp(f"2025-07-01 {hour}:00", tz="UTC")


@pytest.mark.parametrize("title", ["Time base: ms", "Units: ms, g"])
def test_a_title_gives_the_unit_of_time(record, title):
    assert record(f"{title}\ntime,a\n0,1.5\n10,2.5\n").step == pytest.approx(0.01)


def test_a_zone_s_full_name_may_end_a_stamp(record):
    assert record("time,a\n2025-07-01 12:00 Eastern Daylight Time,1.5\n").frame.index[0].hour == 16


@pytest.mark.parametrize("heading", ["SG_45_deg", "Gauge (NW) 1", "Strain (min) top"])
def test_a_place_in_a_heading_is_no_unit(record, heading):
    assert not record(hourly(heading)).units


def test_a_date_that_is_written_once_moves_on_at_midnight(record):
    rows = "2025-07-01,22:00,1\n,23:00,2\n,00:00,3\n2025-07-02,01:00,4\n,02:00,5\n"
    found = record(f"Date,Time,a\n{rows}").frame
    assert found.index.equals(pd.date_range("2025-07-01 22:00", periods=5, freq="h"))
    assert found["a"].tolist() == [1, 2, 3, 4, 5]


def test_settings_of_other_formats_count_as_titles(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2025-07-01 12:00", periods=3), "a": [1.0, 3, 2]})
    settings = {"Time zone": "Europe/Oslo", "Units": "in", "Scale factor": "0.01"}
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.Series(settings).to_excel(book, sheet_name="About", header=False)
        frame.to_excel(book, sheet_name="Data", index=False)
    table = arrow.Table.from_pandas(frame).replace_schema_metadata(settings)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        found = readers.read_record(tmp_path / name)
        assert (found.frame.index[0].hour, found.units) == (10, {"a": "in"})
        assert "Scale factor" in caveats(found)
    savemat(tmp_path / "a.mat", {"a": np.arange(5.0), "dt": 5, "dt_units": "ms", "scale": 0.1})
    found = readers.read_record(tmp_path / "a.mat")
    assert found.step == pytest.approx(0.005)
    assert "scale: 0.1" in caveats(found)


@pytest.mark.parametrize(
    ("heading", "values", "beyond"),
    [
        ("a", [1.5, 2.5, "HIGH", "SAT", 9999.99], 3),
        ("a,status", ["1.5,OK", "500,Over range", "9.5,OVER"], 1),
        ("a,tide", ["1.5,HIGH", "2.5,LOW"], 0),
        ("p (hPa)", [999.2, 999.5, 999.7, 999.9, 999.9, 999.9, 999.8], 0),
    ],
)
def test_over_range(record, heading, values, beyond):
    assert sum(map(len, record(hourly(heading, values)).over_range.values())) == beyond


@pytest.mark.parametrize("heading", ["Offset (mm)", "Movement since installation (mm)"])
def test_a_day_s_survey_is_no_table_of_calibrations(record, heading):
    found = record(f"Date,Point,{heading}\n2025-07-02,P1,1.2\n2025-07-02,P2,1.3\n")
    assert found.channels == ["P1", "P2"]


def test_readings_under_another_suffix_are_a_caveat(tmp_path):
    for name, text in {"a.csv": hourly(), "b.log": hourly(), "site.toml": "every = 1"}.items():
        (tmp_path / name).write_text(text)
    (caveat,) = readers.read_record(tmp_path).caveats
    assert "b.log" in caveat.text


@pytest.mark.parametrize(
    ("head", "ratio"),
    [
        ("# Damping in % of critical\nmode,frequency,damping", 0.008),
        ("# Damping as logarithmic decrement\nmode,frequency,damping", 0.1263),
        ("# Damping ratios; errors in %\nmode,frequency,damping", 0.8),
        ("mode,frequency,damping\n-,Hz,% crit", 0.008),
        ("mode,frequency,ξ (%)", 0.008),
    ],
)
def test_the_measure_of_damping(tmp_path, head, ratio):
    (tmp_path / "m.csv").write_text(f"{head}\n1,2.5,0.8\n2,4.5,0.8\n", "utf-8")
    assert readers.read_modes(tmp_path / "m.csv")["damping"][0] == pytest.approx(ratio, rel=1e-3)


def test_a_period_is_no_sensor():
    modes = pd.DataFrame({"mode": [1], "Period (s)": [0.5], "a": [1.0]})
    with pytest.raises(InputError, match="period"):
        readers.read_modes(modes)


def test_units_in_a_table_of_gauges(read):
    keys = {"channel": "VW", "zero": 8000, "material": "steel", "modulus": 200}
    gauges = pd.DataFrame([keys | {"gauge_factor (mm/m/digit)": 0.003, "carried (mm/m)": 0.1}])
    stress = read(hourly("VW (digits)", [8000, 8100]), gauges=gauges)["VW"]
    assert stress.tolist() == pytest.approx([20, 80])


def test_a_thermometer_that_may_be_in_fahrenheit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(hourly("VW (ue),T_F", ["10,68", "12,86"]))
    gauge = {"channel": "VW", "zero": "first", "temperature": "T_F", "output": "actual"}
    with pytest.raises(InputError, match="temperature_unit"):
        kingpost.read(tmp_path / "a.csv", gauges=gauge)


def test_a_title_of_units_alone(record):
    assert record(hourly(title="# [mm]")).units == {"a": "mm"}
    assert "which channels" in caveats(record(hourly(title="Units: N-mm")))
    assert not record(hourly(title="5 mm")).units


@pytest.mark.parametrize("every", [np.timedelta64(2, "h"), pd.offsets.Hour(2)])
def test_periods_of_numpy_and_pandas(read, every):
    assert read(hourly(), every=every)["a"].tolist() == [2]


def test_a_pattern_for_a_unit_is_as_free_as_a_name(record):
    assert record(hourly("Chord N (m)"), unit={"*_n": "mm"}).frame.iat[0, 0] == 1500


@pytest.mark.parametrize("table", ["node,x,y\n1,0,0\n2,1,0", "member,start,end\nA,p,q\nB,q,r"])
def test_a_comment_with_commas_is_no_header(tmp_path, table):
    (tmp_path / "a.csv").write_text(f"# the deck, as built, rev B\n{table}\n")
    assert ",".join(tables.read_table(tmp_path / "a.csv")) == table.partition("\n")[0]


@pytest.mark.parametrize("streamed_bytes", [0, 1e9])
def test_a_code_in_a_file_of_one_row(read, monkeypatch, streamed_bytes):
    monkeypatch.setattr(loading, "STREAMED_BYTES", streamed_bytes)
    values = [1.5, 2.5, 2, 7999]
    texts = [f"time,a\n2025-07-01 0{hour}:00,{value}\n" for hour, value in enumerate(values)]
    found = read(*texts, every="1d")
    assert found["a"].tolist() == [2]
    assert "over range, left out: 1," in " ".join(found.attrs["notes"])

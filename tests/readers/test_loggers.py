"""Files as real loggers wrote them give the readings that their README states."""

import pandas as pd
import pytest

import kingpost

NANSANHUAN = ["nansanhuan-07.xlsx", "nansanhuan-06.xlsx"]


@pytest.mark.parametrize(
    ("names", "rows", "channel", "unit", "readings", "mean"),
    [
        (["zion-toa5.dat"], 7842, "Disp_Lower", "mm", 7842, 77.88595),
        (NANSANHUAN, 1464, "5R-1-微应变(με)", "με", 1464, 36.15721),
        (["fuquan.xlsx"], 168, "F17-D-位移(mm)", "mm", 168, -0.6910179),
        (["sedyatmo.csv"], 4211, "P4B.SGB", None, 3330, 2696.45),
        (["nibelungen.csv"], 4281, "E_plus_413TU_HSS-m-_Avg1", None, 4281, 23.45611),
        (["dam.xlsx"], 8401, "CB2_236_196", None, 688, -6.790574),
        (["catman.asc"], 38730, "Load CH=2", "kN", 38730, -45.73708),
        (["loadsensing.csv"], 1, "value-65073-Ch1", None, 1, 8.95261),
        (["tower.tdms"], 18000, "TP_ACC_LAT19_315deg_X", "g", 18000, 0.000409661),
        (["58b.uff"], 250, "sine 5 Hz", "g", 250, 0.02525499),
        (["58-short-line.uff"], 13, "1x", "m/s²", 13, -3.669864),
    ],
)
def test_reads_with_no_options_and_back_again(
    shared, tmp_path, names, rows, channel, unit, readings, mean
):
    frame = kingpost.convert([shared / "loggers" / name for name in names], out=tmp_path)
    assert (len(frame), frame[channel].count()) == (rows, readings)
    assert frame[channel].mean() == pytest.approx(mean, rel=1e-6)
    assert frame.attrs["units"].get(channel) == unit
    again = kingpost.read(tmp_path / "record.csv")
    pd.testing.assert_frame_equal(again, frame, check_exact=True)
    assert again.attrs["units"] == frame.attrs["units"]


@pytest.mark.parametrize(
    ("name", "form", "start", "column", "readings", "mean"),
    [
        ("tamar.csv", "matlab", "2007-09-01 16:00", 0, 2408, 3.057702),
        ("humber.csv", "ms since 0000-01-01", "2011-02-24 22:30", 3, 98, -0.7343491),
    ],
)
def test_unknown_epochs_are_asked_about(shared, cli, name, form, start, column, readings, mean):
    refused = cli("inspect", path := shared / "loggers" / name)
    assert refused.code == 2 and f"--time-format '{form}'" in refused.err
    channel = kingpost.read(path, time_format=form).iloc[:, column]
    assert list(channel.index[:3]) == list(pd.date_range(start, periods=3, freq="30min"))
    assert (channel.count(), channel.mean()) == (readings, pytest.approx(mean, rel=1e-6))


def test_zones_come_from_the_file(shared):
    for name, start in [
        ("tower.tdms", "2020-04-09 22:00Z"),
        ("loadsensing.csv", "2025-12-20 00:00+05:00"),
    ]:
        assert kingpost.read(shared / "loggers" / name).index[0] == pd.Timestamp(start)


def test_inspect_lists_the_summary_rows(shared, cli):
    assert "6 rows (171-176)" in cli("inspect", shared / "loggers/fuquan.xlsx").out


def test_hourly_means_are_those_of_the_reference_record(shared):
    means = kingpost.read(shared / "loggers/zion-toa5.dat", every="1h", channel="digits_lower")
    expected = pd.read_csv(shared / "records/zion.csv")["crack_lower"]
    assert means["digits_lower"].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6)


def test_modes_are_not_a_record(shared, cli, tmp_path):
    path = shared / "loggers/55-modes.uff"
    assert cli("convert", path, "--out", tmp_path).code == 0
    for modes in (kingpost.read(path), kingpost.read(tmp_path / "modes.csv")):
        assert modes["frequency"].tolist() == [10, 12, 13]
        assert modes["1x"][0] == -1.46518
    assert "list of modes" in cli("convert", path, "--every", "1h", "--out", tmp_path).err


def test_a_file_with_no_times_needs_its_rate(shared, cli):
    path = shared / "frames/unison-tower.dat"
    assert "--rate" in cli("inspect", path).err
    frame = kingpost.read(path, rate=100)
    assert frame.shape == (40960, 8) and frame.index[-1] == 409.59 and frame.iloc[0, 0] == -3.359


def test_modes_of_unnamed_columns_say_what_counted_as_response(shared):
    modes = kingpost.modes(shared / "frames" / "unison-tower.dat", rate=100, band=(0.3, 2))
    assert "column_1, column_2 and 6 others counted as response" in modes.attrs["answer"]

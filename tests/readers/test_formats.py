"""Each format, written by another library, reads back as it was written."""

import gzip

import h5py
import nptdms
import numpy as np
import pandas as pd
import pytest
import pyuff
import scipy.io

import kingpost
from kingpost import InputError, readers

TIMES = pd.date_range("2024-01-01", periods=30, freq="h", name="time", unit="us")
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)).round(3), TIMES, ["a", "b"])


def assert_same(frame, expected=FRAME):
    assert list(frame.columns) == list(expected.columns) and list(frame.index) == list(
        expected.index
    )
    np.testing.assert_allclose(frame, expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["to_csv", "to_excel", "to_parquet"])
def test_tables_plain_packed_and_cut(tmp_path, method):
    getattr(FRAME, method)(path := tmp_path / ("a.xlsx" if method == "to_excel" else "a"))
    assert_same(kingpost.read(path))
    (packed := tmp_path / "b.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert_same(kingpost.read(packed))
    packed.write_bytes(packed.read_bytes()[:-40])
    with pytest.raises(InputError, match="b.gz"):
        kingpost.read(packed)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.reset_index(),
        lambda frame: frame.reset_index().astype(str),
        lambda frame: frame.reset_index().astype(object).iloc[::-1],
        lambda frame: frame.to_period().rename_axis(None).astype("Float64"),
        lambda frame: frame.stack().rename_axis(["time", "sensor"]),
        lambda frame: frame.reset_index().melt("time").astype({"variable": "category"}),
        lambda frame: [frame[:20], frame[10:]],
        lambda frame: [frame["a"], frame["b"]],
    ],
)
def test_pandas_objects(change):
    assert_same(kingpost.read(change(FRAME)))


def test_the_caller_keeps_their_frame_and_its_units():
    frame = pd.DataFrame({"a": [1, -7999, 2.0]}, index=[5e4, 5e4 + 1, 5e4 + 2])
    frame.attrs["units"] = {"a": "g"}
    result = kingpost.read(frame, unit={"a": "m/s^2"})
    assert result["a"].dropna().tolist() == pytest.approx([9.80665, 19.6133])
    assert frame["a"].tolist() == [1, -7999, 2]


def test_sheets_continue_each_other_or_stay_apart(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
            pd.DataFrame({"Site": ["Bridge 7"]}).to_excel(writer, sheet_name="About")
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, startrow=2, startcol=1)
        return tmp_path / "a.xlsx"

    assert_same(kingpost.read(workbook(one=FRAME[:15], two=FRAME[15:])))
    path = workbook(P1=FRAME, P2=FRAME + 1)
    assert list(kingpost.read(path).columns) == ["P1.a", "P1.b", "P2.a", "P2.b"]
    assert_same(kingpost.read(path, sheet="p2"), FRAME + 1)


def test_a_folder_is_read_without_its_notes_and_results(tmp_path):
    (tmp_path / "2024").mkdir()
    FRAME[:20].to_csv(tmp_path / "2024/a.CSV")
    FRAME[10:].to_csv(tmp_path / "b.csv.gz")
    (tmp_path / "README.txt").write_text("Bridge 7")
    kingpost.convert(tmp_path, every="1d", out=tmp_path)
    assert_same(kingpost.read(tmp_path))
    with pytest.raises(InputError, match="overwritten"):
        kingpost.convert(tmp_path / "record.csv", out=tmp_path)


def test_tdms_channels_keep_their_own_starts_and_rates(tmp_path):
    def channel(name, start, step):
        facts = {
            "wf_start_time": np.datetime64(start, "us"),
            "wf_increment": step,
            "unit_string": "g",
        }
        return nptdms.ChannelObject("group", name, np.arange(4.0), facts)

    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment(
            [channel("a", "2024-01-01T00:00:00", 1.0), channel("b", "2024-01-01T00:00:02", 0.25)]
        )
    frame = kingpost.read(tmp_path / "a.tdms")
    for name, seconds in (("a", [0, 1, 2, 3]), ("b", [2, 2.25, 2.5, 2.75])):
        elapsed = frame[name].dropna().index - pd.Timestamp("2024-01-01", tz="UTC")
        assert elapsed.total_seconds().tolist() == seconds


@pytest.mark.parametrize(
    "variables",
    [
        {"t": np.arange(30) / 50, "a": FRAME["a"].to_numpy(), "b": FRAME["b"].to_numpy()},
        {"test": {"Fs": 50, "data": FRAME.to_numpy().T, "labels": np.array(["a", "b"], object)}},
    ],
)
def test_mat(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    frame = kingpost.read(tmp_path / "a.mat")
    assert_same(frame, FRAME.set_axis(frame.index))
    assert frame.index.to_numpy() == pytest.approx(np.arange(30) / 50)


def test_mat_in_hdf5(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["acc"], file["dt"] = FRAME.to_numpy().T, [[0.5]]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_same(
        kingpost.read(path), pd.DataFrame(FRAME.to_numpy(), np.arange(30) / 2, ["acc_1", "acc_2"])
    )


def test_complex_uff_modes_become_real(tmp_path):
    shape, pole = (
        np.array([1.0, -2.0]) * np.exp(0.7j),
        2 * np.pi * 5 * (-0.02 + 1j * np.sqrt(0.9996)),
    )
    mode = pyuff.prepare_55(
        model_type=1, analysis_type=3, data_ch=2, spec_data_type=8, data_type=5, n_data_per_node=3,
        r1=shape, r2=0 * shape, r3=0 * shape, load_case=1, mode_n=1, eig=pole, modal_a=0j,
        modal_b=0j, node_nums=np.array([4, 7]),
    )  # fmt: skip
    pyuff.UFF(str(tmp_path / "a.uff")).write_sets(mode, "overwrite")
    modes = readers.read_modes(tmp_path / "a.uff")
    assert modes.loc[0, ["frequency", "damping", "4x", "7x"]].tolist() == pytest.approx(
        [5, 0.02, 1, -2], rel=1e-4
    )


def test_a_table_of_modes_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "Test 3\nMode;Frequency (Hz);Damping [%];A1\n1;1,5;2;-0,5\n2;4,25;;1\n"
    )
    assert readers.holds_modes(path)
    expected = pd.DataFrame(
        {"mode": [1, 2], "frequency": [1.5, 4.25], "damping": [0.02, np.nan], "A1": [-0.5, 1]}
    )
    pd.testing.assert_frame_equal(readers.read_modes(path), expected)


@pytest.mark.parametrize(
    ("frequency", "value", "damping", "measure"),
    [
        ("frequency (rpm)", 120, "Damping ratio (% crit)", 2),
        ("f [rad/s]", 4 * np.pi, "damping (log dec)", 0.125689),
        ("freq (1/min)", 120, "Logarithmic decrement", 0.125689),
        ("frequency (kHz)", 0.002, "log. dec. (%)", 12.5689),
        ("frequency (Hz)", 2, "zeta (percent of critical)", 2),
        ("frequency (1/s)", 2, "damping [-]", 0.02),
        ("frequency", 2, "damping (%)", "2 %"),
        ("frequency_rpm", 120, "damping %", 2),
        ("Natural frequency (cpm)", 120, "damping_pct", 2),
        ("omega (rad/sec)", 4 * np.pi, "Damping in %", 2),
    ],
)
def test_modes_in_other_measures(tmp_path, frequency, value, damping, measure):
    (path := tmp_path / "a.csv").write_text(f"mode,{frequency},{damping}\n1,{value},{measure}\n")
    (mode,) = readers.read_modes(path).to_dict("records")
    assert mode == pytest.approx({"mode": 1, "frequency": 2, "damping": 0.02}, rel=1e-5)


def test_errors_of_modes_are_in_the_measure_of_their_values(tmp_path):
    header = "Frequencies in rpm\nmode,frequency,damping (%),frequency_sd,damping_sd"
    (path := tmp_path / "a.csv").write_text(f"{header}\n1,120,2,6,0.5\n")
    assert readers.read_modes(path).iloc[0].tolist() == pytest.approx([1, 2, 0.02, 0.1, 0.005])


def test_an_unknown_measure_of_damping_is_named(tmp_path):
    (path := tmp_path / "a.csv").write_text("mode,frequency,damping (loss factor)\n1,2,0.04\n")
    with pytest.raises(InputError, match="loss factor"):
        readers.read_modes(path)


@pytest.mark.parametrize("ratio", ["mV/V", "µV/V", "V/V"])
def test_a_bridge_s_output_is_not_strain(tmp_path, ratio):
    (tmp_path / "a.csv").write_text("time,SG (µε)\n2025-01-01 00:00,1000\n", "utf-8")
    (tmp_path / "b.csv").write_text(f"time,SG ({ratio})\n2025-01-01 01:00,0.5\n", "utf-8")
    for names in (["a.csv", "b.csv"], ["b.csv", "a.csv"]):
        with pytest.raises(InputError, match="bridge type and gauge factor"):
            kingpost.read([tmp_path / name for name in names])
    with pytest.raises(InputError, match="gauge factor"):
        kingpost.read(tmp_path / "b.csv", unit={"SG": "microstrain"})


def test_a_tdms_scale_that_cannot_be_applied_is_refused(tmp_path):
    facts = {"wf_increment": 0.1, "NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Frequency"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("group", "a", np.arange(4), facts)])
    with pytest.raises(InputError, match=r"raw counts.*Frequency"):
        kingpost.read(tmp_path / "a.tdms")

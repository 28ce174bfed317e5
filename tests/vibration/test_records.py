"""Records as users bring them, tables of modes, and the command."""

import numpy as np
import pandas as pd
import pytest

import kingpost
from benchmarks.shaking import shake, shear_frame
from kingpost.errors import InputError
from kingpost.record import Record
from kingpost.vibration import check_record, from_table

FLOORS = ["<b>first", "third", "roof"]


def record(times, values=None):
    values = np.random.default_rng(0).normal(size=len(times)) if values is None else values
    return Record(pd.DataFrame({"deck": values}, pd.Index(times, name="time")))


def test_rounded_stamps_and_missing_rows_keep_their_places():
    times = np.delete(np.arange(5000) / 256, np.s_[1000:1100]).round(3)
    values, rate = check_record(record(times))
    assert rate == pytest.approx(256, rel=1e-5)
    assert np.flatnonzero(np.isnan(values)).tolist() == list(range(1000, 1100))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (record(np.arange(100.0)), "too short"),
        (record(np.r_[np.arange(1000), 1000 + 1.3 * np.arange(1000)]), "not evenly spaced"),
        (record(np.r_[np.arange(1000), 1e9 + np.arange(1000)]), "holds no readings"),
        (
            record(np.arange(5000), np.random.default_rng(0).normal(size=5000).clip(-9, 2.5)),
            "'deck' is clipped",
        ),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(bad, cause):
    with pytest.raises(InputError, match=cause):
        check_record(bad)


def test_coarse_sines_binary_drives_and_blows_are_not_clipped():
    time = np.arange(5000.0)
    for values in (
        np.round(40 * np.sin(time / 7)),
        np.sign(np.sin(time)),
        np.exp(-((time - 99) ** 2) / 50),
    ):
        assert check_record(record(time, values))[1] == pytest.approx(1)


def test_a_bare_table_gets_honest_errors_whatever_the_sign_and_scale():
    table = pd.DataFrame({"Frequency": [5.0, 2], "a": [1, 1.0], "b": [-1, 2.0], "c": [np.nan, 2]})
    modes = from_table(table, ["a", "b", "c", "d"])
    assert modes.frequency_sd == pytest.approx([0.01, 0.025])
    assert modes.shapes[0, :3] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert np.isnan(modes.shapes[1, 2:]).all()
    assert (modes.shape_sd[:, :2] > 0.02).all()
    turned = from_table(table * [1, -7, -7, -7], ["a", "b", "c", "d"])
    assert turned.covariance == pytest.approx(modes.covariance)
    assert np.isnan(from_table(table[["Frequency"]], ["a"]).shapes).all()


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"hz": [1]}, "no column 'frequency'"),
        ({"frequency": [1, 0]}, "row 2"),
        ({"frequency": [1], "a": ["big"]}, "'big' is not a number"),
        ({"frequency": [1], "A1": [1]}, "none of the sensors"),
    ],
)
def test_a_bad_table_is_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        from_table(pd.DataFrame(columns), ["a"])


def test_the_command_writes_a_table_that_reads_back(cli, tmp_path, open_page):
    random = np.random.default_rng(0)
    truth = shear_frame(random, (0, 2, 4), forced=True, rate=40.0, seconds=60)
    responses, forces = shake(truth, random)
    frame = pd.DataFrame(np.c_[forces, responses], columns=["shaker", *FLOORS])
    frame.set_index(frame.index / 40).to_csv(tmp_path / "test.csv", index_label="time")
    done = cli(
        "modes", tmp_path / "test.csv", "--force", "shaker", "--band", "1,15", "--out", tmp_path
    )
    assert "5 modes were identified from the response to shaker" in done.out
    table = pd.read_csv(tmp_path / "modes.csv")
    assert list(table.columns[:6]) == ["mode", "frequency", "damping", *FLOORS]
    modes = from_table(table, FLOORS)
    assert (abs(modes.frequencies - truth.frequencies) < 4 * modes.frequency_sd).all()
    assert "<b>first" in open_page(tmp_path / "report.html").inner_text("body")
    for option, value in ("--force", "shakr"), ("--band", "fast"):
        assert cli("modes", tmp_path / "test.csv", option, value, "--out", tmp_path).code == 2


def test_noise_gives_an_empty_table_and_a_report(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["a", "b"])
    table = kingpost.modes(frame, rate=100, out=tmp_path)
    assert table.empty
    assert "No mode" in (tmp_path / "report.html").read_text("utf-8")


def test_the_five_peaks_of_a_measured_tower(shared):
    found = kingpost.modes(shared / "frames" / "unison-tower.dat", rate=100)["frequency"].to_numpy()
    for peak in (0.513, 1.733, 2.905, 4.15, 5.35):
        assert abs(found / peak - 1).min() < 0.035

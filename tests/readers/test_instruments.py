"""The times and units that test equipment states in its own formats."""

from datetime import datetime, time, timedelta

import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
import scipy.io

import kingpost
from kingpost import InputError, readers

START = np.datetime64("2025-03-01T10:00:00", "us")


def tdms(path, *segments):
    with nptdms.TdmsWriter(path / "a.tdms") as writer:
        for facts in segments:
            writer.write_segment([nptdms.ChannelObject("g", "a", np.array([1.0, 2.0]), facts)])
    return kingpost.read(path / "a.tdms")


def after(seconds):
    return {"wf_start_time": START + np.timedelta64(round(seconds * 1e6), "us")}


@pytest.mark.parametrize(
    ("later", "seconds"),
    [
        ({}, [2, 3]),
        (after(0), [2, 3]),
        (after(1.9), [2, 3]),
        (after(3600), [3600, 3601]),
        ({"wf_start_offset": 60.0}, [60, 61]),
        ({"wf_increment": 0.25}, [2, 2.25]),
        (after(60) | {"wf_increment": 0.5}, [60, 60.5]),
    ],
)
def test_each_tdms_segment_keeps_its_start_and_rate(tmp_path, later, seconds):
    frame = tdms(tmp_path, after(0) | {"wf_increment": 1.0, "wf_start_offset": 0.0}, later)
    assert (frame.index - pd.Timestamp(START, tz="UTC")).total_seconds().tolist() == [
        0,
        1,
        *seconds,
    ]


def test_tdms_units(tmp_path):
    first = {"wf_increment": 5.0, "wf_xunit_string": "ms", "NI_UnitDescription": "mm"}
    frame = tdms(tmp_path, first, {"NI_UnitDescription": "cm"})
    assert frame["a"].to_dict() == pytest.approx({0: 1, 0.005: 2, 0.01: 10, 0.015: 20})
    with pytest.raises(InputError, match="over Hz"):
        tdms(tmp_path, first | {"wf_xunit_string": "Hz"})


def test_a_tdms_scale_that_changes_is_refused(tmp_path):
    scale = {
        "NI_Number_Of_Scales": 1,
        "NI_Scale[0]_Scale_Type": "Linear",
        "NI_Scale[0]_Linear_Slope": 2.0,
        "NI_Scale[0]_Linear_Y_Intercept": 0.0,
    }
    with pytest.raises(InputError, match="scale of 'a' changes at its reading 3"):
        tdms(tmp_path, scale | {"wf_increment": 1.0}, {"NI_Scale[0]_Linear_Slope": 4.0})


def uff(path, kind, direction=3, label="NONE"):
    system = pyuff.prepare_164(
        units_code=7, units_description="inch", temp_mode=2,
        length=1 / 0.0254, force=1 / 4.448222, temp=1.8, temp_offset=459.67,
    )  # fmt: skip
    history = pyuff.prepare_58(
        binary=0, func_type=1, rsp_node=1, rsp_dir=direction, ref_node=1, ref_dir=1, id1="a",
        data=np.full(4, 2.0), x=np.arange(4) / 10, abscissa_spacing=1, abscissa_spec_data_type=17,
        ordinate_spec_data_type=kind, orddenom_spec_data_type=0, ordinate_axis_units_lab=label,
    )  # fmt: skip
    pyuff.UFF(str(path / "a.uff")).write_sets([system, history], "add")
    return readers.read_record(path / "a.uff")


@pytest.mark.parametrize(
    ("given", "value", "unit"),
    [
        ((12,), 0.0508, "m/s²"),
        ((12, 5), 2, "rad/s²"),
        ((13,), 8.896444, "N"),
        ((2,), 13789.52, "Pa"),
        ((5,), 2, "°F"),
        ((12, 3, "g"), 2, "g"),
    ],
)
def test_uff_units(tmp_path, given, value, unit):
    record = uff(tmp_path, *given)
    assert (record.frame["a"].iloc[0], record.units["a"]) == (pytest.approx(value, rel=1e-5), unit)


def test_uff_units_of_an_unknown_quantity_are_named(tmp_path):
    assert "inch" in uff(tmp_path, 0).caveats[0].text


def lvm(*segments, mark="."):
    text = (
        f"LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t{mark}\n***End_of_Header***\n"
    )
    for clock, start, steps, names, rows in segments:
        text += (
            f"\t\nChannels\t2\nDate\t2025/03/01\t2025/03/01\nTime\t{clock}\t{clock}\n"
            f"Y_Unit_Label\tg\tmm\nX0\t{start}\t{start}\nDelta_X\t{steps}\n***End_of_Header***\n"
            f"X_Value\t{names}\tComment\n{rows}"
        ).replace(".", mark)
    return text


BARE = "\t1.5\t2.5\n\t3.5\t4.5\n"
TIMED = "0.0\t1.5\t2.5\tfirst\n0.5\t3.5\t4.5\n"


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    ("rows", "clock", "start", "later"),
    [
        (BARE, "10:00:00", 0, 1),
        (BARE, "10:00:00", 8, 8),
        (BARE, "10:01:00.000000123", 0, 60),
        (TIMED, "10:01:00", 0, 60),
    ],
)
def test_labview_segments(read, mark, rows, clock, start, later):
    first, second = ("10:00:00", 0), (clock, start)
    frame = read(lvm(*((*head, "0.5\t0.5", "a\tb", rows) for head in (first, second)), mark=mark))
    assert frame["b"].to_dict() == {0: 2.5, 0.5: 4.5, later: 2.5, later + 0.5: 4.5}
    assert frame.attrs["units"] == {"a": "g", "b": "mm"}


def test_labview_channels_keep_their_own_steps(read):
    text = lvm(("10:00:00", 0, "0.5\t2", "a\tb", BARE))
    assert read(text)["b"].dropna().index.tolist() == [0, 2]
    with pytest.raises(InputError, match="--rate"):
        read(lvm(("10:00:00", 0, "0.5\t0.5", "a\tb", BARE * 20)), rate=100)


def test_mat_units_and_steps(tmp_path):
    variables = {"acc": np.ones((5, 2)), "units": np.array(["g", "mg"], object), "dt_ms": 4}
    scipy.io.savemat(tmp_path / "a.mat", variables)
    frame = kingpost.read(tmp_path / "a.mat")
    assert frame.attrs["units"] == {"acc_1": "g", "acc_2": "mg"} and frame.index[1] == 0.004


def test_a_librarys_warning_is_a_caveat(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"a": np.ones(5), "fs": 10})
    path.write_bytes(path.read_bytes() + path.read_bytes()[128:])
    assert "Duplicate variable" in readers.read_record(path).caveats[0].text


@pytest.mark.parametrize(
    "cells",
    [
        [timedelta(hours=hours) for hours in (23, 24, 125)],
        [time(23), datetime(1900, 1, 1), datetime(1900, 1, 5, 5)],
    ],
)
def test_elapsed_times_in_a_workbook(tmp_path, cells):
    book = openpyxl.Workbook()
    for row in [("time", "a"), *((cell, 1.5) for cell in cells)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert (kingpost.read(tmp_path / "a.xlsx").index / 3600).tolist() == [23, 24, 125]

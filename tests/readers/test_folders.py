"""Packed files, and empty, short, foreign or damaged files among a logger's."""

import bz2
import lzma
import zipfile

import pytest

import kingpost
from kingpost import readers
from kingpost.errors import ForeignFile, UnreadableFile

HEADER = (
    '"TOA5","Pier","CR6","12","CR6.Std.12","CPU:a.cr6","45","Hourly"\n'
    '"TIMESTAMP","RECORD","a"\n"TS","RN","mm"\n"","","Avg"\n'
)
ROWS = [f'"2025-01-01 0{hour}:00:00",{hour},{hour}.5\n' for hour in range(4)]
SPECTRUM = "Frequency (Hz),real,imag\n" + "".join(f"{at / 4},0.5,-0.25\n" for at in range(40))
FOREIGN = {
    "calibration": "Sensor,Serial,Gauge factor,Zero\nA,171,3.304,2631.5\nB,172,3.298,2584.0\n",
    "dated calibration": "Gauge,Calibrated,Factor\nA,01/02/2024,3.304\nB,03/02/2024,3.298\n",
    "sweep": "channel,model,window,horizon,rmse\na,window,1,1,0.5\na,window,2,1,0.4\n",
    "forecast": "channel,origin,horizon,time,mean,sd,lower,upper\n"
    "a,2025-01-01T03:00:00,1,2025-01-01T04:00:00,3.5,0.5,2.5,4.5\n",
    "modes": "mode,frequency,damping\n1,2.5,0.01\n2,4.5,0.02\n",
    "spectrum": SPECTRUM,
}
UNREADABLE = {
    "prose": "Visit of 3 March.\nThe gauge was wet, and was dried.\n",
    "diary": "Date,Remark\n01/02/2024,gauge replaced\n03/02/2024,logger reset\n",
    "no times": "a,b\n1.5,2.5\n0.5,1.5\n",
    "garbled times": "time,a\nsoon,1.5\nlater,2.5\n",
    "seconds": "time,a\n0.0,1.5\n0.1,2.5\n",
    "cut workbook": "PK\x03\x04\x14\x00\x06",
    "cut gzip": "\x1f\x8b\x08\x00",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "b.dat").write_text(HEADER + "".join(ROWS[:2]))
    (tmp_path / "c.dat").write_text(HEADER + "".join(ROWS[2:]))
    return tmp_path


def read_with(folder, text):
    (folder / "a.csv").write_bytes(text.encode("latin-1"))
    record = readers.read_record(folder)
    assert record.frame.to_dict("list") == {"a": [0.5, 1.5, 2.5, 3.5]}
    (caveat,) = record.caveats
    assert "a.csv" in caveat.text
    return caveat.kind


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_file_is_named_and_the_rest_are_read(folder, name):
    assert read_with(folder, FOREIGN[name]) == "foreign file"
    with pytest.raises(ForeignFile):
        readers.read_record(folder / "a.csv", rate=100)


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_named_and_the_rest_are_read(folder, name):
    assert read_with(folder, UNREADABLE[name]) == "unreadable file"


def test_a_file_cut_anywhere_in_its_header_does_not_stop_the_rest(folder):
    for length in range(0, len(HEADER) + 20, 6):
        (folder / "a.dat").write_text((HEADER + ROWS[0])[:length])
        record = readers.read_record(folder)
        assert record.frame.to_dict("list") == {"a": [0.5, 1.5, 2.5, 3.5]}, length
        assert any("a.dat" in caveat.text for caveat in record.caveats), length


@pytest.mark.parametrize("head", [HEADER, "Pier 3\nSerial,4471\nTIMESTAMP,RECORD,a\n,,mm\n"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_short_file_alone(read, head, count):
    frame = read(head + "".join(ROWS[:count]))
    assert frame["a"].tolist() == [0.5, 1.5][:count] and frame.attrs["units"] == {"a": "mm"}


def test_files_that_are_all_unreadable_are_refused(read):
    with pytest.raises(UnreadableFile, match="--rate"):
        read(UNREADABLE["no times"], UNREADABLE["no times"], "")


def test_frequency_responses_are_never_taken_for_a_record(read):
    with pytest.raises(ForeignFile, match="frequency responses"):
        read(SPECTRUM, time_column="Frequency")


def test_one_lost_row_is_a_caveat(tmp_path):
    (tmp_path / "a.dat").write_text(HEADER + ROWS[0] + '"2025-01-01 00:30:00",7\n' + ROWS[1])
    assert [caveat.kind for caveat in readers.read_record(tmp_path).caveats] == ["rows"]


@pytest.mark.parametrize("name", ["a.dat.bz2", "a.dat"])
@pytest.mark.parametrize("pack", [lambda data: bz2.compress(data, 1), lzma.compress, bytes])
def test_compression_is_told_by_the_contents(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack((HEADER + "".join(ROWS)).encode()))
    assert len(kingpost.read(tmp_path)) == 4


def test_a_zip_archive_is_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "june.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logger/a.dat", HEADER + ROWS[0])
        archive.writestr("logger/b.dat", HEADER + ROWS[1])
        archive.writestr("factors.csv", FOREIGN["calibration"])
    record = readers.read_record(tmp_path)
    assert len(record.frame) == 2 and "june.zip" in record.caveats[0].text
    assert record.sources == (tmp_path / "june.zip",)


def test_a_pattern_finds_a_table_of_modes(tmp_path):
    (tmp_path / "modes1.csv").write_text(FOREIGN["modes"])
    assert kingpost.read(tmp_path / "modes?.csv")["frequency"].tolist() == [2.5, 4.5]

"""A study's files and units."""

import pandas as pd
import pytest

from kingpost.diagnosis.measuring import in_si_units
from kingpost.diagnosis.study import read_study
from kingpost.readers import select


def test_patterns_count_from_the_study_file(tmp_path):
    for name in "day-1.csv", "day-2.csv", "day-10.csv", "day-[3].csv":
        (tmp_path / name).touch()
    (tmp_path / "study.toml").write_text('baseline = "day-?.csv"\ndata = "day-[3].csv"')
    keys = read_study(tmp_path / "study.toml").keys
    assert [each.file for each in keys.baseline] == [tmp_path / "day-1.csv", tmp_path / "day-2.csv"]
    assert [each.file for each in keys.data] == [tmp_path / "day-[3].csv"]


@pytest.mark.parametrize(
    ("heading", "expected", "said"),
    [("a", 9.80665, None), ("a (mm/s2)", 0.001, "read in mm/s2"), ("a (V)", 9.80665, "read in g")],
)
def test_the_studys_unit_never_replaces_a_records_without_a_word(heading, expected, said):
    data = pd.DataFrame({"time": [0.0, 0.1, 0.2], heading: [1.0, 2.0, 3.0]})
    study = read_study(data=data, sensors={"a": {"node": "N", "direction": "z", "unit": "g"}})
    record = in_si_units(study, select(study.read(study.keys.data[0]), ["a"]))
    assert record.frame["a"].iloc[0] == pytest.approx(expected)
    assert [said in each.text for each in study.caveats] == ([True] if said else [])

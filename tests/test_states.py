"""The codec for states."""

import io
import zipfile

import numpy as np
import pytest

from kingpost import InputError, states

FORMAT = states.StateFormat(
    "test state", 2, "Start again", {1: lambda old: states.SavedState({}, {"new": old["old"]})}
)


def test_a_header_and_records_come_back_as_they_were():
    records = np.array([(1.5, [2, 3])], [("a", float), ("b", np.int64, 2)])
    blob = states.pack(FORMAT.encode({"names": ["µε"], "time": np.inf}, {"records": records}))
    with FORMAT.decoding(states.unpack(blob)) as (header, arrays):
        assert header == {"names": ["µε"], "time": np.inf}
        assert states.matching(arrays, {"records": np.zeros_like(records)})["records"] == records


def test_an_older_version_is_upgraded_and_a_newer_one_is_refused():
    with FORMAT.decoding({"version": np.array(1), "old": np.array(7)}) as saved:
        assert saved.arrays == {"new": 7}
    with pytest.raises(InputError, match="format 3"), FORMAT.decoding({"version": np.array(3)}):
        pass


def test_damage_is_named():
    stored = FORMAT.encode({}, {"a": np.zeros(2)})
    with pytest.raises(InputError, match="damaged"), FORMAT.decoding(stored) as saved:
        states.matching(saved.arrays, {"a": np.zeros(3)})
    with pytest.raises(InputError, match="damaged"):
        states.unpack(states.pack(stored)[:-30])


def test_nothing_is_pickled_and_the_keyword_stored_by_numpy_2_1_is_dropped():
    with pytest.raises(TypeError, match="pickle"):
        states.pack({"a": np.array([{}])})
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in ("a", "allow_pickle"):
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, False)
    assert list(states.unpack(file.getvalue())) == ["a"]

"""Readings beyond range travel with the record, by channel and time."""

import numpy as np
import pandas as pd
import pytest

from kingpost import gauges, readers

TIMES = pd.date_range("2024-03-01", periods=12, freq="h")


@pytest.fixture
def logged(tmp_path):
    def run(cells, **options):
        rows = "".join(f"{time},{cell},20.5\n" for time, cell in zip(TIMES, cells, strict=True))
        (tmp_path / "a.csv").write_text(f"time,a (ue),b\n{rows}", "utf-8")
        return readers.read_record(tmp_path / "a.csv", **options)

    return run


@pytest.mark.parametrize(
    "code", ["7999", "32767", ">500", "<-500", "OVER", "Over Range", "INF", '"-INF"', "9.9E+37"]
)
@pytest.mark.parametrize("first", [0, 7])
def test_codes_for_over_range(logged, code, first):
    record = logged([*np.arange(first) + 0.5, *[code] * (12 - first)])
    assert {name: list(times) for name, times in record.over_range.items()} == {
        "a (ue)": list(TIMES[first:])
    }
    assert record.frame["a (ue)"].count() == first
    assert [caveat.kind for caveat in record.caveats] == ["over range"]


@pytest.mark.parametrize(
    ("code", "options"),
    [("NAN", {}), ("-9999", {}), ("<0.1", {}), *((c, {"missing": c}) for c in ("9999", "INF"))],
)
def test_missing_is_not_over_range(logged, code, options):
    record = logged([*np.arange(7) + 0.5, *[code] * 5], **options)
    assert not record.over_range and record.frame["a (ue)"].count() == 7


def test_a_channel_that_climbs_to_full_scale_is_held_there(logged):
    assert len(logged(np.minimum(7700 + 40 * np.arange(12), 7999)).over_range["a (ue)"]) == 4
    assert not logged(7993 + np.arange(12)).over_range


def test_the_times_follow_their_channel(logged):
    record = logged([*np.arange(11) + 0.5, "OVER"], unit="a=mm/m")
    assert list(readers.select(record, ["A"]).over_range) == ["A"]
    gauge = {"channel": "a", "name": "web", "zero": 0, "output": "apparent"}
    hourly = readers.average(gauges.convert(record, gauges.read_gauges([gauge])), "2h")
    assert list(hourly.over_range["web"]) == [TIMES[-1]]

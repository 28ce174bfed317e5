"""Periods, and the means over them."""

import numpy as np
import pandas as pd
import pytest

from kingpost import InputError
from kingpost.readers import Period, average, read_record

DAYS = pd.date_range("2023-11-20", "2025-02-03", freq="D", name="time", unit="us")
FRAME = pd.DataFrame({"a": np.arange(len(DAYS)) ** 1.5}, DAYS)


@pytest.mark.parametrize(
    ("every", "rule"),
    [("1M", "MS"), ("month", "MS"), ("1MS", "MS"), ("3 Months", "QS"), ("1y", "YS")],
)
def test_calendar_means_equal_pandas(every, rule):
    means = average(read_record(FRAME), every).frame
    pd.testing.assert_frame_equal(means, FRAME.resample(rule).mean(), check_freq=False)


def test_a_small_m_is_a_minute():
    assert (Period.of("1m").seconds, Period.of("1ms").seconds) == (60, 1e-3)
    with pytest.raises(InputError, match="15min or 15months"):
        Period.of("15M")


def test_months_need_dates():
    with pytest.raises(InputError, match="without dates"):
        average(read_record(pd.Series([1.5, 2.5], [0.0, 0.1])), "1M")


@pytest.mark.parametrize("every", ["1h", "1d", "1M"])
def test_times_in_seconds_fall_in_the_same_periods_as_rows(every):
    period, index = Period.of(every), DAYS - pd.Timedelta("1min")
    seconds, early = index.asi8 / 1e6, period.early(3600)
    first = period.floor(seconds, early)
    assert (period.number(seconds, early) == period.numbers(index, 3600)).all()
    assert (first <= seconds).all() and (period.floor(first, early) == first).all()
    assert period.floor(-np.inf, early) == -np.inf

"""Fuzzing: what is written reads back, and damage gives a record or one message."""

import csv
import io
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as arrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kingpost
from kingpost import InputError, tables, units
from kingpost.readers import stamps
from kingpost.tables import cells

NUMBERS = st.floats(-900, 900, allow_subnormal=False) | st.floats(1e7, 1e9) | st.just(np.nan)
PIECES = st.sampled_from(
    [
        *',;\t| "\n\r\0.:-+/e()#°µ年²٣',
        "time",
        "date",
        "NaN",
        "1",
        "07",
        "13",
        "2024",
        "1e400",
        "1,234",
    ]
    + ["2024-01-13", "13/01/24", "10:00", "PM", "Jan", "sensor", "value", "year", "TOA5", "9" * 25]
)
SEEDS = [
    "Title\ntime,a (mm),b\n2024-01-13 10:00,1.5,2\n2024-01-13 11:00,2.5,3\nTotal,4,5\n",
    "Date;Time;Sensor;Value;Unit\n13.01.2024;10:00;a;1,5;mm\n13.01.2024;10:00;b;2,5;kN\n",
    "t [s]  a  b\n0.0  1e-3  2\n0.1  2e-3  3\n0.2  3e-3  4",
    "Year,Month,Day,Hour,a\n2024,1,13,10,1.5\n2024,1,13,11,-7999\n",
    "Timezone,Europe/Oslo\n,P1,\ntime,a,a\n10/27/24 2:30 AM,1,2\n10/27/24 2:30 AM,2,3\n",
    "time\ta\n23:59:59.5\t1\n00:00:00.0\t2\n",
    "mode,frequency,damping,a\n1,1.5,0.02,1\n2,4.5,,-1\n",
]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from([*SEEDS, ""]))
    for _ in range(draw(st.integers(1, 5))):
        at, cut = draw(st.integers(0, len(text))), draw(st.integers(0, 12))
        text = text[:at] + "".join(draw(st.lists(PIECES, max_size=6))) + text[at + cut :]
    return text.encode(draw(st.sampled_from(["utf-8", "utf-16", "cp1252"])), "replace")


@given(damaged() | st.binary(max_size=200), st.sampled_from([{}, {"every": "1h"}, {"rate": 10}]))
def test_damage_never_crashes(data, options):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "a.csv")).write_bytes(data)
        with suppress(InputError):
            table = tables.read_table(path)
            assert all(np.isfinite(tables.numbers(table, name)).all() for name in table)
        with suppress(InputError):
            frame = kingpost.read(path, **options)
            assert frame.index.is_unique and frame.index.is_monotonic_increasing
            assert frame.columns.is_unique and not np.isinf(frame.to_numpy(float)).any()


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["Bridge 7"], []], [["Serial", "4471"], ["Exported", "2024-03-01"]]]),
    st.datetimes(datetime(1990, 1, 1), datetime(2050, 1, 1)),
)
def test_a_record_is_read_exactly_or_asked_about(
    values, separator, mark, form, quoting, title, start
):
    times = pd.date_range(pd.Timestamp(start).floor("min"), periods=len(values), freq="7h")
    rows = [
        [time.strftime(form), *(repr(value).replace(".", mark) for value in row)]
        for time, row in zip(times, values, strict=True)
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(
        [*title, ["time", "a", "b"], *rows]
    )
    with TemporaryDirectory() as folder:
        (path := Path(folder, "a.csv")).write_bytes(text.getvalue().encode())
        try:
            frame = kingpost.read(path)
        except InputError as error:
            assert " could be " in error.problem
            return
    assert (list(frame.index), list(frame.columns)) == (list(times), ["a", "b"])
    np.testing.assert_array_equal(frame, values)


@given(
    st.lists(
        st.text("ab1 ,;\"'=-+@µ时(m)#", min_size=1, max_size=6).map(str.strip).filter(bool),
        min_size=1,
        max_size=3,
        unique=True,
    ),
    st.sampled_from([0, 45000, 1.7e9]),
)
def test_our_own_record_reads_back(names, start):
    frame = pd.DataFrame(
        np.arange(0.5, 3 * len(names)).reshape(3, -1), start + np.arange(3) / 4, names
    )
    with TemporaryDirectory() as folder:
        written = kingpost.convert(frame, out=folder)
        pd.testing.assert_frame_equal(kingpost.read(Path(folder, "record.csv")), written)


@given(
    st.lists(
        st.lists(PIECES, max_size=8).map("".join) | st.text(max_size=12), min_size=1, max_size=4
    )
)
def test_any_text_is_a_value_or_refused(texts):
    with suppress(InputError):
        assert len(stamps.parse(arrow.array(texts), None)[0]) == len(texts)
    for text in texts:
        assert (cells.number(text, "point") is None) == (cells.kind(text) != "number")
        with suppress(InputError):
            assert units.duration(text) > 0
        with suppress(InputError):
            assert np.isfinite(units.convert(1.0, text, "mm"))


@pytest.mark.parametrize("name", ["58b.uff", "55-modes.uff", "tower.tdms", "fuquan.xlsx"])
@given(share=st.floats(0, 1))
def test_binary_files_cut_anywhere(shared, name, share):
    data = (shared / "loggers" / name).read_bytes()
    with TemporaryDirectory() as folder, suppress(InputError):
        (path := Path(folder, name)).write_bytes(data[: int(share * len(data))])
        assert kingpost.read(path).index.is_unique

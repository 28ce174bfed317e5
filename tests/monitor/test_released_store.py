"""A store of format 1, as Kingpost 0.1 (commit cfa4fa6) left it, with its logger files gone.

That version took `logged()` in three updates, with a webhook and the site keys below. `north`
stepped and was reset, `mid` stuck for a while, and `crack` passed its limit twice: the first spell
was acknowledged twice, and the second, which still lasts, once. `south` stepped, and is open.
To keep the file small, its saved states were then deleted, but for the last one of detection.
"""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kingpost

PACKED = Path(__file__).parents[1] / "released" / "store-1.sqlite.xz"
KEYS = "[limits]\ncrack = { upper = 1.5 }\n"
HOURS = 1200


def logged(count=HOURS):
    hours = np.arange(count)
    noise = np.modf(np.abs(np.sin(np.outer(hours + 1, [12.9, 78.2, 37.7, 4.1, 93.9]))) * 437.58)[0]
    air = 12 + 5 * np.sin(hours * np.pi / 12) + 4 * np.sin(hours / 41)
    columns = {
        "north": 3 * air + 30 * (hours >= 700),
        "mid": 2 * air,
        "south": 3 * air - 30 * (hours >= 1100),
        "crack": 0.5 + 2.0 * np.isin(hours, [750, 751]) + 1.0 * (hours >= 1000),
        "air temperature": air,
    }
    times = pd.date_range("2024-03-01", periods=count, freq="h", name="time")
    record = (pd.DataFrame(columns, times) + noise * [1, 1, 1, 0.1, 0.3] + 0.01).round(2)
    record.iloc[730:790, 1] = record.iloc[730, 1]
    return record


@pytest.fixture
def released(yard):
    """The alarms and decisions in the store, read before this version has touched it."""
    yard.describe(KEYS).out.mkdir()
    (yard.out / "store.sqlite").write_bytes(lzma.decompress(PACKED.read_bytes()))
    with closing(sqlite3.connect(yard.out / "store.sqlite")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (1,)
        tables = "alarms", "acknowledgements"
        return [pd.read_sql_query(f"SELECT * FROM {name}", store) for name in tables]


def test_it_opens_with_all_its_readings_alarms_ids_and_decisions(yard, released):
    alarms, decisions = released
    record = logged(HOURS + 3)
    status = yard.watch(record.index[HOURS])
    np.testing.assert_array_equal(yard.stored()[record.columns], record[:HOURS])

    now = status.alarms.set_index("id").loc[alarms["id"]]
    for name in ("state", "subject", "kind"):
        assert now[name].tolist() == alarms[name].tolist()
    assert now["start"].tolist() == pd.to_datetime(alarms["start"], unit="s").dt.round("s").tolist()
    assert set(alarms["state"]) == {"open", "acknowledged", "cleared"}
    limits = status.alarms[status.alarms["kind"] == "limit"]
    assert set(limits["id"]) <= set(alarms["id"]) and "store" not in set(status.alarms["kind"])

    kept = status.ledger.dropna(subset="who")
    columns = ["alarm", "who", "why"]
    assert kept[columns].to_numpy().tolist() == decisions[columns].to_numpy().tolist()
    assert (kept["event"] == "reset").tolist() == decisions["reset"].notna().tolist()
    assert kept["size"][kept["kind"] == "limit"].round().tolist() == [1, 1, 0]
    assert yard.query("SELECT count(*) FROM outbox WHERE delivered IS NULL") == [(0,)]

    # The old acknowledgement covers only what was then seen.
    yard.send("new.csv", record[HOURS:].assign(crack=9.0))
    reopened = yard.watch(record.index[-1]).open_alarms.query("kind == 'limit'").squeeze()
    assert reopened["id"] == limits.sort_values("start")["id"].iloc[-1]


def test_a_decision_can_be_the_first_thing_done_to_it(yard, released):
    waiting = released[0].query("state == 'open'")["id"]
    assert set(kingpost.ack(yard.file, "all", why="seen", who="K. Berg")["id"]) == set(waiting)

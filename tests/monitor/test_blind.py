"""Whatever keeps the monitor from seeing is an alarm, and hides no reading from the limits."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import kingpost

pytestmark = pytest.mark.usefixtures("short_sighted")
NOW = "2024-03-05"


@pytest.fixture
def record(yard, sound):
    """Four days of a gauge that stays inside the limit which the yard has."""
    yard.describe("[limits]\nnorth = { upper = 100 }\n")
    return sound[["north"]][:96].rename(columns={"north": "north (MPa)"})


def opened(status):
    return sorted(set(status.open_alarms["kind"]) - {"forecast"})


@pytest.mark.parametrize("back", ["60min", "150min", "60D"])
def test_rows_after_a_clock_went_back_are_held_apart_however_they_come(yard, twin, record, back):
    late = (record[-1:] * 0 + 150).shift(-1, back).to_csv(header=False)
    yard.send("a.csv", record)
    yard.watch(NOW)
    yard.send("a.csv", late, "a")
    twin.send("a.csv", record.to_csv() + late)
    for site in (yard, twin):
        status = site.watch(NOW, limits={"north": {"upper": 100}})
        assert opened(status) == ["clock", "limit"]
        np.testing.assert_array_equal(status.recent, record)


def test_rows_that_are_only_out_of_order_raise_nothing(yard, record):
    yard.send("a.csv", pd.concat([record[:10], record[20:40], record[10:20], record[35:40]]))
    yard.send("b.csv", record[40:60][::-1])
    yard.send("c.csv", record[60:].sample(frac=1, random_state=0))
    status = yard.watch(NOW)
    assert status.alarms.empty and len(status.recent) == 96


@pytest.mark.parametrize("days", [-12_000, -366, 3, 20_000])
def test_misdated_rows_are_checked_but_never_analysed(yard, record, sound, days):
    yard.send("0.csv", (record[-5:] + 200).shift(days, "D").shift(30, "min"))
    yard.send("a.csv", record)
    assert opened(yard.watch(NOW)) == ["clock", "limit"]
    yard.send("b.csv", sound[["north"]][96:130])
    yard.send("c.csv", sound[["north"]][130:200])
    status = yard.watch(sound.index[200])
    assert opened(status) == ["clock", "limit"] and status.forecast["mean"].max() < 100
    np.testing.assert_array_equal(status.recent, sound[["north"]][:200])


@pytest.mark.parametrize(("back", "kind"), [("30D", "clock"), ("1830min", "conflict")])
def test_a_new_file_from_a_clock_that_went_back_is_not_analysed(yard, record, back, kind):
    yard.send("a.csv", record)
    yard.watch(NOW)
    yard.send("b.csv", (record[-9:] + 200).shift(-1, back))
    status = yard.watch(NOW)
    assert opened(status) == [kind, "limit"] and status.forecast["mean"].max() < 100
    np.testing.assert_array_equal(status.recent, record)


def test_a_record_may_come_in_alternate_rows_and_from_a_fast_clock(yard, record):
    record.iloc[-1] = 300
    yard.send("a.csv", record[::2])
    yard.send("b.csv", record[1::2])
    assert opened(yard.watch(record.index[-3])) == ["limit"] and len(yard.stored()) == 96


def test_since_believes_an_old_campaign_and_a_replay_may_start_in_a_gap(yard, record):
    yard.send("old.csv", record.shift(-400, "D"))
    yard.send("a.csv", record.drop(record.index[40:60]))
    status = yard.watch(record.index[50], since="2023-01-01")
    assert opened(status) == ["clock"] and "future" in status.open_alarms["text"].item()
    assert yard.watch(NOW, since="2023-01-01").open_alarms.empty and len(yard.stored()) == 96 + 76


def test_rows_of_1990_leave_the_alarms_as_they_were(yard, stepped):
    yard.send("a.csv", stepped[1500:2300])
    before = yard.watch(stepped.index[2300]).open_alarms
    yard.send("b.csv", stepped[2300:2310].shift(-12_500, "D"))
    after = yard.watch(stepped.index[2310]).open_alarms.query("kind != 'clock'")
    pd.testing.assert_frame_equal(after.reset_index(drop=True), before)
    assert before["kind"].tolist() == ["step"]


@pytest.mark.parametrize("order", [1, -1])
def test_two_loggers_in_one_folder_conflict_and_neither_hides_the_other(yard, record, order):
    high = record + 0.5
    high.iloc[90] = 300
    for name, readings in [("east/a.csv", high), ("west/a.csv", record)][::order]:
        yard.send(name, readings)
        status = yard.watch(NOW)
    assert opened(status) == ["conflict", "limit"]


def test_an_unreadable_file_is_an_alarm_until_it_is_read_and_not_until_it_is_gone(yard, record):
    yard.send("a.csv", record)
    ambiguous = "time,north (MPa)\n04/03/2024 23:30,50\n"
    yard.send("b.csv", ambiguous)
    assert opened(yard.watch(NOW)) == ["unreadable"]
    assert yard.watch(NOW, dates="day-first").open_alarms.empty
    path = yard.send("c.csv", ambiguous.replace("30", "40"))
    yard.watch(NOW)
    path.unlink()
    assert opened(yard.watch(NOW)) == ["unreadable"]


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda text: text.replace("2024-03-04 2", "2024-03-44 2"),
        lambda text: text.replace("north", "nord"),
        lambda text: text.partition("\n")[2],
        lambda text: text[:-1] + "*\n",
        lambda text: "\0" * len(text),
    ],
    ids=["dates", "another heading", "no heading", "flag", "zero bytes"],
)
def test_readings_that_cannot_reach_their_limit_are_an_alarm(yard, record, spoilt):
    yard.send("a.csv", record[:85])
    yard.send("b.csv", spoilt(record[85:].to_csv()))
    assert opened(yard.watch(NOW)) == ["unreadable"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_read(yard, record):
    yard.send(os.fsdecode(b"Br\xfccke.csv"), record + 100)
    assert opened(yard.watch(NOW, report=True)) == ["limit"]


def test_a_new_unit_is_converted_or_else_is_an_alarm(yard, record):
    yard.send("a.csv", record[:90])
    yard.send("b.csv", (record[90:93] * 1000).set_axis(["North (kPa)"], axis=1))
    status = yard.watch(NOW)
    assert status.alarms.empty
    np.testing.assert_allclose(status.recent, record[:93])
    yard.send("c.csv", record[93:].set_axis(["north (mm)"], axis=1))
    assert opened(yard.watch(NOW)) == ["unreadable"]


def test_a_stray_file_does_not_settle_whether_the_site_has_a_zone(yard, record):
    yard.send("weather.csv", "time,wind\n2024-03-01T00:00Z,3\n2024-03-01T01:00Z,4\n")
    yard.watch("2024-03-01 02:00", limits={})
    yard.send("a.csv", record)
    status = yard.watch(NOW)
    assert status.recent.index.equals(record.index) and list(status.recent) == ["north (MPa)"]
    assert "weather.csv" in status.open_alarms["text"].item()


def test_a_renamed_folder_keeps_its_past(yard, record):
    old = yard.send("a.csv", record[:50] + 100)
    raised = yard.watch(NOW, stale="9d").open_alarms.query("kind == 'limit'")["id"].tolist()
    yard.send("b.csv", record[50:])
    old.unlink()
    status = yard.watch(NOW, folders=[old.parent.rename(yard.folder / "deck")])
    assert len(status.recent) == 96
    assert status.open_alarms.query("kind == 'limit'")["id"].tolist() == raised


@pytest.mark.parametrize("loss", ["emptied", "deleted", "overwritten", "block", "table", "backup"])
def test_a_lost_store_is_an_alarm_and_takes_no_alarm_or_decision_with_it(yard, record, loss):
    store = yard.out / "store.sqlite"
    yard.send("a.csv", record[:60])
    yard.watch(record.index[60])
    backup = shutil.copy(store, yard.folder)
    high = yard.send("b.csv", record[60:62] + 200)
    yard.watch(record.index[62])
    kingpost.log(yard.file, "note", why="lorry on the deck", who="K. Berg")
    high.unlink()
    if loss == "block":
        yard.query("UPDATE readings SET block = substr(block, 9)")
    elif loss == "table":
        yard.query("DROP TABLE files")
    elif loss == "backup":
        shutil.copy(backup, store)
    elif loss == "deleted":
        store.unlink()
    else:
        store.write_text("notes " * 100 if loss == "overwritten" else "")
    status = yard.watch(record.index[62])
    assert set(opened(status)) == {"limit", "step", "store"}
    assert status.log["who"].tolist() == ["K. Berg"]
    is_kept = (yard.out / "store-damaged-001.sqlite").exists()
    assert is_kept == (loss in ("overwritten", "block", "table"))
    assert len(yard.stored()) == (62 if loss == "table" else 60)


def test_an_analysis_that_fails_is_an_alarm_and_the_limits_are_still_told(
    yard, record, receiver, monkeypatch
):
    yard.send("a.csv", record + 100)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("kingpost.detection.walk.walk", lambda *_, **__: 1 / 0)
        yard.watch(NOW, webhook=receiver.url)
    assert [message["kind"] for message in receiver.accepted] == ["limit", "stopped"]
    assert opened(yard.watch(NOW)) == ["limit"]


def test_a_decision_on_one_silence_does_not_cover_the_next(yard, record):
    yard.send("a.csv", record[:20])
    yard.watch(NOW)
    kingpost.ack(yard.file, "all", why="modem")
    assert yard.watch("2024-03-06").open_alarms.empty
    yard.send("b.csv", record[20:])
    assert opened(yard.watch("2024-03-09")) == ["silent"]


def test_limits_are_checked_though_this_machines_clock_has_gone_back(yard, record):
    yard.send("a.csv", record[:90].shift(40_000, "D"))
    yard.watch(record.index[89] + pd.Timedelta(days=40_000))
    yard.send("b.csv", (record[90:] + 200).shift(40_000, "D"))
    with pytest.raises(kingpost.InputError, match="Check the clock"):
        yard.watch(None)
    assert {"limit", "stopped"} <= set(pd.read_csv(yard.out / "alarms.csv")["kind"])
    assert len(yard.stored()) == 96


def test_a_broken_site_file_leaves_no_calm_page(yard, record):
    yard.send("a.csv", record)
    yard.watch(NOW, report=True)
    with pytest.raises(kingpost.InputError):
        yard.describe("limits = ").watch(NOW)
    assert "site file has failed" in (yard.out / "report.html").read_text(encoding="utf-8")
    assert yard.describe().watch(NOW).alarms["state"].tolist() == ["cleared"]


def test_a_message_that_did_not_arrive_is_an_alarm(yard, record, receiver):
    yard.send("a.csv", record + 100)
    receiver.script = [400] * 2
    assert opened(yard.watch(NOW, webhook=receiver.url)) == ["limit", "undelivered"]
    assert opened(yard.watch(NOW, webhook=receiver.url)) == ["limit"]

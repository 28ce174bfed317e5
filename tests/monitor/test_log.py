"""Entries in the log, and decisions on one of several changes."""

import sqlite3
import sys

import numpy as np
import pandas as pd
import pytest

import kingpost

pytestmark = pytest.mark.usefixtures("short_sighted")
SIGNED = {"why": "site visit", "who": "K. Berg"}


@pytest.fixture
def record(sound):
    return sound[:1300].copy()


def changes(status):
    return status.alarms[status.alarms["kind"].isin(["step", "drift", "trend"])]


@pytest.mark.parametrize("entry", [{"at": "2024-04-11"}, {"at": "2024-04-11", "offset": 500}])
def test_a_new_zero_is_carried_across_a_gap_with_no_alarm(yard, record, entry):
    record = record.drop(record.index[990:1000])
    logged = record.copy()
    logged.loc["2024-04-11 16:00":, "north"] -= 500
    yard.describe("limits.north = [-60, 100]").send("a.csv", logged[:988])
    yard.watch(record.index[987])
    kingpost.log(yard.file, "replaced", channel="NORTH", **entry, **SIGNED)
    assert yard.watch(record.index[987]).alarms.empty
    for stop in (991, len(record)):
        yard.send("b.csv", logged[988:stop])
        status = yard.watch(record.index[stop - 1])
        assert "limit" not in set(status.alarms["kind"])
    assert status.log["offset"].item() == pytest.approx(500, abs=0.4) and changes(status).empty
    np.testing.assert_allclose(status.recent, record.loc[status.recent.index], atol=0.4)


def test_an_offset_never_takes_a_second_jump_with_it(yard, record):
    record.loc["2024-04-11 02:00":, "north"] -= 40
    record.loc["2024-04-11 08:00":, "north"] += 300
    yard.describe("limits.north = [-60, 100]").send("a.csv", record[:1050])
    yard.watch("2024-04-10")
    kingpost.log(yard.file, "zeroed", channel="north", at="2024-04-11", **SIGNED)
    assert {"offset", "limit"} <= set(yard.watch(record.index[1049]).open_alarms["kind"])
    kingpost.log(yard.file, "withdraw", entry=1, **SIGNED)
    kingpost.log(yard.file, "zeroed", channel="north", at="2024-04-11 02:00", **SIGNED)
    status = yard.watch(record.index[1049])
    assert status.log["offset"].iloc[-1] == pytest.approx(40, abs=1)
    assert "offset" not in set(status.open_alarms["kind"])


def test_a_period_is_left_out_of_the_analyses_but_not_of_the_limits_until_withdrawn(yard, record):
    record.loc["2024-04-20":"2024-04-21", ["north", "mid"]] += 100
    yard.describe("limits.north = [-60, 100]").send("a.csv", record[:1100])
    yard.watch(record.index[1100])
    kingpost.log(yard.file, "exclude", at="2024-04-20", until="2024-04-21", **SIGNED)
    yard.send("b.csv", record[1100:])
    status = yard.watch(record.index[-1])
    assert status.open_alarms["kind"].tolist() == ["limit"] and status.recent["north"].max() < 100
    kingpost.log(yard.file, "withdraw", entry=1, **SIGNED)
    status = yard.watch(record.index[-1])
    assert status.recent["north"].max() > 100 and status.log["withdrawn"].tolist() == [True, False]


def test_works_make_a_new_normal_but_close_no_alarm(yard, twin, record):
    record.loc["2024-04-11 12:00":, ["north", "mid"]] += 30
    for site in (yard, twin):
        site.send("a.csv", record)
    yard.watch("2024-04-10")
    raised = changes(twin.watch("2024-04-20"))
    for site in (yard, twin):
        kingpost.log(site.file, "works", at="2024-04-11 12:00", **SIGNED)
    assert changes(yard.watch(record.index[-1])).empty
    kept = changes(twin.watch(record.index[-1]))
    assert len(raised) == 2 and kept["id"].tolist() == raised["id"].tolist()
    assert set(kept["state"]) == {"open"} and set(kept["condition"]) == {"unconfirmed"}


def test_the_reset_of_one_step_leaves_a_later_one_open(yard, record):
    record.iloc[1000:, 0] -= 80
    record.iloc[1100:, 0] += 20
    yard.send("a.csv", record)
    first, second = changes(yard.watch(record.index[1180])).sort_values("start")["id"]
    kingpost.ack(yard.file, first, reset=True, **SIGNED)
    alarm = yard.watch(record.index[-1]).open_alarms.squeeze()
    assert (alarm["id"], alarm["condition"]) == (second, "active")
    assert alarm["size"] == pytest.approx(20, rel=0.2)


def test_a_reset_does_not_bring_back_a_fault_that_had_passed(yard, record):
    record.iloc[900:1000, 0] += np.random.default_rng(0).normal(0, 15, 100)
    yard.send("a.csv", record)
    assert "noisy" in set(yard.watch(record.index[990]).open_alarms["kind"])
    before = yard.watch(record.index[1200]).alarms.query("kind == 'noisy'")
    kingpost.log(yard.file, "works", at=record.index[1200], **SIGNED)
    after = yard.watch(record.index[-1]).alarms.query("kind == 'noisy'")
    assert before["state"].tolist() == after["state"].tolist() == ["cleared"]


def test_an_acknowledged_drift_that_goes_on_is_an_alarm_again(yard, record):
    record.iloc[800:, 0] += (np.arange(500) / 40) ** 2
    yard.send("a.csv", record)
    assert len(changes(yard.watch(record.index[1030])))
    seen = kingpost.ack(yard.file, "all", **SIGNED)["size"].max()
    assert changes(yard.watch(record.index[-1])).query("state == 'open'")["size"].max() > 2 * seen


def test_what_cannot_be_recorded_is_refused_and_what_is_cannot_be_changed(yard, record, cli):
    yard.send("a.csv", record[:48])
    yard.watch("2024-03-09")
    zeroed = "zeroed", "--channel", "north", "--at", "2024-03-02"
    assert cli("log", yard.file, *zeroed, "--why", "x").code == 0
    refusals = {
        "already": zeroed,
        "--channel": ("zeroed", "--at", "2024-03-02"),
        "--at": ("replaced", "--channel", "north"),
        "Did you mean 'north'": ("note", "--channel", "nort"),
        "--until": ("exclude", "--at", "2024-03-02 10:00"),
        "no entry 7": ("withdraw", "--entry", "7"),
        "no kind of entry": ("fixed",),
        "year first": ("note", "--at", "01/02/2024"),
        "name is empty": ("note", "--who", " "),
    }
    for words, arguments in refusals.items():
        assert words in cli("log", yard.file, *arguments, "--why", "x").err
    assert len(pd.read_csv(yard.out / "log.csv")) == 1
    for statement in ("DELETE FROM log", "UPDATE ledger SET why = ''"):
        with pytest.raises(sqlite3.IntegrityError):
            yard.query(statement)


def test_a_person_at_a_terminal_is_asked_for_a_name(yard, record, cli, monkeypatch):
    yard.send("a.csv", record[:48])
    yard.watch("2024-03-09")
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("click.prompt", lambda text: "A. Okafor")
    cli("ack", yard.file, "all", "--why", "modem")
    assert pd.read_csv(yard.out / "alarms.csv")["who"].tolist() == ["A. Okafor"]

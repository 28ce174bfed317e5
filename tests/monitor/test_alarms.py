"""From readings to alarms, decisions and messages."""

import hashlib
import hmac

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost.monitor.delivery import courier

END = "2024-06-09"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(courier, "PAUSES", (0, 0))


def test_exit_codes_tell_calm_from_alarm_from_bad_input_from_a_crash(yard, sound, cli, monkeypatch):
    yard.send("a.csv", sound[:48])
    once = "watch", yard.file, "--once", "--no-report", "--now"
    assert cli(*once, "2024-03-03").code == 0
    late = cli(*once, "2024-03-09")
    assert late.code == 1 and "no readings since 2024-03-02 23:00" in late.out
    assert cli(*once, "some day").code == cli(*once, "2024-03-02").code == 2
    monkeypatch.setattr("kingpost.monitor.running.update", lambda *_: 1 / 0)
    assert cli(*once, "2024-03-03").code == 3


def test_a_step_is_one_alarm_until_a_decision_and_only_a_reset_moves_the_baseline(yard, stepped):
    yard.send("a.csv", stepped[:2190])
    assert yard.watch(stepped.index[2190]).open_alarms.empty
    yard.send("b.csv", stepped[2190:2260])
    alarm = yard.watch(stepped.index[2260]).open_alarms.squeeze()
    assert (alarm["subject"], alarm["kind"]) == ("north", "step")
    assert alarm["size"] == pytest.approx(30, rel=0.3)
    assert abs(alarm["start"] - stepped.index[2200]) <= pd.Timedelta("6h")

    yard.send("c.csv", stepped[2260:2300])
    assert yard.watch(stepped.index[2300]).alarms["id"].tolist() == [alarm["id"]]
    row = kingpost.ack(yard.file, alarm["id"], why="seen", who="duty engineer").squeeze()
    assert (row["who"], row["why"]) == ("duty engineer", "seen") and pd.notna(row["acknowledged"])
    status = yard.watch(stepped.index[2300])
    assert status.open_alarms.empty and "north (step)" in status.answer

    kingpost.ack(yard.file, alarm["id"], why="new surfacing", reset=True)
    assert "north (step)" not in yard.watch(stepped.index[2300]).answer
    yard.send("d.csv", stepped[2300:])
    status = yard.watch(END)
    assert len(status.alarms) == 1 and "north (step)" not in status.answer
    # A replay from the start puts the decision in the same place.
    yard.query("DELETE FROM states")
    pd.testing.assert_frame_equal(yard.watch(END).events, status.events)


def test_late_files_end_as_punctual_ones_would(yard, twin, stepped):
    twin.send("all.csv", stepped)
    punctual = twin.watch(END)
    yard.send("a.csv", stepped[:2190])
    yard.send("c.csv", stepped[2215:2395])
    yard.send("d.csv", stepped[2395:][["north", "air temperature"]])
    first = yard.watch(END).open_alarms.query("kind == 'step'")
    yard.send("b.csv", stepped[2190:2215])
    yard.watch(END)
    yard.send("e.csv", stepped[2395:][["mid", "south"]])
    late = yard.watch(END)
    pd.testing.assert_frame_equal(late.events, punctual.events)
    pd.testing.assert_frame_equal(late.forecast, punctual.forecast)
    assert late.open_alarms["id"].tolist() == first["id"].tolist() != []


def test_corrected_readings_clear_their_alarm(yard, sound, stepped):
    yard.send("a.csv", stepped)
    assert len(yard.watch(END).open_alarms) == 1
    yard.send("a.csv", sound)
    assert yard.watch(END).alarms["state"].tolist() == ["cleared"]


def test_a_stuck_sensor_clears_itself_when_it_moves_again(yard, sound):
    record = sound.copy()
    record.iloc[2200:2300, 1] = record.iloc[2200, 1]
    yard.send("a.csv", record[:2300])
    assert yard.watch(record.index[2300]).questions[1].answer == "mid (stuck)."
    yard.send("b.csv", record[2300:])
    assert yard.watch(END).alarms["state"].tolist() == ["cleared"]


def test_a_limit_is_foreseen_before_it_is_passed(yard, sound):
    creep = 0.05 * np.arange(1000) + np.random.default_rng(0).normal(0, 0.05, 1000)
    yard.send("a.csv", pd.DataFrame({"crack": creep, "north": sound["north"][:1000]}))
    status = yard.watch(sound.index[1000], limits={"Crack": {"upper": 51}, "nor*": [-500, 500]})
    chances = status.limits.set_index("channel")["probability"]
    assert chances["crack"] > 0.5 and chances["north"] < 0.01
    assert status.open_alarms.query("kind == 'forecast'")["subject"].tolist() == ["crack"]


def test_messages_are_retried_under_one_id_signed_and_delivered_once(
    yard, sound, receiver, monkeypatch, cli
):
    monkeypatch.setenv("HOOK_KEY", "s3cret-key")
    yard.describe(f'[webhook]\nurl = "{receiver.url}"\nsecret_variable = "HOOK_KEY"\n')
    yard.send("a.csv", sound[:48])
    receiver.script = [503] * 4
    failed = cli("watch", yard.file, "--once", "--now", "2024-03-09")
    assert "yet to take 1 message: the receiver answered 503" in failed.out
    written = b"".join(path.read_bytes() for path in yard.out.rglob("*") if path.is_file())
    for secret in ("s3cret-key", "t0ken"):
        assert secret.encode() not in written and secret not in failed.out + failed.err

    assert yard.watch("2024-03-09").undelivered == ""
    assert len(receiver.posts) == 5 and len({body for _, body in receiver.posts}) == 1
    headers, body = receiver.posts[-1]
    signature = hmac.new(b"s3cret-key", body, hashlib.sha256).hexdigest()
    assert headers["X-Kingpost-Signature"] == f"sha256={signature}"
    assert headers["Idempotency-Key"] == receiver.accepted[0]["id"]
    yard.watch("2024-03-10")
    yard.send("b.csv", sound[48:220])
    yard.watch("2024-03-10")
    assert [message["event"] for message in receiver.accepted] == ["raised", "cleared"]


def test_a_redirect_is_not_a_delivery(yard, sound, receiver):
    yard.send("a.csv", sound[:48])
    receiver.script = [302]
    assert "302" in yard.watch("2024-03-09", webhook=receiver.url).undelivered


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('webhok = "x"', "Did you mean 'webhook'"),
        ('webhook = "ftp://t0ken"', "http or https"),
        ('webhook = ["t0ken"]', "Give one address"),
        ('webhook = { url_variable = "t0ken" }', "is not set"),
        ("every = 10", "not a duration"),
        ("limits = { north = 5 }", "which side"),
        ("limits = { north = [5, 1] }", "Swap"),
        ("limits = { nort = [1, 5] }", "Did you mean 'north'"),
        ('horizon = "900d"', "is the most"),
    ],
)
def test_a_bad_site_file_gets_one_message(yard, sound, cli, text, words):
    yard.describe(text).send("a.csv", sound[:48])
    outcome = cli("watch", yard.file, "--once")
    assert outcome.code == 2 and words in outcome.err and "site.toml" in outcome.err
    assert "t0ken" not in outcome.err


def test_ack_refuses_what_it_cannot_record(yard, sound, cli):
    assert "Run kingpost watch first" in cli("ack", yard.file, "all", "--why", "x").err
    yard.send("a.csv", sound[:48])
    name = yard.watch("2024-03-09").alarms["id"].item()
    assert name in cli("ack", yard.file, name, name[:-1], "--why", "x").err
    assert cli("ack", yard.file, name, "--why", " ").code == 2
    assert cli("ack", yard.file, name, "--why", "x", "--reset").code == 2
    assert yard.query("SELECT * FROM ledger WHERE who IS NOT NULL") == []

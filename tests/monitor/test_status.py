"""The pages, in a browser."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kingpost
from kingpost.monitor.analyses.trail import Trail
from kingpost.monitor.pages.overview import pages
from kingpost.monitor.pages.wording import file_name
from kingpost.report.sketches import sketch

NAME = '<img src=x onerror="alert(1)">/..\\应变 & co'


def test_the_page_answers_five_questions_in_order_and_leads_to_each_channel(
    yard, stepped, open_page
):
    yard.send("a.csv", stepped.rename(columns={"north": NAME}))
    yard.watch("2024-06-09", report=True, limits={"mid": {"upper": 120}})
    page = open_page(yard.out / "report.html")
    assert page.locator("h2").all_inner_texts()[:5] == [
        "1. Did the data arrive?",
        "2. Which sensors are faulty?",
        "3. Did anything change beyond temperature?",
        "4. Will a limit be passed?",
        "5. Where should I look?",
    ]
    assert "1 alarm open" in page.locator(".answer:visible").inner_text()
    assert NAME in page.locator(".reply").nth(4).inner_text()
    assert page.locator(".channels a").count() == 4 and page.locator("img").count() == 0

    page.locator(".channels a").first.click()
    assert page.locator("h1").inner_text() == NAME
    assert [page.locator(f"path.{s}").count() for s in ("reading", "ahead", "range")] == [2, 1, 1]
    assert page.locator("path.reading").first.bounding_box()["width"] > 100
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert max(path.stat().st_size for path in yard.out.rglob("*.html")) < 40_000

    report = yard.out / "report.html"
    aged = re.sub(r"1000 - [\d.]+", "1000 - 0", report.read_text(encoding="utf-8"))
    report.write_text(aged, encoding="utf-8")
    assert "still running" in open_page(report).locator("#old").inner_text()


def test_a_site_with_nothing_yet_says_so_and_claims_nothing(yard, sound):
    status = yard.watch("2024-03-03", report=True)
    assert "no readings yet" in status.answer and "No change was found" not in status.answer
    yard.send("a.csv", sound[:48])
    status = yard.watch("2024-03-03", report=True)
    assert "too early" in status.answer and status.open_alarms.empty
    assert "not all could be judged" in status.headline
    kingpost.log(
        yard.file, "exclude", channel="mid", at="2024-03-02", until="2030-01-01", why="works"
    )
    assert "only limits are checked for mid until 2030" in words(yard)


def test_a_jump_that_cannot_be_judged_is_not_answered_with_no_change(yard, sound):
    month = sound[: 30 * 24].copy()
    month.loc[month.index[36] :, "north"] += 10
    month.loc[month.index[-1], "mid"] += 100
    yard.send("a.csv", month)
    status = yard.watch("2024-03-31 00:10", report=True)
    changes, places = status.questions[2].answer, status.questions[4].answer
    assert "north jumped to a new level in the first readings" in changes
    assert "mid jumped in the last readings" in changes and "north and mid" in places
    assert "No change" not in status.answer and status.open_alarms.empty
    assert "first readings jump" in words(yard, "north") and "too recent" in words(yard, "mid")

    kingpost.log(yard.file, "works", channel="north", at="2024-03-03", why="zeroed again")
    assert "north jumped" not in yard.watch("2024-03-31 00:20").answer


def markup(yard, channel=None):
    path = yard.out / (file_name(channel) if channel else "report.html")
    return path.read_text(encoding="utf-8")


def words(yard, channel=None):
    """What a page says, from its headline on."""
    body = markup(yard, channel).partition("hidden></p>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_the_gravest_leads_even_when_acknowledged_and_decisions_show_at_once(yard, sound, cli):
    yard.describe("[limits]\nnorth = { upper = 80 }\nmid = { upper = 80 }")
    record = sound[:200].copy()
    record.iloc[150:, 0] = 400 + np.arange(50)
    record.iloc[100:102, 1] = 85, 90
    yard.send("a.csv", record)
    late = record.index[-1] + pd.Timedelta(days=19)
    yard.watch(late, report=True)
    top = words(yard).partition("To record a decision")[0]
    assert "Gravest (alarm): north" in top and "Not judged" in top and "'logger' (silent)" in top
    assert top.index("Peak 449 Limit 80") < top.index("Peak 90 Limit 80")
    assert "mid : limit open; ended 2024-03-05 05:00" in top

    hint = re.search(r"<code>kingpost (ack .*?)</code>", markup(yard))[1]
    hint = html.unescape(re.sub("</?span>", "", hint))
    typed = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', hint)]
    assert cli(*typed).code == 0 and "acknowledged by NAME): north" in words(yard)
    kingpost.ack(yard.file, "all", who="<b>Berg</b>", why="road closed")
    kingpost.log(yard.file, "note", at="2024-03-04", who="Ola", why="piling next door")
    said = words(yard)
    assert "acknowledged but still active" in said.partition("Gravest")[0]
    assert "no alarm is open" not in said.lower() and "<b>Berg" not in markup(yard)
    assert "“REASON” Then seen: north: a reading of 449" in said and "piling next door" in said
    assert set(pd.read_csv(yard.out / "alarms.csv")["state"]) == {"acknowledged"}

    north = markup(yard, "north")
    assert "19 days before this update" in words(yard, "north")[:200]
    assert "alarm limit 80" in north and ">A</text>" in north and ">L</text>" in north
    # Its own readings are sound, but none has come.
    assert "No alarm is open" not in words(yard, "south")

    (yard.out / "status.npz").write_bytes(b"damaged")
    assert cli("log", yard.file, "note", "--why", "still works").code == 0


def test_a_channels_page_marks_an_alarm_of_three_months_ago(yard, sound):
    record = sound.copy()
    record.iloc[240, 0] = 500
    yard.describe("[limits]\nnorth = { upper = 80 }").send("a.csv", record)
    yard.watch(record.index[-1], report=True)
    lately, whole = markup(yard, "north").split("The whole history")
    assert "<circle" not in lately
    across = re.search(r'<circle class="peak" cx="([\d.]+)%', whole)[1]
    assert abs(float(across) - 10) < 0.5


def test_the_trail_keeps_every_peak_of_eight_years_however_the_rows_are_split():
    random, hours = np.random.default_rng(0), 3600.0 * np.arange(400_000, 470_000)
    rows = pd.DataFrame(random.normal(size=(len(hours), 2)), hours)
    rows.iloc[60_000:, 1] = np.nan
    whole, pieces = Trail.empty(2).extended(rows, 3600), Trail.empty(2)
    for start, stop in (0, 5), (5, 700), (700, 65_000), (65_000, None):
        pieces = pieces.extended(rows.iloc[start:stop], 3600)
    periods = rows.groupby(hours // whole.width)
    assert 200 <= len(periods) <= 400
    for trail in whole, pieces:
        tables = trail.tables(rows, pd.Index)
        for name, known in (
            ("lows", periods.min()),
            ("highs", periods.max()),
            ("trail", periods.mean()),
        ):
            np.testing.assert_allclose(tables[name], known, atol=1e-6)
        assert trail.latest.tolist() == [rows.iloc[-1, 0], rows.iloc[59_999, 1]]


def test_ticks_are_round_for_readings_in_single_precision():
    chart = sketch("", {"reading": (np.arange(3.0), np.float32([0.05, 0.5, 0.9]))}, until=2)
    assert [text for text, _ in chart["values"]] == ["0", "0.2", "0.4", "0.6", "0.8"]


def test_a_limit_taken_out_of_the_site_file_while_passed_is_named_until_a_decision(yard, sound):
    yard.send("a.csv", sound[:48])
    name = yard.watch("2024-03-03", limits={"north": {"upper": 0}}).open_alarms["id"].iloc[0]
    kingpost.ack(yard.file, "all", why="seen")
    assert name in " ".join(yard.watch("2024-03-03", report=True).not_judged)
    kingpost.ack(yard.file, name, why="the limit was wrong")
    assert "still passed" not in words(yard)


def test_the_likeliest_change_leads_with_its_figures_and_every_decision_stays(yard, stepped):
    record = stepped.copy()
    record.iloc[2100:, 1] += 20
    yard.send("a.csv", record)
    status = yard.watch(record.index[-1], report=True)
    doubtful = status.alarms.assign(probability=[0.04, 0.998])
    page = pages(replace(status, alarms=doubtful), "site.toml")["report.html"]
    cards = re.findall(r"<dd>([+-].*?)</dd>.*?Reading.*?Probability</dt><dd>(.*?)</dd>", page)
    assert [probability for _, probability in cards] == ["above 0.99", "0.04"]
    assert [float(size) for size, _ in cards] == pytest.approx(doubtful["size"][::-1], rel=0.01)

    north = status.alarms.set_index("subject")["id"]["north"]
    for who, reset in ("Ada", False), ("Berg", False), ("Chen", True):
        kingpost.ack(yard.file, north, who=who, why="seen", reset=reset)
    told = re.findall(r"(\w+) by (\w+) “seen” Then seen: north: a step of \+", words(yard))
    assert told == [("reset", "Chen"), ("acknowledged", "Berg"), ("acknowledged", "Ada")]

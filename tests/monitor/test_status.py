"""The pages, in a browser."""

import re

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
    assert page.locator("path.reading").count() == 2 and page.locator("path.band").count() == 1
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

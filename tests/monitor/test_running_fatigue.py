"""The monitor's running sum of fatigue, and its derived channels, equal the commands'."""

import pandas as pd
import pytest

import kingpost
from kingpost.examples.traffic import simulate_traffic

NOW = "2026-03-02 13:00"
GAUGES = '[derived]\nmean = { formula = "mean(S1, S2)", category = 56 }\n'


def test_late_repeated_and_corrected_files_count_once(yard):
    traffic = simulate_traffic("2026-03-02 11:58", seconds=300, rate=10).round(3)
    first, second, third = traffic[:1000], traffic[1000:2000], traffic[2000:]
    yard.describe(
        'gauges = "g.toml"\nevery = "1min"\nhorizon = "2min"\n[fatigue]\ncategory.S1 = 36'
    )
    (yard.folder / "g.toml").write_text(GAUGES)
    yard.send("a.csv", first)
    yard.send("c.csv", 3 * third)
    yard.watch(NOW)
    yard.send("b.csv", second)
    yard.send("a-again.csv", first)
    yard.watch(NOW)
    yard.send("c.csv", third)
    yard.watch(NOW)
    status = yard.watch(NOW, report=True)
    expected = kingpost.fatigue(traffic, category="S1=36", gauges=yard.folder / "g.toml")
    assert expected["channel"].tolist() == ["S1 (MPa)", "mean"] and expected["damage"].all()
    pd.testing.assert_frame_equal(status.fatigue, pd.DataFrame(expected), rtol=1e-6)
    assert "Fatigue: Of 2 channels" in status.answer and status.open_alarms.empty
    assert pd.read_csv(yard.out / "fatigue.csv")["damage"][0] == pytest.approx(
        expected["damage"][0]
    )

    spent = yard.watch(NOW, fatigue={"category": {"S1": 36}, "age": 300})
    assert spent.open_alarms["text"][0].endswith("fatigue, with its life used up.")


def test_a_life_that_is_plainly_short_raises_an_alarm_within_the_first_week(yard):
    traffic = simulate_traffic("2026-03-02 11:58", seconds=300, rate=10).round(3)
    yard.describe('every = "1min"\nhorizon = "2min"\n[fatigue]\ncategory.S1 = 36')
    yard.send("a.csv", traffic)
    upper = kingpost.fatigue(traffic, category="S1=36")["upper"][0]
    for least, alarms in (0.9 * upper, 0), (1.1 * upper, 1):
        status = yard.watch(NOW, fatigue={"category": {"S1": 36}, "least_life": least})
        assert len(status.open_alarms) == alarms

"""The monitor and the commands give the same answers on the same readings."""

import numpy as np
import pandas as pd
import pytest

import kingpost

BAND = ["mean", "sd", "lower", "upper"]


def test_forecasts_and_chances_count_recurring_peaks_alike(yard, sound):
    record = sound[["north", "air temperature"]][:1440].copy()
    record.iloc[20::36, 0] += 200
    # In two updates, so that the peaks must outlast a saved state.
    for name, part in (("a.csv", record[:1430]), ("b.csv", record[1430:])):
        yard.send(name, part)
        status = yard.watch(part.index[-1], horizon="2d", limits={"north": {"upper": 150}})
    table = kingpost.forecast(yard.folder / "logger", horizon="2d", limit="north=150", workers=1)

    last = status.forecast[status.forecast["horizon"] == 48]
    assert last["time"].tolist() == table["time"].tolist()
    np.testing.assert_allclose(last[BAND], table[BAND], rtol=1e-12)
    chance = status.limits["probability"].item()
    assert chance == pytest.approx(table["p_limit"][0], rel=1e-12)
    assert chance == pytest.approx(1 - (35 / 36) ** 48, abs=0.01)
    assert "by their name: air temperature" in status.answer
    assert "by their name: air temperature" in table.answer


def test_episodes_are_alike_with_a_driver_limits_and_a_reset(yard, stepped):
    record = stepped[1700:].assign(**{"Level (m)": np.sin(np.arange(700) / 50)})
    record.iloc[300:340, 1] = record.iloc[300, 1]
    yard.describe('drivers = "level"\n[limits]\nNorth = { upper = 70 }\n"*th" = [-500, 500]')
    yard.send("a.csv", record[:600])
    yard.watch(record.index[600])
    step = yard.query("SELECT id FROM alarms WHERE kind = 'step' AND subject = 'north'")[0][0]
    kingpost.ack(yard.file, step, why="new surfacing", reset=True)
    yard.send("b.csv", record[600:])
    events = yard.watch(record.index[-1]).events

    table = kingpost.detect(
        yard.folder / "logger",
        driver="level",
        limit=["north=70", "*th=-500:500"],
        reset={"NORTH": record.index[599]},
    )
    assert {"step", "stuck", "limit"} <= set(events["kind"])
    assert "north (below -500 or above 70)" in table.answer
    pd.testing.assert_frame_equal(
        events, pd.DataFrame(table[events.columns]), check_dtype=False, rtol=1e-12
    )


@pytest.mark.parametrize(("every", "spacing"), [("1h", "7min"), ("1h", "1h"), ("month", "3D")])
def test_means_of_stresses_are_alike(yard, every, spacing):
    random = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=60, freq=spacing, name="time")
    times += pd.to_timedelta(random.choice([-60, 0, 30], 60), "s")
    record = pd.DataFrame(random.normal([800, 15], [2, 3], (60, 2)), times, ["wire (Hz)", "T1"])
    record.iloc[7, 0] = np.nan
    gauges = yard.folder / "gauges.toml"
    gauges.write_text(
        '[[gauge]]\nchannel = "wire"\nzero = "first"\ngauge_factor = 4.0\ntemperature = "T1"\n'
        'material = "concrete"\nmodulus = "30 GPa"\nexpansion = 10\n'
    )
    yard.send("a.csv", record)
    status = yard.watch(times[-1], gauges=gauges, every=every)
    means = kingpost.read(yard.folder / "logger", gauges=gauges, every=every)

    ready = status.recent
    assert len(ready) >= len(means) - 1 and ready.index.equals(means.index[: len(ready)])
    np.testing.assert_allclose(ready, means[ready.columns][: len(ready)], rtol=1e-12)
    assert "by their unit: T1" in status.answer


def test_over_range_in_files_of_one_row_is_called_calm_by_none(yard, sound):
    record, folder = sound[:62].copy(), yard.folder / "logger"
    record.iloc[60:, 0] = 7999
    yard.send("a.csv", record[:60])
    yard.watch(record.index[59])
    for row in (60, 61):
        yard.send(f"{row}.csv", record[row : row + 1])
    status = yard.watch(record.index[-1], limits={"north": {"upper": 150}})
    assert status.open_alarms["kind"].tolist() == ["over range"]

    table = kingpost.detect(folder, out=yard.folder / "detected")
    assert table["start"].tolist() == [record.index[60]] and "over range in north" in table.answer
    pd.testing.assert_frame_equal(
        status.events, pd.DataFrame(table[status.events.columns]), check_dtype=False
    )
    ahead = kingpost.forecast(folder, limit="north=150", workers=1, out=yard.folder / "ahead")
    assert ahead["p_limit"].isna().all() and status.limits["probability"].isna().all()
    assert ahead.answer.startswith("Over range at the last reading: north.")

"""Simulated sound records, and faults to put into any record. The tests use them too."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kingpost import detection

SITES = {
    "white": {"wander": 0.0, "freedom": 3},
    "hours": {"memory": 10, "freedom": 4},
    "days": {},
    "weeks": {"memory": 500, "freedom": 5},
    "Gaussian": {"freedom": 200},
    "stormy": {"storms": 0.4},
    "own season": {"season": 10.0, "curve": 0.02},
    "no temperature": {"thermometer": False},
    "wander alone": {"gain": 0.0, "wander": 10.0},
    "gaps": {"missing": 0.2},
}


def sound(
    days=120,
    channels=3,
    seed=0,
    *,
    gain=1.0,
    memory=72,
    wander=2.0,
    freedom=3,
    storms=0.0,
    season=0.0,
    curve=0.0,
    missing=0.0,
    thermometer=True,
):
    """Hourly strains that follow a lagged temperature with seasons and weather.

    The rest is Student t noise and a Student t wander, with `memory` in hours, of which half the
    variance is shared between the channels.
    """
    random = np.random.default_rng(seed)
    hours = np.arange(24 * days)
    year = 2 * np.pi * (hours / 8766 + random.random())

    def red(memory, shocks):
        kept = np.exp(-1 / memory)
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], shocks, axis=0)

    def heavy(width):
        return random.standard_t(freedom, (len(hours), width)) * np.sqrt(1 - 2 / freedom)

    weather, cloud, storm = red(72, random.normal(size=(len(hours), 3))).T
    daily = 4 * (1 + 0.3 * np.sin(year)) * np.exp(0.3 * cloud) * np.sin(2 * np.pi * hours / 24)
    air = 12 + 10 * np.sin(year) + 3 * lfilter([0.2], [1, -0.8], weather) + daily
    columns, common = {}, heavy(1)
    for number in range(channels):
        kept = np.exp(-1 / random.uniform(0.5, 5))
        inner = air[0] + lfilter([1 - kept], [1, -kept], air - air[0])
        thermal = gain * random.uniform(2, 4) * inner + curve * inner**2
        own = wander * red(memory, (common + heavy(1))[:, 0] / np.sqrt(2))
        noise = heavy(1)[:, 0] * np.exp(storms * storm)
        columns[f"strain_{number}"] = thermal + own + noise + season * np.cos(year + number)
    if thermometer:
        columns["temperature"] = air + 0.1 * random.normal(size=len(hours))
    frame = pd.DataFrame(columns, pd.date_range("2021-01-01", periods=len(hours), freq="h"))
    outages = red(24, random.normal(size=len(hours))) > np.quantile(
        weather / weather.std(), 1 - missing / 2
    )
    lost = (random.random(frame.shape) < missing / 2) | (outages[:, None] & (missing > 0))
    return frame.mask(lost).rename_axis("time")


def reservoir(days=1460, channels=5, seed=0, *, noise=0.02, wander=0.03):
    """A dam read daily: piezometers that lag the level, a joint that opens, and a pendulum.

    The level follows the season and the rain, and rests at its spillway. Errors are in metres.
    """
    random = np.random.default_rng(seed)
    year = 2 * np.pi * (np.arange(days) / 365.25 + random.random())
    inflow = lfilter([1], [1, -0.95], lfilter([1], [1, -0.95], random.normal(size=days)))
    level = np.minimum(100 + 12 * np.sin(year) + 0.15 * inflow, 116).round(2)
    columns = {"level": level}
    for number in range(channels):
        kept = np.exp(-1 / np.exp(random.uniform(0, 4)))
        lagged = level[0] + lfilter([1 - kept], [1, -kept], level - level[0])
        shape = [
            0.4 * lagged,
            0.4 * lagged + 0.005 * (lagged - 100) ** 2,
            0.5 * np.maximum(level - random.uniform(98, 108), 0),
            1e-4 * (level - 70) ** 3 + np.cos(year + 1),
        ][number % 4]
        strayed = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], random.normal(size=days))
        columns[f"gauge_{number}"] = shape + wander * strayed + noise * random.normal(size=days)
    return pd.DataFrame(columns, pd.date_range("2015-01-01", periods=days, name="time"))


def daily_range(series):
    days = series.resample("D")
    return (days.max() - days.min()).median()


def with_fault(frame, channel, kind, row, size=0.0):
    """A copy with a fault from `row` on. A drift's size is per day, and a stuck spell lasts two."""
    values = frame[channel].to_numpy().copy()
    days = ((frame.index - frame.index[row]) / pd.Timedelta("1D")).to_numpy()
    if kind == "stuck":
        values[(days >= 0) & (days < 2) & np.isfinite(values)] = values[row]
    else:
        values += size * {"step": days >= 0, "spike": days == 0, "drift": days.clip(0)}[kind]
    return frame.assign(**{channel: values})


def seconds(frame):
    return frame.index.as_unit("us").asi8 / 1e6


def begin(frame, **options):
    """A column called `level` is a driver."""
    options = {"drivers": ["level"] if "level" in frame else []} | options
    return detection.start(list(frame), np.median(np.diff(seconds(frame))), **options)


def events(frame, **options):
    return detection.table(episodes(begin(frame, **options), frame))


def structural(table):
    return table[table.kind.isin(detection.STRUCTURAL)]


def episodes(state, frame):
    return detection.advance(state, seconds(frame), frame.to_numpy())[1]


def states_before(frame, rows, **options):
    """The state before each of some rising rows, from which many faults can be tried cheaply."""
    state, done = begin(frame, **options), 0
    for row in rows:
        state, _ = detection.advance(state, seconds(frame)[done:row], frame.to_numpy()[done:row])
        done = row
        yield state

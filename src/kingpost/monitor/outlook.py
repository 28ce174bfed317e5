"""Forecasts, carried on from their saved state, and the chance that a limit will be passed."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from kingpost.forecasting import auto
from kingpost.monitor import alarms, replay
from kingpost.monitor.alarms import Finding
from kingpost.monitor.series import Roles, Series, edges, rows
from kingpost.monitor.site import DAY, Site
from kingpost.monitor.store import Store, transaction
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.words import spoken

_LEARNING_STEPS = 3000
"""How far back a new forecast starts. It forgets what is much older anyway."""
_MOST_STEPS, _USUAL_STEPS = 2000, 168


@dataclass(frozen=True)
class Outlook:
    """`forecast` is the table of forecast.csv, and `limits` has a row for each limited channel."""

    findings: list[Finding]
    forecast: pd.DataFrame
    limits: pd.DataFrame


def horizon_steps(site: Site, series: Series) -> int:
    horizon = site.keys.horizon or min(7 * DAY, _USUAL_STEPS * series.step)
    steps = max(1, round(horizon / series.step))
    if steps > _MOST_STEPS:
        problem = f"The horizon is {steps:,} steps, and {_MOST_STEPS:,} is the most"
        raise site.error(problem, "horizon", 'Shorten it, or average the readings: every = "1h"')
    return steps


def look_ahead(
    store: Store, site: Site, series: Series, roles: Roles, seed: int, map_: Map
) -> Outlook:
    steps = horizon_steps(site, series)
    state = _advanced(store, series, roles, steps, map_)
    ahead = auto.forecast(state, steps)
    targets, horizons = list(state.targets), np.arange(1, steps + 1)
    times = state.time + series.step * horizons
    forecast = pd.DataFrame(
        {
            "channel": np.repeat(targets, steps),
            "origin": series.clock.dates([state.time])[0],
            "horizon": np.tile(horizons, len(targets)),
            "time": series.clock.dates(np.tile(times, len(targets))),
            "mean": ahead.mean.ravel(),
            "sd": ahead.sd.ravel(),
            "lower": ahead.quantiles[..., 0].ravel(),
            "upper": ahead.quantiles[..., 1].ravel(),
        }
    )
    bounds = np.array([roles.limits.get(name, (None, None)) for name in targets], float)
    chances = auto.passing(state, steps, *bounds.T, seed=seed) if roles.limits else ahead.mean
    limits = pd.DataFrame(bounds, targets, ["lower", "upper"]).assign(
        probability=chances[:, -1],
        by=series.clock.dates(times[(chances >= chances[:, -1:] / 2).argmax(axis=1)]),
    )
    limits = limits.loc[list(roles.limits)].rename_axis("channel").reset_index()
    return Outlook(_findings(store, site, series, limits, times[-1]), forecast, limits)


def _advanced(store: Store, series: Series, roles: Roles, steps: int, map_: Map) -> auto.State:
    targets = [name for name in roles.watched if name not in roles.drivers]
    settings = targets, roles.temperatures, roles.drivers, steps, auto.VERSION
    start = max(series.start, series.floor(series.stop - _LEARNING_STEPS * series.step))
    saved = replay.latest(store, "forecast", series, lambda until: settings)
    if saved and saved[0] >= start:
        start, state = saved[0], auto.from_arrays(saved[1])
    else:
        state = auto.start(
            series.channels,
            series.step,
            auto.ladder(steps),
            targets=targets,
            temperatures=roles.temperatures,
            drivers=roles.drivers,
        )
    # Each row yields a forecast at every horizon, so slices are kept short to bound the memory.
    marks = [*replay.marks(series), *np.arange(start, series.stop, 500 * series.step)]
    for begin, end in track(list(pairwise(edges(store, series, start, marks))), "Forecasting"):
        frame = rows(store, series, begin, end)
        state, _ = auto.advance(state, frame.index.to_numpy(), frame.to_numpy(), map_=map_)
        with transaction(store):
            replay.save(store, "forecast", series, end, settings, auto.to_arrays(state))
    return state


def _findings(
    store: Store, site: Site, series: Series, limits: pd.DataFrame, end: float
) -> list[Finding]:
    standing, risk = alarms.standing(store, "forecast"), site.keys.risk
    return [
        Finding(
            key=f"forecast {channel}",
            subject=channel,
            kind="forecast",
            cause="structure",
            start=standing.get(channel, series.stop),
            probability=chance,
            text=f"{channel}: the probability of passing its limit by {series.clock.words(end)}"
            f" is {spoken(chance)}.",
        )
        for channel, chance in zip(limits["channel"], limits["probability"], strict=True)
        # An alarm holds down to half the risk, so that a chance near it does not raise one hourly.
        if chance >= (risk / 2 if channel in standing else risk)
    ]

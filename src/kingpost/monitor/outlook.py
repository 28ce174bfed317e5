"""Forecasts, carried on from their saved state, and the chance that a limit will be passed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kingpost.forecasting import auto
from kingpost.forecasting.forecaster import Forecaster
from kingpost.forecasting.kernels import Columns
from kingpost.monitor import alarms, replay
from kingpost.monitor.alarms import Finding
from kingpost.monitor.series import SiteSeries
from kingpost.monitor.site import DAY, Site
from kingpost.monitor.store import Store, transaction
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.series.limits import Limit
from kingpost.series.roles import Roles
from kingpost.words import spoken

# All by judgement.
# A new forecast learns from the whole record, as `forecast` does, unless that would take long. It
# then starts this many readings back, over all its channels, but never fewer than these steps.
_LEARNING_READINGS, _LEARNING_STEPS = 300_000, 3000
_SLICES = 6  # of the longest learning. Each row yields a forecast at every horizon, which is bulky.
_USUAL_HORIZON, _USUAL_STEPS = 7 * DAY, 168  # The shorter is the default horizon.
_MOST_STEPS = 2000

_EDITION = 3  # Raise it only when the saved states must be discarded.


@dataclass(frozen=True)
class Outlook:
    """`forecast` is the table of forecast.csv, and `limits` has a row for each limited channel."""

    findings: list[Finding]
    forecast: pd.DataFrame
    limits: pd.DataFrame


def look_ahead(
    store: Store,
    site: Site,
    series: SiteSeries,
    roles: Roles,
    limits: Mapping[str, Limit],
    seed: int,
    map_: Map,
) -> Outlook:
    """Forecast every watched channel from the site's last row."""
    steps = _horizon_steps(site, series)
    forecaster = _advanced(store, series, roles, limits, steps, map_)
    curves = forecaster.look_ahead(steps)
    targets, origin = list(forecaster.state.targets), forecaster.state.time
    horizons = np.arange(1, steps + 1)
    times = origin + series.step * horizons
    forecast = pd.DataFrame(
        {
            "channel": np.repeat(targets, steps),
            "origin": series.clock.dates([origin])[0],
            "horizon": np.tile(horizons, len(targets)),
            "time": series.clock.dates(np.tile(times, len(targets))),
            **{name: column.ravel() for name, column in curves.items()},
        }
    )
    table = _limit_table(series, forecaster, curves, times, seed)
    return Outlook(_findings(store, site, series, table, times[-1]), forecast, table)


def _horizon_steps(site: Site, series: SiteSeries) -> int:
    horizon = site.keys.horizon or min(_USUAL_HORIZON, _USUAL_STEPS * series.step)
    steps = max(1, round(horizon / series.step))
    if steps > _MOST_STEPS:
        problem = f"The horizon is {steps:,} steps, and {_MOST_STEPS:,} is the most"
        raise site.error(problem, "horizon", 'Shorten it, or average the readings: every = "1h"')
    return steps


def _advanced(
    store: Store,
    series: SiteSeries,
    roles: Roles,
    limits: Mapping[str, Limit],
    steps: int,
    map_: Map,
) -> Forecaster:
    """The forecaster after the last ready row, from a saved state where there is one."""
    targets = [name for name in roles.watched if name not in roles.drivers]
    forecaster = Forecaster.start(roles, targets, series.step, auto.ladder(steps), limits)
    # Recent errors are kept for the limited channels, so their names count, but not their limits.
    settings = repr(
        (targets, roles.temperatures, roles.drivers, steps, _EDITION, *forecaster.limits)
    )
    reach = series.step * max(_LEARNING_STEPS, _LEARNING_READINGS // len(series.channels))
    start = max(series.start, series.floor(series.stop - reach))
    saved = replay.latest(store, "forecast", series, lambda until: settings)
    if saved and saved.until >= start:
        start, forecaster = saved.until, forecaster.restored(saved.arrays)
    marks = [*replay.marks(series), *np.arange(start, series.stop, reach / _SLICES)]
    for begin, end in track(series.spans(store, start, marks), "Forecasting"):
        frame = series.rows(store, begin, end)
        forecaster, _ = forecaster.advance(frame.index.to_numpy(), frame.to_numpy(), map_)
        with transaction(store):
            replay.save(store, "forecast", series, end, settings, forecaster.to_arrays())
    return forecaster


def _limit_table(
    series: SiteSeries, forecaster: Forecaster, curves: Columns, times: np.ndarray, seed: int
) -> pd.DataFrame:
    """Each limit, the probability of passing it, and `by` when half of that has built up."""
    limits = forecaster.limits
    chances = np.empty((0, len(times)))
    if limits:
        limited = np.isin(forecaster.state.targets, list(limits))
        chances = forecaster.chances(curves["mean"], seed)["p_limit"][limited]
    halfway = (chances >= chances[:, -1:] / 2).argmax(axis=1)
    columns = {
        "channel": list(limits),
        "lower": [limit.lower for limit in limits.values()],
        "upper": [limit.upper for limit in limits.values()],
        "probability": chances[:, -1],
        "by": series.clock.dates(times[halfway]),
        "unit": [series.units[name] for name in limits],
    }
    return pd.DataFrame(columns)


def _findings(
    store: Store, site: Site, series: SiteSeries, limits: pd.DataFrame, end: float
) -> list[Finding]:
    standing = alarms.standing(store, "forecast")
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
        if alarms.is_at_risk(chance, site.keys.risk, channel in standing)
    ]

"""One update of a site: take the files, analyse what is new, raise alarms and send them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kingpost.monitor import alarms, over_range
from kingpost.monitor.alarms import Finding
from kingpost.monitor.arrivals import check_arrivals
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.delivery import outbox
from kingpost.monitor.events import detect, event_table
from kingpost.monitor.intake import parse_readings, take_folder
from kingpost.monitor.opening import channel_names, open_series
from kingpost.monitor.outlook import look_ahead
from kingpost.monitor.series import SiteSeries
from kingpost.monitor.site import Site
from kingpost.monitor.status import Status
from kingpost.monitor.store import Store, fact
from kingpost.parallel import pool
from kingpost.series.roles import Roles

_RECENT_STEPS = 336  # on a channel's chart: two weeks of hourly rows, by judgement


class _Analysis(NamedTuple):
    """What an analysis found, and its fields of the `Status`."""

    findings: list[Finding]
    fields: dict[str, Any]


def update(
    store: Store, site: Site, now: Any, seed: int, workers: int | None, scheduler: str | None
) -> Status:
    clock = read_clock(store, site, now)
    _refuse_going_back(store, site, clock)
    taken = 0
    for folder in site.keys.folders:
        taken += take_folder(store, site, folder, parse_readings, clock.now, rows_only=True)
    # The clock is read again after each intake, since the first files settle whether it has a zone.
    clock = read_clock(store, site, now)
    if site.keys.vibration:
        # Imported here, so that a site without vibration files does not load the damage search.
        from kingpost.monitor import damage, recordings

        study = recordings.read_site_study(site)
        taken += recordings.take(store, site, study, site.keys.vibration, clock)
        clock = read_clock(store, site, now)

    series, arrivals = open_series(store, site, clock), check_arrivals(store, site, clock)
    thermometers = []
    if series:
        roles = site.roles(series.channels, series.units, series.awaited)
        thermometers = roles.temperatures
        silent = [finding.subject for finding in arrivals.findings]
        analyses = [_channels(store, site, series, roles, silent, seed, workers)]
    else:
        names, _ = channel_names(store, site)
        spells = over_range.spells(store, names, None, clock)
        analyses = [_Analysis(over_range.findings(store, spells, clock), {})]
    if site.keys.vibration:
        with pool(workers, scheduler) as map_:
            modal = damage.assess(store, site, study, series, thermometers, clock, seed, map_)
        analyses.append(_Analysis(*modal))

    findings = arrivals.findings + [finding for each in analyses for finding in each.findings]
    alarms.reconcile(store, site, findings, clock)
    failures = outbox.Round(store, site, clock.now).deliver()
    return Status(
        name=site.name,
        out=site.out,
        now=clock.dates([clock.now])[0],
        files_taken=taken,
        unreached=dict(failures),
        alarms=alarms.alarm_table(store, clock),
        folders=arrivals.folders,
        remarks=arrivals.remarks,
        caveats=arrivals.caveats,
        empty_files=arrivals.empty_files,
        **{name: value for each in analyses for name, value in each.fields.items()},
    )


def _refuse_going_back(store: Store, site: Site, clock: Clock) -> None:
    """An update in the past would clear every later alarm, and then raise it again."""
    until = max(fact(store, f"{job} until", -np.inf) for job in ("detection", "modes"))
    period = site.keys.every.seconds if site.keys.every else 0.0
    if clock.latest < until - period:
        problem = f"It is {clock.words(clock.now)}, but the store has reached {clock.words(until)}"
        raise site.error(problem, remedy="Check the clock, or replay into another --out")


def _channels(
    store: Store,
    site: Site,
    series: SiteSeries,
    roles: Roles,
    silent_folders: list[str],
    seed: int,
    workers: int | None,
) -> _Analysis:
    """Forecasts, episodes and spells over range of the loggers' channels."""
    limits, dates = site.limits(series.channels, series.awaited), series.clock.dates
    with pool(workers, threads=True) as map_:
        outlook = look_ahead(store, site, series, roles, limits, seed, map_)
    detected = detect(store, site, series, roles, limits)
    lost = {
        spell: over_range.channels_lost(spell, series.gauges)
        for spell in over_range.spells(store, series.names, series.gauges, series.clock)
    }
    spells = [spell for spell in lost if lost[spell].intersection(roles.watched)]

    # A silent folder is one alarm, not one for each of its channels. Nor is over range also stale.
    explained = {name for f in silent_folders for name in series.names.get(f, {}).values()}
    explained |= {name for spell in spells if spell.end is None for name in lost[spell]}
    findings = [f for f in detected.findings if f.kind != "stale" or f.subject not in explained]
    findings += over_range.findings(store, spells, series.clock)
    # A sensor that has stopped is forecast to stay put, which says nothing of the structure.
    stopped = ("stuck", "stale")
    blind = explained | {f.subject for f in findings if f.kind in stopped and f.end is None}
    chances = outlook.limits
    chances.loc[chances["channel"].isin(blind), "probability"] = np.nan

    watched, trail = roles.watched, detected.trail
    recent = pd.concat(series.slices(store, series.stop - _RECENT_STEPS * series.step))[watched]
    channels = {
        "channel": watched,
        "unit": [series.units[name] for name in watched],
        "time": dates(pd.Series(trail.last, series.channels)[watched]),
        "reading": recent.ffill().iloc[-1].to_numpy() if len(recent) else np.nan,
        "learning": np.isin(watched, detected.learning),
        "input": np.isin(watched, roles.causes),
    }
    fields = {
        "channels": pd.DataFrame(channels),
        "events": event_table(store, series, spells),
        "forecast": outlook.forecast,
        "limits": chances,
        "recent": recent.set_axis(dates(recent.index)),
        "trail": pd.DataFrame(trail.means(), dates(trail.times), series.channels),
        "guesses": " ".join(roles.guesses(in_site_file=True)),
        "waiting_limits": site.waiting_limits(series.channels) if series.awaited else [],
        "unlimited": [name for name in series.namesakes(limits) if name not in limits],
    }
    return _Analysis(findings + outlook.findings, fields)

"""One update of a site: take the files, analyse what is new, raise alarms and send them."""

from sqlite3 import Row
from typing import Any

import numpy as np
import pandas as pd

from kingpost.monitor import alarms, outbox, readings
from kingpost.monitor.alarms import Finding
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.events import detect
from kingpost.monitor.intake import parse_readings, take_folder
from kingpost.monitor.outlook import look_ahead
from kingpost.monitor.series import Roles, Series, open_series, read_roles, slices
from kingpost.monitor.site import HOUR, Folder, Site
from kingpost.monitor.store import Store, fact
from kingpost.parallel import pool
from kingpost.report.status import Status
from kingpost.words import counted

_SILENCE = 36 * HOUR
"""Long enough for a logger that delivers once a day."""
_RECENT_STEPS = 336

Part = tuple[list[Finding], dict[str, Any]]
"""What an analysis found, and its fields of the `Status`."""


def update(
    store: Store, site: Site, now: Any, seed: int, workers: int | None, scheduler: str | None
) -> Status:
    clock = read_clock(store, site, now)
    _refuse_going_back(store, site, clock)
    taken = sum(take_folder(store, site, f, parse_readings, clock.now) for f in site.keys.folders)
    if site.keys.vibration:
        # Imported here, so that a site without vibration files does not load the damage search.
        from kingpost.monitor import damage, recordings

        study = recordings.read_site_study(site)
        taken += recordings.take(
            store, site, study, site.keys.vibration, read_clock(store, site, now)
        )
    clock = read_clock(store, site, now)
    series = open_series(store, site, clock)
    findings, fields = _arrivals(store, site, clock)
    parts, thermometers = [], []
    if series:
        roles = read_roles(site, series)
        silent = {name for each in findings for name in series.names.get(each.subject, {}).values()}
        parts.append(_channels(store, site, series, roles, silent, seed, workers))
        thermometers = roles.temperatures
    if site.keys.vibration:
        with pool(workers, scheduler) as run:
            parts.append(damage.assess(store, site, study, series, thermometers, clock, seed, run))
    for more, tables in parts:
        findings, fields = findings + more, fields | tables
    alarms.reconcile(store, site, findings, clock)
    if site.keys.webhook:
        outbox.deliver(store, site.keys.webhook, clock.now)
    now = clock.dates([clock.now])[0]
    return Status(
        site.name, site.out, now, taken, _undelivered(store), alarm_table(store, clock), **fields
    )


def _refuse_going_back(store: Store, site: Site, clock: Clock) -> None:
    """An update in the past would clear every later alarm, and then raise it again."""
    until = max(fact(store, f"{job} until", -np.inf) for job in ("detection", "modes"))
    if clock.latest < until - (site.keys.every or 0):
        problem = f"It is {clock.words(clock.now)}, but the store has reached {clock.words(until)}"
        raise site.error(problem, remedy="Check the clock, or replay into another --out")


def _channels(
    store: Store,
    site: Site,
    series: Series,
    roles: Roles,
    silent: set[str],
    seed: int,
    workers: int | None,
) -> Part:
    options = {"false_alarms": site.keys.false_alarms, "stale": site.keys.stale}
    with pool(workers, threads=True) as map_:
        outlook = look_ahead(store, site, series, roles, seed, map_)
    detected = detect(store, series, roles, options)
    dates, watched = series.clock.dates, roles.watched
    recent = pd.concat(slices(store, series, series.stop - _RECENT_STEPS * series.step))[watched]
    channels = {
        "channel": watched,
        "unit": [series.units[name] for name in watched],
        "time": dates(detected.last[watched]),
        "reading": recent.ffill().iloc[-1].to_numpy() if len(recent) else np.nan,
        "learning": np.isin(watched, detected.learning),
        "input": np.isin(watched, [*roles.temperatures, *roles.drivers]),
    }
    columns = "channel, kind, start, end, size, probability, unit, cause, reason"
    events = _table(store, f"SELECT {columns} FROM events ORDER BY start, id", series.clock)
    # A folder that falls silent is one alarm, not one for each of its channels.
    findings = [f for f in detected.findings if f.kind != "stale" or f.subject not in silent]
    # A sensor that has stopped is forecast to stay put, which says nothing of the structure.
    blind = {f.subject for f in findings if f.kind in ("stuck", "stale") and f.end is None} | silent
    limits = outlook.limits.assign(unit=outlook.limits["channel"].map(series.units))
    limits.loc[limits["channel"].isin(blind), "probability"] = np.nan
    return findings + outlook.findings, {
        "channels": pd.DataFrame(channels),
        "events": events.astype({"size": float, "probability": float}),
        "forecast": outlook.forecast,
        "limits": limits,
        "recent": recent.set_axis(dates(recent.index)),
        "trail": detected.trail.set_axis(dates(detected.trail.index)),
    }


def _arrivals(store: Store, site: Site, clock: Clock) -> Part:
    findings, summaries, remarks = [], [], []
    standing = alarms.standing(store, "silent")
    for folder in site.folders:
        times, ahead = _arrived(store, site, folder, clock)
        usual = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
        patience = folder.stale or site.keys.stale or max(_SILENCE, 3 * usual)
        name, newest = folder.name, times[-1] if len(times) else np.nan
        if not clock.now - newest <= patience:
            since = f"since {clock.words(newest)}" if len(times) else "yet"
            text = f"The folder '{name}' has brought no readings {since}."
            start = float(newest) if len(times) else standing.get(name, clock.now)
            findings.append(Finding(f"silent {name}", name, "silent", "sensor", start, text))
        query = """SELECT count(*), count(problem), total(added), total(revised)
            FROM files WHERE folder = ?"""
        summaries.append((name, *map(int, store.execute(query, [name]).fetchone()), newest))
        if not folder.path.is_dir():
            remarks.append((name, "", "The folder cannot be reached."))
        if ahead:
            remarks.append(
                (name, "", "Readings dated in the future wait. Check the logger's clock.")
            )
        query = """SELECT * FROM files WHERE folder = ?
            AND (problem IS NOT NULL OR note IS NOT NULL OR revised OR taken < size)
            ORDER BY problem IS NULL, seen DESC, name"""
        remarks += [
            (name, row["name"], row["problem"] or _remark(row))
            for row in store.execute(query, [name])
        ]
    names = ["folder", "files", "unread", "readings", "replaced", "newest"]
    folders = pd.DataFrame(summaries, columns=names)
    return findings, {
        "folders": folders.assign(newest=clock.dates(folders["newest"])),
        "remarks": pd.DataFrame(remarks, columns=["folder", "file", "remark"]),
    }


def _arrived(store: Store, site: Site, folder: Folder, clock: Clock) -> tuple[np.ndarray, bool]:
    """The folder's latest times, in order, and whether others lie in the future."""
    if folder is site.keys.vibration:
        times = np.array([row[0] for row in store.execute("SELECT time FROM modes ORDER BY time")])
        return times[times < clock.latest][-50:], bool((times >= clock.latest).any())
    query = "SELECT 1 FROM readings WHERE folder = ? AND last >= ?"
    ahead = store.execute(query, [folder.name, clock.latest]).fetchone() is not None
    return readings.stamps(store, folder.name, clock.latest, newest=True, count=50), ahead


def _remark(file: Row) -> str:
    remarks = [
        file["revised"] and f"It replaced {counted(file['revised'], 'differing reading')}.",
        file["taken"] < file["size"] and "Its last line is unfinished, and waits.",
        file["note"] and f"In reading it: {file['note']}",
    ]
    return " ".join(filter(None, remarks))


def _undelivered(store: Store) -> str:
    query = "SELECT problem FROM outbox WHERE delivered IS NULL ORDER BY number"
    problems = [row[0] for row in store.execute(query)]
    if not problems:
        return ""
    reason = next(filter(None, problems), "not yet tried")
    return f"The webhook has yet to take {counted(len(problems), 'message')}: {reason}."


def alarm_table(store: Store, clock: Clock) -> pd.DataFrame:
    """Every alarm, newest first, with the last decision taken on it."""
    query = """SELECT id, state, subject, kind, cause, start, end, size, probability, text, raised,
            who, time AS acknowledged, why
        FROM alarms LEFT JOIN (SELECT *, max(number) FROM acknowledgements GROUP BY alarm)
        ON alarm = id ORDER BY start DESC, id"""
    return _table(store, query, clock).astype({"size": float, "probability": float})


def _table(store: Store, query: str, clock: Clock) -> pd.DataFrame:
    table = pd.read_sql_query(query, store)
    times = table.columns.intersection(["start", "end", "raised", "acknowledged"])
    return table.assign(**{name: clock.dates(table[name].astype(float)) for name in times})

"""One update of a site: intake, then findings, then the ledger, then delivery.

Each analysis hands its survey to the ledger as soon as it has one. An analysis that fails is an
alarm of its own, and the others go on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from sqlite3 import DatabaseError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kingpost.monitor import alarms, ledger, logbook, witness
from kingpost.monitor.analyses import backlog, events, offsets, over_range
from kingpost.monitor.analyses.fatigue import follow_fatigue, has_categories
from kingpost.monitor.analyses.limits import check_limits
from kingpost.monitor.analyses.opening import check_names, open_series
from kingpost.monitor.analyses.outlook import look_ahead
from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.delivery import outbox
from kingpost.monitor.faults import SITE_FILE, report_faults, report_undelivered
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.intake import changes, zoning
from kingpost.monitor.intake.arrivals import check_arrivals
from kingpost.monitor.intake.dating import settle_dates
from kingpost.monitor.intake.files import take_folder
from kingpost.monitor.intake.rows import parse_readings
from kingpost.monitor.site import Site
from kingpost.monitor.status import Status
from kingpost.monitor.store import DamagedStore, Store, fact, set_fact
from kingpost.monitor.thresholds import Thresholds, threshold_table
from kingpost.parallel import pool
from kingpost.series.roles import Roles

_RECENT_STEPS = 336  # on a channel's chart: two weeks of hourly rows, by judgement
# The jobs on which others depend.
_CLOCK, _VIBRATION_FILES = "this machine's clock", "the reading of vibration files"


class Resources(NamedTuple):
    """How the analyses are run, as the options of those names say."""

    seed: int
    workers: int | None
    scheduler: str | None


class Updated(NamedTuple):
    """`faults` stopped some analyses. The update has seen the first so many `decisions`."""

    status: Status
    faults: list[Exception]
    decisions: int

    def raise_any_fault(self) -> Status:
        if self.faults:
            raise self.faults[0]
        return self.status


def count_decisions(store: Store) -> int:
    """Those on alarms, and the entries in the log."""
    query = "SELECT count(who) + (SELECT count(*) FROM log) FROM ledger"
    return store.execute(query).fetchone()[0]


def update(
    store: Store, site: Site, now: Any, resources: Resources, site_fault: Exception | None = None
) -> Updated:
    """With a `site_fault`, the site file cannot be used, and `site` is as it last could be."""
    witness.restore(store, site, read_clock(store, site, now))
    decisions, work = count_decisions(store), _Update(store, site, now, resources)
    with work.job(SITE_FILE):
        if site_fault:
            raise site_fault
    work.check_clock()
    work.take_files()
    work.check_limits()
    work.analyse_channels()
    work.count_fatigue()
    work.analyse_modes()
    work.report_months()
    work.deliver()
    status = Status(
        name=site.name,
        out=site.out,
        now=work.clock.dates([work.clock.now])[0],
        alarms=ledger.alarm_table(store, work.clock),
        ledger=ledger.entry_table(store, work.clock),
        log=logbook.log_table(store, work.clock),
        **work.fields,
    )
    return Updated(status, list(work.faults.values()), decisions)


def _refuse_going_back(store: Store, site: Site, clock: Clock) -> None:
    """An update in the past would not see the readings on which the later alarms rest."""
    analysed = max(fact(store, f"{job} until", -np.inf) for job in ("detection", "modes"))
    # A mean may stand for a period that had not quite ended.
    until = min(analysed, fact(store, "updated until", np.inf))
    if clock.latest < until:
        problem = f"It is {clock.words(clock.now)}, but the store has reached {clock.words(until)}"
        raise site.error(problem, remedy="Check the clock, or replay into another --out")
    set_fact(store, "updated until", clock.latest)


class _Update:
    """The steps of an update, in order, and what each leaves for the next.

    `fields` are those of the `Status`. `faults` has the error of each job that failed, and `done`
    names the others.
    """

    def __init__(self, store: Store, site: Site, now: Any, resources: Resources) -> None:
        self.store, self.site, self.now, self.resources = store, site, now, resources
        self.clock = read_clock(store, site, now)
        self.fields: dict[str, Any] = {"files_taken": 0}
        self.faults: dict[str, Exception] = {}
        self.done: set[str] = set()
        self.series: SiteSeries | None = None
        self.thresholds: Thresholds = {}
        self.thermometers: list[str] = []
        self.over_range: set[str] = set()
        self.silent: list[str] = []
        self.passed: list[Finding] = []

    @contextmanager
    def job(self, name: str) -> Iterator[None]:
        """Without the store or the disk nothing can go on. Any other fault stops only this job."""
        try:
            yield
        except (DatabaseError, DamagedStore):
            raise
        except Exception as error:
            self.faults[name] = error
        else:
            self.done.add(name)

    def _reconcile(self, survey: Survey) -> None:
        alarms.reconcile(self.store, self.site, self.clock, survey)

    def check_clock(self) -> None:
        """If this machine's clock has gone back, files are still taken and limits checked."""
        if self.clock.is_replay:
            _refuse_going_back(self.store, self.site, self.clock)
        with self.job(_CLOCK):
            _refuse_going_back(self.store, self.site, self.clock)

    def take_files(self) -> None:
        store, site = self.store, self.site
        self._take_readings()
        if zoning.follow_the_majority(store):
            self._take_readings()
        # The clock is read again after an intake, since files settle whether it has a zone.
        self.clock = read_clock(store, site, self.now)
        for folder in site.keys.folders if _CLOCK in self.done else []:
            settle_dates(store, site, folder.name, self.clock)
        if site.keys.vibration and _CLOCK in self.done:
            # Imported here, so that a site without vibration files does not load the solvers.
            from kingpost.monitor.analyses import recordings

            with self.job(_VIBRATION_FILES):
                study = recordings.read_site_study(site)
                taken = recordings.take(store, site, study, site.keys.vibration, self.clock)
                self.fields["files_taken"] += taken
            self.clock = read_clock(store, site, self.now)
        arrivals = check_arrivals(store, site, self.clock)
        self._reconcile(witness.survey(store))
        self._reconcile(arrivals.survey)
        self.silent = [each.subject for each in arrivals.survey.findings if each.kind == "silent"]
        for name in ("folders", "remarks", "caveats", "empty_files"):
            self.fields[name] = getattr(arrivals, name)

    def _take_readings(self) -> None:
        parse = partial(parse_readings, self.site, self.now)
        self.fields["files_taken"] = sum(
            take_folder(self.store, self.site, folder, parse, self.clock.now, rows_only=True)
            for folder in self.site.keys.folders
        )

    def check_limits(self) -> None:
        store, site = self.store, self.site
        with self.job("the check of the limits"):
            self.series = series = open_series(store, site, self.clock)
            if series is None:
                return
            if series.is_ready:
                backlog.mark(store, series.stop, series.step)
            self._reconcile(offsets.survey(series))
            self.thresholds = site.thresholds(series.channels, series.names)
            survey, self.passed = check_limits(store, site, series, self.thresholds)
            self._reconcile(survey)
            self.fields |= {
                "thresholds": threshold_table(self.thresholds, site.keys.levels),
                "waiting_limits": site.waiting_limits(series.channels, series.names),
            }
        if self.series:
            with self.job("the matching of gauges and limits to channels"):
                check_names(site, self.series)

    def analyse_channels(self) -> None:
        """Spells over range, episodes and forecasts."""
        store, site, series = self.store, self.site, self.series
        if series is None:
            return
        roles = None
        with self.job("the choice of channels"):
            limited = {check.channel for check in self.thresholds}
            roles = site.roles(series.units, limited, series.awaited)
            self.thermometers = roles.temperatures
        watched = roles.watched if roles else series.channels
        lost = {
            spell: over_range.channels_lost(spell, series.gauges)
            for spell in over_range.spells(store, series.names, series.gauges, self.clock)
        }
        self.over_range = {name for names in lost.values() for name in names}
        spells = [spell for spell in lost if lost[spell].intersection(watched)]
        self._reconcile(over_range.survey(store, spells, self.clock))
        if roles is None or not series.is_ready or _CLOCK in self.faults:
            return

        # A silent folder is one alarm, not one for each channel. Nor is over range also stale.
        blind = {name for folder in self.silent for name in series.names.get(folder, {}).values()}
        blind |= {name for spell in spells if spell.end is None for name in lost[spell]}
        latest = None
        with self.job("the search for changes"):
            latest = self._detect(series, roles, blind)
            self.fields["events"] = events.event_table(store, series, spells, self.passed)
        if latest is None:
            return
        blind |= {name for kind in ("stuck", "stale") for name in ledger.standing(store, kind)}
        seed, workers, _ = self.resources
        with self.job("the forecast"), pool(workers, threads=True) as map_:
            outlook = look_ahead(
                store, site, series, roles, self.thresholds, latest, blind, seed, map_
            )
            self._reconcile(outlook.survey)
            self.fields |= {"forecast": outlook.forecast, "limits": outlook.limits}

    def _detect(self, series: SiteSeries, roles: Roles, blind: set[str]) -> pd.DataFrame:
        """Returns each watched channel's last `reading`, and its `time` in seconds."""
        store, watched, dates = self.store, roles.watched, self.clock.dates
        detected = events.detect(store, self.site, series, roles, self.resources.workers)
        trail = detected.trail
        recent = pd.concat(series.slices(store, series.stop - _RECENT_STEPS * series.step))[watched]
        latest = pd.DataFrame({"time": trail.last, "reading": trail.latest}, series.channels)
        latest = latest.loc[watched]
        self._reconcile(events.survey(store, series, detected, latest, blind))
        folders = {
            name: folder for folder, names in series.names.items() for name in names.values()
        }
        channels = {
            "channel": watched,
            "folder": [folders.get(name, "") for name in watched],
            "unit": [series.units[name] for name in watched],
            "time": dates(latest["time"]),
            "reading": latest["reading"].to_numpy(),
            "learning": np.isin(watched, detected.learning),
            "input": np.isin(watched, roles.causes),
        }
        self.fields |= {
            "channels": pd.DataFrame(channels),
            "recent": recent.set_axis(dates(recent.index)),
            **trail.tables(detected.departures, dates),
            "jumped_early": detected.jumped_early,
            "just_jumped": detected.just_jumped,
            "unjudged": [*self.fields.get("unjudged", []), *detected.unjudged],
            "guesses": " ".join(roles.remarks(in_site_file=True)),
        }
        return latest

    def count_fatigue(self) -> None:
        store, site, series = self.store, self.site, self.series
        if series is None or not series.is_ready or _CLOCK in self.faults:
            return
        with self.job("the count of fatigue"):
            if not has_categories(site, series):
                self._reconcile(Survey(["fatigue"], []))
                return
            survey, fields = follow_fatigue(store, site, series, self.over_range)
            self._reconcile(survey)
            self.fields |= fields

    def analyse_modes(self) -> None:
        if _VIBRATION_FILES not in self.done:
            return
        from kingpost.monitor.analyses import modes, recordings

        seed, workers, scheduler = self.resources
        series = self.series if self.series and self.series.is_ready else None
        with self.job("the analysis of the modes"), pool(workers, scheduler) as map_:
            study = recordings.read_site_study(self.site)
            survey, fields = modes.assess(
                self.store, self.site, study, series, self.thermometers, self.clock, seed, map_
            )
            self._reconcile(survey)
            fields["unjudged"] = [*self.fields.get("unjudged", []), *fields["unjudged"]]
            self.fields |= fields

    def report_months(self) -> None:
        store, site, series = self.store, self.site, self.series
        with self.job("the monthly report"):
            if site.keys.report.monthly and series and series.is_ready and _CLOCK in self.done:
                # Imported here, so that other sites do not load it.
                from kingpost.monitor.reporting import monthly

                for month in monthly.months_due(store, site, series):
                    # No alarm waits for a report.
                    outbox.Round(store, site, self.clock.now).deliver()
                    monthly.write_month(store, site, series, month, self.resources.workers)

    def deliver(self) -> None:
        """Those who can be reached are also told of the faults, and of those who cannot be."""
        store, site, clock = self.store, self.site, self.clock
        report_faults(store, site, clock, self.faults, self.done)
        if not self.faults:
            changes.forget(store)
        round_ = outbox.Round(store, site, clock.now)
        report_undelivered(store, site, clock, round_.deliver())
        self.fields["unreached"] = dict(round_.deliver())

"""The report that `watch` writes once a month is over."""

import logging
from pathlib import Path

from kingpost.monitor.analyses.series import SiteSeries
from kingpost.monitor.intake import readings
from kingpost.monitor.reporting.stored import stored_evidence
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store
from kingpost.outputs import publish
from kingpost.report.period.composing import compose, report_files
from kingpost.report.period.timespan import ReportPeriod
from kingpost.runs import Run
from kingpost.units.durations import DAY

_PATIENCE = 3 * DAY  # for a folder's last readings of the month to arrive, by judgement

_log = logging.getLogger("kingpost")


def months_due(store: Store, site: Site, series: SiteSeries) -> list[ReportPeriod]:
    """The months since the newest report, oldest first; or only the last, if there is none.

    A report is written once, since it may have been edited or sent.
    """
    clock = series.clock
    month = ReportPeriod.month_of(clock.now, clock.zone).previous
    if clock.now < month.stop + _PATIENCE and not _has_arrived(store, series, month):
        month = month.previous
    written = [path.parent.name for path in site.out.glob("reports/????-??/run.json")]
    due = []
    while month.stop > series.start and _folder(site, month).name > max(written, default=""):
        due.append(month)
        if not written:
            break
        month = month.previous
    return due[::-1]


def write_month(
    store: Store, site: Site, series: SiteSeries, month: ReportPeriod, workers: int | None
) -> None:
    """A month with no readings gets a report too, which says so."""
    run = Run("report", site.keys.report.model_dump(exclude_unset=True) | {"month": month.name})
    evidence = stored_evidence(store, site, series, month, (), workers)
    files = report_files(compose(evidence, site.keys.report))
    publish(_folder(site, month), run, files, evidence.record.sources)
    _log.info("The report for %s is in %s", month.name, _folder(site, month))


def _folder(site: Site, month: ReportPeriod) -> Path:
    return site.out / "reports" / month.day(month.start)[:7]


def _has_arrived(store: Store, series: SiteSeries, month: ReportPeriod) -> bool:
    """Whether every folder has brought a reading from after the month."""
    latest = series.clock.latest
    return all(
        len(readings.stamps(store, folder, latest, newest=True, count=1, start=month.stop))
        for folder in series.names
    )

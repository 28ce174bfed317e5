"""The monitor's own faults, as alarms: jobs that fail, and messages that do not arrive."""

from collections.abc import Collection, Iterable, Mapping

from kingpost.errors import InputError
from kingpost.monitor import ledger
from kingpost.monitor.alarms import reconcile
from kingpost.monitor.clock import Clock
from kingpost.monitor.delivery.outbox import Failure
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.recipients import HEARTBEAT
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store

SITE_FILE = "the reading of the site file"  # the name of a job


def report_faults(
    store: Store, site: Site, clock: Clock, faults: Mapping[str, Exception], done: Collection[str]
) -> None:
    """An alarm for each job that has a fault. That of a job which is `done` is over."""
    findings = []
    for job, error in faults.items():
        is_ours = not isinstance(error, InputError | OSError)
        reason = f"A fault in Kingpost: {error!r}." if is_ours else error
        text = f"{job.capitalize()} has failed. {reason}"
        findings.append(_finding(store, clock, "stopped", job, text))
    survey = Survey(["stopped"], findings, lambda earlier: earlier.subject in done)
    reconcile(store, site, clock, survey)


def report_undelivered(store: Store, site: Site, clock: Clock, failures: Iterable[Failure]) -> None:
    """A recipient that has left the site file never got its messages, so its alarm stays."""
    findings = [_finding(store, clock, "undelivered", *failure) for failure in failures]
    named = {*site.recipients, *([HEARTBEAT] if site.keys.heartbeat else [])}
    survey = Survey(["undelivered"], findings, lambda earlier: earlier.subject in named)
    reconcile(store, site, clock, survey)


def _finding(store: Store, clock: Clock, kind: str, subject: str, text: str) -> Finding:
    key = f"{kind} {subject}"
    return Finding(key, subject, kind, "monitor", ledger.began(store, key, clock.now), text)

"""Signs of life after each update, since a monitor that has stopped cannot say so."""

import time

from kingpost.monitor.delivery import outbox, parcels
from kingpost.monitor.delivery.courier import Courier
from kingpost.monitor.recipients import WebAddress
from kingpost.monitor.site import Site
from kingpost.monitor.status import Status
from kingpost.monitor.store import Store, set_fact

_BUDGET = 7.5  # seconds for the daily messages, and again for the heartbeat; by judgement


def beat(store: Store, site: Site, status: Status) -> None:
    """Send the day's status to those who are due it, and call the heartbeat's address."""
    due = [
        name
        for name, audience in site.keys.notify.items()
        if audience.daily and status.now.time() >= audience.daily and name not in status.unreached
    ]
    for name in due:
        note = parcels.Note("the day", "daily status", status.answer.splitlines())
        outbox.queue_note(store, name, f"day {status.now.date()}", note)
    outbox.Round(store, site, status.now.timestamp(), _BUDGET).send(due)

    # While alarms are not getting through, the silence is what tells somebody.
    if site.keys.heartbeat and not set(status.unreached) & set(site.recipients):
        set_fact(store, outbox.HEARTBEAT_PROBLEM, _call(site.keys.heartbeat))


def _call(heartbeat: WebAddress) -> str | None:
    with Courier(time.monotonic() + _BUDGET) as courier:
        return heartbeat.fault or courier.carry(parcels.for_heartbeat(heartbeat)).problem

"""A test message to each of a site's recipients."""

import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from kingpost.errors import nearest
from kingpost.monitor.delivery import outbox, parcels
from kingpost.monitor.delivery.courier import Courier, Parcel
from kingpost.monitor.recipients import HEARTBEAT, Address, Audience, WebAddress, Webhook
from kingpost.monitor.site import Site
from kingpost.results import Result

_TEXT = "This is a test of the messages from Kingpost. It says nothing of the structure."


def send_tests(site: Site, names: Sequence[str]) -> Result:
    """A row for each named recipient, or for all: whether it accepted, and if not the problem."""
    known: dict[str, Address] = {**site.recipients}
    if site.keys.heartbeat:
        known[HEARTBEAT] = site.keys.heartbeat
    if not known:
        remedy = "Add a table such as [notify.duty], with a url"
        raise site.error("The site names nobody to tell", remedy=remedy)
    for name in names:
        if name not in known:
            raise site.error(f"There is no recipient '{name}'", remedy=nearest(name, known))
    chosen = {name: known[name] for name in names or known}
    deadline = time.monotonic() + outbox.BUDGET

    def problem(keys: Address) -> str | None:
        with Courier(deadline) as courier:
            return keys.fault or courier.carry(_parcel(site, keys)).problem

    with ThreadPoolExecutor(len(chosen)) as threads:
        return _result(dict(zip(chosen, threads.map(problem, chosen.values()), strict=True)))


def _parcel(site: Site, keys: Address) -> Parcel:
    if isinstance(keys, Audience):
        return parcels.for_audience(keys, f"{site.name}: a test", [_TEXT])
    if isinstance(keys, Webhook):
        name = f"test-{uuid.uuid4().hex}"
        message = {"event": "test", "site": site.name, "text": f"{site.name}: {_TEXT}"}
        unknown = (
            "alarm",
            "level",
            "subject",
            "kind",
            "cause",
            "size",
            "probability",
            "start",
            "end",
        )
        body = parcels.webhook_body(name, message | dict.fromkeys(unknown))
        return parcels.for_webhook(keys, name, body)
    assert isinstance(keys, WebAddress)
    return parcels.for_heartbeat(keys)


def _result(problems: Mapping[str, str | None]) -> Result:
    rows = [(name, not problem, problem or "") for name, problem in problems.items()]
    lines = [f"{name}: {'accepted' if ok else 'FAILED: ' + why}." for name, ok, why in rows]
    table = pd.DataFrame(rows, columns=["recipient", "accepted", "problem"])
    return Result.of(table, "\n".join(lines))

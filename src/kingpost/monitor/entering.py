"""An entry in a site's log, from the request to the answer."""

import json
import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import pandas as pd

from kingpost.errors import InputError, blaming
from kingpost.monitor import ledger, logbook
from kingpost.monitor.analyses.opening import open_series
from kingpost.monitor.clock import Clock
from kingpost.monitor.deciding import Signature, deciding
from kingpost.monitor.logbook import ENTRY_KINDS, MODES, NEW_ZERO
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, put, transaction
from kingpost.results import Result
from kingpost.words import listed

_DATE = re.compile(r"(19|20|21)\d\d-\d\d?-\d\d?")


class LogRequest(NamedTuple):
    """An entry as the user wrote it. `entry` is the number of one to withdraw."""

    kind: str
    channels: Sequence[str]
    at: Any
    until: Any
    offset: float | None
    entry: int | None


def enter(site: Site, request: LogRequest, signature: Signature) -> Result:
    """Add an entry to the log, and return its rows."""
    _check(request)
    with deciding(site) as (store, clock):
        time, until = _span(request, clock)
        channels = _channels(store, site, clock, request.channels)
        with transaction(store):
            _check_against_log(store, request, channels, time, until)
            number = store.execute("SELECT count(*) + 1 FROM log").fetchone()[0]
            what = {
                "kind": request.kind,
                "channels": json.dumps(channels),
                "offset": request.offset,
            }
            when = {"time": time, "until": until, "recorded": clock.now}
            put(
                store,
                "log",
                number=number,
                withdraws=request.entry,
                **what,
                **when,
                **signature._asdict(),
            )
        table = logbook.log_table(store, clock)
        waiting = [
            alarm.id
            for alarm in ledger.alarms(store)
            if alarm.state == "open" and alarm.finding.subject in channels
        ]
    times = listed(dict.fromkeys(map(clock.words, (time, until))), "to")
    told = f"{request.kind}, {listed(channels) or 'the whole site'}, {times}"
    if request.entry:
        told = f"entry {request.entry} is withdrawn"
    answer = f"{signature.who} made entry {number}: {told}. The next update takes it into account."
    if waiting:
        answer += f" An entry closes no alarm, so use ack for {listed(waiting)}."
    return Result.of(table[table["number"] == number].reset_index(drop=True), answer)


def _check(request: LogRequest) -> None:
    kind = request.kind
    if kind not in ENTRY_KINDS:
        remedy = f"Choose {listed(ENTRY_KINDS, 'or')}"
        raise InputError(f"'{kind}' is no kind of entry", remedy=remedy)
    for written in (request.at, request.until):
        # Day and month could be either way round in any other form.
        if isinstance(written, str) and not _DATE.match(written.strip()):
            remedy = "Write it as 2025-03-31 or 2025-03-31T08:00"
            raise InputError(f"'{written}' is not a date with its year first", remedy=remedy)
    if kind in NEW_ZERO and not request.channels:
        raise InputError(f"Which sensor was {kind}?", remedy="Name it with --channel")
    if kind in (*NEW_ZERO, "exclude") and request.at is None:
        remedy = "Give --at, as in --at 2025-03-31T10:00, or the date alone"
        raise InputError("The entry has no time", remedy=remedy)
    if request.offset is not None and kind not in NEW_ZERO:
        raise InputError("Only a new zero has an offset", remedy="Leave out --offset")
    if (request.entry is None) == (kind == "withdraw"):
        remedy = "Write: withdraw --entry 3, with the number that log.csv gives"
        raise InputError("Only an entry that is withdrawn is named by its number", remedy=remedy)


def _check_against_log(
    store: Store, request: LogRequest, channels: list[str], time: float, until: float
) -> None:
    standing = logbook.entries(store, *set(ENTRY_KINDS) - {"withdraw"})
    if request.entry is not None and request.entry not in [entry.number for entry in standing]:
        problem = f"There is no entry {request.entry} to withdraw"
        raise InputError(problem, remedy="log.csv lists the entries")
    for entry in standing:
        is_same = (
            entry.time <= until and time <= entry.until and set(entry.channels) & set(channels)
        )
        if is_same and entry.kind in NEW_ZERO and request.kind in NEW_ZERO:
            problem = f"Entry {entry.number} has a new zero at that time already"
            raise InputError(problem, remedy=f"Withdraw it first: withdraw --entry {entry.number}")


def _span(request: LogRequest, clock: Clock) -> tuple[float, float]:
    """A date alone stands for its whole day."""
    time = clock.now if request.at is None else clock.seconds(request.at, "at")
    last = request.at if request.until is None else request.until
    until = time if last is None else clock.seconds(last, "until")
    is_date = isinstance(last, date) and not isinstance(last, datetime)
    if is_date or _DATE.fullmatch(str(last).strip()):
        until = clock.seconds(pd.Timestamp(last) + pd.Timedelta(days=1), "until")
    if until < time or (until == time and request.kind == "exclude"):
        remedy = "Give its start with --at, and a later end with --until"
        raise InputError("The period has no length", remedy=remedy)
    return time, until


def _channels(store: Store, site: Site, clock: Clock, names: Sequence[str]) -> list[str]:
    """The channels that the names mean now. Later ones that match a pattern are not covered."""
    if not names:
        return []
    series = open_series(store, site, clock)
    known = [*(series.channels if series else []), *([MODES] if site.keys.vibration else [])]
    with blaming(site.file, "channel"):
        return list(
            dict.fromkeys(each for name in names for each in site.meant(name, known, False))
        )

"""A person's decision on a site's alarms, from the request to the answer."""

import getpass
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from kingpost.detection import STRUCTURAL
from kingpost.errors import InputError, nearest
from kingpost.monitor import ledger, publishing, witness
from kingpost.monitor.clock import Clock, read_clock
from kingpost.monitor.delivery import outbox
from kingpost.monitor.ledger import Alarm
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, opened, transaction
from kingpost.results import Result
from kingpost.words import counted

_RESETTABLE = (*STRUCTURAL, "noisy", "modes")


class Signature(NamedTuple):
    who: str
    why: str


def signed(who: str | None, why: str) -> Signature:
    """With the login name, if no other is given."""
    if not why.strip():
        raise InputError("The reason is empty", remedy='Say why, as in --why "gauge replaced"')
    if who is not None and not who.strip():
        raise InputError("The name is empty", remedy='Say who, as in --who "K. Berg"')
    return Signature(getpass.getuser() if who is None else who.strip(), why.strip())


@contextmanager
def deciding(site: Site) -> Iterator[tuple[Store, Clock]]:
    """The site's store. What is recorded in it is then shown on the pages."""
    if not site.store.is_file():
        remedy = "Run kingpost watch first, or give the --out that it was given"
        raise InputError("There is no store here", file=site.store, remedy=remedy)
    with opened(site.store) as store:
        clock = read_clock(store, site)
        witness.restore(store, site, clock)
        yield store, clock
        witness.write(store, site)
        publishing.refresh(store, site)


def acknowledge(site: Site, names: Sequence[str], signature: Signature, reset: bool) -> Result:
    """Acknowledge alarms by id, or with "all" every open one, and return their rows."""
    with deciding(site) as (store, clock):
        with transaction(store):
            alarms = ledger.alarms(store)
            chosen = _chosen(site, alarms, names)
            lasting = [alarm for alarm in alarms if _is_lasting(alarm)]
            if reset and not any(alarm in lasting for alarm in chosen):
                problem = "No lasting change is named, so no baseline to reset"
                remedy = "Leave out --reset: it is for a step, drift, noise or change of modes"
                raise InputError(problem, remedy=remedy)
            others = [each for each in lasting if each not in chosen and each.condition == "active"]
            for alarm in chosen:
                decided, event, time = replace(alarm, state="acknowledged"), "acknowledged", None
                if reset and alarm in lasting:
                    event, time = "reset", _reset_time(store, alarm, others)
                    finding = replace(alarm.finding, end=time, accepted=True)
                    decided = replace(decided, finding=finding, condition="ended")
                if alarm.finding.kind == "undelivered":
                    outbox.give_up(store, alarm.finding.subject, clock.now)
                ledger.record(
                    store, site, clock, decided, event, signature.why, signature.who, time
                )
        table = ledger.alarm_table(store, clock)
    done = table[table["id"].isin([alarm.id for alarm in chosen])].reset_index(drop=True)
    answer = (
        f"{signature.who} acknowledged {counted(len(done), 'alarm')}"
        f"{' with a reset' if reset else ''}; {(table['state'] == 'open').sum()} still open."
        " The next update sends this."
    )
    return Result.of(done, answer)


def _chosen(site: Site, alarms: list[Alarm], names: Sequence[str]) -> list[Alarm]:
    by_id = {alarm.id: alarm for alarm in alarms}
    waiting = [alarm.id for alarm in alarms if alarm.state == "open"]
    chosen = list(dict.fromkeys(name.strip().lower() for name in names))
    if chosen == ["all"]:
        chosen = waiting
    for name in chosen:
        if name not in by_id:
            remedy = nearest(name, waiting or by_id)
            raise InputError(f"There is no alarm '{name}'", file=site.store, remedy=remedy)
    return [by_id[name] for name in chosen]


def _is_lasting(alarm: Alarm) -> bool:
    return alarm.finding.kind in _RESETTABLE and alarm.condition != "ended"


def _reset_time(store: Store, alarm: Alarm, others: list[Alarm]) -> float:
    """Where the analysis stands, so that a replay puts the reset in the same place.

    A later change of the same channel is not accepted with this one, so the reset goes between.
    """
    own = alarm.finding
    analysed = fact(store, "modes until" if own.kind == "modes" else "detection until", own.last)
    later = [
        other.finding.start
        for other in others
        if other.finding.subject == own.subject and other.finding.start > own.start
    ]
    return (own.start + min(later)) / 2 if later else analysed

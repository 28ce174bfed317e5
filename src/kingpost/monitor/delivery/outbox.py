"""Messages wait in the store, a copy for each recipient, until that recipient has accepted them."""

import json
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from sqlite3 import Row
from typing import Any, NamedTuple

from kingpost.monitor.delivery import attempts, parcels
from kingpost.monitor.delivery.attempts import Reply
from kingpost.monitor.delivery.courier import Courier, Parcel
from kingpost.monitor.delivery.parcels import Note
from kingpost.monitor.recipients import HEARTBEAT, WEBHOOK, Webhook
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, fact, opened, set_fact
from kingpost.units.durations import DAY
from kingpost.words import counted

# Seconds, by judgement.
BUDGET = 45.0  # for all the alarms of one update; with the heartbeat's, a minute
_LONGEST_WAIT = DAY  # that a receiver can ask for

HEARTBEAT_PROBLEM = "delivery problem of the heartbeat"  # a fact in the store


class Failure(NamedTuple):
    """A recipient that has a message waiting, or that cannot be sent any."""

    recipient: str
    text: str


def queue(store: Store, site: Site, name: str, message: Mapping[str, Any], level: str) -> None:
    """Queue a change of an alarm for each recipient whose level it has reached.

    Call this inside the transaction that records the change. `level` is the highest that the alarm
    has had, so that whoever was told of it is also told how it ends.
    """
    # An alarm at a level that the site file no longer has goes to everybody.
    levels = site.keys.levels
    rank = levels.index(level) if level in levels else len(levels)
    for recipient, keys in site.recipients.items():
        if keys.level and rank < levels.index(keys.level):
            continue
        # It could hear that it cannot be reached only once that is no longer so.
        if message["kind"] == "undelivered" and message["subject"] == recipient:
            continue
        if isinstance(keys, Webhook):
            _put(store, recipient, name, parcels.webhook_body(name, message))
        else:
            queue_note(store, recipient, name, _note(site, message, rank))


def queue_note(store: Store, recipient: str, name: str, note: Note) -> None:
    """Queue a note for people, once under each name."""
    _put(store, recipient, f"{name} to {recipient}", json.dumps(note._asdict()))


def give_up(store: Store, recipient: str, now: float) -> None:
    """Stop trying the messages that a recipient refused while it took later ones.

    They would never get through, and would keep an alarm active and the heartbeat silent for good.
    """
    statement = """UPDATE outbox SET delivered = :now WHERE recipient = :to AND delivered IS NULL
        AND number < (SELECT max(number) FROM outbox
            WHERE recipient = :to AND delivered IS NOT NULL)"""
    store.execute(statement, {"now": now, "to": recipient})


def _put(store: Store, recipient: str, name: str, body: str) -> None:
    statement = "INSERT OR IGNORE INTO outbox (id, recipient, body) VALUES (?, ?, ?)"
    store.execute(statement, [name, recipient, body])


def _note(site: Site, message: Mapping[str, Any], rank: int) -> Note:
    alarm, event, level = message["alarm"], message["event"], message["level"]
    text = message["text"].removeprefix(f"{site.name}: alarm {alarm} {event}. ")
    if message.get("who"):
        text += f" {message['who']}: {message['why']}"
    return Note(
        about=alarm,
        title=f"{level} {event}, {message['subject']} ({message['kind']})",
        lines=[f"{event.capitalize()} ({level}): {text} ({alarm})"],
        urgency=0 if event in ("acknowledged", "cleared") else rank + 1,
    )


class Round:
    """The deliveries of one update, which share a deadline."""

    def __init__(self, store: Store, site: Site, now: float, budget: float = BUDGET) -> None:
        self._store, self._site, self._now = store, site, now
        self._deadline = time.monotonic() + budget
        self._unusable: dict[str, str] | None = None
        self._given_up: set[str] = set()

    def deliver(self) -> list[Failure]:
        """Send what waits, and tell who has not got it.

        A second call sends what has been queued since, to the recipients that have not failed.
        """
        if self._unusable is None:
            self._unusable = _unusable(self._site, self._deadline)
        names = list(self._site.recipients)
        self.send([name for name in names if name not in {*self._given_up, *self._unusable}])
        failures = []
        for name in names:
            waiting = _waiting(self._store, name)
            if waiting or name in self._unusable:
                text = _failure(name, waiting, self._unusable.get(name))
                failures.append(Failure(name, text))
                self._given_up.add(name)
        if self._site.keys.heartbeat and (problem := fact(self._store, HEARTBEAT_PROBLEM)):
            failures.append(Failure(HEARTBEAT, f"The last heartbeat failed: {problem}."))
        return failures

    def send(self, names: Iterable[str]) -> None:
        """Side by side, so that a receiver that hangs delays no other."""
        due = [name for name in names if _waiting(self._store, name) and not self._resting(name)]
        if due:
            with ThreadPoolExecutor(len(due)) as threads:
                list(threads.map(self._send_to, due))

    def _resting(self, name: str) -> bool:
        """Whether the wait that the receiver asked for in an earlier update still runs."""
        return 0 < fact(self._store, f"delivery to {name} from", 0) - time.time() <= _LONGEST_WAIT

    def _send_to(self, name: str) -> None:
        """Send in order. A kill after sending repeats a message, under the same id."""
        with opened(self._site.store) as store, Courier(self._deadline) as courier:
            for rows, parcel in self._parcels(name, _waiting(store, name)):
                if not courier.seconds_left:
                    break
                reply = courier.carry(parcel)
                self._record(store, name, rows, reply)
                # A receiver that is down stops its queue; one message that it rejects does not.
                if reply.problem and not reply.rejected:
                    break

    def _parcels(self, name: str, waiting: list[Row]) -> list[tuple[list[Row], Parcel]]:
        """A webhook gets each message by itself. People get one for all."""
        keys = self._site.recipients[name]
        if isinstance(keys, Webhook):
            return [([row], parcels.for_webhook(keys, row["id"], row["body"])) for row in waiting]
        notes = [Note(**json.loads(row["body"])) for row in waiting]
        return [(waiting, parcels.digest(keys, self._site.name, notes))]

    def _record(self, store: Store, name: str, rows: list[Row], reply: Reply) -> None:
        store.execute(
            """UPDATE outbox SET attempts = attempts + 1, problem = ?, delivered = ?
            WHERE recipient = ? AND delivered IS NULL AND number BETWEEN ? AND ?""",
            [
                reply.problem,
                None if reply.problem else self._now,
                name,
                rows[0]["number"],
                rows[-1]["number"],
            ],
        )
        if reply.wait:
            set_fact(
                store, f"delivery to {name} from", time.time() + min(reply.wait, _LONGEST_WAIT)
            )


def _waiting(store: Store, name: str) -> list[Row]:
    query = "SELECT * FROM outbox WHERE delivered IS NULL AND recipient = ? ORDER BY number"
    return store.execute(query, [name]).fetchall()


def _unusable(site: Site, deadline: float) -> dict[str, str]:
    """What is wrong with each address. It is better known before an alarm depends on it."""
    faults = {name: keys.fault for name, keys in site.recipients.items()}
    with Courier(deadline) as courier:
        for name, audience in site.keys.notify.items():
            if not faults[name]:
                faults[name] = courier.carry(Parcel(attempts.check, (audience.address,))).problem
    return {name: fault for name, fault in faults.items() if fault}


def _failure(name: str, waiting: list[Row], fault: str | None) -> str:
    who = "The webhook" if name == WEBHOOK else f"The recipient '{name}'"
    if fault:
        return f"{who} cannot be sent messages: {fault[0].lower()}{fault[1:]}."
    reason = next((row["problem"] for row in waiting if row["problem"]), "not yet tried")
    return f"{who} has yet to take {counted(len(waiting), 'message')}: {reason}."

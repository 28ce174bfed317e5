"""The rules by which findings raise, revise, reopen and clear alarms.

An alarm is cleared only on evidence that its cause is over. One that an analysis merely no longer
finds stays as it is, `unconfirmed`, until a person decides.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kingpost.monitor import ledger
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import KINDS, Finding, Survey, amount
from kingpost.monitor.ledger import Alarm
from kingpost.monitor.site import Site
from kingpost.monitor.store import Store, transaction
from kingpost.words import listed, spoken

# All by judgement.
# An alarm holds down to this share of the risk, so that a chance near the risk does not raise one
# every hour.
_HOLDING_SHARE = 0.5
_MATERIAL_RISE = 0.3  # of the probability of passing a limit
_MOST_NAMED = 3


class _Change(NamedTuple):
    """An alarm as it now stands, and any event that the ledger is to record, with its reason."""

    alarm: Alarm
    event: str = ""
    why: str = ""


def is_at_risk(probability: float, risk: float, standing: bool) -> bool:
    """Whether a probability of passing a limit raises an alarm, or keeps a `standing` one."""
    return probability >= (_HOLDING_SHARE * risk if standing else risk)


def reconcile(store: Store, site: Site, clock: Clock, survey: Survey) -> None:
    """Bring the alarms of the survey's kinds into line with it."""
    levels = site.keys.levels
    findings = [
        replace(each, rank=each.rank_among(levels), reach=sorted(each.reach))
        for each in survey.findings
    ]
    with transaction(store):
        # An alarm gives up its key once its cause is over, so that a recurrence is a new alarm.
        known = [alarm for alarm in ledger.alarms(store, survey.kinds) if alarm.finding.key]
        followed = _paired(known, findings)
        taken = {finding.key for finding in followed.values()}
        for alarm in known:
            if alarm.id in followed:
                change = _revised(alarm, followed[alarm.id], levels)
            else:
                change = _absent(alarm, survey, findings, clock)
            if change.event:
                ledger.record(store, site, clock, *change)
            elif change.alarm != alarm:
                ledger.save(store, change.alarm)
        for finding in findings:
            if finding.key not in taken and not finding.passed:
                name = _name(store, site, finding)
                alarm = Alarm(name, "open", finding.condition, "", clock.now, finding, finding)
                ledger.record(store, site, clock, alarm, "raised")


def _paired(alarms: Sequence[Alarm], findings: Sequence[Finding]) -> dict[str, Finding]:
    """The finding that each alarm follows: that of its key, or else the nearest of its time.

    Late readings and new settings can move an onset, and so a key. It is still the same alarm.
    """
    free = {finding.key: finding for finding in findings}
    followed = {
        alarm.id: free.pop(alarm.finding.key) for alarm in alarms if alarm.finding.key in free
    }
    by_subject = defaultdict(list)
    for finding in free.values():
        by_subject[finding.subject].append(finding)
    candidates = [
        (abs(finding.start - alarm.finding.start), alarm.id, finding.key)
        for alarm in alarms
        for finding in by_subject[alarm.finding.subject]
        if _overlaps(alarm.finding, finding)
    ]
    for _, name, key in sorted(candidates):
        if name not in followed and key in free:
            followed[name] = free.pop(key)
    return followed


def _overlaps(earlier: Finding, finding: Finding) -> bool:
    """Whether two findings could be the same one. A step may turn out to be a drift."""
    alike = earlier.kind == finding.kind or {earlier.kind, finding.kind} == {"step", "drift"}
    same = alike and (earlier.subject, earlier.facet) == (finding.subject, finding.facet)
    end = math.inf if finding.end is None else finding.end
    return same and finding.start <= earlier.last and earlier.start <= end


def _revised(alarm: Alarm, found: Finding, levels: Sequence[str]) -> _Change:
    """An alarm that is found again."""
    earlier, is_replayed = alarm.finding, found.basis != alarm.finding.basis
    if earlier.accepted and found.end is None and not is_replayed:
        return _Change(alarm)  # It was reset while this analysis was running.
    if alarm.told.size is None:
        # Format 1 gave the modes no size, so their growth counts from the first that is known.
        alarm = replace(alarm, told=replace(alarm.told, size=found.size))
    graver = _aggravation(alarm.told, found, levels)
    if alarm.state == "acknowledged":
        graver = graver or _recurrence(alarm.told, found)
    if is_replayed and not graver and found.end is not None and found.end < earlier.last:
        # It is the new settings that end it so early, and not later readings.
        return _unconfirmed(alarm)
    # All that an open alarm has reached must be over before it is.
    reach = {*found.reach, *(earlier.reach if alarm.state == "open" else ())}
    finding, pinned = replace(found, reach=sorted(reach)), alarm.pinned or is_replayed
    if pinned:
        has_moved = found.last > earlier.last or [*found.course] != [*earlier.course]
        if not graver and (is_replayed or not has_moved):
            own = ("key", "basis", "end", "until", "accepted", "course", "lasting")
            finding = replace(earlier, **{name: getattr(found, name) for name in own})
        finding = replace(finding, start=earlier.start)
    condition = "ended" if alarm.condition == "ended" and found.accepted else finding.condition
    level = levels[finding.rank_among(levels)]
    revised = replace(alarm, finding=finding, condition=condition, level=level, pinned=pinned)

    if alarm.state == "open" and finding.passed:
        return _Change(replace(revised, state="cleared"), "cleared", "Later readings are sound.")
    if alarm.state == "open":
        return _Change(revised, "worsened", graver) if graver else _Change(revised)
    if alarm.state == "cleared":
        reason = "It is found again."
    elif alarm.condition != "active" and condition == "active":
        reason = graver or "Its cause is back."
    else:
        reason = graver
    if reason and not finding.passed:
        return _Change(replace(revised, state="open"), "reopened", reason)
    if alarm.condition == "active" and condition == "ended":
        return _Change(revised, "ended")
    return _Change(revised)


def _aggravation(told: Finding, found: Finding, levels: Sequence[str]) -> str:
    """A sentence on how a finding has become graver than what people were told, or nothing."""
    rank = found.rank_among(levels)
    if rank > told.rank_among(levels):
        return f"It has reached the level '{levels[rank]}'."
    if (
        found.size is not None
        and told.size is not None
        and _has_grown(told.size, found.size, found)
    ):
        sizes = amount(told.size, "", 3), amount(found.size, found.unit, 3)
        return f"Its size has gone from {sizes[0]} to {sizes[1]}."
    if further := sorted(set(found.reach) - set(told.reach)):
        return f"It has spread to {listed(further, most=_MOST_NAMED).removesuffix('.')}."
    # A decision taken about a faulty sensor does not cover a change in the structure.
    if (told.cause, found.cause) == ("sensor", "structure"):
        return "It now points to the structure."
    before, now = told.probability or 1.0, found.probability or 0.0
    if KINDS[found.kind].topic == "limit" and now >= before + _MATERIAL_RISE:
        return f"Its probability has risen from {spoken(before)} to {spoken(now)}."
    return ""


def _recurrence(told: Finding, found: Finding) -> str:
    """A sentence on what has come since a decision and was not there when it was taken."""
    has_resumed = told.end is not None and found.last > told.last and found.basis == told.basis
    if found.start > told.last or (has_resumed and KINDS[found.kind].topic in ("limit", "sensor")):
        return "It has ended, and come again."
    since = [size for time, size in found.course if time > told.last]
    if since and told.lasting is not None and _has_grown(told.lasting, max(since), found):
        return (
            f"Since the decision, it has been past a limit by {amount(max(since), found.unit, 3)}."
        )
    return ""


def _has_grown(before: float, now: float, found: Finding) -> bool:
    """By its kind's factor, or to about as much the other way."""
    factor = KINDS[found.kind].growth
    if factor is None or abs(now - before) <= found.margin:
        return False
    return abs(now) >= (abs(before) / factor if before * now < 0 else abs(before) * factor)


def _absent(alarm: Alarm, survey: Survey, findings: Sequence[Finding], clock: Clock) -> _Change:
    """An alarm that follows no finding. Its own may have merged into another alarm's."""
    earlier = alarm.finding
    if not survey.is_over(earlier) or any(_overlaps(earlier, each) for each in findings):
        return _unconfirmed(alarm)
    finding = replace(earlier, key="", end=clock.now if earlier.end is None else earlier.end)
    ended = replace(alarm, finding=finding, condition="ended")
    if alarm.state == "open":
        return _Change(replace(ended, state="cleared"), "cleared", "Its cause is over.")
    return _Change(ended, "ended" if alarm.condition != "ended" else "")


def _unconfirmed(alarm: Alarm) -> _Change:
    if alarm.condition != "active":
        return _Change(alarm)
    reason = "It is not found any more, but no reading has shown that it is over."
    return _Change(replace(alarm, condition="unconfirmed"), "unconfirmed", reason)


def _name(store: Store, site: Site, finding: Finding) -> str:
    """A new alarm's id, which is the same if a killed update is run again."""
    query = "SELECT count(*) FROM alarms WHERE subject = ? AND kind = ?"
    earlier = store.execute(query, [finding.subject, finding.kind]).fetchone()[0]
    identity = repr((site.name, finding.subject, finding.kind, earlier, float(finding.start)))
    # The letter keeps a spreadsheet from reading 12e45678 as a number.
    return "k" + hashlib.sha256(identity.encode()).hexdigest()[:9]

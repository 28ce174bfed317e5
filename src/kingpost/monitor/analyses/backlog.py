"""The spells of a long record that ended before the site's first update, as one finding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import KINDS, Finding
from kingpost.monitor.store import Store, fact, set_fact
from kingpost.series.over_range import BREAK

# Both by judgement.
_FIRST_LOOK_STEPS = 168  # What ended earlier than this before the first update is the backlog.
_MOST_APART = 10  # old spells of one channel that are each an alarm


def mark(store: Store, stop: float, step: float) -> None:
    """Fix where the backlog ends, if this is the first update that has rows up to `stop`."""
    if fact(store, "alarms since") is None:
        set_fact(store, "alarms since", stop - _FIRST_LOOK_STEPS * step)


def end(store: Store) -> float:
    return fact(store, "alarms since", -np.inf)


def without_inherited(store: Store, spells: Sequence[Finding]) -> list[Finding]:
    """Less the old spells past a limit that a store of format 1 listed, and raised no alarm for.

    An upgrade is no news of them, unless they turn out materially worse than listed.
    """
    since, listed, growth = end(store), defaultdict(list), KINDS["limit"].growth
    for channel, first, last, size in fact(store, "old spells", []):
        listed[channel].append((first - BREAK, last + BREAK, growth * abs(size)))

    def is_inherited(spell: Finding) -> bool:
        return (
            spell.kind == "limit"
            and spell.last < since
            and any(
                first <= spell.start and spell.last <= last and abs(spell.size or 0) < most
                for first, last, most in listed[spell.subject]
            )
        )

    return [spell for spell in spells if not is_inherited(spell)]


def condensed(store: Store, spells: Sequence[Finding], clock: Clock) -> list[Finding]:
    """A channel's spells, in order, with the worst standing for the old ones if they are many.

    So years of history raise one alarm and not hundreds, and none of it goes unmentioned.
    """
    since = end(store)
    old = [spell for spell in spells if spell.end is not None and spell.end < since]
    if len(old) <= _MOST_APART:
        return list(spells)
    worst = max(old, key=lambda spell: (spell.rank or 0, abs(spell.size or 0)))
    first, last = old[0], old[-1]
    gathered = replace(
        worst,
        key=first.key,
        start=first.start,
        end=last.end,
        until=last.until,
        reach=[f"the spell of {clock.words(spell.start)[:10]}" for spell in old],
        text=f"{worst.text} It is one of {len(old):,} spells from {clock.words(first.start)} to"
        f" {clock.words(last.last)}, which events.csv lists.",
    )
    return [gathered, *spells[len(old) :]]

"""A person's decision on a site's alarms, from the request to the answer."""

import getpass
from collections.abc import Sequence

from kingpost.errors import InputError
from kingpost.monitor.alarms import acknowledge, alarm_table
from kingpost.monitor.clock import read_clock
from kingpost.monitor.site import Site
from kingpost.monitor.store import opened
from kingpost.results import Result
from kingpost.words import counted


def decide(
    site: Site, alarms: str | Sequence[str], why: str, who: str | None, reset: bool
) -> Result:
    """Acknowledge alarms by id, or with "all" every open one, and return their rows."""
    if not why.strip():
        raise InputError("The reason is empty", remedy='Say why, as in --why "gauge replaced"')
    if not site.store.is_file():
        remedy = "Run kingpost watch first, or give the --out that it was given"
        raise InputError("There is no store here", file=site.store, remedy=remedy)
    names = [alarms] if isinstance(alarms, str) else alarms
    who = (who or "").strip() or getpass.getuser()
    with opened(site.store) as store:
        clock = read_clock(store, site)
        chosen = acknowledge(store, site, names, who, why.strip(), reset, clock)
        table = alarm_table(store, clock)
    done = table[table["id"].isin(chosen)].reset_index(drop=True)
    answer = (
        f"{who} acknowledged {counted(len(done), 'alarm')}{' with a reset' if reset else ''};"
        f" {(table['state'] == 'open').sum()} still open. The next update shows and sends this."
    )
    return Result.of(done, answer)

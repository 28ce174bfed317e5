"""The spans of time in which readings were added or corrected since the last complete update."""

from typing import NamedTuple

import numpy as np

from kingpost.monitor.findings import Finding
from kingpost.monitor.store import Store, fact, put


class Amendments(NamedTuple):
    """The spans that `changed`, and those in which two files are `disputed`."""

    changed: list[tuple[float, float]]
    disputed: list[tuple[float, float]]

    def bear_on(self, finding: Finding, slack: float = 0.0) -> bool:
        """Whether late or corrected readings, which nothing disputes, lie in a finding's time.

        `slack` is the seconds on either side of it on which the finding also depends.
        """

        def overlap(spans: list[tuple[float, float]]) -> bool:
            start, end = finding.start - slack, finding.last + slack
            return any(first <= end and start <= last for first, last in spans)

        return overlap(self.changed) and not overlap(self.disputed)


def note(store: Store, folder: str, first: float, last: float) -> None:
    """Record a change, and delete the saved states that it predates, so that they are redone."""
    put(store, "changes", folder=folder, first=first, last=last)
    # No analysis has seen the rows that are dated before a folder's record begins.
    believed = fact(store, f"believed from {folder}", -np.inf)
    if last >= believed:
        store.execute("DELETE FROM states WHERE until > ?", [max(first, believed)])


def amendments(store: Store, folder: str | None = None) -> Amendments:
    """Those of one folder, or of all."""
    query = "SELECT first, last FROM changes WHERE folder = coalesce(?, folder)"
    changed = store.execute(query, [folder]).fetchall()
    disputed = store.execute("SELECT first, last FROM held WHERE reason = 'conflict'").fetchall()
    return Amendments([tuple(span) for span in changed], [tuple(span) for span in disputed])


def forget(store: Store) -> None:
    """Call this once every analysis has seen the changes."""
    store.execute("DELETE FROM changes")

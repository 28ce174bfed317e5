"""Whether each folder's data arrived, and what there is to say about its files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from sqlite3 import Row

import numpy as np
import pandas as pd

from kingpost.monitor import ledger
from kingpost.monitor.clock import Clock
from kingpost.monitor.findings import Finding, Survey
from kingpost.monitor.intake import dating, held, readings
from kingpost.monitor.site import Folder, Site
from kingpost.monitor.store import Store
from kingpost.record import usual_step
from kingpost.units.durations import HOUR
from kingpost.words import counted, listed

# A folder is silent after the longer of these. All by judgement.
_SILENCE = 36 * HOUR  # long enough for a logger that delivers once a day
_SILENT_STEPS = 3
_LATEST_ROWS = 50  # from which its step is taken
_MOST_NAMED = 3  # files in an alarm's text

_KINDS = ("silent", "unreadable", "clock", "conflict")


@dataclass(frozen=True)
class Arrivals:
    """What keeps readings from arriving, a row for each folder, and a row for each remark.

    `caveats` are the reader's on the files that it has any for, the newest first. `empty_files`
    have no rows.
    """

    survey: Survey
    folders: pd.DataFrame
    remarks: pd.DataFrame
    caveats: list[str]
    empty_files: list[str]


def check_arrivals(store: Store, site: Site, clock: Clock) -> Arrivals:
    findings, summaries, remarks, caveats, empty_files = [], [], [], [], []
    newest = {}
    for folder in site.folders:
        name = folder.name
        times, ahead = _arrived(store, site, folder, clock)
        newest[name] = times[-1] if len(times) else np.nan
        if silence := _silence(store, site, folder, times, clock):
            findings.append(silence)
        findings += _unread(store, name)
        findings += held.findings(store, name, clock)
        findings += dating.findings(store, name, ahead, clock)
        query = """SELECT count(*), count(problem), total(added), total(revised)
            FROM files WHERE folder = ?"""
        counts = map(int, store.execute(query, [name]).fetchone())
        summaries.append((name, *counts, newest[name]))
        if not folder.path.is_dir():
            remarks.append((name, "", "The folder cannot be reached."))
        query = """SELECT * FROM files WHERE folder = ?
            AND (problem IS NOT NULL OR note IS NOT NULL OR revised OR taken < size
                OR digest IS NULL)
            ORDER BY problem IS NULL, seen DESC, name"""
        for file in store.execute(query, [name]):
            remarks.append((name, file["name"], file["problem"] or _remark(file)))
            if file["note"] and not file["problem"]:
                caveats.append(f"{file['name']}: {file['note']}")
            if _is_empty(file):
                empty_files.append(file["name"])

    def is_over(earlier: Finding) -> bool:
        if earlier.subject not in newest:
            return False
        if earlier.kind == "silent":
            return newest[earlier.subject] > (earlier.read_at or -np.inf)
        if earlier.facet == "files":
            query = "SELECT name FROM files WHERE folder = ? AND digest IS NOT NULL"
            return {row[0] for row in store.execute(query, [earlier.subject])} >= {*earlier.reach}
        # The rest are found in what is stored, which no setting but `since` bears on.
        return not (earlier.facet == "early" and site.keys.since)

    columns = ["folder", "files", "unread", "readings", "replaced", "newest"]
    return Arrivals(
        Survey(_KINDS, findings, is_over),
        clock.dated(pd.DataFrame(summaries, columns=columns), ["newest"]),
        pd.DataFrame(remarks, columns=["folder", "file", "remark"]),
        caveats,
        empty_files,
    )


def _arrived(
    store: Store, site: Site, folder: Folder, clock: Clock
) -> tuple[np.ndarray, np.ndarray]:
    """The folder's latest times, in order, and those that wait because they lie in the future."""
    future, end = clock.latest, clock.arrived_until
    if folder is site.keys.vibration:
        rows = store.execute("SELECT DISTINCT time, ahead FROM modes ORDER BY time").fetchall()
        past = [time for time, ahead in rows if time < future and not ahead]
        coming = [time for time, ahead in rows if future <= time and (ahead or time < end)]
        return np.array(past[-_LATEST_ROWS:]), np.array(coming)
    return (
        readings.stamps(store, folder.name, future, newest=True, count=_LATEST_ROWS),
        readings.stamps(store, folder.name, end, newest=True, count=1, start=future),
    )


def _unread(store: Store, folder: str) -> Iterator[Finding]:
    """One finding for the files that cannot be read, and one for those that lost some rows."""
    query = "SELECT name, seen, problem, lost FROM files WHERE folder = ? ORDER BY seen, name"
    files = store.execute(query, [folder]).fetchall()
    finding = Finding("", folder, "unreadable", "sensor", 0.0, "")
    if unread := [file for file in files if file["problem"]]:
        names = [file["name"] for file in unread]
        yield replace(
            finding,
            key=f"unreadable files {folder}",
            facet="files",
            start=ledger.began(store, f"unreadable files {folder}", unread[0]["seen"]),
            reach=names,
            text=f"The folder '{folder}' has {counted(len(names), 'file')} that cannot be read:"
            f" {listed(names, most=_MOST_NAMED)}. {names[-1]}: {unread[-1]['problem']}",
        )
    if partial := [file for file in files if file["lost"]]:
        losses = [f"{file['name']}: {file['lost']}" for file in partial]
        yield replace(
            finding,
            key=f"unreadable rows {folder}",
            facet="rows",
            start=ledger.began(store, f"unreadable rows {folder}", partial[0]["seen"]),
            end=partial[-1]["seen"],
            reach=losses,
            text=f"The folder '{folder}' has {counted(len(losses), 'file')} with readings that"
            f" could not be checked. {' '.join(losses[-_MOST_NAMED:])}",
        )


def _silence(
    store: Store, site: Site, folder: Folder, times: np.ndarray, clock: Clock
) -> Finding | None:
    name = folder.name
    if len(times):
        step = usual_step(times) if len(times) > 1 else 0.0
        patience = folder.stale or site.keys.stale or max(_SILENCE, _SILENT_STEPS * step)
        if clock.now - times[-1] <= patience:
            return None
        start, since = float(times[-1]), f"since {clock.words(times[-1])}"
    else:
        start, since = ledger.began(store, f"silent {name}", clock.now), "yet"
    text = f"The folder '{name}' has brought no readings {since}."
    return Finding(
        f"silent {name}",
        name,
        "silent",
        "sensor",
        start,
        text,
        read_at=start if len(times) else None,
    )


def _is_empty(file: Row) -> bool:
    """A file that gave no rows has no digest. If it is unreadable or foreign, it says so itself."""
    return file["digest"] is None and not file["problem"] and not file["note"]


def _remark(file: Row) -> str:
    sentences = ["It has no rows."] if _is_empty(file) else []
    if file["revised"]:
        sentences.append(f"It replaced {counted(file['revised'], 'differing reading')}.")
    if file["taken"] < file["size"]:
        sentences.append("Its last line is unfinished, and waits.")
    if file["note"]:
        sentences.append(f"In reading it: {file['note']}")
    return " ".join(sentences)

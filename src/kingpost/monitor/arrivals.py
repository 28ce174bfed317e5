"""Whether each folder's data arrived, and what there is to say about its files."""

from dataclasses import dataclass
from sqlite3 import Row

import numpy as np
import pandas as pd

from kingpost.monitor import alarms, readings
from kingpost.monitor.alarms import Finding
from kingpost.monitor.clock import Clock
from kingpost.monitor.site import HOUR, Folder, Site
from kingpost.monitor.store import Store
from kingpost.record import usual_step
from kingpost.words import counted

# A folder is silent after the longer of these. All by judgement.
_SILENCE = 36 * HOUR  # long enough for a logger that delivers once a day
_SILENT_STEPS = 3
_LATEST_ROWS = 50  # from which its step is taken


@dataclass(frozen=True)
class Arrivals:
    """The silent folders' findings, a row for each folder, and a row for each remark.

    `caveats` are the reader's on the files that it has any for, the newest first. `empty_files`
    have no rows.
    """

    findings: list[Finding]
    folders: pd.DataFrame
    remarks: pd.DataFrame
    caveats: list[str]
    empty_files: list[str]


def check_arrivals(store: Store, site: Site, clock: Clock) -> Arrivals:
    findings, summaries, remarks, caveats, empty_files = [], [], [], [], []
    for folder in site.folders:
        name = folder.name
        times, ahead = _arrived(store, site, folder, clock)
        if silence := _silence(store, site, folder, times, clock):
            findings.append(silence)
        query = """SELECT count(*), count(problem), total(added), total(revised)
            FROM files WHERE folder = ?"""
        counts = map(int, store.execute(query, [name]).fetchone())
        summaries.append((name, *counts, times[-1] if len(times) else np.nan))
        if not folder.path.is_dir():
            remarks.append((name, "", "The folder cannot be reached."))
        if ahead:
            remark = "Readings dated in the future wait. Check the logger's clock."
            remarks.append((name, "", remark))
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
    columns = ["folder", "files", "unread", "readings", "replaced", "newest"]
    return Arrivals(
        findings,
        clock.dated(pd.DataFrame(summaries, columns=columns), ["newest"]),
        pd.DataFrame(remarks, columns=["folder", "file", "remark"]),
        caveats,
        empty_files,
    )


def _arrived(store: Store, site: Site, folder: Folder, clock: Clock) -> tuple[np.ndarray, bool]:
    """The folder's latest times, in order, and whether others lie in the future."""
    if folder is site.keys.vibration:
        query = "SELECT DISTINCT time FROM modes ORDER BY time"
        times = np.array([row[0] for row in store.execute(query)])
        return times[times < clock.latest][-_LATEST_ROWS:], bool((times >= clock.latest).any())
    query = "SELECT 1 FROM readings WHERE folder = ? AND last >= ?"
    ahead = store.execute(query, [folder.name, clock.latest]).fetchone() is not None
    return readings.stamps(store, folder.name, clock.latest, newest=True, count=_LATEST_ROWS), ahead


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
        start, since = alarms.standing(store, "silent").get(name, clock.now), "yet"
    text = f"The folder '{name}' has brought no readings {since}."
    return Finding(f"silent {name}", name, "silent", "sensor", start, text)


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

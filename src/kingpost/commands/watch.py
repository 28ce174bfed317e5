"""The unattended monitor, and decisions on its alarms."""

import getpass
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.monitor.alarms import acknowledge
from kingpost.monitor.clock import read_clock
from kingpost.monitor.site import Site, read_site
from kingpost.monitor.store import opened
from kingpost.monitor.update import alarm_table, update
from kingpost.outputs import Run, publish
from kingpost.report.status import Status
from kingpost.report.status_pages import pages
from kingpost.words import counted

_TABLES = ("alarms", "events", "forecast", "modes", "members", "stresses")
_log = logging.getLogger("kingpost")


def watch(
    site: PathLike,
    *,
    once: bool = False,
    now: Any = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **keys: Any,
) -> Status:
    """Keep a site's store and pages up to date; with `once`, update them and return the status.

    `keys` replace those of the site file. `now` stands for the present, to replay old records.
    The loop tells of each update through the logger "kingpost", and returns only by an interrupt.
    """
    keys = {key: value for key, value in keys.items() if value is not None}
    first = read_site(site, **keys)
    if now is not None and not once:
        raise InputError("A loop cannot stand still in time", remedy="Give --once with --now")
    _check(first)

    def refreshed(current: Site) -> Status:
        run = Run("watch", current.keys.model_dump(exclude={"webhook"}, exclude_unset=True), seed)
        with opened(current.store) as store:
            status = update(store, current, now, seed, workers, scheduler)
        _publish(current, run, status, report)
        return status

    with _alone(first):
        if once:
            return refreshed(first)
        current, decisions = first, _decisions(first)
        _log.info("%s\nResults are in %s", refreshed(first).answer, first.out)
        while True:
            try:
                decisions = _wait(current, decisions)
                current = read_site(site, **keys | {"out": first.out})
                _check(current)
                _log.info("%s", refreshed(current).headline)
            except (InputError, OSError) as error:
                # Nobody is there to start it again once the disk or the site file is put right.
                _log.error("error: %s", error)
                time.sleep(min(60, current.keys.interval))


def _check(site: Site) -> None:
    if fault := site.keys.webhook and site.keys.webhook.fault:
        raise site.error(fault, "webhook")
    # On a site that has run before, a missing folder is a share that is down: news for the page.
    for folder in site.folders:
        if not folder.path.is_dir() and not site.store.exists():
            remedy = "Make it, or correct the path, which counts from the site file"
            raise site.error(f"There is no folder '{folder.path}'", "folders", remedy)
        if folder.path.resolve() == site.out.resolve():
            raise site.error(
                "The results would go among the files watched", "out", "Choose another"
            )


@contextmanager
def _alone(site: Site) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    site.out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(site.out / "watch.lock").acquire(blocking=False)
    except Timeout as error:
        remedy = "Let it finish, or stop it first"
        raise site.error(
            "Another 'kingpost watch' is running on this site", None, remedy
        ) from error
    with held:
        for pattern in (".[0-9]*.*", "channels/.[0-9]*.*"):
            for draft in site.out.glob(pattern):
                if draft.suffix in (".html", ".csv", ".json"):
                    draft.unlink()
        yield


def _decisions(site: Site) -> int:
    with opened(site.store) as store:
        return store.execute("SELECT count(*) FROM acknowledgements").fetchone()[0]


def _wait(site: Site, decisions: int) -> int:
    """Sleep until the next update is due, or a decision has been recorded."""
    due = time.monotonic() + site.keys.interval
    while (latest := _decisions(site)) == decisions and (left := due - time.monotonic()) > 0:
        time.sleep(min(2.0, left))
    return latest


def _publish(site: Site, run: Run, status: Status, report: bool) -> None:
    tables = {f"{name}.csv": getattr(status, name) for name in _TABLES}
    contents = {name: table if len(table.columns) else None for name, table in tables.items()}
    earlier = {f"channels/{path.name}": None for path in site.out.glob("channels/*-????????.html")}
    contents |= earlier | (pages(status) if report else {"report.html": None})
    inputs = filter(None, (site.keys.gauges, site.keys.study))
    facts = {"files_taken": status.files_taken, "alarms_open": len(status.open_alarms)}
    publish(
        site.out, run, contents, [site.file, *(path for path in inputs if path.is_file())], **facts
    )


def ack(
    site: PathLike,
    alarms: str | Sequence[str],
    *,
    why: str,
    who: str | None = None,
    reset: bool = False,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """Close alarms, by id or with "all", and record who did so, when and why.

    With `reset`, a lasting change becomes the new baseline. Returns the alarms' rows.
    """
    read = read_site(site, **{"out": out} if out else {})
    if not why.strip():
        raise InputError("The reason is empty", remedy='Say why, as in --why "gauge replaced"')
    if not read.store.is_file():
        remedy = "Run kingpost watch first, or give the --out that it was given"
        raise InputError("There is no store here", file=read.store, remedy=remedy)
    names = [alarms] if isinstance(alarms, str) else alarms
    with opened(read.store) as store:
        clock = read_clock(store, read)
        who = (who or "").strip() or getpass.getuser()
        chosen = acknowledge(store, read, names, who, why.strip(), reset, clock)
        table = alarm_table(store, clock)
    done = table[table["id"].isin(chosen)].reset_index(drop=True)
    done.attrs["answer"] = (
        f"{who} acknowledged {counted(len(done), 'alarm')}{' with a reset' if reset else ''};"
        f" {(table['state'] == 'open').sum()} still open. The next update shows and sends this."
    )
    return done

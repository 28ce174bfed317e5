"""Running the monitor on a site: alone, once or in a loop, with its results written each time."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from filelock import FileLock, Timeout

from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.monitor import witness
from kingpost.monitor.deciding import deciding
from kingpost.monitor.delivery import heartbeat
from kingpost.monitor.faults import SITE_FILE, report_faults
from kingpost.monitor.publishing import publish_update
from kingpost.monitor.recipients import SECRET_KEYS
from kingpost.monitor.site import Site, SiteKeys, read_site
from kingpost.monitor.status import Status
from kingpost.monitor.store import DamagedStore, opened
from kingpost.monitor.update import Resources, Updated, count_decisions, update
from kingpost.runs import Run

# Seconds, by judgement.
_PAUSE_AFTER_ERROR = 60.0
_LOOK_FOR_DECISIONS = 2.0

_log = logging.getLogger("kingpost")


@dataclass(frozen=True)
class Monitor:
    """A site file, the `keys` that replace some of its own, and how to run each update."""

    file: PathLike
    keys: Mapping[str, Any]
    report: bool
    seed: int
    workers: int | None
    scheduler: str | None

    def run_once(self, now: Any = None) -> Status:
        site = self._first_site()
        with _alone(site):
            updated = self._refresh(site, now)
        if updated.faults:
            _log.info("%s", updated.status.answer)
        return updated.raise_any_fault()

    def run_forever(self) -> NoReturn:
        """Bad input stops the first update. After that it is an alarm, and the loop goes on."""
        site = self._first_site()
        with _alone(site):
            updated = self._refresh(site)
            _log.info("%s\nResults are in %s", updated.status.answer, site.out)
            updated.raise_any_fault()
            while True:
                try:
                    _wait(site, updated.decisions)
                    site, fault = self._read_again(site)
                    updated = self._refresh(site, site_fault=fault)
                    _log.info("%s", updated.status.headline)
                    for fault in updated.faults:
                        _log.error("error: %s", fault)
                except (InputError, OSError) as error:
                    # Nobody is there to start it again once the disk is put right.
                    _log.error("error: %s", error)
                    time.sleep(min(_PAUSE_AFTER_ERROR, site.keys.interval))

    def _first_site(self) -> Site:
        """If its file cannot be used, the pages of its earlier updates must not stay calm."""
        try:
            return self._read_site()
        except InputError as error:
            bare = Site(SiteKeys.model_validate({"out": self.keys.get("out")}), Path(self.file))
            if error.file and Path(error.file) == bare.file and bare.store.is_file():
                with suppress(InputError, OSError), deciding(bare) as (store, clock):
                    report_faults(store, bare, clock, {SITE_FILE: error}, ())
            raise

    def _read_again(self, site: Site) -> tuple[Site, Exception | None]:
        """The site as its file now has it; or else as it was, with what is wrong with the file."""
        try:
            # The results stay in the folder whose lock is held.
            return self._read_site(out=site.out), None
        except (InputError, OSError) as error:
            return site, error

    def _read_site(self, **more: Any) -> Site:
        site = read_site(self.file, **{**self.keys, **more})
        _check(site)
        return site

    def _refresh(self, site: Site, now: Any = None, site_fault: Exception | None = None) -> Updated:
        try:
            return self._update(site, now, site_fault)
        except DamagedStore as error:
            _log.error("error: %s. It is set aside.", error.problem)
            witness.set_aside(site)
            return self._update(site, now, site_fault)

    def _update(self, site: Site, now: Any, site_fault: Exception | None) -> Updated:
        run = Run("watch", site.keys.model_dump(exclude=SECRET_KEYS, exclude_unset=True), self.seed)
        with opened(site.store) as store:
            resources = Resources(self.seed, self.workers, self.scheduler)
            updated = update(store, site, now, resources, site_fault)
            witness.write(store, site)
            status = publish_update(store, site, run, updated.status, self.report)
            heartbeat.beat(store, site, status)
        return updated._replace(status=status)


def _check(site: Site) -> None:
    if site.keys.webhook and site.keys.webhook.fault:
        raise site.error(site.keys.webhook.fault, "webhook")
    # On a site that has run before, a missing folder is a share that is down: news for the page.
    for folder in site.folders:
        if not folder.path.is_dir() and not site.store.exists():
            remedy = "Make it, or correct the path, which counts from the site file"
            raise site.error(f"There is no folder '{folder.path}'", "folders", remedy)
        if folder.path.resolve() == site.out.resolve():
            problem = "The results would go among the files watched"
            raise site.error(problem, "out", "Choose another")


@contextmanager
def _alone(site: Site) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    site.out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(site.out / "watch.lock").acquire(blocking=False)
    except Timeout as error:
        problem = "Another 'kingpost watch' is running on this site"
        raise site.error(problem, remedy="Let it finish, or stop it first") from error
    with held:
        yield


def _wait(site: Site, decisions: int) -> None:
    """Sleep until the next update is due, or until there are more than so many decisions."""
    due = time.monotonic() + site.keys.interval
    while (left := due - time.monotonic()) > 0:
        # The update deals with a store that is damaged, so there is nothing to wait for.
        with suppress(DamagedStore), opened(site.store) as store:
            if count_decisions(store) == decisions:
                time.sleep(min(_LOOK_FOR_DECISIONS, left))
                continue
        return

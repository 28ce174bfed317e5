"""`watch` and `ack`: the unattended monitor, and decisions on its alarms."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from kingpost.commands.common import Report, Scheduler, Seed, Time, Workers
from kingpost.commands.declaring import command
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.options import Option

if TYPE_CHECKING:
    from kingpost.monitor.status import Status
    from kingpost.results import Result

_SiteFile = Annotated[PathLike, Option("SITE.toml", "A site file.")]
_SiteOut = Annotated[
    PathLike | None,
    Option("DIR", "Folder for the store and pages; by default beside the site file.", raw=True),
]


def _site_keys() -> Iterable[str]:
    from kingpost.monitor.site import SiteKeys

    return SiteKeys.model_fields


@command(file_keys=_site_keys)
def watch(
    site: _SiteFile,
    *,
    once: bool = False,
    now: Annotated[Time | None, Option("TIME", raw=True)] = None,
    out: _SiteOut = None,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **keys: Any,
) -> "Status":
    """Watch logger folders, keep a status page and raise alarms.

    Exits with 0 if no alarm is open, 1 if any is, 2 on bad input and 3 on a fault of its own.

    Parameters
    ----------
    once
        Update once and exit, for a scheduler. In Python, that returns the status; without it, the
        loop tells of each update through the logger "kingpost", and ends only by an interrupt.
    now
        Take this as the present, to replay old files.
    **keys
        Keys of the site, which replace those in its file.
    """
    from kingpost.monitor.running import Monitor

    if now is not None and not once:
        raise InputError("A loop cannot stand still in time", remedy="Give --once with --now")
    given = {key: value for key, value in {**keys, "out": out}.items() if value is not None}
    monitor = Monitor(site, given, report, seed, workers, scheduler)
    return monitor.run_once(now) if once else monitor.run_forever()


@command()
def ack(
    site: _SiteFile,
    alarms: Annotated[str | Sequence[str], Option("ID...", many=True)],
    *,
    why: Annotated[str, Option("TEXT")],
    who: Annotated[str | None, Option("NAME")] = None,
    reset: bool = False,
    out: _SiteOut = None,
) -> "Result":
    """Close alarms, and record who did so, when and why.

    Parameters
    ----------
    alarms
        Alarm ids, or: all. In Python, their rows are returned.
    why
        What was found or decided.
    who
        Who decided; by default the login name.
    reset
        Accept a lasting change as the new baseline.
    """
    from kingpost.monitor.deciding import decide
    from kingpost.monitor.site import read_site

    keys = {} if out is None else {"out": out}
    return decide(read_site(site, **keys), alarms, why, who, reset)

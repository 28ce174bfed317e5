"""The monitor's commands."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from kingpost.cli.options import Report, Scheduler, Seed, Workers, conclude
from kingpost.errors import InputError

ALARMS_OPEN, CRASHED = 1, 3

SiteFile = Annotated[Path, Argument(metavar="SITE.toml", help="A site file.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Folder for the store and pages; by default beside the site file."),
]


def watch(
    site: SiteFile,
    once: Annotated[bool, Option("--once", help="Update once and exit, for a scheduler.")] = False,
    now: Annotated[
        str | None, Option(metavar="TIME", help="Take this as the present, to replay old files.")
    ] = None,
    out: Out = None,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Watch logger folders, keep a status page and raise alarms.

    Exits with 0 if no alarm is open, 1 if any is, 2 on bad input and 3 on a fault of its own.
    """
    import logging
    import traceback

    log, handler = logging.getLogger("kingpost"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        from kingpost.commands import watch as twin

        options = {"report": report, "seed": seed, "workers": workers, "scheduler": scheduler}
        status = twin.watch(site, once=once, now=now, out=out, **options)  # type: ignore[arg-type]
        alarms = status.open_alarms.head(20)
        lines = [f"  {name}  {text}" for name, text in alarms[["id", "text"]].to_numpy()]
        conclude("\n".join([status.answer, *lines]), status.out)
    except (InputError, OSError):
        raise
    except Exception as error:
        # Python's own code for a crash is 1, which a scheduler would take for an alarm.
        traceback.print_exc()
        raise Exit(CRASHED) from error
    finally:
        log.removeHandler(handler)
    raise Exit(ALARMS_OPEN if len(alarms) else 0)


def ack(
    site: SiteFile,
    alarms: Annotated[list[str], Argument(metavar="ID...", help="Alarm ids, or: all")],
    why: Annotated[str, Option(metavar="TEXT", help="What was found or decided.")],
    who: Annotated[
        str | None, Option(metavar="NAME", help="Who decided; by default the login name.")
    ] = None,
    reset: Annotated[
        bool, Option("--reset", help="Accept a lasting change as the new baseline.")
    ] = False,
    out: Out = None,
) -> None:
    """Close alarms, and record who did so, when and why."""
    from kingpost.commands import watch as twin

    print(twin.ack(site, alarms, why=why, who=who, reset=reset, out=out).attrs["answer"])


COMMANDS: dict[str, Callable[..., None]] = {"watch": watch, "ack": ack}


def watch_and_tell(twin: Callable[..., Any], given: Mapping[str, Any]) -> None:
    """Print each update, and exit with a code that a scheduler can act on."""
    import logging
    import traceback

    log, handler = logging.getLogger("kingpost"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        status = twin(**given)
        alarms = status.open_alarms.head(20)
        lines = [f"  {name}  {text}" for name, text in alarms[["id", "text"]].to_numpy()]
        print(status.answer, *lines, f"Results are in {status.out}", sep="\n")
    except (InputError, OSError):
        raise
    except Exception:
        # Python's own code for a crash is 1, which a scheduler would take for an alarm.
        traceback.print_exc()
        sys.exit(CRASHED)
    finally:
        log.removeHandler(handler)
    sys.exit(ALARMS_OPEN if len(alarms) else 0)

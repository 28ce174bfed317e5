"""The monitor at the command line: what it prints and asks, and its exit codes."""

import logging
import sys
import traceback
from collections.abc import Mapping
from typing import Any

import click

from kingpost.cli.printing import Twin
from kingpost.errors import InputError

# Python's own code for a crash is 1, which a scheduler would take for an alarm.
ALARMS_OPEN, CRASHED = 1, 3
_ALARMS_PRINTED = 20


def watch(twin: Twin, given: Mapping[str, Any]) -> None:
    log, handler = logging.getLogger("kingpost"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        status = twin(**given)
        alarms = status.standing_alarms.head(_ALARMS_PRINTED)
        lines = [f"  {row.id}  {row.level}, {row.state}: {row.text}" for row in alarms.itertuples()]
        print(status.answer, *lines, f"Results are in {status.out}", sep="\n")
    except (InputError, OSError):
        raise
    except Exception:
        traceback.print_exc()
        sys.exit(CRASHED)
    finally:
        log.removeHandler(handler)
    sys.exit(ALARMS_OPEN if len(status.open_alarms) else 0)


def sign(twin: Twin, given: Mapping[str, Any]) -> None:
    """A person at a terminal is asked for a name. A script is not, since it would wait for ever."""
    if "who" not in given and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        given = {**given, "who": click.prompt("Your name")}
    print(twin(**given).answer)

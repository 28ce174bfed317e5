"""Hands messages over before a deadline, trying again where that may help."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple, Self

from kingpost.monitor.delivery import attempts
from kingpost.monitor.delivery.attempts import Reply

# Seconds, by judgement.
PAUSES = (0.5, 2.0)  # between the attempts of one update; later updates go on trying
PATIENCE = 20.0  # for one attempt, from looking up the host to the last byte


class Parcel(NamedTuple):
    """One of the functions in `attempts`, and its arguments."""

    attempt: Callable[..., Reply]
    arguments: tuple[Any, ...]


class Courier:
    """Makes attempts in a process of its own, until `deadline` on the monotonic clock."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self._process: Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._dismiss()

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    def carry(self, parcel: Parcel) -> Reply:
        """The reply to the last attempt. None is made sooner than the receiver asked."""
        reply = self._attempt(parcel)
        for pause in PAUSES:
            pause = max(pause, reply.wait)
            if not reply.passing or pause >= self.seconds_left:
                break
            time.sleep(pause)
            reply = self._attempt(parcel)
        return reply

    def _attempt(self, parcel: Parcel) -> Reply:
        if self._process is None:
            # Addresses go through the pipe, since a command line is open to other users. A
            # traceback could quote one, so none is shown. -P keeps this folder off the import path.
            command = [sys.executable, "-P", attempts.__file__]
            self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        process, seconds = self._process, min(PATIENCE, self.seconds_left)
        assert process.stdin and process.stdout
        order = json.dumps([parcel.attempt.__name__, seconds, parcel.arguments])
        with suppress(OSError):  # A process that has ended gives no answer below.
            process.stdin.write(f"{order}\n".encode())
            process.stdin.flush()
        if answer := process.stdout.readline():
            return Reply(*json.loads(answer))
        self._dismiss()
        # Neither is tried again in this update: the message may well have arrived.
        if process.returncode == attempts.OUT_OF_TIME:
            return Reply(f"the receiver did not finish its answer within {seconds:.0f} s")
        return Reply(f"the process that sends it ended with code {process.returncode}")

    def _dismiss(self) -> None:
        if self._process:
            self._process.communicate()  # It ends with its input.
            self._process = None

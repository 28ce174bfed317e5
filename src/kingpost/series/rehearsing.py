"""A first run compiles on two cores: a second process rehearses the kernels that are needed later.

Numba compiles one function at a time in a process. A rehearsal is a module that calls kernels on
toy data, which leaves them in the cache on disk. If it fails, they are compiled here as usual.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from numba.core import event

from kingpost.series.compiling import Function

_waiting: dict[Any, str] = {}  # the rehearsal that each kernel starts
_running: list[subprocess.Popen] = []


def starts_rehearsal(module: str) -> Callable[[Function], Function]:
    """Mark a job's first kernel. If it is not in the cache, the module is run beside it."""

    def mark(kernel: Function) -> Function:
        _waiting[kernel] = module
        return kernel

    return mark


def rehearsed(kernel: Function) -> Function:
    """Mark a kernel that waits for a rehearsal under way, rather than be compiled twice."""

    @wraps(kernel)
    def call(*arguments: Any) -> Any:
        for process in _running:
            process.wait()
        return kernel(*arguments)

    return cast(Function, call)


class _CacheMisses(event.Listener):
    """Numba tells of a compilation only once it has looked in the cache."""

    def on_start(self, compilation: event.Event) -> None:
        module = _waiting.pop(compilation.data["dispatcher"], None)
        # Workers have the other cores in use already.
        if module and (os.cpu_count() or 1) > 1 and not multiprocessing.parent_process():
            # -P keeps the user's own files, in the working folder, from being imported.
            command, nowhere = [sys.executable, "-P", "-m", module], subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            _running.append(process)
            atexit.register(process.kill)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CacheMisses())

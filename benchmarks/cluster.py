"""A costly model on one and two workers, local and on a Dask cluster of this machine."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import kingpost


@contextmanager
def loopback_cluster(workers):
    """A scheduler and workers as their own processes, each in an empty folder, on loopback only."""
    from distributed import Client

    with ExitStack() as stack:

        def start(role, *options):
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
            command += [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            child = stack.enter_context(
                subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            )
            stack.callback(child.terminate)
            return child, Path(folder)

        scheduler, folder = start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        while not (address := _address(folder / "address.json")):
            assert scheduler.poll() is None, "the scheduler did not start"
            time.sleep(0.1)
        start("worker", address, "--nworkers", str(workers), "--nthreads", "1")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=300)
        yield address


def _address(file):
    try:
        return json.loads(file.read_text())["address"]
    except (OSError, ValueError):
        return None


def timed(seconds, sleep=False, **where):
    def response(parameters, record):
        time.sleep(seconds * sleep)
        until = time.thread_time() + seconds * (not sleep)
        while time.thread_time() < until:  # Real work, which a core cannot share.
            pass
        return {"y": parameters["a"] * np.sin(parameters["b"] * record["time"])}

    clock = np.linspace(0, 3, 100)
    readings = np.sin(clock) + 0.1 * np.random.default_rng(0).standard_normal(100)
    started = time.perf_counter()
    found = kingpost.identify(
        forward=response,
        data=pd.DataFrame({"time": clock, "y": readings}),
        parameters=dict.fromkeys("ab", {"uniform": [0.7, 1.3]}),
        **where,
    )
    return time.perf_counter() - started, found


def main(arguments):
    parser = argparse.ArgumentParser(prog="cluster", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="the cost of one model run")
    parser.add_argument("--sleep", action="store_true", help="wait instead, if cores are few")
    options = parser.parse_args(arguments)
    seconds = options.seconds
    _, reference = timed(0)
    print(f"{reference.likelihood_calls} runs of {seconds} s each")
    for kind in ("local", "Dask"):
        times = []
        for workers in (1, 2):
            with ExitStack() as stack:
                where = {"workers": workers}
                if kind == "Dask":
                    where = {"scheduler": stack.enter_context(loopback_cluster(workers))}
                taken, found = timed(seconds, options.sleep, **where)
            assert found.parameters.equals(reference.parameters), "the results differ"
            times.append(taken)
        print(
            f"{kind}: {times[0]:.1f} s on one worker, {times[1]:.1f} s on two, "
            f"{times[0] / times[1]:.2f} times as fast (target 1.7); results identical"
        )

"""A first run, with Numba's cache empty, beside that of an earlier release.

The release needs an environment of its own, whose interpreter is given as --against:
    git worktree add RELEASE cfa4fa6 && python -m venv OLD && OLD/bin/pip install ./RELEASE
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import write_logger
from benchmarks.measure import process

JOBS = (
    ("forecast", "logger/record.csv", "--out", "out"),
    ("detect", "logger/record.csv", "--out", "out"),
    ("watch", "site.toml", "--once"),
    ("demo", "--out", "out"),
)


def first_run(python, job, folder):
    for written in ("out", "site-status"):
        shutil.rmtree(folder / written, ignore_errors=True)
    with tempfile.TemporaryDirectory() as cache:
        empty = os.environ | {"NUMBA_CACHE_DIR": cache}
        options = {"cwd": folder, "env": empty, "stderr": subprocess.DEVNULL}
        allowed = (0, 1) if job[0] == "watch" else (0,)  # It gives 1 while an alarm is open.
        return process(python, "-m", "kingpost", *job, allowed=allowed, **options).seconds


def main(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", metavar="PYTHON", type=os.path.abspath)
    parser.add_argument("--runs", type=int, default=3, help="of each, in turn")
    options = parser.parse_args(arguments)
    if not options.against:
        print("Skipped: it needs --against.")
        return
    with tempfile.TemporaryDirectory() as name:
        write_logger(folder := Path(name), 6, 60, np.random.default_rng(0))
        print("| job | the release, s | now, s | now over the release, by run |")
        for job in JOBS:
            pair = options.against, sys.executable
            runs = [[first_run(each, job, folder) for each in pair] for _ in range(options.runs)]
            before, now = np.median(runs, axis=0)
            ratios = ", ".join(f"{later / earlier:.2f}" for earlier, later in runs)
            print(f"| {job[0]} | {before:.1f} | {now:.1f} | {ratios} |", flush=True)

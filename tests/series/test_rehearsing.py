"""A rehearsal helps only if it compiles the very kernels that the job goes on to call."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd

import kingpost
from kingpost.detection import rehearsal as of_detection
from kingpost.detection import search
from kingpost.forecasting import rehearsal as of_forecasting
from kingpost.forecasting.auto import horizons
from kingpost.series.normal import fitting, regression

JOB = """
from kingpost.series.compiling import kernel
from kingpost.series.rehearsing import rehearsed, starts_rehearsal

@starts_rehearsal("later")
@kernel
def first(x):
    return x + 1

@rehearsed
@kernel
def second(x):
    return 2 * x
"""
LATER = "import job; job.second(1); open('rehearsals', 'a').write('once')"
RUN = "import job; print(job.second(job.first(1)), len(job.second.__wrapped__.stats.cache_hits))"


def test_a_first_run_takes_later_kernels_from_a_rehearsal_and_a_second_run_starts_none(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "later.py").write_text(LATER)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": paths}, "text": True}
    two_cores = f"import os; os.cpu_count = lambda: 2; {RUN}"
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", two_cores], **options) == "4 1\n"
    assert (tmp_path / "rehearsals").read_text() == "once"


def test_rehearsals_call_kernels_with_the_types_that_the_jobs_do():
    times = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
    noise = np.random.default_rng(0).normal(size=(len(times), 2))
    record = pd.DataFrame(noise, times, ["north", "south"])
    kingpost.detect(record)
    kingpost.forecast(record)
    kernels = [k.__wrapped__ for k in (search._advance, search._replay, horizons.respond)]
    kernels += [fitting._whiten_all, regression._weigh, regression._learn]
    before = [list(kernel.signatures) for kernel in kernels]
    of_detection.rehearse()
    of_forecasting.rehearse()
    assert all(before)
    assert [kernel.signatures for kernel in kernels] == before

"""The one map: the same results from any workers, and none lost when a worker dies."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kingpost
from benchmarks import frames
from benchmarks.cluster import loopback_cluster
from kingpost import InputError
from kingpost.examples.truss import weakened
from kingpost.parallel import pool
from kingpost.structure import Factors, read_model, solve_modes

PRIOR = {"a": {"uniform": [-3, 3]}, "b": {"normal": [0, 1]}}


def bowl(centre=1.0):
    return lambda x: -50 * ((x - centre) ** 2).sum(axis=-1)


def dying_once(marker):
    def square(number):
        if number == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return number**2

    return square


@pytest.fixture(scope="module")
def scheduler():
    pytest.importorskip("distributed")
    with loopback_cluster(2) as address:
        yield address


def test_a_killed_local_worker_loses_nothing(tmp_path):
    with pool(2) as run:
        assert list(run(dying_once(tmp_path / "died"), range(12))) == [n**2 for n in range(12)]
        assert (tmp_path / "died").exists()
        with pytest.raises(InputError, match="ended every worker"):
            list(run(os._exit, [1]))


def test_isolated_work_gives_none_for_a_crash():
    with pool(isolated=True) as run:
        assert list(run(lambda number: number or os._exit(1), [1, 0, 2])) == [1, None, 2]


def test_samples_do_not_depend_on_the_workers(scheduler):
    options = {"vectorized": True, "particles": 600}
    serial = kingpost.sample(PRIOR, bowl(), **options)
    for where in ({"workers": 4}, {"scheduler": scheduler}):
        spread = kingpost.sample(PRIOR, bowl(), **options, **where)
        assert spread.log_evidence == serial.log_evidence
        assert spread.samples.equals(serial.samples)


def test_a_cluster_runs_a_model_whose_file_it_cannot_see(scheduler, tmp_path):
    """The model deletes its own file at its first call, and later kills one worker."""
    source = f"""
import os, pathlib
def line(parameters, record):
    pathlib.Path(__file__).unlink(missing_ok=True)
    marker = pathlib.Path({str(tmp_path / "died")!r})
    if parameters["a"] > 1.5 and not marker.exists():
        marker.touch()
        os._exit(1)
    return {{"y": parameters["a"] * record["time"] + parameters["b"]}}
"""
    noise = np.random.default_rng(0).standard_normal(50)
    data = pd.DataFrame({"time": np.arange(50.0), "y": np.arange(50) + noise})
    keys = {"forward": f"{tmp_path / 'model.py'}:line", "data": data, "parameters": PRIOR}
    found = []
    for where in ({"scheduler": scheduler}, {}):
        (tmp_path / "model.py").write_text(source)
        found.append(kingpost.identify(**keys, particles=200, **where))
        assert (tmp_path / "died").exists()
    assert found[0].classes.equals(found[1].classes)
    assert found[0].parameters.equals(found[1].parameters)


def test_a_cluster_searches_records_that_it_cannot_see(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = read_model(frames.write_model(frames.dtu(), "."))
    for name, weaker in ("before.csv", 1.0), ("after.csv", 0.7):
        modes = solve_modes(frame, weakened(frame, Factors.ones(frame), {"storey 2": weaker}))
        rows = (f"{number},{hertz}\n" for number, hertz in enumerate(modes.frequencies, 1))
        Path(name).write_text("".join(["mode,frequency\n", *rows]))
    keys = {"model": "model.toml", "baseline": "before.csv", "data": "after.csv"}
    serial, spread = kingpost.identify(**keys), kingpost.identify(**keys, scheduler=scheduler)
    assert spread.members.equals(serial.members)
    assert serial.members["p_damaged"].idxmax() == 1


def test_a_cluster_takes_items_as_they_are(scheduler):
    items = [(len, "ab"), {"a": [1]}, "key"]
    with pool(scheduler=scheduler) as run:
        assert list(run(repr, items)) == list(map(repr, items))


@pytest.mark.parametrize("changed", [False, True])
def test_a_stopped_run_resumes_unless_its_model_has_changed(tmp_path, changed):
    calls = []

    def stopping(x):
        calls.append(x)
        if len(calls) == 900:
            raise KeyboardInterrupt
        return bowl(1.2 if changed else 1.0)(x)

    with pytest.raises(KeyboardInterrupt):
        kingpost.sample(PRIOR, stopping, particles=200, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.sqlite"]
    resumed = kingpost.sample(PRIOR, bowl(), particles=200, out=tmp_path)
    unbroken = kingpost.sample(PRIOR, bowl(), particles=200)
    assert resumed.log_evidence == unbroken.log_evidence
    assert resumed.samples.equals(unbroken.samples)
    replayed = json.loads((tmp_path / "run.json").read_text())["calls_from_checkpoint"]
    assert replayed == (0 if changed else 899)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[dask\]"), pool(scheduler="unused"):
        pass

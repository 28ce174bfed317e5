"""The default forecast's cost: beside MSTL, with length, and for a tower of 412 channels.

The records are simulated. For the peer, make an environment of its own and name its interpreter:

    python -m venv ../mstl && ../mstl/bin/pip install statsforecast==2.0.1
    python -m benchmarks auto_speed --peer ../mstl/bin/python
"""

import argparse
import io
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import measure
from kingpost.forecasting import auto

HORIZONS, YEAR = (1, 3, 5, 24), 8760
PEER = """
import sys, time, numpy
from statsforecast.models import MSTL
values = numpy.load(sys.argv[1])
def forecast(origin):
    MSTL(24).forecast(values[origin - 672 : origin], h=24, level=[80])
forecast(672)
started = time.process_time()
for origin in range(700, 7700, 350):
    forecast(origin)
print((time.process_time() - started) / 20)
"""


def simulated(rows, channels):
    generator, hours = np.random.default_rng(0), np.arange(rows)[:, None]
    weather = 0.2 * generator.normal(size=(rows, 4)).cumsum(0) @ generator.random((4, channels))
    cycle = 5 * np.sin(hours * np.pi / 12 + generator.uniform(0, 6, channels))
    index = pd.date_range("2020-01-01", periods=rows, freq="h", name="time")
    values = weather + cycle + 0.3 * generator.normal(size=(rows, channels))
    return pd.DataFrame(values, index).add_prefix("stress_")


def backtest(frame):
    """The state, and the processor seconds that it took."""
    started = time.process_time()
    state = auto.start(list(frame), 3600, HORIZONS)
    state, _ = auto.advance(state, np.arange(len(frame)) * 3600.0, frame.to_numpy())
    return state, time.process_time() - started


def beside_peer(python, folder):
    frame = simulated(YEAR, 6)
    ours = backtest(frame)[1] / frame.size
    print(f"One origin, four horizons, five neighbours: {ours * 1e6:.1f} µs")
    if not python:
        return print("MSTL skipped: give --peer, a Python that has statsforecast.")
    np.save(file := folder / "values.npy", frame.iloc[:, 0].to_numpy())
    theirs = float(subprocess.check_output([python, "-c", PEER, file]))
    return print(f"MSTL: {theirs * 1e3:.0f} ms, {theirs / ours:.0f} times as long (target 200)")


def one_more_reading(channels):
    frame = simulated(41, channels)
    np.savez(file := io.BytesIO(), **auto.to_arrays(backtest(frame[:-1])[0]))
    started = time.process_time()
    file.seek(0)
    state = auto.from_arrays(np.load(file))
    state, _ = auto.advance(state, [state.time + 3600], frame[-1:].to_numpy())
    np.savez(file := io.BytesIO(), **auto.to_arrays(state))
    seconds = time.process_time() - started
    print(f"Load, step and save {channels} channels: {seconds:.2f} s, {file.tell() / 1e6:.0f} MB")


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer")
    parser.add_argument("--channels", type=int, default=412)
    options = parser.parse_args(arguments)
    backtest(simulated(50, 2))  # compiles
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        beside_peer(options.peer, folder)
        short, long = (backtest(simulated(years * YEAR, 4))[1] for years in (1, 10))
        print(f"Ten times the length: {long / short:.1f} times the cost (target 11)")
        one_more_reading(options.channels)
        simulated(YEAR, options.channels).to_csv(file := folder / "tower.csv", float_format="%.3f")
        cost = measure.kingpost("backtest", file, "--horizon", "1,3,5", "--out", folder / "out")
        print(f"A year of {options.channels} channels: {cost} (target for 412: 300 s, 2000 MB)")

"""The window model against scikit-learn: the quality of its optimum, its speed and its memory."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks import measure
from kingpost.forecasting import window

SIZE, AHEAD = 10, np.array([1.0, 3.0, 5.0])
PEER_KERNELS = {
    "squared-exponential": kernels.RBF(),
    "matern12": kernels.Matern(nu=0.5),
    "matern32": kernels.Matern(nu=1.5),
    "matern52": kernels.Matern(nu=2.5),
    "periodic": kernels.ExpSineSquared(periodicity=24),
}


def peer(times, values, kernel, scale=1.0):
    """scikit-learn's log likelihood after five starts, and its processor seconds to a forecast."""
    covariance = kernels.ConstantKernel() * PEER_KERNELS[kernel] + kernels.WhiteKernel()
    model = GaussianProcessRegressor(covariance, alpha=0, n_restarts_optimizer=4, random_state=0)
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(times[:, None], values / scale)
        model.predict(times[-1] + AHEAD[:, None], return_std=True)
    likelihood = model.log_marginal_likelihood_value_ - len(values) * np.log(scale)
    return likelihood, time.process_time() - started


def measured_windows(count, random):
    """Windows drawn evenly from the measured files, with their gaps."""
    tables = [pd.read_csv(path) for path in sorted((measure.SHARED / "records").glob("*.csv"))]
    tables = [table.drop(columns="time") for table in tables if "time" in table]
    for number in range(count):
        table = tables[number % len(tables)]
        readings = table[random.choice(table.columns)].dropna()
        first = random.integers(len(readings) - SIZE)
        chosen = readings.iloc[first : first + SIZE]
        yield (chosen.index - chosen.index[0]).to_numpy(float), chosen.to_numpy()


def optimum(kernel, count):
    """The peer's bounds suit readings near one, so every other window is scaled for it."""
    margins = []
    for number, (times, values) in enumerate(measured_windows(count, np.random.default_rng(1))):
        scale = np.sqrt(np.mean(values**2)) if number // 6 % 2 else 1.0
        ours = window.forecast(times, values, np.array([SIZE - 1]), times[None, -1:], kernel, SIZE)
        margins.append(ours["log_likelihood"].item() - peer(times, values, kernel, scale)[0])
    margins = np.array(margins)
    print(
        f"{kernel}: optimum no worse than scikit-learn's in {np.mean(margins > -0.01):.1%} of "
        f"{count} measured windows (target 99%); better in {np.mean(margins > 0.01):.0%}; "
        f"worst {margins.min():.4f}"
    )


def simulated(channels, hours, missing=0.0):
    random, clock = np.random.default_rng(0), np.arange(hours)[:, None]
    daily = np.sin(2 * np.pi * clock / 24 + random.uniform(0, 1, channels))
    drift = random.normal(0, 0.2, (hours, channels)).cumsum(axis=0)
    values = (
        random.uniform(-60, 60, channels) + 5 * daily + drift + random.normal(0, 0.3, drift.shape)
    )
    values[random.random(values.shape) < missing] = np.nan
    index = pd.date_range("2024-01-01", periods=hours, freq="h", name="time")
    return pd.DataFrame(values.round(4), index).add_prefix("simulated_")


def speed(kernel, channels, hours, missing):
    record = simulated(channels, hours, missing)
    readings = record.iloc[:, 0].reset_index(drop=True).dropna()
    pieces = [readings.iloc[first : first + SIZE] for first in range(0, 30 * 37, 37)]
    theirs = np.mean([peer(p.index.to_numpy(float), p.to_numpy(), kernel)[1] for p in pieces])
    with tempfile.TemporaryDirectory() as folder:
        options = "--model", "window", "--kernel", kernel, "--out", folder
        record.head(50).to_csv(path := Path(folder, "record.csv"))
        measure.kingpost("backtest", path, *options, "--no-report")  # compiles, once
        record.to_csv(path)
        cost = measure.kingpost("backtest", path, *options)
    windows = (record.count() - SIZE + 1).sum()
    print(
        f"{kernel}, {channels} channels by {hours:,} hours, {missing:.0%} missing: {cost} "
        f"(target 1,000 MB); {1e6 * cost.seconds / windows:.1f} us a window against scikit-learn's "
        f"{1e3 * theirs:.1f} ms: {theirs * windows / cost.seconds:,.0f} times (target 1,000), or "
        f"{theirs * windows / cost.processor_seconds:,.0f} times in processor time"
    )


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=PEER_KERNELS, default="squared-exponential")
    parser.add_argument("--windows", type=int, default=600, help="to compare optima on; 0 skips")
    parser.add_argument("--channels", type=int, default=48)
    parser.add_argument("--missing", type=float, nargs="*", default=[0, 0.1])
    options = parser.parse_args(arguments)
    if not measure.SHARED.is_dir():
        print("The optimum is not compared: the measured records are absent.")
    elif options.windows:
        optimum(options.kernel, options.windows)
    for missing in options.missing:
        speed(options.kernel, options.channels, 12_000, missing)

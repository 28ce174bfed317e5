"""The full model on 2,161 readings, refitted at every step, against scikit-learn."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import measure
from benchmarks.window import PEER_KERNELS, peer, simulated

READINGS, PEER_SIZES = 2161, (100, 200, 400)


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=PEER_KERNELS, default="squared-exponential")
    kernel = parser.parse_args(arguments).kernel
    readings, source = simulated(1, READINGS).iloc[:, 0], "simulated"
    if (measured := measure.SHARED / "records" / "nansanhuan.csv").is_file():
        readings, source = pd.read_csv(measured, index_col=0)["strain_1"][:READINGS], "measured"
    with tempfile.TemporaryDirectory() as folder:
        options = "--model", "full", "--kernel", kernel, "--horizon", 1, "--out", folder
        readings.head(50).to_csv(path := Path(folder, "record.csv"))
        measure.kingpost("backtest", path, *options, "--no-report")  # compiles, once
        readings.to_csv(path)
        cost = measure.kingpost("backtest", path, *options)
        ours = pd.read_csv(Path(folder, "backtest.csv"))["log_likelihood"]
    print(f"{kernel}, {READINGS:,} {source} readings: {cost} (target 600 s; 33.7 h as published)")
    for size in PEER_SIZES:
        theirs, seconds = peer(np.arange(float(size)), readings.to_numpy()[:size], kernel)
        margin = ours.iloc[size - READINGS - 1] - theirs
        print(
            f"  one fit to {size} readings takes scikit-learn {seconds:.2f} s; "
            f"our log likelihood less its own is {margin:.3f} (target above -0.01)"
        )
    least = seconds * (READINGS - size)
    print(
        f"  were its larger fits no slower, it would take {least / cost.seconds:,.0f} times as long"
    )

"""Convert a simulated file of one-minute readings to hourly means, beside PyArrow's bare read."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as arrow
import pyarrow.csv

from benchmarks import measure

BARE_READ = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def write_readings(path, channels, size):
    """Strains with a daily cycle, a few empty cells and a few of Campbell's missing codes."""
    generator = np.random.default_rng(0)
    levels = generator.uniform(-300, 3000, (channels, 1))
    rows, start = 60 * (2_000_000 // channels // 60), 0
    with path.open("wb") as file:
        file.write(",".join(["time", *(f"g{at}" for at in range(channels))]).encode() + b"\n")
        while file.tell() < size:
            minutes = start + np.arange(rows)
            values = levels + 40 * np.sin(minutes * 2 * np.pi / 1440)
            values = np.round(values + generator.normal(size=values.shape), 3)
            values.flat[generator.integers(values.size, size=200)] = np.nan
            values.flat[generator.integers(values.size, size=20)] = -7999
            times = (np.datetime64("2005-01-01") + minutes.astype("m8[m]")).astype("M8[s]")
            columns = [arrow.array(times), *(arrow.array(row, from_pandas=True) for row in values)]
            table = arrow.table(columns, list(map(str, range(channels + 1))))
            arrow.csv.write_csv(table, file, arrow.csv.WriteOptions(include_header=False))
            start += rows


def largest_error(readings, record):
    """Against pandas, on the first 200 hours."""
    raw = pd.read_csv(readings, index_col=0, parse_dates=True, nrows=12_000, na_values=[-7999])
    expected = raw.resample("1h").mean().to_numpy()
    return np.abs(pd.read_csv(record, index_col=0, nrows=len(expected)).to_numpy() - expected).max()


def main(arguments):
    parser = argparse.ArgumentParser("convert", description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--channels", type=int, nargs="+", default=[412, 12])
    parser.add_argument("--repeats", type=int, default=2, help="the quickest run counts")
    options = parser.parse_args(arguments)
    for channels in options.channels:
        with TemporaryDirectory() as folder:
            readings = Path(folder, "readings.csv")
            write_readings(readings, channels, options.gigabytes * 1e9)
            runs = [
                (
                    measure.process(sys.executable, "-c", BARE_READ, readings),
                    measure.kingpost("convert", readings, "--every", "1h", "--out", folder),
                )
                for _ in range(options.repeats)
            ]
            bare, ours = (
                min(costs, key=lambda cost: cost.seconds) for costs in zip(*runs, strict=True)
            )
            print(f"{readings.stat().st_size / 1e9:.2f} GB, {channels} channels (simulated)")
            print(f"  PyArrow's bare read  {bare}")
            print(f"  convert --every 1h   {ours} (target: under 2000 MB)")
            ratio = ours.processor_seconds / bare.processor_seconds
            print(f"  ratio {ours.seconds / bare.seconds:.2f} (target: 2); of CPU time {ratio:.2f}")
            print(f"  largest error {largest_error(readings, Path(folder, 'record.csv')):.1e}")

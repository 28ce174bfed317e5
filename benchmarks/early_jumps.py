"""Steps put into the first readings of measured records, before detection's searches have begun."""

import argparse

import numpy as np
import pandas as pd

import kingpost
from benchmarks.detection_records import structural
from benchmarks.measure import SHARED

RECORDS = {"girder": 24, "girder-no-temperature": 24, "tunnel": 24, "embankment": 1}  # rows a day
LENGTHS, SIZES = (19, 30, 50), (12, 40)  # days, and times the scatter


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--windows", type=int, default=6, help="of each length, from each record")
    options = parser.parse_args(arguments)
    if not SHARED.is_dir():
        print("Skipped, as the measured records in ../shared are absent")
        return
    random, trials = np.random.default_rng(options.seed), []
    for name, daily in RECORDS.items():
        record = pd.read_csv(SHARED / "alarms" / f"{name}.csv", index_col=0, parse_dates=True)
        for rows in np.repeat(LENGTHS, options.windows) * daily:
            first = random.integers(len(record) - rows)
            window = record[first : first + rows].dropna(axis=1, thresh=0.8 * rows)
            trials += [(name, *trial) for trial in tried(window, daily, random)]
    table = pd.DataFrame(trials, columns=["record", "size", "told"])
    print("Gauges raised or named, by the step's size; at size 0, named when untouched:")
    shares = table.pivot_table("told", "record", "size", margins=True).drop(columns="All")
    print(shares.to_string(float_format="{:.1%}".format), table["size"].value_counts(), sep="\n")


def tried(window, daily, random):
    """A size and whether it was told, for each gauge by itself among its causes."""
    causes = [name for name in window if name.startswith(("temperature", "level"))]
    for gauge in window.columns.drop(causes):
        own = window[[gauge, *causes]]
        if not (usual := scatter(own, daily)) > 0:
            continue
        is_later = np.arange(len(own)) >= int(random.uniform(1, 2 if daily > 1 else 9) * daily)
        for size in (0, *SIZES):
            stepped = own[gauge] + random.choice([-1, 1]) * size * usual * is_later
            found = kingpost.detect(
                own.assign(**{gauge: stepped}), driver="level" if "level" in own else None
            )
            is_raised = size > 0 and gauge in structural(found).channel.values
            yield size, is_raised or f"first readings of {gauge} jump" in found.answer


def scatter(own, daily):
    """Of the first column's changes from day to day, about their regression on the best cause's."""
    means = own.groupby(np.arange(len(own)) // daily).mean()
    changes = means.diff().dropna()
    explained = changes.corr().iloc[0, 1:].pow(2).max() if changes.std().all() else np.nan
    return changes.iloc[:, 0].std() * np.sqrt(1 - np.nan_to_num(explained))

"""Gaps of 1 to 7 days cut from a measured record: `fill` against three usual remedies."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import RidgeCV

import kingpost
from benchmarks import measure


def gaps(hours, random):
    """A gap of each length that fits, in random order, each in a stretch of its own."""
    lengths, hidden = (
        24 * random.permutation(np.arange(1, 8))[: hours // 400],
        np.zeros(hours, bool),
    )
    for stretch, length in zip(
        np.array_split(np.arange(hours), len(lengths)), lengths, strict=True
    ):
        first = random.integers(stretch[0] + 24, stretch[-1] - length - 24)
        hidden[first : first + length] = True
    return hidden


def peers(record, name):
    others, seen = (
        record.drop(columns=name).interpolate(limit_direction="both"),
        record[name].notna(),
    )
    with warnings.catch_warnings(action="ignore"):
        imputed = IterativeImputer().fit_transform(record.to_numpy(copy=True))
    return {
        "linear interpolation": record[name].interpolate(),
        "ridge": RidgeCV().fit(others[seen], record[name][seen]).predict(others),
        "IterativeImputer": imputed[:, record.columns.get_loc(name)],
    }


def trial(truth, name, outage, random):
    hidden, record = gaps(len(truth), random), truth.copy()
    record.loc[hidden, list(truth) if outage else name] = np.nan
    filled = kingpost.fill(record, channel=name)
    errors = pd.DataFrame({"kingpost": filled[name], **peers(record, name)}).sub(
        truth[name], axis=0
    )
    held = truth[name].between(filled[f"{name} [lower]"], filled[f"{name} [upper]"])
    return errors.assign(held=held, channel=name)[hidden].dropna()


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", default="nansanhuan")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--outage", action="store_true", help="cut every channel at once")
    options = parser.parse_args(arguments)
    if not (path := measure.SHARED / "records" / f"{options.record}.csv").is_file():
        print(f"Skipped: {path} is absent.")
        return
    truth, random = (
        pd.read_csv(path, index_col=0, parse_dates=True),
        np.random.default_rng(options.seed),
    )
    names, started = [name for name in truth if not name.startswith("temp")], time.process_time()
    rows = pd.concat(trial(truth, name, options.outage, random) for name in names * options.repeats)
    errors = rows.drop(columns="held").set_index("channel")
    rmse, mae = (errors**2).groupby("channel").mean() ** 0.5, errors.abs().groupby("channel").mean()
    print("Error over that of linear interpolation (target 0.2, and below IterativeImputer's):")
    ratios = rmse.div(rmse["linear interpolation"], axis=0)
    ratios.loc["RMSE, geometric mean"] = np.exp(np.log(ratios).mean())
    for label, pooled in (("RMSE, pooled", (errors**2).mean() ** 0.5), ("MAE, pooled", mae.mean())):
        ratios.loc[label] = pooled / pooled["linear interpolation"]
    print(ratios.drop(columns="linear interpolation").round(3).to_string())
    print(
        f"95% intervals hold {rows['held'].mean():.1%} of {len(rows):,} readings (target 90 to 98%)"
    )
    print(f"{time.process_time() - started:.0f} s of processor time, peers included")

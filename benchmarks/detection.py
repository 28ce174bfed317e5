"""False alarms and power on measured and simulated records, honesty of probabilities, and speed."""

import argparse
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kingpost
from benchmarks import detection_records as records
from benchmarks import measure
from benchmarks.measure import SHARED
from kingpost.detection import budget

MEASURED = ("nansanhuan", "nibelungen", "sedyatmo", "tamar", "tunnel", "zion")
FAULTS = {"step": 1, "spike": 3, "stuck": 0}  # Sizes in median daily ranges.
SETTLED = pd.Timedelta("60D")


def main(arguments):
    parts = {part.__name__: part for part in (scored, alarms, large, faults, probabilities, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--effort", type=int, default=1, help="multiplies the number of trials")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args(arguments)
    for name in options.only or parts:
        if name in ("scored", "faults") and not SHARED.is_dir():
            print(f"{name}: skipped, as the measured records in ../shared are absent")
        else:
            parts[name](options)


def scored(options):
    """The scorer that comes with the measured records, calling the twin instead of the command."""
    score = runpy.run_path(str(SHARED / "alarms" / "score.py"))["score"]
    scorer = score.__globals__

    def detect(_, record, rate):
        found = kingpost.detect(
            record, driver="level" if "level" in record else None, false_alarms=rate
        )
        is_change = ~found.kind.isin(scorer["NOT_CHANGES"])
        return found[is_change & found.channel.isin(scorer["responses"](record))]

    scorer["detect"] = detect
    print({name: round(float(value), 2) for name, value in score("", SHARED / "alarms").items()})
    print("Targets: a burden of at most 0.75, no file above 1.25, and a power of at least 0.62")


def over_the_rate(frames, rate):
    """The false incidents from the third month on, and how many the rate allows."""
    count = allowed = 0
    for frame in frames:
        found = records.structural(records.events(frame, false_alarms=rate))
        count += found.incident[found.raised > frame.index[0] + SETTLED].nunique()
        years = (frame.index[-1] - frame.index[0] - SETTLED) / pd.Timedelta("365.25D")
        state = records.begin(frame, false_alarms=rate)
        allowed += budget.channel_rate(state) * years * frame.columns.str.contains("_").sum()
    return f"{count / allowed:.2f} ({count} for {allowed:.0f})"


def alarms(options):
    print("False incidents over those asked for, 5 channels at 1 a year (target 0.67 to 1.5):")
    for number, (name, site) in enumerate(records.SITES.items()):
        seeds = options.seed + 100 * number + np.arange(4 * options.effort)
        print(
            f"  {name:16}",
            over_the_rate((records.sound(730, 5, seed, **site) for seed in seeds), 1),
        )
    seeds = options.seed + np.arange(6 * options.effort)
    for rate in (1, None):
        dams = (records.reservoir(1460, 5, seed) for seed in seeds)
        print(f"  dam, {rate or 'by default':11}", over_the_rate(dams, rate))


def large(options):
    print("The same for 400 channels, by default (6 a year):")
    for name in ("Gaussian", "days"):
        seeds = options.seed + np.arange(options.effort)
        sites = (records.sound(730, 400, seed, **records.SITES[name]) for seed in seeds)
        print(f"  {name:16}", over_the_rate(sites, None))
    print(
        f"  {'dam':16}", over_the_rate((records.reservoir(730, 400, seed) for seed in seeds), None)
    )


def read(name):
    return pd.read_csv(SHARED / "records" / f"{name}.csv", index_col=0, parse_dates=True)


def faults(options):
    print("Faults named within 6 hours, put at random readings after two weeks:")
    random, trials = np.random.default_rng(options.seed), []
    for name in MEASURED:
        frame = read(name)
        for channel in frame.columns[~frame.columns.str.startswith("temperature")]:
            present = np.flatnonzero(frame[channel].notna())
            rows = present[(present > present[0] + 336) & (present < len(frame) - 96)]
            rows = np.sort(random.choice(rows, 8 * options.effort, replace=False))
            swing = records.daily_range(frame[channel])
            for row, state in zip(
                rows, records.states_before(frame, rows, false_alarms=1), strict=True
            ):
                for kind, size in FAULTS.items():
                    size *= swing * random.choice([-1, 1])
                    faulty = records.with_fault(frame, channel, kind, row, size)[row : row + 168]
                    found = records.episodes(state, faulty)
                    onset = records.seconds(faulty)[0]
                    named = any(
                        (one.channel, one.kind) == (channel, kind)
                        and abs(one.start - onset) <= 21600
                        for one in found
                    )
                    trials.append((name, kind, named))
    table = pd.DataFrame(trials, columns=["record", "kind", "named"])
    shares = table.pivot_table("named", "record", "kind", margins=True).drop(columns="All")
    print(shares.to_string(float_format="{:.1%}".format), f"\n  ({len(table) // 3} of each kind)")


def probabilities(options):
    print(
        "Stated probability against the share that were real, with a change in half the channels:"
    )
    random, findings = np.random.default_rng(options.seed), []
    for trial in range(44 * options.effort):
        sites, seed = list(records.SITES.values()), options.seed + trial
        if trial % 11 < len(sites):
            frame, unit = records.sound(365, 8, seed, **sites[trial % 11]), 1.0
        else:
            frame, unit = records.reservoir(730, 8, seed), 0.03
        onsets = {}
        for channel in random.choice(
            frame.columns[frame.columns.str.contains("_")], 4, replace=False
        ):
            kind, row = random.choice(["step", "drift"]), int(len(frame) * random.uniform(0.2, 0.9))
            size = unit * random.choice([-1, 1]) * np.exp(random.uniform(np.log(2), np.log(50)))
            frame = records.with_fault(
                frame, channel, kind, row, size / (30 if kind == "drift" else 1)
            )
            onsets[channel] = frame.index[row], kind, size
        for one in records.structural(records.events(frame, false_alarms=1)).itertuples():
            onset, kind, size = onsets.get(one.channel, (frame.index[0], None, 0))
            is_timely = abs(one.start - onset) < pd.Timedelta("10D") or kind == "drift"
            findings.append(
                (one.probability, is_timely and one.raised > onset and one.size * size > 0)
            )
    table = pd.DataFrame(findings, columns=["stated", "real"])
    for _, part in table.groupby(pd.cut(table.stated, [0, 0.1, 0.3, 0.6, 0.9, 1]), observed=True):
        print(f"  stated {part.stated.mean():.2f}, real {part.real.mean():.2f} of {len(part)}")


def speed(options):
    print("A year of 412 hourly channels, by the whole command (target 20 s and 1 GB):")
    with tempfile.TemporaryDirectory() as folder:
        frame = records.sound(365, 411, options.seed).round(3)
        frame.iloc[:1500, -3:].to_csv(small := Path(folder, "small.csv"))
        frame.to_csv(whole := Path(folder, "whole.csv"))
        for command in ("detect", "baseline"):
            for path in (small, whole):  # The first compiles.
                cost = measure.kingpost(command, path, "--out", Path(folder, "out"))
            print(f"  {command}: {cost}")

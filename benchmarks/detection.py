"""False alarms, faults put into the measured records, honesty of probabilities, and speed."""

import argparse
import io
import time

import numpy as np
import pandas as pd

import kingpost
from benchmarks import detection_records as records
from benchmarks.measure import SHARED
from kingpost import detection

MEASURED = ("nansanhuan", "nibelungen", "sedyatmo", "tamar", "tunnel", "zion")
FAULTS = {"step": 1, "spike": 3, "stuck": 0}  # Sizes in median daily ranges.


def main(arguments):
    parts = {part.__name__: part for part in (alarms, measured, faults, probabilities, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--effort", type=int, default=1, help="multiplies the number of trials")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--years", type=float, default=1.0, help="of hours in the speed test")
    options = parser.parse_args(arguments)
    for name in options.only or parts:
        if name in ("measured", "faults") and not SHARED.is_dir():
            print(f"{name}: skipped, as the measured records in ../shared are absent")
        else:
            parts[name](options)


def alarms(options):
    print("False steps and drifts a channel-year, simulated sound records (target 0.5 to 2):")
    cases = [(name, site, "1h", 1.0) for name, site in records.SITES.items()]
    cases += [("days, read daily", {}, "1D", 1.0), ("days, rate set to 4", {}, "1h", 4.0)]
    for number, (name, site, every, rate) in enumerate(cases):
        seeds = options.seed + 100 * number + np.arange(5 * options.effort)
        frames = [records.sound(730, 3, seed, **site).asfreq(every) for seed in seeds]
        found = pd.concat(records.events(frame, false_alarms=rate) for frame in frames)
        count, years = len(records.structural(found)), 6 * len(seeds)
        others = found.kind.isin(["spike", "stuck", "noisy"]).sum() / years
        print(f"  {name:20} {count / years:.2f} ({count} in {years}); sensor faults {others:.2f}")


def read(name):
    return pd.read_csv(SHARED / "records" / f"{name}.csv", index_col=0, parse_dates=True)


def measured(options):
    count = len(records.structural(records.events(read("nansanhuan"))))
    print(f"nansanhuan: {count} steps and drifts in 24 channel-months of strain (target 4 at most)")
    print("sedyatmo:", kingpost.detect(read("sedyatmo")).attrs["answer"])
    found = kingpost.detect(SHARED / "loggers" / "zion-toa5.dat", channel="TT_CTRL")
    print("zion-toa5:", found.attrs["answer"])


def faults(options):
    print("Faults named within 6 hours, put at random readings after two weeks (target 95%):")
    random, trials = np.random.default_rng(options.seed), []
    for name in MEASURED:
        frame = read(name)
        for channel in frame.columns[~frame.columns.str.startswith("temperature")]:
            present = np.flatnonzero(frame[channel].notna())
            rows = present[(present > present[0] + 336) & (present < len(frame) - 96)]
            rows = np.sort(random.choice(rows, 8 * options.effort, replace=False))
            swing = records.daily_range(frame[channel])
            for row, state in zip(rows, records.states_before(frame, rows), strict=True):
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
    print("Stated probability against the share that were real, with one change a channel-year:")
    random, findings = np.random.default_rng(options.seed), []
    for trial in range(45 * options.effort):
        site = list(records.SITES.values())[trial % len(records.SITES)]
        frame, onsets = records.sound(365, 3, options.seed + trial, **site), {}
        for channel in frame.columns[:3]:
            kind, row = random.choice(["step", "drift"]), random.integers(30 * 24, 335 * 24)
            size = random.choice([-1, 1]) * np.exp(random.uniform(np.log(2), np.log(50)))
            frame = records.with_fault(
                frame, channel, kind, row, size / (30 if kind == "drift" else 1)
            )
            onsets[channel] = frame.index[row], kind
        for one in records.structural(records.events(frame)).itertuples():
            onset, kind = onsets[one.channel]
            near = abs(one.start - onset) < pd.Timedelta("3D")
            real = near or (kind == "drift" and one.raised > onset and one.kind == "drift")
            findings.append((one.probability, real))
    table = pd.DataFrame(findings, columns=["stated", "real"])
    for _, part in table.groupby(pd.cut(table.stated, [0, 0.3, 0.6, 0.9, 1]), observed=True):
        print(f"  stated {part.stated.mean():.2f}, real {part.real.mean():.2f} of {len(part)}")


def speed(options):
    frame = records.sound(int(365 * options.years) + 1, 411, options.seed)
    records.events(frame.iloc[:400, -3:])  # Compiles.
    seconds, values = records.seconds(frame), frame.to_numpy()
    started = time.process_time()
    state, _ = detection.advance(records.begin(frame), seconds[:-24], values[:-24])
    first = time.process_time() - started
    print(f"412 channels, {options.years:g} years of hours: {first:.1f} s CPU", end=" ")
    print(f"({first / values.size * 1e6:.1f} µs a reading)")
    costs = []
    for row in range(len(frame) - 24, len(frame)):
        started, file = time.process_time(), io.BytesIO()
        np.savez(file, **detection.to_arrays(state))
        file.seek(0)
        state = detection.from_arrays(dict(np.load(file)))
        state, _ = detection.advance(state, seconds[row : row + 1], values[row : row + 1])
        costs.append(time.process_time() - started)
    size = len(file.getbuffer()) / 1e6
    print(f"Save, load and step one hour: {max(costs):.2f} s at worst (target 2); {size:.0f} MB")

"""The smallest step and drift found, and the delay, against CUSUM and canari.

Both peers watch the residual of a regression on temperature, three smoothed temperatures and two
daily harmonics, fitted to the first days. Each gets the lowest threshold that raises no more false
alarms than Kingpost did on the same sound records, and its best setting for each kind of fault.
For canari, install pycanari in an environment of its own and give its interpreter as --canari.
On Linux it needs Open MPI 4 (Debian's libopenmpi3), and nvidia-nccl-cu12 on LD_LIBRARY_PATH.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import detection_records as records
from benchmarks.detection import read
from benchmarks.measure import SHARED
from kingpost.detection import STRUCTURAL

SIZES = 2.0 ** np.arange(-4, 3.1)  # In daily ranges: a step's, or what a drift reaches in time.
DAYS = {"step": 7, "drift": 30}
WANTED, RATE = 0.8, 1.0  # The share to be found; and the false alarms asked for a channel-year.


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--canari", metavar="PYTHON")
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--records", type=int, default=6, help="simulated, of 3 channels each")
    options = parser.parse_args(arguments)
    peers = {"CUSUM": [partial(cusum, slack) for slack in (0.5, 1, 2, 3)]}
    if options.canari:
        peers["canari"] = [partial(canari, options.canari, error) for error in (0.01, 0.3)]
    else:
        print("canari: skipped, as no --canari interpreter was given")
    simulated = [records.sound(200, 3, options.seed + n) for n in range(options.records)]
    compare("simulated", simulated, 90, 1, peers, options.seed)
    if SHARED.is_dir():
        compare(
            "nansanhuan", [read("nansanhuan").interpolate().bfill()], 40, 3, peers, options.seed
        )


def compare(name, frames, learned, repeats, peers, seed):
    random, allowed = np.random.default_rng(seed), 0
    sound, faulty, trials = [], [], []
    for frame in frames:
        found = records.structural(records.events(frame, false_alarms=RATE))
        allowed += (found.raised > frame.index[24 * learned]).sum()
        for channel in frame.columns[frame.columns.str.startswith("strain")]:
            sound.append(residual(frame, channel, learned))
            rows = np.sort(random.integers(24 * learned, len(frame) - 24 * 31, repeats))
            for row, state in zip(
                rows, records.states_before(frame, rows, false_alarms=RATE), strict=True
            ):
                unit = records.daily_range(frame[channel]) * random.choice([-1, 1])
                for kind, size in pd.MultiIndex.from_product([DAYS, SIZES]):
                    added = unit * size / (DAYS[kind] if kind == "drift" else 1)
                    changed, stop = (
                        records.with_fault(frame, channel, kind, row, added),
                        row + 24 * DAYS[kind],
                    )
                    extra = (changed[channel] - frame[channel]).to_numpy()
                    faulty.append(np.where(np.arange(len(frame)) < stop, sound[-1] + extra, np.nan))
                    delay = own_delay(state, changed[row:stop], channel, set(found.id))
                    trials.append((kind, size, row, len(sound) - 1, delay))
    table = pd.DataFrame(trials, columns=["kind", "size", "row", "sound", "delay"])
    print(f"{name}: {len(table) // len(SIZES) // 2} onsets, {allowed} false alarms allowed")
    results = {"Kingpost": [table]}
    for peer, settings in peers.items():
        results[peer] = [
            table.assign(
                delay=delays(watch, np.array(sound).T, np.array(faulty).T, learned, allowed, table)
            )
            for watch in settings
        ]
    for kind in DAYS:
        show(
            kind,
            {who: [one[one.kind == kind] for one in tables] for who, tables in results.items()},
        )


def own_delay(state, frame, channel, anyway):
    onset = records.seconds(frame)[0]
    found = [
        one
        for one in records.episodes(state, frame)
        if one.kind in STRUCTURAL and one.id not in anyway
    ]
    times = [one.raised - onset for one in found if one.channel == channel and one.raised > onset]
    return min(times, default=np.inf) / 3600


def residual(frame, channel, learned):
    own = channel.replace("strain", "temperature")
    air = frame[own if own in frame else "temperature"]
    angles = np.outer(frame.index.hour, [np.pi / 12, np.pi / 6])
    smoothed = [air.ewm(halflife=hours).mean() for hours in (2, 8, 48)]
    design = np.column_stack([np.ones(len(air)), air, *smoothed, np.sin(angles), np.cos(angles)])
    values = frame[channel].to_numpy()
    return values - design @ np.linalg.lstsq(design[: 24 * learned], values[: 24 * learned])[0]


def cusum(slack, residuals, learned):
    """A function from a threshold to alarms by hour. The sums restart at each alarm."""
    scores = np.clip(residuals / residuals[: 24 * learned].std(axis=0), -10, 10)

    def alarms(level):
        sums, raised = np.zeros((2, scores.shape[1])), np.zeros(scores.shape, bool)
        for hour in range(24 * learned, len(scores)):
            sums = np.maximum(sums + [[1], [-1]] * scores[hour] - slack, 0)
            raised[hour] = (sums > level).any(axis=0)
            sums[:, raised[hour]] = 0
        return raised

    return alarms


def canari(python, transition, residuals, learned):
    daily = residuals[: len(residuals) // 24 * 24].reshape(-1, 24, residuals.shape[1]).mean(axis=1)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
        np.save(source, daily)
        script = Path(__file__).with_name("detection_canari.py")
        subprocess.run([python, script, source, target, str(learned), str(transition)], check=True)
        chances = np.load(target).astype(float)
    odds = np.zeros(residuals.shape)
    odds[23::24] = chances / np.maximum(1 - chances, 1e-15)
    odds[: 24 * learned] = 0
    return lambda level: odds > level


def delays(watch, sound, faulty, learned, allowed, trials):
    """Hours from each onset to an alarm that the sound record would not have raised anyway."""
    alarms, low, high = watch(sound, learned), 1e-6, 1e6
    for _ in range(12):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if episodes(alarms(middle)) > allowed else (low, middle)
    anyway, waits = alarms(high), []
    for raised, trial in zip(watch(faulty, learned)(high).T, trials.itertuples(), strict=True):
        hours = trial.row + np.flatnonzero(raised[trial.row :])
        new = [hour for hour in hours[:1] if not anyway[hour - 168 : hour + 1, trial.sound].any()]
        waits.append(new[0] - trial.row + 1 if new else np.inf)
    return waits


def episodes(raised):
    """Alarms less than a week apart count as one, which favours the peers."""
    return sum((np.diff(np.flatnonzero(one), prepend=-1000) > 168).sum() for one in raised.T)


def smallest(table):
    """The size at which the share found last rises through the share wanted."""
    shares = np.isfinite(table.delay).groupby(table["size"]).mean().to_numpy()
    last = np.flatnonzero(np.r_[0, shares] < WANTED)[-1]
    if last in (0, len(SIZES)):
        return SIZES[0] if last == 0 else np.inf
    return SIZES[last - 1] * 2 ** ((WANTED - shares[last - 1]) / (shares[last] - shares[last - 1]))


def show(kind, results):
    print(
        f"  {kind}: daily ranges found {WANTED:.0%} of the time in {DAYS[kind]} days; median delay"
    )
    best = {who: min(tables, key=smallest) for who, tables in results.items()}
    for who, table in best.items():
        waits = [
            f"{table.delay[table['size'] == size].median():4.0f} h at {size}" for size in (1, 4)
        ]
        print(f"    {who:9} {smallest(table):5.2f}; {', '.join(waits)}")
    own, *others = map(smallest, best.values())
    print(f"    Kingpost over the better peer: {own / min(others):.2f} (target 0.5)")

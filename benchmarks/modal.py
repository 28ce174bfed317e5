"""Modes from simulated records: how many, how honest their errors, how fast, and against pyOMA2.

The peer needs an environment of its own, whose interpreter is given as --peer:

    python -m venv oma && oma/bin/pip install pyOMA-2
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import SHARED
from benchmarks.shaking import building, matched, pratt, road_bridge, scores, shake, shear_frame
from kingpost.diagnosis.tracking import track
from kingpost.vibration import expected_modes, identify_modes

# Name: the structure, the share of the seeds that it gets, and the seconds a record aimed at.
STRUCTURES = {
    "truss, 9 bays": (pratt, 1, 2),
    "truss, 12 bays": (partial(pratt, bays=12), 0.5, None),
    "truss, 25 bays": (partial(pratt, bays=25), 0.1, 20),
    "road bridge": (road_bridge, 0.3, None),
    "building, 16 sensors": (building, 0.3, None),
    "frame, 3 sensors": (partial(shear_frame, floors=(0, 2, 4)), 1, None),
    "frame, 1 sensor": (partial(shear_frame, floors=(4,)), 1, None),
}
PEER = """
import sys, time, numpy as np
from pyoma2.algorithms import SSI
from pyoma2.algorithms.data.run_params import Clustering
from pyoma2.setup import SingleSetup
for path in sys.argv[3:]:
    responses, started = np.load(path), time.process_time()
    setup, method = SingleSetup(responses, 256.0), SSI(name="ssi", br=40, ordmax=80, step=2)
    setup.add_algorithms(method)
    setup.run_all()
    method.add_clustering(Clustering(name="auto", quick=sys.argv[1]))
    method.run_clustering("auto")
    found = method.result.clustering_results["auto"]
    shapes = found.Phi.T.reshape(-1, responses.shape[1])
    np.savez(path + sys.argv[2], np.ravel(found.Fn), shapes, time.process_time() - started)
"""


def _rms(values):
    return np.sqrt(np.nanmean(np.square(values))) if np.isfinite(values).any() else np.nan


def _timed(truth, responses, forces):
    started = time.process_time()
    return identify_modes(responses, truth.rate, forces), time.process_time() - started


def _sharpness(modes, truth):
    """Achieved over predicted deviations, of the frequencies that were both."""
    facts = truth.frequencies, truth.damping, truth.shapes, truth.excitation
    expected = expected_modes(*facts, truth.rate, truth.seconds, forced=truth.forced)
    foreseen = matched(expected.frequencies, expected.shapes, truth)
    found = matched(modes.frequencies, modes.shapes, truth)
    rows, columns = np.nonzero((found[:, None] == foreseen) & (foreseen >= 0))
    return modes.frequency_sd[rows] / expected.frequency_sd[columns]


def calibration(name, forced, seeds):
    structure, share, target = STRUCTURES[name]
    rows, seconds, inside, ratios = [], [], 0, []
    for seed in range(max(1, round(share * seeds))):
        random = np.random.default_rng([seed, 2718])
        truth = structure(random, forced=forced)
        modes, taken = _timed(truth, *shake(truth, random))
        rows.append(np.column_stack([*scores(modes, truth), modes.frequencies / truth.rate]))
        seconds.append(taken)
        inside += np.sum(truth.frequencies < 0.4 * truth.rate)
        ratios.extend(_sharpness(modes, truth))
    index, frequency, damping, shape, place = np.vstack(rows).T
    true = index >= 0
    far = true & ((abs(frequency) > 4) | (shape > 5))
    found = np.sum(true & (place < 0.4))
    print(
        f"{name:21} {'forced' if forced else 'ambient':7} {found:4}/{inside:<4}"
        f"{np.sum(~true):5} {far.sum():7} {_rms(frequency[true]):7.2f} {_rms(damping[true]):7.2f} "
        f"{_rms(np.sqrt(shape[true])):7.2f} {np.median(ratios):8.2f} {np.mean(seconds):7.2f}"
        + (f" (target {target})" if target else ""),
        flush=True,
    )


def _errors(frequencies, shapes, truth):
    """Relative errors of frequency and shape [true mode, 2], NaN if missed, and the spurious."""
    index, errors = (
        matched(frequencies, shapes, truth),
        np.full((len(truth.frequencies), 2), np.nan),
    )
    for found in np.flatnonzero(index >= 0):
        shape, true = shapes[found], truth.shapes[index[found]]
        shape = (shape * np.exp(-0.5j * np.angle(shape @ shape))).real
        likeness = (shape @ true) ** 2 / (shape @ shape) / (true @ true)
        shift = frequencies[found] / truth.frequencies[index[found]] - 1
        errors[index[found]] = shift, np.sqrt(1 - likeness)
    return errors, np.sum(index < 0)


def against_peer(python, seeds):
    randoms = [np.random.default_rng([seed, 2718]) for seed in range(seeds)]
    truths = [pratt(random) for random in randoms]
    with tempfile.TemporaryDirectory() as folder:
        paths, results = [Path(folder, f"{seed}.npy") for seed in range(seeds)], {"Kingpost": []}
        for truth, random, path in zip(truths, randoms, paths, strict=True):
            responses, _ = shake(truth, random)
            np.save(path, responses)
            modes, taken = _timed(truth, responses, None)
            results["Kingpost"].append((modes.frequencies, modes.shapes, taken))
        for recipe in ("Reynders", "Neu", "Kvaale"):
            command = [python, "-c", PEER, recipe, ".npz", *paths]
            subprocess.run(command, check=True, capture_output=True, cwd=folder)
            found = [np.load(f"{path}.npz").values() for path in paths]
            results[f"pyOMA2 {recipe}"] = [tuple(each) for each in found]
    judged = {
        name: [_errors(*each[:2], truth) for each, truth in zip(found, truths, strict=True)]
        for name, found in results.items()
    }
    errors = {name: np.vstack([each[0] for each in found]) for name, found in judged.items()}
    print(
        "\n9 bays, ambient    true  spurious  CPU s   errors on modes that both found, ours beside"
    )
    for name, theirs in errors.items():
        both = np.isfinite(theirs[:, 0] + errors["Kingpost"][:, 0])
        pairs = [
            [100 * _rms(each[both, part]) for each in (theirs, errors["Kingpost"])]
            for part in (0, 1)
        ]
        print(
            f"{name:17} {np.isfinite(theirs[:, 0]).sum() / seeds:5.1f} "
            f"{sum(each[1] for each in judged[name]) / seeds:9.1f} "
            f"{np.mean([each[2] for each in results[name]]):6.2f}   "
            "frequency {:.3f}% ({:.3f}%), shape {:.2f}% ({:.2f}%)".format(*pairs[0], *pairs[1])
        )


def seasons(seed, count=240, after=12):
    """A frame's year, record by record, then a 3% loss in one storey: less than temperature's."""
    random, days = np.random.default_rng([seed, 31]), np.arange(count + after) * 365 / count
    heat = 10 - 10 * np.cos(days / 58 + random.uniform(0, 6)) + 4 * random.normal(size=len(days))
    slopes, damp = random.normal(-2e-3, 1e-3, 5), random.normal(0, 2e-3, 5)
    read, records, alarms = heat + 0.7 * random.normal(size=len(days)), [], []
    for row, (day, temperature) in enumerate(zip(days, heat, strict=True)):
        stiffness = 1 + slopes * temperature + damp * np.sin(day / 9) + 4e-3 * max(0, -temperature)
        stiffness[1] *= 0.97 if row >= count else 1
        truth = shear_frame(np.random.default_rng(seed), (0, 2, 4), rate=32.0, stiffness=stiffness)
        records.append(identify_modes(shake(truth, random)[0], truth.rate))
        onset = track(records, 86400 * days[: row + 1], read[: row + 1, None]).onset
        alarms.append(onset is not None)
    delay = np.argmax(alarms[count:]) + 1 if any(alarms[count:]) else f"more than {after}"
    print(
        f"A year of {count} records: {sum(alarms[:count])} in false alarm (target 1 a year); "
        f"a 3% loss found after {delay} records and dated {onset} (truly {count})."
    )


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--years", type=int, default=1)
    parser.add_argument("--peer", help="a Python with pyOMA-2 installed")
    options = parser.parse_args(arguments)
    if not SHARED.is_dir():
        return print("Skipped: the reference data in ../shared are absent.")
    print("Root mean square z of the errors (target 1); outliers have |z| > 4 or a shape's z² > 5.")
    print(f"{'':31}found spurious outliers freq. damping  shape sd/planned CPU s")
    for name in STRUCTURES:
        for forced in (False, True):
            calibration(name, forced, options.seeds)
    tower = identify_modes(np.loadtxt(SHARED / "frames" / "unison-tower.dat")[:, 2:7], 100)
    print("\nUNISON tower (target 0.513, 1.733, 2.905, 4.15, 5.35 Hz):", tower.frequencies.round(3))
    for seed in range(options.years):
        seasons(seed)
    if not options.peer:
        return print("pyOMA2 skipped: give --peer.")
    return against_peer(options.peer, max(2, options.seeds // 2))

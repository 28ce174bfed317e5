"""Roving setups merged: the errors on simulated structures, and the modes of a measured frame."""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np

import kingpost
from benchmarks.measure import SHARED
from benchmarks.shaking import Truth, building, road_bridge, scores, shake, shear_frame
from kingpost.vibration import identify_modes, merged

# As published with the records: Bauhaus-Universität Weimar, in pyOMA-dev/pyOMA.
FRAME = (1.228, 1.436, 2.100, 4.018, 4.770, 6.682, 7.616, 9.665, 12.166, 12.598, 13.854)


def round_tower(random):
    """Four levels that sway alike in x and y, so that every mode has a twin."""
    frame = shear_frame(random, (1, 2, 3, 4), rate=32.0)
    shapes = np.kron(frame.shapes[:2], np.eye(2))
    loads = np.eye(4) + 0.2 * random.normal(size=(4, 4))
    return Truth(frame.frequencies[:2].repeat(2), np.full(4, 0.015), shapes, loads, 32, 600, False)


# Name: the structure, its references, and the roving sensors of each setup.
CAMPAIGNS = {
    "frame, 1 reference": (partial(shear_frame, rate=40.0), [0], [[1, 2], [3], [4]]),
    "frame, 2 references": (partial(shear_frame, rate=40.0), [0, 4], [[1], [2], [3]]),
    "building": (building, [12, 13, 14, 15], [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
    "road bridge": (road_bridge, [0, 5, 6], [[1, 2], [3, 4], [7, 8]]),
    "round tower": (round_tower, [6, 7], [[0, 1], [2, 3], [4, 5]]),
}


def rove(truth, random, references, roving):
    """Each setup's modes among all sensors."""
    setups = []
    for sensors in roving:
        held = np.isin(np.arange(truth.shapes.shape[1]), [*references, *sensors])
        responses, _ = shake(replace(truth, shapes=truth.shapes[:, held]), random)
        setups.append(identify_modes(responses, truth.rate).placed(held))
    return setups


def _tower_scores(modes, truth):
    """As `scores`, for twins: either of the two, turned, is a true shape."""
    index = np.array([abs(truth.frequencies - each).argmin() for each in modes.frequencies])
    planes = [np.linalg.qr(truth.shapes[i : i + 2].T)[0] for i in index]
    nearest = [plane @ plane.T @ shape for plane, shape in zip(planes, modes.shapes, strict=True)]
    frequencies, damping = truth.frequencies[index], truth.damping[index]
    turned = replace(truth, frequencies=frequencies, damping=damping, shapes=np.array(nearest))
    return scores(modes, turned)


def simulated(name, seeds):
    structure, references, roving = CAMPAIGNS[name]
    rows, partly, inside = [], 0, 0
    for seed in range(seeds):
        random = np.random.default_rng([seed, 577])
        truth = structure(random)
        modes = merged(rove(truth, random, references, roving))
        whole = np.isfinite(modes.shapes).all(axis=1)
        judge = _tower_scores if structure is round_tower else scores
        rows.append(np.column_stack(judge(modes.select(np.flatnonzero(whole)), truth)))
        partly += np.sum(~whole)
        inside += np.sum(truth.frequencies < 0.4 * truth.rate)
    index, frequency, _, shape = np.vstack(rows).T
    true = index >= 0
    print(
        f"{name:20} {inside:7} {true.sum():5} {partly:7} {np.sum(~true):8} "
        f"{np.sqrt(np.mean(frequency[true] ** 2)):6.2f} {np.sqrt(shape[true].mean()):6.2f}",
        flush=True,
    )


def measured():
    files = sorted((SHARED / "damage" / "roving").glob("setup-*"))
    print("\nThe measured frame   of 11 others whole  largest departure  seconds")
    for name, source in [*((file.name, file) for file in files), ("merged", files)]:
        started = time.perf_counter()
        table = kingpost.modes(source, rate=256)
        departures = abs(table["frequency"].to_numpy()[:, None] / FRAME - 1)
        found = departures.min(axis=0) < 0.01
        whole = table.filter(regex="laser|ref").notna().all(axis=1).sum()
        print(
            f"{name:20} {found.sum():5} {len(table) - found.sum():6} {whole:5} "
            f"{departures.min(axis=0)[found].max():18.2%} {time.perf_counter() - started:8.2f}"
        )


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args(arguments).seeds
    print(
        "Modes in the band; those merged whole, in part or falsely; root mean square z (target 1)."
    )
    print(f"{'':20} in band whole in part spurious  freq.  shape")
    for name in CAMPAIGNS:
        simulated(name, seeds)
    if not SHARED.is_dir():
        return print("The measured frame is skipped: the reference data in ../shared are absent.")
    return measured()

"""One simulated field study from a seed: its drawings, its tables of modes and its truth."""

import json

import numpy as np
import tomli_w
from scipy.optimize import linear_sum_assignment

from benchmarks.field_changes import kind_in_turn
from benchmarks.field_records import (
    FEWEST_ROWS,
    at_sensors,
    channels,
    draw_climate,
    draw_quality,
    record,
    sensor_matrix,
)
from benchmarks.field_structures import STRUCTURES, write_model
from benchmarks.field_truth import MODES_SOLVED, NO_CHANGE, as_built, as_drawn, solve

SMALLEST_LOSS = 0.05
DRAWINGS_OFF, P_DRAWINGS_HIGH, MODES_COMPARED = (0.03, 0.1), 0.75, 4
MODES_MEASURED, BASELINE_RECORDS, LATER_RECORDS = (4, 10), (1, 12), (1, 5)
P_TEMPERATURES = 0.75
# Some studies track modes from the baseline, and lose those that leave their window.
P_FAR_MODES_LOST, TRACKING_WINDOW = 0.3, (0.03, 0.08)

MOST_BOWING = 0.3  # beyond this, a mode is a member's own
LEAST_SEEN = 0.1  # the largest reading of a mode that is found, over its largest motion
SAME_MODE = 0.4  # the least MAC, at all nodes, of one mode in the two states
# A structure that has lost more of its first frequency is nearly a mechanism, and is drawn anew.
LEAST_FREQUENCY_LEFT = 0.5
SOFT_MEMBER = 0.6  # with less stiffness than this, a member's own two modes may enter the band


def measurable(modes, sensors):
    largest = np.linalg.norm(modes.shapes, axis=2).max(axis=1)
    seen = abs(at_sensors(modes.shapes, sensors)).max(axis=1) > LEAST_SEEN * largest
    return np.flatnonzero(seen & (modes.bowing < MOST_BOWING))


def first_frequency(modes):
    return modes.frequencies[modes.bowing < MOST_BOWING][0]


def changed_state(built, sound, kind, rng):
    while True:
        change = kind(built.drawn, rng)
        if change == NO_CHANGE:
            return change, sound
        soft = sum(0 < change.weakest_part(name) < SOFT_MEMBER for name in built.drawn.members)
        modes = solve(built, change, MODES_SOLVED + 2 * soft)
        if first_frequency(modes) >= LEAST_FREQUENCY_LEFT * first_frequency(sound):
            return change, modes


def partners(sound, before, later, candidates):
    """For each later mode that is one of the baseline's, which that is."""

    def unit(modes, chosen):
        shapes = modes.shapes[chosen].reshape(len(chosen), -1)
        return shapes / np.linalg.norm(shapes, axis=1, keepdims=True)

    mac = (unit(sound, before) @ unit(later, candidates).T) ** 2
    pairs = zip(*linear_sum_assignment(mac, maximize=True), strict=True)
    return {candidates[new]: before[old] for old, new in pairs if mac[old, new] >= SAME_MODE}


def later_modes(rng, sound, before, later, sensors):
    """The modes measured later, their partners, and how many were lost for having moved far."""
    candidates = measurable(later, sensors)
    partner = partners(sound, before, later, candidates)
    top = sound.frequencies[before].max()
    after = [mode for mode in candidates if mode in partner or later.frequencies[mode] < top]
    after = after[: MODES_MEASURED[1]]
    if rng.random() < P_FAR_MODES_LOST:
        window = rng.uniform(*TRACKING_WINDOW)
        near = [
            mode
            for mode in after
            if mode in partner
            and abs(later.frequencies[mode] / sound.frequencies[partner[mode]] - 1) < window
        ]
        if len(near) >= FEWEST_ROWS:
            return np.array(near), partner, len(after) - len(near)
    return np.array(after), partner, 0


def drawings_error(rng, drawn, sound):
    """How far off the drawings' lowest frequencies are, and the factor on the truth's for that."""
    error = rng.uniform(*DRAWINGS_OFF) * (1 if rng.random() < P_DRAWINGS_HIGH else -1)
    expected = solve(as_drawn(drawn), count=MODES_COMPARED).frequencies
    return error, np.mean(expected / sound.frequencies[:MODES_COMPARED]) / (1 + error)


def write_case(seed, folder):
    """Write study.toml with its files and, last so that it marks a whole case, truth.json."""
    rng = np.random.default_rng(seed)
    turn, which = divmod(seed, len(STRUCTURES))
    structure, kind = list(STRUCTURES)[which], kind_in_turn(turn)
    drawn = STRUCTURES[structure](rng)
    built = as_built(drawn, rng)
    sound = solve(built)
    change, later = changed_state(built, sound, kind, rng)
    error, factor = drawings_error(rng, drawn, sound)
    sound, later = sound.scaled(factor), later.scaled(factor)

    sensors, climate = sensor_matrix(drawn, rng), draw_climate(drawn, rng)
    quality = draw_quality(rng, len(later.frequencies))
    with_temperatures = bool(rng.random() < P_TEMPERATURES)
    before = measurable(sound, sensors)[: rng.integers(*MODES_MEASURED, endpoint=True)]
    after, partner, lost = later_modes(rng, sound, before, later, sensors)

    def write_records(name, modes, chosen, labels, counts):
        season, entries, found = climate.season(rng), [], set()
        for number in range(1, rng.integers(*counts, endpoint=True) + 1):
            moduli, temperature = climate.weather(rng, season)
            frequencies, shapes = modes.with_moduli(moduli)
            readings = at_sensors(shapes[chosen], sensors)
            table, kept = record(
                rng, quality, frequencies[chosen], readings, labels, channels(drawn)
            )
            entries.append({"file": f"{name}-{number:02}.csv"})
            table.to_csv(folder / entries[-1]["file"], index=False, float_format="%.6g")
            if with_temperatures:
                entries[-1]["temperature"] = round(temperature, 1)
            found.update(chosen[kept])
        return entries, found

    folder.mkdir(parents=True, exist_ok=True)
    labels = np.array([partner.get(mode, mode) for mode in after])
    baseline, found_before = write_records("before", sound, before, before, BASELINE_RECORDS)
    data, found_after = write_records("after", later, after, labels, LATER_RECORDS)
    study = {
        "model": write_model(drawn, folder).name,
        "baseline": baseline,
        "data": data,
        "sensors": dict(zip(channels(drawn), drawn.sensors, strict=True)),
    }
    heading = "# Simulated data: no real structure was measured.\n"
    (folder / "study.toml").write_text(heading + tomli_w.dumps(study), "utf-8")

    weather = climate.scatter(rng, sound, with_temperatures)
    in_both = [
        {
            "before": sound.frequencies[old],
            "shift": later.frequencies[new] / sound.frequencies[old] - 1,
            "scatter": np.hypot(quality.frequency_scatter[old], weather[old]),
        }
        for new, old in partner.items()
        if new in found_after and old in found_before
    ]
    truth = {
        "simulated": True,
        "seed": seed,
        "structure": structure,
        "kind": kind.__name__,
        "damaged": [
            name for name in drawn.members if change.weakest_part(name) < 1 - SMALLEST_LOSS
        ],
        "shift_in_scatters": max((abs(m["shift"]) / m["scatter"] for m in in_both), default=0.0),
        "modes_in_both": in_both,
        "modes_before": len(found_before),
        "modes_after": len(found_after),
        "far_modes_lost": lost,
        "drawings_error": error,
        "temperatures": with_temperatures,
        "errors_stated": quality.stated_over_true is not None,
        "cracks": {name: crack._asdict() for name, crack in change.cracks.items()},
        "mass_left": change.mass,
        "added_mass": change.added_mass,
        "stiffness": {name: change.equivalent_stiffness(name) for name in drawn.members},
    }
    (folder / "truth.json").write_text(json.dumps(truth, indent=1), "utf-8")

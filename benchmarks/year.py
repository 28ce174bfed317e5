"""A simulated year of a truss, watched: no alarm until a chord loses 20%, then its name in a day.

Sun warms the top and the front, each member answers to heat in its own way, and the bearings
stiffen in the cold. The monitor is given the drawings and three thermometers. By default each
vibration file is a table of modes, with errors drawn from the covariance that a 10-minute ambient
record would give; with --input it is a whole record, which the monitor identifies itself.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from scipy.signal import lfilter

import kingpost
from kingpost import vibration
from kingpost.examples import truss
from kingpost.structure import load_patterns, sensor_rows, solve_modes, with_flexible_supports

SENSORS = {f"{side}{at}".lower(): f"B{side}{at}.z" for side in "FR" for at in (2, 3, 4, 6, 8)}
SHAKER, RATE = ["TF3.z"], 256


def weather(random, days):
    clock = np.arange(24 * days + 6)
    spells, clouds = (lfilter([0.14], [1, -0.99], random.normal(size=len(clock))) for _ in range(2))
    air = 11 + 11 * np.sin(2 * np.pi * clock / 8766) + 4 * np.sin(np.pi * (clock - 9) / 12)
    sun = np.sin(np.pi * (clock - 6) / 12).clip(0) * (1 + 0.5 * clouds).clip(0)
    times = pd.date_range("2023-04-01", periods=len(clock), freq="h", name="time")
    air = air + 3 * spells
    heat = {"deck": air, "top": air + 9 * sun, "front": air + 4 * sun}
    return pd.DataFrame(heat, times).add_suffix(" (degC)")


def heated(drawn, random):
    """The real structure, and its factors as a function of the thermometers."""
    real = with_flexible_supports(
        drawn, 20 * np.median(drawn.sections["E"] * drawn.sections["A"] / drawn.lengths)
    )
    built, (_, across, up) = (
        truss.as_built(real, random),
        real.coordinates[real.end_nodes].mean(1).T,
    )
    slopes = random.uniform(0.5e-3, 2e-3, len(real.members))
    grips = random.uniform(0.01, 0.04, len(real.members))

    def factors(deck, top, front):
        own = deck + (top - deck) * up / up.max() + (front - deck) * (1 - across / across.max())
        bearings = np.exp(grips * (10 - deck)) * (1 + 1 / (1 + np.exp(deck / 1.5)))
        members = np.where(real.is_spring, bearings, 1 - slopes * (own - 10))
        return replace(built, members=built.members * members)

    return real, factors


def table_of_modes(real, factors, random):
    modes = solve_modes(real, factors)
    shapes = sensor_rows(real, SENSORS.values()) @ modes.shapes
    loads = load_patterns(real, truss.ambient_loads(real)).rows @ modes.shapes
    exact = vibration.expected_modes(modes.frequencies, 0.015, shapes.T, loads.T, RATE, 600)
    errors = random.multivariate_normal(0 * exact.values.ravel(), exact.covariance, method="eigh")
    values = exact.values + errors.reshape(exact.values.shape)
    found = replace(exact, frequencies=values[:, 0], shapes=values[:, 1:])
    return vibration.to_table(found, list(SENSORS)).to_csv(index=False)


def vibration_file(kind, real, factors, random):
    if kind == "tables":
        return table_of_modes(real, factors, random)
    options = {"seconds": 30, "shaker": SHAKER} if kind == "shaker" else {"seconds": 300}
    return truss.as_logged(truss.vibrate(real, factors, SENSORS, random, rate=RATE, **options))


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", choices=["tables", "shaker", "ambient"], default="tables")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--hours", type=int, default=7, help="between vibration files")
    parser.add_argument("--update-days", type=int, default=10, help="before the damage")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the site in")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        _run(options.keep or Path(scratch), options)


def _run(folder, options):
    random, drawn = np.random.default_rng(options.seed), truss.write_model(folder, truss.LABORATORY)
    (real, factors), heat = heated(drawn, random), weather(random, options.days + 1)
    chords = [
        name
        for name, group in zip(drawn.members, drawn.groups, strict=True)
        if group == "top_chord"
    ]
    member, loss_time = str(random.choice(chords)), heat.index[24 * options.days]
    study = {"model": "model.toml", "sensors": SENSORS}
    study |= {"loads": {"force": SHAKER}} if options.input == "shaker" else {}
    (folder / "study.toml").write_text(tomli_w.dumps(study))
    site = folder / "site.toml"
    site.write_text('folders = "logger"\nvibration = "vibration"\nstudy = "study.toml"\n')
    for name in ("logger", "vibration"):
        (folder / name).mkdir()
    (heat + random.normal(0, 0.2, heat.shape)).round(2).to_csv(folder / "logger" / "heat.csv")
    _print_sizes(real, factors, heat, member)

    started, updated, early, updates = time.process_time(), heat.index[0], set(), 0
    moments = heat.index[1 : -5 : options.hours]
    for moment, following in zip(moments, [*moments[1:], heat.index[-1]], strict=True):
        lost = {member: 0.8} if moment >= loss_time else {}
        state = truss.weakened(real, factors(*heat.loc[moment]), lost)
        path = folder / "vibration" / f"truss-{moment:%Y-%m-%dT%H%M}.csv"
        path.write_text(vibration_file(options.input, real, state, random))
        if following < loss_time and (moment - updated).days < options.update_days:
            continue
        status, updated = kingpost.watch(site, once=True, now=moment), moment
        if not lost:
            early, updates = early | set(status.alarms["text"]), updates + 1
            continue
        named = status.open_alarms.query("kind == 'damage'")["subject"].tolist()
        print(f"{(moment - loss_time).total_seconds() / 3600:.0f} h after the loss:", end=" ")
        print(f"{status.modes_answer} Named: {named or 'nothing'}", flush=True)
    print(
        f"alarms in {updates} updates before the loss: {len(early)}; target 0", *early, sep="\n  "
    )
    print(f"named within a day: {named}; target ['member {member}']\n{status.damage_answer}")
    print(f"{len(moments)} files ({options.input}), {time.process_time() - started:.0f} s CPU")


def _print_sizes(real, factors, heat, member):
    def lowest(state):
        return np.log(solve_modes(real, state).frequencies[:8])

    year = np.ptp([lowest(factors(*row)) for row in heat.to_numpy()[::97]], axis=0)
    mild = factors(10, 10, 10)
    damage = lowest(mild) - lowest(truss.weakened(real, mild, {member: 0.8}))
    print(f"the first 8 frequencies move with temperature by {(100 * year).round(2)} %")
    print(f"and with a 20% loss of member {member} by {(100 * damage).round(2)} %", flush=True)

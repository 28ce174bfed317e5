"""The damage search on simulated field studies, whose truth is a finer OpenSees model.

A mast, a truss bridge and a building frame take turns. Writing cases needs the `opensees` extra.
A case already in `--folder` is scored as it is, so empty the folder after changing the simulation.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import kingpost
from benchmarks.field_cases import write_case
from kingpost.parallel import pool

CONFIDENT, CLEAR_SHIFT = 0.9, 5.0  # a probability; a number of scatters
CLEARING = "No damage was found"
BINS = (0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
RESAMPLES = 1000
FROM_TRUTH = ("seed", "structure", "kind", "shift_in_scatters", "far_modes_lost", "temperatures")


class Claim(NamedTuple):
    """A stated probability of damage, and whether the damage was there."""

    seed: int
    about: str
    stated: float
    true: bool


def case_folder(folder, seed):
    return folder / f"{seed:04}"


def ensure_case(folder, seed):
    if not (case_folder(folder, seed) / "truth.json").exists():
        write_case(seed, case_folder(folder, seed))


def run_case(folder, seed):
    """A row of results, and every probability that was stated."""
    case = case_folder(folder, seed)
    truth = json.loads((case / "truth.json").read_text("utf-8"))
    row = {key: truth[key] for key in FROM_TRUTH} | {"damaged": len(truth["damaged"])}
    identify, started = kingpost.identify, time.perf_counter()
    try:
        found = identify(case / "study.toml")
    except Exception as error:
        return row | {"failure": f"{type(error).__name__}: {error}"}, []
    row |= {"failure": "", "seconds": time.perf_counter() - started}
    results, claims = judged(found, truth)
    return row | results, claims


def judged(found, truth):
    seed, damaged = truth["seed"], set(truth["damaged"])
    members, inspection = found.members.set_index("member"), found.tables["inspection.csv"]
    places = [
        Claim(seed, "places", probability, not damaged.isdisjoint(names.split(" or ")))
        for names, probability in zip(inspection["members"], inspection["probability"], strict=True)
    ]
    # A loss common to all is one claim made of every member, and would drown all the others.
    about = "members in a common loss" if truth["kind"] == "common" else "members"
    claims = [Claim(seed, about, p, name in damaged) for name, p in members.p_damaged.items()]
    claims += [*places, Claim(seed, "p_any_damage", found.p_any_damage, bool(damaged))]
    is_damaged = members.index.isin(damaged)
    sound, weak = members[~is_damaged], members[is_damaged]
    left = pd.Series(truth["stiffness"])[weak.index]
    results = {
        "fits": bool(found.fits),
        "cleared": CLEARING in found.answer,
        "p_any_damage": found.p_any_damage,
        "p_changed": found.p_changed,
        "wrongly_blamed": " ".join(sound.index[sound["p_damaged"] >= CONFIDENT]),
        "first_place": inspection["members"].iloc[0] if places else "",
        "first_place_right": bool(places) and places[0].true,
        "damaged_found": (weak["p_damaged"] >= CONFIDENT).sum(),
        "damaged_covered": left.between(weak["lower"], weak["upper"]).sum(),
        "damaged_cleared": (weak["status"] == "no damage found").sum(),
        "answer": found.answer,
    }
    return results, claims


def reliability(claims, seeds):
    """The error resamples whole cases, since one case's claims are right or wrong together."""
    draws = np.random.default_rng(0).multinomial(
        len(seeds), np.full(len(seeds), 1 / len(seeds)), RESAMPLES
    )
    claims = claims[claims["stated"] >= BINS[0]]
    rows = {}
    for at, inside in claims.groupby(np.digitize(claims["stated"], BINS[:-1])):
        by_case = inside.groupby("seed")["true"].agg(["sum", "size"]).reindex(seeds, fill_value=0)
        true, count = (draws @ by_case.to_numpy(float)).T
        rows[f"{BINS[at - 1]:g} to {BINS[at]:g}"] = {
            "count": len(inside),
            "cases": inside["seed"].nunique(),
            "mean stated": inside["stated"].mean(),
            "share true": inside["true"].mean(),
            "standard error": np.std(true[count > 0] / count[count > 0]),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def share(chosen):
    return f"{chosen.sum()} of {len(chosen)} ({chosen.mean():.1%})" if len(chosen) else "no cases"


def print_cases(words, cases, chosen):
    print(f"{words}: {share(chosen)}")
    for case in cases[chosen].itertuples():
        print(f"  seed {case.seed}: {case.structure}, {case.kind} {case.failure}".rstrip())


def summarise(cases, claims):
    print(f"{len(cases)} simulated cases, {(cases['damaged'] == 0).sum()} of them sound")
    print_cases("failures, left out of all below", cases, cases["failure"] != "")
    cases = cases[cases["failure"] == ""]
    if cases.empty:
        return
    cases = cases.astype(dict.fromkeys(("fits", "cleared", "first_place_right"), bool))
    blamed = cases["wrongly_blamed"] != ""
    print_cases("cases with a sound member at 0.9 or more (target: 2%)", cases, blamed)
    moved = cases[cases["shift_in_scatters"] >= CLEAR_SHIFT]
    words = "cleared though a frequency moved by five scatters (target: none)"
    print_cases(words, moved, moved["cleared"])
    print_cases("cases where no model fits", cases, ~cases["fits"])

    for about in "members", "members in a common loss", "places", "p_any_damage":
        table = reliability(claims[claims["about"] == about], cases["seed"])
        print(f"\nreliability of {about} (target: within 0.1)")
        print(table.to_string(float_format="{:.2f}".format) if len(table) else "none stated")

    damaged = cases[(cases["damaged"] > 0) & (cases["kind"] != "common")]
    print(f"\nfirst place holds a damaged member: {share(damaged['first_place_right'])}")
    for key in "structure", "kind":
        for name, right in damaged.groupby(key)["first_place_right"]:
            print(f"  {name}: {share(right)}")
    print("p_changed on sound cases:")
    for kind, changed in cases[cases["damaged"] == 0].groupby("kind")["p_changed"]:
        likely, confident = share(changed > 0.5), share(changed >= CONFIDENT)
        print(f"  {kind}: mean {changed.mean():.2f}; above 0.5 {likely}; at 0.9 {confident}")
    print(
        f"seconds a case: median {cases['seconds'].median():.1f}, worst {cases.seconds.max():.1f}"
    )


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=180)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the cases here, and reuse those in it")
    parser.add_argument("--write-only", action="store_true", help="write the cases, and stop")
    parser.add_argument("--save", help="a CSV file with a row for each case")
    options = parser.parse_args(arguments)
    if options.write_only and not options.folder:
        parser.error("--write-only needs --folder")
    seeds = range(options.first_seed, options.first_seed + options.cases)
    with tempfile.TemporaryDirectory() as temporary, pool(options.workers) as run:
        folder = options.folder or Path(temporary)
        list(run(partial(ensure_case, folder), seeds))
        if options.write_only:
            return
        results = list(run(partial(run_case, folder), seeds))
    cases = pd.DataFrame([row for row, _ in results])
    if options.save:
        cases.to_csv(options.save, index=False)
    claims = [claim for _, stated in results for claim in stated]
    summarise(cases, pd.DataFrame(claims, columns=Claim._fields))

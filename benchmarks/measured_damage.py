"""The damage search on measured structures whose true change is known, at its defaults.

`--rearranged` also draws other baselines and later records from the mast's, down to one of each.
"""

import argparse
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

import kingpost
from benchmarks import measure
from benchmarks.measure import SHARED

FOLDER = SHARED / "damage"
BAY = 0.4  # metres between the mast's levels
LOW_THREE, HIGH_THREE = (
    [f"d{face}{level}" for face in ("AB", "BC", "CA")] for level in ("050", "470")
)
REMOVED = {
    "low-one": ["dAB050"],
    "middle-one": ["dAB350"],
    "low-three": LOW_THREE,
    "high-three": HIGH_THREE,
    "low-three-composite": LOW_THREE,
    "high-three-composite": HIGH_THREE,
    "simulated-low-three": LOW_THREE,
    "sound-summer": [],
    "sound-frozen": [],
}


def judged(found, removed):
    """A mast study's figures. A member's name ends in its height, in centimetres."""
    chances = found.members.set_index("member")["p_damaged"]
    place, leader = found.places[0] if found.places else None, chances.idxmax()
    return {
        "fits": found.fits,
        "p_changed": found.p_changed,
        "p_any_damage": found.p_any_damage,
        "p_place": place.probability if place else 0.0,
        "place_holds_it": bool(place and set(place.members) & set(removed)),
        "leader": leader,
        "bays_off": abs(int(leader[-3:]) - int(removed[0][-3:])) / 100 / BAY if removed else np.nan,
        "p_removed": chances[removed].min(),
        "worst_sound": chances.drop(removed).max(),
        "called_removed": bool(place and place.is_removed),
    }


def write_simulated_records(folder):
    """The mast's own response to random loads, sound and with the three low braces cut."""
    for name in "model.toml", "nodes.csv", "members.csv", "simulated-records.toml":
        shutil.copyfile(FOLDER / "mast" / name, folder / name)
    study, cut = folder / "simulated-records.toml", dict.fromkeys(LOW_THREE, 0.01)
    for seed, name, stiffness in (1, "before", {}), (2, "after", cut):
        kingpost.simulate(
            study,
            seconds=600,
            rate=100,
            noise=0.1,
            seed=seed,
            stiffness=stiffness,
            out=folder / name,
        )
    return study


def mast(folder):
    studies = {FOLDER / f"mast/{name}.toml": removed for name, removed in REMOVED.items()}
    rows = {}
    for study, removed in (studies | {write_simulated_records(folder): LOW_THREE}).items():
        cost = measure.kingpost("identify", study, "--out", folder / "out")
        rows[study.stem] = judged(kingpost.identify(study), removed) | {"process": str(cost)}
    return pd.DataFrame.from_dict(rows, orient="index")


def rearranged(random):
    """Baselines of 1 to 13 records and 1 to 3 later ones, a third without temperatures."""
    index = pd.read_csv(FOLDER / "mast/index.csv")
    sensors = tomllib.loads((FOLDER / "mast/low-one.toml").read_text("utf-8"))["sensors"]
    sound = index[(index["state"] == "sound") & (index["temperature"] > -5)]
    # The mast was repaired after the first damage, and its torsion changed with that.
    early, late, rows = sound.iloc[:5], sound.iloc[5:], []
    for state in "sound", "low-one", "middle-one", "low-three", "high-three":
        for turn in range(30 if state == "sound" else 10):
            pool = early if state == "low-three" else late
            later = pool if state == "sound" else index[index["state"] == state]
            later = later.sample(1 + turn % 3, random_state=random)
            pool = pool.drop(later.index, errors="ignore")
            before = pool.sample(min(len(pool), (13, 6, 3, 13, 1)[turn % 5]), random_state=random)
            columns = ["file", "temperature"] if turn // 2 % 3 else ["file"]
            baseline, data = (
                each.assign(file=[FOLDER / "mast" / name for name in each["file"]])[
                    columns
                ].to_dict("records")
                for each in (before, later)
            )
            found = kingpost.identify(
                model=FOLDER / "mast/model.toml", sensors=sensors, baseline=baseline, data=data
            )
            cleared = "No damage was found" in found.answer
            rows.append(
                {"state": state, "cleared": cleared} | judged(found, REMOVED.get(state, []))
            )
    table = pd.DataFrame(rows)
    flags = {
        "studies": True,
        "fit": table["fits"],
        "cleared": table["cleared"],
        "damage above 0.5": table["p_any_damage"] > 0.5,
        "damage at 0.9": table["p_any_damage"] >= 0.9,
        "place holds it": table["place_holds_it"],
        "sound member at 0.9": table["worst_sound"] >= 0.9,
    }
    return pd.DataFrame(flags).groupby(table["state"]).sum()


def beam():
    """For each damaged state: the diagnosis, and the members in its zone."""
    truth = pd.read_csv(FOLDER / "beam/truth.csv", index_col="member")
    for state, stiffness in truth.items():
        yield (
            state,
            kingpost.identify(FOLDER / f"beam/{state}.toml"),
            list(truth.index[stiffness < 1]),
        )


def moved_masses():
    for study in sorted(FOLDER.glob("moved-masses/p*.toml")):
        yield study.stem, kingpost.identify(study)


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rearranged", action="store_true")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        print(mast(Path(folder)).round(2).to_string())
    for state, found, zone in beam():
        chances = found.members.set_index("member")["p_damaged"].round(2)
        print(f"beam, {state}: {chances[zone].to_dict()}; outside {chances.drop(zone).max()}")
    for name, found in moved_masses():
        chances = f"changed {found.p_changed:.2f}, damaged {found.p_any_damage:.2f}"
        print(f"moved masses, {name}: {chances}, fits {found.fits}")
    print("four storeys:", kingpost.identify(FOLDER / "four-storey/study.toml").answer)
    if options.rearranged:
        print(rearranged(np.random.default_rng(1)).to_string())

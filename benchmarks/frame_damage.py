"""The damage search on frames with measured or published modes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kingpost
from benchmarks import frames
from benchmarks.measure import SHARED
from kingpost.examples.truss import as_built, vibrate, weakened
from kingpost.structure import read_model

# Two accelerometers each way on every floor, at the middle of each side.
IASC_SENSORS = {
    f"{axis}{floor}_{place}": f"N{floor}-{place}.{axis}"
    for floor in range(1, 5)
    for axis, place in (("x", "10"), ("x", "12"), ("y", "01"), ("y", "21"))
}


def los_alamos(folder):
    """For each later state: its number, the storey that lost stiffness, and the diagnosis."""
    model = frames.write_model(frames.los_alamos(), folder)
    states = pd.read_csv(SHARED / "frames/los-alamos.csv", index_col="state")
    tables = {
        state: pd.DataFrame(
            {"mode": [2, 3, 4], "frequency": row[["f2_hz", "f3_hz", "f4_hz"]].array}
        )
        for state, row in states.iterrows()
    }
    for state, row in states.iloc[1:].iterrows():
        weak = [f"storey {number}" for number in (1, 2, 3) if row[f"k{number}_ratio"] < 1]
        yield state, weak, kingpost.identify(model=model, baseline=tables[1], data=tables[state])


def iasc_asce(folder, missing, seed=0, **keys):
    """Search simulated ambient records of the frame with some braces gone."""
    model, random = frames.write_model(frames.iasc_asce(), folder), np.random.default_rng(seed)
    structure = read_model(model)
    built = as_built(structure, random)
    wind = [[f"N{floor}-{place}"] for floor in range(1, 5) for place in ("10.x", "11.x", "01.y")]
    baseline, data = (
        vibrate(structure, factors, IASC_SENSORS, random, rate=250, seconds=200, ambient=wind)
        for factors in (built, weakened(structure, built, dict.fromkeys(missing, 0)))
    )
    return kingpost.identify(
        model=model, baseline=baseline, data=data, sensors=IASC_SENSORS, **keys
    )


def brace_patterns():
    braces = [row["member"] for row in frames.iasc_asce()["members"] if row["section"] == "brace"]
    first, third = ([name for name in braces if name[6] == storey] for storey in "13")
    return {
        "none": [],
        "one brace of storey 1": first[:1],
        "one each of storeys 1 and 3": [first[0], third[3]],
        "all of storey 1": first,
        "all of storeys 1 and 3": first + third,
    }


def main(arguments):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for state, weak, found in los_alamos(folder / "los-alamos"):
            chances = found.members["p_damaged"].round(2).tolist()
            print(f"Los Alamos {state}, truth {weak}: {chances}\n  {found.answer}")
        model = frames.write_model(frames.dtu(), folder / "dtu")
        sensors = {f"floor{number}": f"floor{number}.x" for number in range(1, 6)}
        found = kingpost.identify(
            model=model, data=SHARED / "frames/dtu-modes.csv", sensors=sensors
        )
        pairs = found.tables["pairs.csv"]
        worst = (pairs["model_frequency"] / pairs["frequency"] - 1).abs().max()
        print(f"DTU: fitted within {worst:.2%} (target 1%)\n  {found.answer}")
        for words, missing in ({} if "--measured" in arguments else brace_patterns()).items():
            found = iasc_asce(folder / "iasc", missing)
            table = found.members.set_index("member")
            listed = table["p_group"][missing].ge(0.9).sum()
            named = table["p_damaged"][missing].ge(0.9).sum()
            wrong = table["p_damaged"].drop(missing).ge(0.9).sum()
            print(f"IASC-ASCE, {words} missing: {named} named, {listed} in groups, {wrong} wrong")
            print(f"  {found.answer}", flush=True)

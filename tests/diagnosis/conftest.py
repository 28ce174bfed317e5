from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from kingpost.examples import truss
from kingpost.structure import Factors, Structure, sensor_rows, solve_modes

SENSORS = {f"{side}{at}": f"B{side}{at}.z" for side in "FR" for at in (1, 2, 3, 4)}


@dataclass(frozen=True)
class Rig:
    """A five-bay truss whose members differ from its drawings."""

    keys: dict
    structure: Structure
    built: Factors

    def table(
        self, damage=None, *, seed=0, overall=1.0, factors=None, structure=None, sensors=None
    ):
        """Its lowest modes, with errors of the size that the table states."""
        structure, sensors = structure or self.structure, sensors or self.keys["sensors"]
        factors = truss.weakened(structure, factors or self.built, damage or {}, overall)
        modes, random = solve_modes(structure, factors, 8), np.random.default_rng(seed)
        shapes = (sensor_rows(structure, sensors.values()) @ modes.shapes).T
        spread = 0.002 * np.sqrt(np.mean(shapes**2, axis=0)) * np.ones_like(shapes)
        table = pd.DataFrame(random.normal(shapes, spread), columns=list(sensors))
        table[[f"{name}_sd" for name in sensors]] = spread
        frequencies = modes.frequencies * random.normal(1, 2e-4, 8)
        return table.assign(
            mode=range(1, 9), frequency=frequencies, frequency_sd=2e-4 * frequencies
        )

    def study(self, damage=None, **keys):
        records = {"baseline": self.table(), "data": self.table(damage, seed=1, overall=1.02)}
        return self.keys | records | keys


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    structure = truss.write_model(folder, replace(truss.LABORATORY, bays=5, panel=0.6))
    built = truss.as_built(structure, np.random.default_rng(1))
    return Rig({"model": folder / "model.toml", "sensors": SENSORS}, structure, built)

"""What every route of `identify` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

SMALLEST_LOSS = 0.05
"""A member counts as damaged once it has lost more than this share of its stiffness."""


@dataclass(frozen=True)
class Diagnosis:
    """The tables of `members.csv` and `classes.csv`, and the draws behind them.

    `stiffness` has a column a suspect and `parameters` one for each other unknown; their rows are
    equally weighted draws, averaged over classes. `details` is for the route's own report.
    """

    answer: str
    members: pd.DataFrame
    classes: pd.DataFrame
    stiffness: pd.DataFrame
    parameters: pd.DataFrame
    p_any_damage: float
    fits: bool
    likelihood_calls: int
    details: Any = field(default=None, repr=False)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """Further tables to write, by file name."""


def summarise(stiffness: pd.DataFrame) -> pd.DataFrame:
    """The table of `members.csv`, from equally weighted draws."""
    draws = stiffness.to_numpy(float)
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
    return pd.DataFrame(
        {
            "member": stiffness.columns,
            "stiffness": draws.mean(axis=0),
            "sd": draws.std(axis=0),
            "lower": lower,
            "upper": upper,
            "p_damaged": (draws < 1 - SMALLEST_LOSS).mean(axis=0),
        }
    )

"""Stresses after damage, in words and as a table."""

import numpy as np
import pandas as pd

from kingpost.report.page import Table


def percent(probability: float) -> str:
    """Never 0% or 100%, which no model can know."""
    if np.isnan(probability):
        return "not known"
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )


def stress_summary(stresses: pd.DataFrame) -> tuple[str, Table]:
    """A sentence and a table of the members nearest their limits, from `prognosis.prognose`."""
    ranked = stresses.assign(size=stresses["stress"].abs())
    ranked = ranked.sort_values(["p_limit", "utilisation", "size"], ascending=False)
    top = ranked.iloc[0]
    sentence = (
        f"Under the load case '{top['case']}', member {top['member']} carries"
        f" {top['stress']:.3g} MPa ({top['lower']:.3g} to {top['upper']:.3g})"
    )
    if pd.isna(top["limit"]):
        sentence += "; the model states no limit."
    else:
        sentence += (
            f", and its chance of passing {top['limit']:.3g} MPa is {percent(top['p_limit'])}."
        )
    shown = ranked[["member", "case", "stress", "lower", "upper", "limit"]].assign(
        chance=ranked["p_limit"].map(percent, na_action="ignore")
    )
    names = ["Member", "Load case", "Stress (MPa)", "From", "To", "Limit (MPa)", "Chance"]
    caption = "Stresses with 90% intervals, taking lost stiffness as lost section."
    return sentence, Table(shown.set_axis(names, axis=1), caption, 10)

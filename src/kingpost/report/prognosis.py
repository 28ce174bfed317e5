"""Stresses after damage, in words and as a table."""

import pandas as pd

from kingpost.report.page import Table
from kingpost.words import spoken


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
            f", and its probability of passing {top['limit']:.3g} MPa is {spoken(top['p_limit'])}."
        )
    shown = ranked[["member", "case", "stress", "lower", "upper", "limit"]].assign(
        chance=ranked["p_limit"].map(spoken, na_action="ignore")
    )
    names = ["Member", "Load case", "Stress (MPa)", "From", "To", "Limit (MPa)", "Probability"]
    caption = "Lost stiffness is taken as lost section. The 90% intervals cover the damage alone."
    return sentence, Table(shown.set_axis(names, axis=1), caption, 10)

"""Stresses after damage, as a table."""

import pandas as pd

from kingpost.diagnosis.prognosis import gravest_first
from kingpost.report.page import Table
from kingpost.words import spoken


def stress_table(stresses: pd.DataFrame) -> Table:
    """The members nearest their limits, from `prognosis.prognose`."""
    ranked = gravest_first(stresses)
    shown = ranked[["member", "case", "stress", "lower", "upper", "limit"]].assign(
        chance=ranked["p_limit"].map(spoken, na_action="ignore")
    )
    names = ["Member", "Load case", "Stress (MPa)", "From", "To", "Limit (MPa)", "Probability"]
    caption = "Lost stiffness is taken as lost section. The 90% intervals cover the damage alone."
    return Table(shown.set_axis(names, axis=1), caption, 10)

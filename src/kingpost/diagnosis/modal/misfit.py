"""Whether a fitted model explains the records at all, and how its modes pair with theirs."""

import numpy as np
import pandas as pd

from kingpost.diagnosis.modal.pairing import assurance
from kingpost.diagnosis.modal.posterior import Belief
from kingpost.diagnosis.modal.weighting import learned_spreads
from kingpost.vibration import IdentifiedModes

# Past these, a spread is no longer the ordinary roughness of drawings and seasons.
_LIMITS = {
    "model error in frequencies": (0.06, "its frequencies stay {:.0%} off after calibration"),
    "scatter of stiffness": (0.25, "its members would have to differ from the drawings by {:.0%}"),
    "scatter of mass": (0.25, "its masses would have to differ from the drawings by {:.0%}"),
    "sensor gains": (0.25, "the sensors' gains would have to be off by {:.0%}"),
    "change of gains": (0.1, "the sensors' gains would have to have changed by {:.0%}"),
    "uneven change": (0.04, "stiffness changed all over, by about {:.0%}, not in a few members"),
    "model error in changes": (0.6, "it explains too little of the change between the records"),
    "extra noise": (8, "the modes changed by {:.0f} times their uncertainty, for no cause it has"),
}
_FACTORS = {"modulus": (1.6, "the stiffness"), "common_change": (1.2, "the baseline's stiffness")}
_LEAST_ASSURANCE = 0.9


def pairs_table(belief: Belief, records: list[IdentifiedModes]) -> pd.DataFrame:
    """Each measured mode beside its partner in the fitted model, if it has one."""
    matches, tables = belief.calibrated.comparison.match(belief.best.point), []
    states = ("baseline", "data")[-len(records) :]
    for state, modes, kept, match in zip(
        states, records, belief.calibrated.kept, matches, strict=True
    ):
        reading, partners = match.reading, match.partners
        agreement = assurance(modes.shapes[kept], reading.shapes[partners]).diagonal()
        shaped = np.isfinite(modes.shapes[kept]).sum(axis=1) > 1
        paired = {
            "model_mode": pd.array(reading.numbers[partners] + 1, "Int64"),
            "model_frequency": np.exp(reading.log_frequencies[partners]),
            "mac": np.where(shaped, agreement, np.nan),
        }
        table = pd.DataFrame({"record": state, "mode": np.arange(len(modes)) + 1})
        table = table.assign(
            frequency=modes.frequencies, frequency_sd=modes.frequency_sd, damping=modes.damping
        )
        tables.append(table.join(pd.DataFrame(paired, index=kept)))
    return pd.concat(tables, ignore_index=True)


def misfits(belief: Belief, pairs: pd.DataFrame) -> list[str]:
    """The reasons for saying that this model does not fit; none if it does."""
    reasons = []
    for state, table in pairs.groupby("record", sort=False):
        if 2 * (alone := table["model_mode"].isna().sum()) >= len(table):
            reasons.append(
                f"it has no partner for {alone} of the {len(table)} modes in the {state}"
            )
    if pairs["mac"].notna().any() and (median := pairs["mac"].median()) < _LEAST_ASSURANCE:
        reasons.append(f"its mode shapes agree poorly (median MAC {median:.2f})")
    for name, (limit, whose) in _FACTORS.items():
        factor = belief.parameters[name].median() if name in belief.parameters else 1
        if not 1 / limit < factor < limit:
            reasons.append(
                f"it needs {factor:.2f} times {whose} everywhere, as a wrong sampling rate, "
                "unit or mass would cause"
            )
    spreads = learned_spreads(belief.calibrated.comparison, belief.best.ratios)
    for name, (limit, words) in _LIMITS.items():
        if spreads.get(name, 0) > limit:
            reasons.append(words.format(spreads[name]))
    return reasons

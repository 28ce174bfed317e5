"""The sound state and today's, each from however many records the study gives."""

import numpy as np

from kingpost.diagnosis.measuring import differences, measure_all
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.tracking import baseline_at
from kingpost.parallel import Map
from kingpost.vibration import IdentifiedModes, pooled


def measure_states(
    study: Study, run: Map = map
) -> tuple[IdentifiedModes | None, IdentifiedModes, list[str]]:
    """The baseline's modes at today's temperature, today's modes, and notes on the records."""
    keys = study.keys
    before, after = measure_all(study, keys.baseline, run), measure_all(study, keys.data, run)
    current, notes = pooled([each.modes for each in after]), differences(before, after)
    notes += [f"{each.name}: {note}" for each in (*before, *after) for note in each.modes.notes][:5]
    if not before:
        return None, current, notes
    temperatures = [each.temperature for each in (*before, *after)]
    if len(before) == 1 or not any(each is not None for each in temperatures):
        return pooled([each.modes for each in before]), current, notes
    if None in temperatures:
        remedy = "Give every record a temperature, or none"
        raise study.error("Only some records have a temperature", "baseline", remedy)
    known, today = np.split(np.array(temperatures), [len(before)])
    return baseline_at([each.modes for each in before], known, today.mean()), current, notes

"""The sound state and today's, each from however many records the study gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kingpost.diagnosis.measuring import differences, measure_all
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.tracking import baseline_at
from kingpost.parallel import Map
from kingpost.vibration import IdentifiedModes, pooled
from kingpost.vibration.pooling import pair
from kingpost.vibration.scatter import with_learned_errors

# Of stiffness: what the seasons do to steel or concrete, and the most that a degree does.
UNKNOWN_TEMPERATURE, _PER_DEGREE = 0.03, 0.002
_LEFT_BY_TEMPERATURE = 0.002
_NEAR = 3.0  # degrees outside the baseline's range
# Of one record's variance. Records of one season share errors that no number of them removes.
_SHARED_SCATTER = 0.25


@dataclass(frozen=True)
class State:
    """Pooled modes, and in how many of the `records` each was `seen`."""

    modes: IdentifiedModes
    seen: np.ndarray
    records: int

    @classmethod
    def of(cls, modes: IdentifiedModes, records: Sequence[IdentifiedModes] = ()) -> "State":
        if len(records) < 2:
            return cls(modes, np.ones(len(modes), int), 1)
        return cls(
            modes, np.sum([pair(modes, each) >= 0 for each in records], axis=0), len(records)
        )

    def select(self, which: np.ndarray) -> "State":
        return State(self.modes.select(which), self.seen[which], self.records)


@dataclass(frozen=True)
class States:
    """The baseline is at today's temperature, as far as that is known.

    `common_doubt` is the deviation of the log stiffness that temperature may still have changed.
    """

    baseline: State | None
    current: State
    common_doubt: float = UNKNOWN_TEMPERATURE
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, baseline: IdentifiedModes, current: IdentifiedModes, tempered: bool) -> "States":
        """From modes that are pooled already, and at one temperature if `tempered`."""
        doubt = _LEFT_BY_TEMPERATURE if tempered else UNKNOWN_TEMPERATURE
        return cls(State.of(baseline), State.of(current), doubt)


def measure_states(study: Study, run: Map = map) -> States:
    keys = study.keys
    before, after = (measure_all(study, sources, run) for sources in (keys.baseline, keys.data))
    notes = [f"{each.name}: {note}" for each in (*before, *after) for note in each.modes.notes]
    notes = [*differences(before, after), *notes[:5]]
    earlier, later = with_learned_errors(
        [[each.modes for each in some] for some in (before, after)]
    )
    current = State.of(pooled(later, least=0), later)
    if not before:
        return States(None, _established(current, None), notes=tuple(notes))
    temperatures = [each.temperature for each in (*before, *after)]
    if None in temperatures and len(before) > 1 and any(t is not None for t in temperatures):
        remedy = "Give every record a temperature, or none"
        raise study.error("Only some records have a temperature", "baseline", remedy)
    known, today = np.split(np.array(temperatures, float), [len(before)])
    if None in temperatures:
        modes, doubt = _pooled_baseline(earlier), UNKNOWN_TEMPERATURE
    elif len(before) == 1:
        modes, doubt = earlier[0], _LEFT_BY_TEMPERATURE + _PER_DEGREE * abs(today.mean() - known[0])
    else:
        modes, doubt = baseline_at(earlier, known, today.mean(), least=0), _LEFT_BY_TEMPERATURE
        notes += _extrapolation(known, today.mean())
    baseline = State.of(modes, earlier)
    baseline, current = _established(baseline, current), _established(current, baseline)
    return States(baseline, current, doubt, tuple(notes))


def _extrapolation(known: np.ndarray, today: float) -> list[str]:
    if known.min() - _NEAR <= today <= known.max() + _NEAR:
        return []
    return [
        f"The data were taken at {today:.1f} degrees and the baseline at {known.min():.1f} to "
        f"{known.max():.1f}, so a change could pass for temperature, or temperature for a change."
    ]


def _pooled_baseline(records: Sequence[IdentifiedModes]) -> IdentifiedModes:
    modes = pooled(records, least=0)
    widening = 1 + _SHARED_SCATTER * (State.of(modes, records).seen - 1).clip(0)
    scales = np.sqrt(widening).repeat(modes.values.shape[1])
    return replace(modes, covariance=modes.covariance * np.outer(scales, scales))


def _established(state: State, other: State | None) -> State:
    """Without the stray peaks: those in under half of the records, that the other state lacks."""
    kept = 2 * state.seen >= state.records
    if other:
        usual = other.modes.select(np.flatnonzero(2 * other.seen >= other.records))
        index = pair(usual, state.modes, changed=True)
        kept[index[index >= 0]] = True
    return state.select(np.flatnonzero(kept) if kept.any() else np.arange(len(kept)))

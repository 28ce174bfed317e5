"""From however many records a study gives to two states: the sound one and today's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kingpost.diagnosis.measuring import Measured, differences, measure_all
from kingpost.diagnosis.modal.states import LEFT_BY_TEMPERATURE, UNKNOWN_TEMPERATURE, State, States
from kingpost.diagnosis.modal.whether import compare_states
from kingpost.diagnosis.result import Change
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.tracking import baseline_at
from kingpost.parallel import Map
from kingpost.vibration import IdentifiedModes, pooled
from kingpost.vibration.pooling import pair
from kingpost.vibration.scatter import with_learned_errors
from kingpost.words import listed

_PER_DEGREE = 0.002  # the most that a degree does to the log stiffness of steel or concrete
_NEAR = 3.0  # degrees outside the baseline's range
# Of one record's variance. Records of one season share errors that no number of them removes.
_SHARED_SCATTER = 0.25
# Deviations from which two records are of different states. Assumed errors are generous already.
_APART, _APART_IF_ASSUMED = 6.0, 3.0
_MOST_NOTES = 5

_Side = tuple[IdentifiedModes, Change, IdentifiedModes]
"""A record, its change from the baseline, and the baseline at its temperature."""


def measure_states(study: Study, run: Map = map) -> States:
    keys = study.keys
    before, after = (measure_all(study, sources, run) for sources in (keys.baseline, keys.data))
    notes = [f"{each.name}: {note}" for each in (*before, *after) for note in each.modes.notes]
    notes = [*differences(before, after), *notes[:_MOST_NOTES]]
    temperatures = [each.temperature for each in (*before, *after)]
    if None in temperatures and before[1:] and any(each is not None for each in temperatures):
        remedy = "Give every record a temperature, or none"
        raise study.error("Only some records have a temperature", "baseline", remedy)
    known = None if None in temperatures else np.array(temperatures[: len(before)])
    if before and after[1:]:
        after, set_aside = _of_one_state(before, after, known)
        notes = [*set_aside, *notes]
    earlier, later = with_learned_errors(
        [[each.modes for each in some] for some in (before, after)]
    )
    current = State.of(pooled(later, least=0), later)
    if not before:
        return States(None, _established(current, None), notes=tuple(notes))
    today = _mean_temperature(after)
    modes, doubt = _Sound(earlier, known).at(today)
    if known is not None and not known.min() - _NEAR <= today <= known.max() + _NEAR:
        notes.append(
            f"The data were taken at {today:.1f} degrees and the baseline at {known.min():.1f} to "
            f"{known.max():.1f}, so a change could pass for temperature, or the reverse."
        )
    baseline = State.of(modes, earlier)
    baseline, current = _established(baseline, current), _established(current, baseline)
    return States(baseline, current, doubt, tuple(notes))


def _mean_temperature(records: Sequence[Measured]) -> float:
    return float(np.mean(np.array([each.temperature for each in records], float)))


@dataclass(frozen=True)
class _Sound:
    """The baseline's records, and their temperatures if all records have one."""

    records: Sequence[IdentifiedModes]
    temperatures: np.ndarray | None

    def at(self, temperature: float) -> tuple[IdentifiedModes, float]:
        """The modes, and the doubt that temperature leaves in the stiffness."""
        records, known = self.records, self.temperatures
        if known is None:
            modes = pooled(records, least=0)
            widening = 1 + _SHARED_SCATTER * (State.of(modes, records).seen - 1).clip(0)
            scales = np.sqrt(widening).repeat(modes.values.shape[1])
            covariance = modes.covariance * np.outer(scales, scales)
            return replace(modes, covariance=covariance), UNKNOWN_TEMPERATURE
        if len(records) == 1:
            return records[0], LEFT_BY_TEMPERATURE + _PER_DEGREE * abs(temperature - known[0])
        return baseline_at(records, known, temperature, least=0), LEFT_BY_TEMPERATURE


def _of_one_state(
    before: Sequence[Measured], after: Sequence[Measured], known: np.ndarray | None
) -> tuple[list[Measured], list[str]]:
    """Today's records: the last that differs clearly from the baseline, and those like it.

    Damage may have come between two of them. Pooled with the sound ones, it would pass for scatter,
    so the errors here are learned from the baseline alone.
    """
    earlier, *singles = with_learned_errors(
        [[each.modes for each in before], *([each.modes] for each in after)]
    )
    sound, records = _Sound(earlier, known), [each for (each,) in singles]
    # To the degree, so that many records need few predictions.
    degrees = [round(each.temperature or 0) * (known is not None) for each in after]
    expected = {each: sound.at(each) for each in set(degrees)}
    apart = _APART_IF_ASSUMED if records[0].assumed[0] else _APART
    changes = [
        compare_states(States(State.of(expected[at][0]), State.of(record), expected[at][1]))
        for at, record in zip(degrees, records, strict=True)
    ]
    if not (changed := [at for at, each in enumerate(changes) if each.largest > apart]):
        return list(after), []
    # Frost raises every frequency, and must not displace damage that an earlier record shows.
    last = max(changed, key=lambda at: (not changes[at].is_all_higher, at))
    alike = []
    for at, change in enumerate(changes):
        sides = [(records[each], changes[each], expected[degrees[each]][0]) for each in (last, at)]
        doubt = np.hypot(expected[degrees[last]][1], expected[degrees[at]][1])
        gap = _gap(sides[0], sides[1], doubt)
        # A record that lies nearer to the baseline than to that one is sound.
        alike.append(gap < apart and (at in changed or gap < max(change.largest, apart / 2)))
    if all(alike):
        return list(after), []
    kept, others = (
        [each for each, flag in zip(after, alike, strict=True) if flag == side]
        for side in (True, False)
    )
    names = [listed([Path(each.name).name for each in some], most=4) for some in (kept, others)]
    return kept, [
        f"The data's records are not all of one state. This answer is for {names[0]}, and "
        f"leaves out {names[1]}."
    ]


def _gap(first: _Side, second: _Side, common_doubt: float) -> float:
    """The largest difference between two records' changes, in deviations.

    Their modes are paired through the baseline, since each record may have missed others.
    """
    tables = [
        change.modes.dropna(subset=["mode", "baseline_mode"]) for _, change, _ in (first, second)
    ]
    shared = np.intersect1d(*(each["baseline_mode"].to_numpy(int) for each in tables))
    if not len(shared):
        return 0.0
    states, reference = [], first[2].frequencies[shared - 1]
    for (record, _, expected), table in zip((first, second), tables, strict=True):
        modes = record.select(table.set_index("baseline_mode")["mode"][shared].to_numpy(int) - 1)
        warming = np.nan_to_num(reference / expected.frequencies[shared - 1], nan=1.0)
        states.append(State.of(replace(modes, frequencies=modes.frequencies * warming)))
    return compare_states(States(states[0], states[1], common_doubt)).largest


def _established(state: State, other: State | None) -> State:
    """Without the stray peaks: those in under half of the records, that the other state lacks."""
    kept = 2 * state.seen >= state.records
    if other:
        usual = other.modes.select(np.flatnonzero(2 * other.seen >= other.records))
        index = pair(usual, state.modes, changed=True)
        kept[index[index >= 0]] = True
    return state.select(np.flatnonzero(kept) if kept.any() else np.arange(len(kept)))

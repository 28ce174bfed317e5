"""Sensor or structure: what the other channels did at the same time, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kingpost.detection import faults
from kingpost.detection.episodes import Episode
from kingpost.detection.filters import FIRST_ONSET
from kingpost.detection.inputs import YEAR
from kingpost.detection.records import STEPS
from kingpost.detection.state import RESPONSE, TEMPERATURE, DetectionState, OpenChange
from kingpost.words import listed

# By judgement.
_NOISY_GRADE = 0.99
_GRADE_AT_THRESHOLD, _GRADE_POWER = 0.75, 3  # of other faults; doubt falls as a power of strength
_MOVED, _STEADY = 4.0, 2.5  # a neighbour's score for the same onset: above, and below
_WITNESS = 0.5  # the likeness from which a neighbour that stayed steady counts
# Two changes are together within so many cells if both are abrupt, or else so many days.
_ABRUPT_CELLS, _STEP_DAYS, _DRIFT_DAYS = 6, 3, 14
_BY_CHANCE = 0.05  # false alarms expected in that time, below which any two channels may pair
# Two columns are one gauge if the ratios of more than so many changes agree to this share.
_COPY_CHANGES, _COPY_SPREAD = 8, 0.01
_MOST_NAMED = 4

_SPELLS = {
    faults.SPIKE: (
        "unknown",
        "It came and went within a few readings: a glitch or a passing load.",
    ),
    faults.STUCK: ("sensor", "The same value came back for far longer than is usual here."),
    faults.NOISY: ("sensor", "The scatter between readings is several times its usual size."),
    faults.STALE: ("sensor", "No readings arrived."),
    faults.LIMIT: ("unknown", "Readings passed the limit; the size is the furthest beyond it."),
    faults.IMPOSSIBLE: ("sensor", "It reads far colder than any structure can be."),
}


def spell(
    state: DetectionState, column: int, kind: int, values: Sequence[float], ended: bool
) -> Episode:
    """The episode of a spell's start, last time, raising time, size and strength."""
    start, last, raised, size, strength = map(float, values)
    name, word = state.columns[column], faults.KINDS[kind]
    cause, reason = _SPELLS[kind]
    if kind == faults.NOISY:
        grade = _NOISY_GRADE
    else:
        grade = 1 - (1 - _GRADE_AT_THRESHOLD) / strength**_GRADE_POWER
    return Episode(
        id=f"{name}|{word}|{raised:.15g}",
        channel=name,
        kind="noisy" if kind == faults.IMPOSSIBLE else word,
        start=start,
        end=last if ended else None,
        raised=raised,
        size=size,
        unit="h" if kind == faults.STALE else state.units[column],
        probability=grade,
        cause=cause,
        reason=reason,
    )


def judge_spikes(state: DetectionState, episodes: Sequence[Episode]) -> Iterator[Episode]:
    """A spike in one gauge of several is put down to the gauge."""
    together = defaultdict(list)
    for episode in episodes:
        together[episode.kind, episode.raised].append(episode.channel)
    several = (state.roles == RESPONSE).sum() > 1
    for episode in episodes:
        if episode.kind != "spike" or not several:
            yield episode
        elif len(names := together["spike", episode.raised]) == 1:
            yield replace(episode, cause="sensor", reason="No other channel spiked with it.")
        else:
            others = listed([name for name in names if name != episode.channel], most=_MOST_NAMED)
            yield replace(episode, reason=f"{others} spiked too: a passing load, or the logger.")


def judge(state: DetectionState, change: OpenChange, banks: np.ndarray, slot: int) -> OpenChange:
    """Give a new change its cause, from its neighbours' evidence for the same onset."""
    column = change.column
    if state.roles[column] == TEMPERATURE:
        return _because(change, "sensor", "The thermometer jumped as weather does not.")
    moved: list[str] = []
    steady: list[str] = []
    unsure: list[str] = []
    same_kind = slice(STEPS) if slot < STEPS else slice(STEPS, None)
    pairs = zip(banks[column]["neighbours"], state.gauges[column]["likeness"], strict=True)
    for other, likeness in pairs:
        bank = banks[other]
        same = (bank["onset"] == banks[column]["onset"][slot]) & (bank["born"] >= FIRST_ONSET)
        if other >= 0 and same[same_kind].any() and bank["tick"] == banks[column]["tick"]:
            evidence = np.abs(bank["z"][same_kind][same[same_kind]]).max()
            if evidence > _MOVED:
                moved.append(state.columns[other])
            elif likeness > _WITNESS and evidence < _STEADY:
                steady.append(state.columns[other])
            elif likeness > _WITNESS:
                unsure.append(state.columns[other])
    if moved:
        return shared(change, moved)
    if len(steady) > len(unsure):
        names = listed(steady, most=_MOST_NAMED)
        reason = f"It usually moves with {names}, which did not change."
        return _because(change, "sensor", f"{reason} Check the gauge, then for damage close to it.")
    return _because(change, "unknown", "No channel that moves with it can confirm or deny this.")


def together(state: DetectionState, one: OpenChange, other: OpenChange) -> bool:
    """Whether two channels' changes are too close in time and place for chance."""
    if one.column == other.column or (state.roles[[one.column, other.column]] != RESPONSE).any():
        return False
    if one.anchor is not None and other.anchor is not None:
        window = _ABRUPT_CELLS * state.cell
    elif one.episode.kind == other.episode.kind == "drift":
        window = _DRIFT_DAYS * state.day * state.cell
    else:
        window = _STEP_DAYS * state.day * state.cell
    if abs(one.episode.start - other.episode.start) > window:
        return False
    neighbours = state.fast["neighbours"]
    near = other.column in neighbours[one.column] or one.column in neighbours[other.column]
    unlikely = len(state.columns) * state.false_alarms * 2 * window / YEAR < _BY_CHANCE
    return (near or unlikely) and not _copies(state.recent[:, [one.column, other.column]])


def _copies(pair: np.ndarray) -> bool:
    """Whether two columns are one gauge in two units.

    Typical changes decide, as a shared step would outweigh the rest.
    """
    changes = np.diff(pair[np.isfinite(pair).all(axis=1)], axis=0)
    ratios = np.divide(*changes[changes.all(axis=1)].T)
    if len(ratios) <= _COPY_CHANGES:
        return False
    lower, median, upper = np.quantile(ratios, [0.25, 0.5, 0.75])
    return upper - lower < _COPY_SPREAD * abs(median)


def shared(change: OpenChange, names: Sequence[str]) -> OpenChange:
    """The change put down to the structure, since these channels changed too."""
    companions = list(dict.fromkeys([*change.companions, *names]))
    reason = (
        f"{listed(companions, most=_MOST_NAMED)} changed too, which one faulty gauge cannot cause."
    )
    return replace(_because(change, "structure", reason), companions=companions)


def _because(change: OpenChange, cause: str, reason: str) -> OpenChange:
    return replace(change, episode=replace(change.episode, cause=cause, reason=reason))

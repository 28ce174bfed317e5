"""Sensor or structure: what the other channels did at the same time, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kingpost.detection import screening
from kingpost.detection.episodes import Episode
from kingpost.detection.filters import STEPS
from kingpost.detection.inputs import YEAR
from kingpost.detection.state import RESPONSE, TEMPERATURE, Change, DetectionState
from kingpost.words import listed

_SPELLS = {
    screening.SPIKE: (
        "unknown",
        "It came and went within a few readings: a glitch or a passing load.",
    ),
    screening.STUCK: ("sensor", "The same value came back for far longer than is usual here."),
    screening.NOISY: ("sensor", "The scatter between readings is several times its usual size."),
    screening.STALE: ("sensor", "No readings arrived."),
    screening.LIMIT: ("unknown", "Readings passed the limit; the size is the furthest beyond it."),
    screening.IMPOSSIBLE: ("sensor", "It reads far colder than any structure can be."),
}


def spell(
    state: DetectionState, column: int, kind: int, values: Sequence[float], ended: bool
) -> Episode:
    """The episode of a spell's start, last time, raising time, size and strength."""
    start, last, raised, size, strength = map(float, values)
    name, word = state.columns[column], screening.KINDS[kind]
    return Episode(
        f"{name}|{word}|{raised:.15g}",
        name,
        "noisy" if kind == screening.IMPOSSIBLE else word,
        start,
        last if ended else None,
        raised,
        size,
        "h" if kind == screening.STALE else state.units[column],
        0.99 if kind == screening.NOISY else 1 - 0.25 / strength**3,
        *_SPELLS[kind],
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
            others = listed([name for name in names if name != episode.channel], most=4)
            yield replace(episode, reason=f"{others} spiked too: a passing load, or the logger.")


def judge(state: DetectionState, change: Change, banks: np.ndarray, slot: int) -> Change:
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
        same = (bank["onset"] == banks[column]["onset"][slot]) & (bank["born"] >= 8)
        if other >= 0 and same[same_kind].any() and bank["tick"] == banks[column]["tick"]:
            evidence = np.abs(bank["z"][same_kind][same[same_kind]]).max()
            if evidence > 4:
                moved.append(state.columns[other])
            elif likeness > 0.5:
                (steady if evidence < 2.5 else unsure).append(state.columns[other])
    if moved:
        return shared(change, moved)
    if len(steady) > len(unsure):
        reason = (
            f"It usually moves with {listed(steady, most=4)}, which did not change. Check the gauge"
        )
        return _because(change, "sensor", f"{reason}, then for damage close to it.")
    return _because(change, "unknown", "No channel that moves with it can confirm or deny this.")


def together(state: DetectionState, one: Change, other: Change) -> bool:
    """Whether two channels' changes are too close in time and place for chance."""
    if one.column == other.column or (state.roles[[one.column, other.column]] != RESPONSE).any():
        return False
    if one.anchor is not None and other.anchor is not None:
        window = 6 * state.cell
    else:
        window = (14 if one.episode.kind == other.episode.kind == "drift" else 3) * state.day
        window *= state.cell
    if abs(one.episode.start - other.episode.start) > window:
        return False
    neighbours = state.fast["neighbours"]
    near = other.column in neighbours[one.column] or one.column in neighbours[other.column]
    unlikely = len(state.columns) * state.false_alarms * 2 * window / YEAR < 0.05
    return (near or unlikely) and not _copies(state.recent[:, [one.column, other.column]])


def _copies(pair: np.ndarray) -> bool:
    """One gauge in two units. Typical changes decide, as a shared step would outweigh the rest."""
    changes = np.diff(pair[np.isfinite(pair).all(axis=1)], axis=0)
    ratios = np.divide(*changes[changes.all(axis=1)].T)
    return len(ratios) > 8 and np.ptp(np.quantile(ratios, [0.25, 0.75])) < 0.01 * abs(
        np.median(ratios)
    )


def shared(change: Change, names: Sequence[str]) -> Change:
    companions = list(dict.fromkeys([*change.companions, *names]))
    reason = f"{listed(companions, most=4)} changed too, which one faulty gauge cannot cause."
    return replace(_because(change, "structure", reason), companions=companions)


def _because(change: Change, cause: str, reason: str) -> Change:
    return replace(change, episode=replace(change.episode, cause=cause, reason=reason))

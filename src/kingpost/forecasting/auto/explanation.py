"""What the model has found, as parts of each reading and in words."""

import numpy as np

from kingpost.words import counted, listed

from . import correction, processes
from .numerics import gain, kernel
from .processes import DAY, FIRST_CYCLE, LUNAR_DAY, WEEK, YEAR
from .state import ForecastState

PARTS = ("trend", "cycles", "temperature and drivers", "remainder")
CYCLES = {DAY: "daily", WEEK: "weekly", YEAR: "yearly", LUNAR_DAY: "tidal"}
CLEAR = 5  # standard deviations by which a harmonic must stand out


@kernel
def split(
    memory: np.ndarray, own: np.ndarray, others: np.ndarray, warm: np.ndarray, pace: float
) -> np.ndarray:
    """Split each reading into PARTS, from the past alone. `warm` marks neighbours by slot."""
    shares, parts = memory[0], np.full((len(own), len(PARTS)), np.nan)
    for t in range(len(own)):
        signals = own[t]
        if not signals.count:
            continue
        best, thermal, cycles = 0.0, 0.0, signals.cycles
        for slot in range(len(warm)):
            other = others[t, slot]
            if warm[slot] and signals.fresh and other.fresh:
                # Surprises, unlike levels, are not made alike by a shared season.
                mine, theirs, kept = signals.surprises[3], other.surprises[3], 1 - 1 / (1000 * pace)
                shares.together[slot] = kept * shares.together[slot] + mine * theirs
                shares.power[slot] = kept * shares.power[slot] + theirs**2
            effect = shares.together[slot] / shares.power[slot]
            if effect * shares.together[slot] > best:
                best, thermal = effect * shares.together[slot], effect * other.now
                cycles = signals.cycles - effect * other.cycles
        outside = thermal + signals.driven
        if signals.fresh:
            rest = signals.now - cycles - outside
            shares.trend += gain(signals.count, 12 * pace) * (rest - shares.trend)
        parts[t, 0], parts[t, 1], parts[t, 2] = signals.origin + shares.trend, cycles, outside
        parts[t, 3] = signals.reading - shares.trend - cycles - outside
    return parts


def cycles(state: ForecastState, name: str) -> list[str]:
    """The cycles that stand out in a column, having been seen at least one and a half times."""
    (place,), arrays = state.places([name]), state.arrays
    members = arrays["members"][place]
    found = {WEEK} if arrays["table"]["trust"][place, 0] else set()
    for k in {0, int(np.argmin(members["miss"][: processes.HARMONIC]))}:
        means = np.append(-arrays["effects"][place, k], 1) @ arrays["means"][place, k]
        variances = np.diag(members["covariance"][k]) * members["scale"][k] ** 2 * np.pi / 2
        for block, (period, _) in enumerate(processes.harmonics(state.step), FIRST_CYCLE):
            pair = slice(2 * block, 2 * block + 2)
            if (means[pair] ** 2).sum() > CLEAR**2 * variances[pair].mean():
                found.add(period)
    return [CYCLES[p] for p in sorted(found) if state.time - state.first_time > 1.5 * p]


def helpers(state: ForecastState, name: str) -> list[str]:
    """The neighbours whose correction is a fair share of the error, at some horizon."""
    index = state.targets.index(name)
    learners, names = state.arrays["learners"][index], []
    products = learners["products"][:, correction.square()]
    # By chance alone, each input explains about one case's worth.
    chance = 0.02 + 4 * learners["overlap"] / np.maximum(learners["count"], 1)
    for slot, column in enumerate(state.arrays["neighbours"][index]):
        own = correction.inputs_of(slot)
        weights = learners["coefficients"][:, own]
        explained = np.einsum("hi,hij,hj->h", weights, products[:, own, own], weights)
        if (explained > chance * products[:, -1, -1]).any():
            names.append(state.columns[column])
    return names


def describe(state: ForecastState) -> dict[str, str]:
    """A few sentences on each target."""
    return {name: _describe(state, name) for name in state.targets}


def _describe(state: ForecastState, name: str) -> str:
    column = state.arrays["column"][state.places([name])[0], 0]
    if column["count"] < 3:
        return "Too few readings to forecast."
    if not column["biggest"]:
        return "The reading has never changed."
    found, near = cycles(state, name), helpers(state, name)
    cycle = "cycle" if len(found) == 1 else "cycles"
    sentences = [f"Follows its {listed(found)} {cycle}." if found else "No clear cycle."]
    if near:
        sentences.append(f"Draws on past readings of {listed(near)}.")
    if state.drivers and name not in state.drivers:
        sentences.append(f"Takes {listed(state.drivers)} as known in advance.")
    for verb, noun in (("Set aside", "spike"), ("Followed", "step")):
        if count := int(column[f"{noun}s"]):
            sentences.append(f"{verb} {counted(count, noun)}.")
    return " ".join(sentences)

"""The words of an answer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kingpost.diagnosis.result import LIKELY, SMALLEST_LOSS, WORTH_A_LOOK, Change, Place
from kingpost.words import listed, spoken

# By judgement.
_MOST_IN_FULL, _MOST_BY_NAME, _MOST_IN_A_PLACE = 4, 20, 16
_MOST_MODES = 6
_MUCH_THE_SAME = 1 / 3  # the range of shifts that are told as one, over their median
_WORTH_NAMING = 0.25  # the probability of the nearest explanation, where no model fits
_SHARES_WITH_DECIMALS = (0.1, 0.003)  # below each, a percentage gets one more
# Damage that no sensor could see keeps the probability well above zero in a sound structure.
# The probability of a change is held to the same bound.
_CLEARED_UP_TO = 1 / 3


def who(place: Place) -> str:
    first = place.members[0]
    if len(place.members) == 1:
        return f"member {first}" if first[0].isdigit() else first
    if place.parts:
        return f"{place.where}: {listed(place.members, 'and', _MOST_IN_A_PLACE)}"
    names = listed(place.members, "or", _MOST_IN_A_PLACE)
    if place.where:
        return f"{place.where}: one or more of {names}"
    return f"one of {names}, which these sensors cannot tell apart"


def how_much(place: Place) -> str:
    middle, lower, upper = place.left
    if place.is_removed:
        return "removed, or carrying no load"
    if place.parts and all(each.is_sized for each in place.parts):
        sizes = [f"{each.left[0]:.2f}" for each in place.parts]
        return f"stiffness about {listed(sizes, 'and', _MOST_IN_A_PLACE)}"
    if not place.is_sized:
        return f"the data do not fix the size: anything from {lower:.2f} to {upper:.2f} is left"
    size = f"stiffness {middle:.2f}, from {lower:.2f} to {upper:.2f}"
    return f"{size}; most likely {place.crack}" if place.crack else size


def described(place: Place) -> str:
    return f"{who(place)} (probability {spoken(place.probability)}; {how_much(place)})"


def where(
    places: Sequence[Place],
    p_any_damage: float,
    change: Change | None,
    examined: str,
    p_examined: float | None = None,
) -> str:
    """What to inspect; or else how far damage is ruled out among whatever was `examined`.

    With `p_examined`, the probability of damage in that part, the part is judged by itself.
    """
    chance = f"the probability of damage is {spoken(p_any_damage)}"
    likely = [each for each in places if each.probability >= LIKELY]
    if len(likely) > _MOST_IN_FULL:
        names = "; ".join(map(who, likely[:_MOST_BY_NAME]))
        which = ", among them" if len(likely) > _MOST_BY_NAME else ""
        return f"Inspect {len(likely)} places{which}: {names}. In all, {chance}."
    if likely:
        more = ["The inspection list adds less likely places."] if len(places) > len(likely) else []
        inspect = f"Inspect {'; '.join(map(described, likely))}."
        return " ".join([inspect, *more, f"In all, {chance}."])
    p_judged = p_any_damage if p_examined is None else p_examined
    if p_any_damage >= LIKELY:
        verdict = "Something is damaged more likely than not"
    elif places or p_judged > _CLEARED_UP_TO or not examined:
        verdict = "Damage is neither established nor ruled out"
    elif not (change and (change.is_evident or change.probability > _CLEARED_UP_TO)):
        verdict = f"No damage was found among {examined}"
        if p_examined is not None:
            chance = f"the probability of damage is {spoken(p_examined)} in those"
            chance += f", and {spoken(p_any_damage)} in the whole structure"
    elif p_any_damage < WORTH_A_LOOK:
        verdict = "Damage is not the likely cause"
    else:
        verdict = "Damage is neither established nor ruled out"
    likeliest = f" The likeliest place is {described(places[0])}." if places else ""
    return f"{verdict}: {chance}.{likeliest}"


def whether(change: Change) -> str:
    chance, modes = f"probability {spoken(change.probability)}", change.modes
    shifts, said = modes["shift"].dropna(), []
    # Many frequencies that all fell, or all rose, by much the same are told at once.
    if (
        len(shifts) > 1
        and np.ptp(shifts) < _MUCH_THE_SAME * abs(shifts.median())
        and change.is_evident
    ):
        verb = "rose" if shifts.median() > 0 else "fell"
        said = [f"all the frequencies {verb} about {percent(shifts.median())}"]
        modes = modes[modes["status"] != "moved"]
    said += [_about(row) for row in modes[modes["status"] != "as usual"].itertuples()]
    said += _of_gauges(change.gauges)
    if change.is_evident:
        opening = "have changed" if change.probability >= LIKELY else "may have changed"
        details = f": {listed(said, 'and', _MOST_MODES)}" if said else ""
        return f"The measurements {opening} ({chance}){details}."
    details = f", though {listed(said, 'and', _MOST_MODES)}" if said else ""
    return f"The measurements by themselves show no clear change ({chance}){details}."


def _of_gauges(gauges: pd.DataFrame) -> list[str]:
    """What the gauges of a load test read, beside its baseline."""

    def reads(change: float) -> str:
        if change < -1:
            return "with the other sign"
        return f"{percent(change)} {'more' if change > 0 else 'less'}"

    changes, unusual = gauges["change"].astype(float), gauges[gauges["status"] != "as usual"]
    said = []
    spread, middle = changes.quantile(0.75) - changes.quantile(0.25), changes.median()
    if len(changes) > 1 and abs(middle) > max(SMALLEST_LOSS, spread / _MUCH_THE_SAME):
        alike = (unusual["change"] - middle).abs() < _MUCH_THE_SAME * abs(middle)
        said, unusual = [f"most gauges read about {reads(middle)}"], unusual[~alike]
    return said + [
        f"{row.channel} reads {reads(row.change)}"
        if row.status == "moved"
        else f"the line of {row.channel} has another shape"
        for row in unusual.sort_values("change", key=abs, ascending=False).itertuples()
    ]


def _about(row: pd.Series) -> str:
    if row.status == "appeared":
        return (
            f"a mode has appeared at {row.frequency:.4g} Hz"
            if row.frequency > 0
            else f"mode {row.mode} is new"
        )
    mode = f"the mode at {row.baseline_frequency:.4g} Hz"
    if np.isnan(row.baseline_frequency):
        mode = f"mode {row.baseline_mode}"
    if row.status == "vanished":
        return f"{mode} is no longer found"
    if row.status == "reshaped":
        return f"{mode} has another shape"
    return f"{mode} {'rose' if row.shift > 0 else 'fell'} {percent(row.shift)}"


def percent(share: float) -> str:
    decimals = sum(abs(share) < below for below in _SHARES_WITH_DECIMALS)
    return f"{abs(share):.{decimals}%}"


def no_fit(reasons: Sequence[str], places: Sequence[Place]) -> list[str]:
    sentences = [f"No model fits, so no member can be blamed or cleared: {reasons[0]}."]
    sentences += [f"Also, {reason}." for reason in reasons[1:]]
    if places and places[0].probability > _WORTH_NAMING:
        sentences.append(
            f"The nearest explanation, which may be wrong, is damage to {who(places[0])}."
        )
    return sentences


def blind_spots(members: pd.DataFrame) -> str:
    unseen = members[members["status"] == "unseen"]
    if unseen.empty:
        return ""
    beside = "Beside this damage, the" if members["status"].eq("damaged").any() else "The"
    names, count = listed(unseen["member"], "and"), f"{len(unseen)} of the {len(members)} suspects"
    if "smallest_loss" not in members or not (if_gone := unseen["smallest_loss"].notna().sum()):
        return f"{beside} sensors cannot see {count}, so nothing is known of them: {names}."
    which = f"{if_gone} of them" if if_gone < len(unseen) else "each" if if_gone > 1 else "it"
    return (
        f"{beside} sensors cannot see the loss of half the stiffness in {count}: {names}. "
        f"A larger loss would show in {which}."
    )

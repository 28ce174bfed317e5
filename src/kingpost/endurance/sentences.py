"""Damage, life and what makes them doubtful, in words: for `fatigue` and for the monitor."""

import math
from collections.abc import Mapping

from kingpost.endurance.assessment import LARGEST, QUIETEST, Assessment, Doubt
from kingpost.endurance.life import Life
from kingpost.endurance.options import FatigueOptions
from kingpost.units import spell_duration
from kingpost.words import counted, listed

_LONGEST_SAID = 1000  # Years. No record speaks for longer. By judgement.
# The doubts that the first sentence must carry, in a few words.
_IN_BRIEF: dict[Doubt, str] = {
    "no unit": "readings with no unit are taken to be in MPa",
    "short": "the record is under a week long",
    "too large": "the stresses cannot be true",
    "coarse": "the readings may miss peaks",
    "frequent spikes": "loads may have been taken for spikes",
    "fell quiet": "a gauge has stopped showing loads",
    "over range": "some readings were over range",
    "clipped": "the largest peaks are cut off",
}


def two_figures(size: float) -> str:
    return f"{float(f'{size:.2g}'):,.10g}"


def years(count: float) -> str:
    """To two figures, which is more than any life is known to."""
    if count > _LONGEST_SAID:
        return f"over {_LONGEST_SAID:,}"
    return two_figures(count) if count >= 0.01 or not count else "under 0.01"


def life_in_words(life: Life) -> str:
    if math.isinf(life.years):
        lower = years(life.lower)
        least = f"{'is' if life.lower > _LONGEST_SAID else 'may be only'} {lower} years"
        least = least if life.lower else "may be used up"
        return f"no range reached the cut-off; without one, the life {least}"
    left = f"{years(life.years)} year{'' if years(life.years) == '1' else 's'} left"
    left = left if life.years else "its life used up"
    if life.lower > _LONGEST_SAID or not life.upper:
        return left
    return f"{left} (90% interval {years(life.lower)} to {years(life.upper)})"


def shortest_first(found: Mapping[str, Assessment]) -> list[str]:
    """The channels that have a life, from the shortest."""
    lived = [name for name in found if found[name].traffic]
    return sorted(lived, key=lambda name: (found[name].life.years, found[name].life.lower))


def reservations(found: Mapping[str, Assessment], options: FatigueOptions) -> str:
    """The sentences to follow a life that rests on these counts; empty if none is needed."""
    doubts = {doubt for each in found.values() if each.traffic for doubt in each.doubts}
    briefs = [words for doubt, words in _IN_BRIEF.items() if doubt in doubts]
    text = f" This is only an indication: {listed(briefs)}." if briefs else ""
    return text if options.age else f"{text} Years already in service are not deducted."


def fatigue_headline(found: Mapping[str, Assessment], options: FatigueOptions) -> str:
    """The shortest life, with whatever keeps it from being taken as it stands."""
    lived = shortest_first(found)
    if not lived:
        return f"No life can be given for {listed(found, most=4)}."
    lead = (
        f"Of {counted(len(lived), 'channel')}, the shortest life is at" if len(lived) > 1 else "At"
    )
    text = f"{lead} {lived[0]}: {life_in_words(found[lived[0]].life)}."
    text += reservations(found, options)
    if unjudged := [name for name in found if name not in lived]:
        text += f" No life can be given for {listed(unjudged, most=4)}."
    return text


def recorded_in_words(found: Mapping[str, Assessment], options: FatigueOptions) -> str:
    low, high = (
        f"{pick(each.share for each in found.values()):.1%}".replace(".0%", "%")
        for pick in (min, max)
    )
    longest = spell_duration(max(each.recorded for each in found.values()))
    text = f"{low if low == high else f'From {low} to {high}'} of the time was recorded ({longest})"
    if low == "100%":
        return f"{text}."
    gaps = "to have had no traffic" if options.triggered else "to have had the same traffic"
    return f"{text}; the gaps are taken {gaps}."


def basis_in_words(found: Mapping[str, Assessment], options: FatigueOptions) -> str:
    """All that the lives assume."""
    usual = FatigueOptions()
    keys = ("slope", "knee", "second_slope", "cut_off")
    is_standard = all(getattr(options, key) == getattr(usual, key) for key in keys)
    parts = [
        "EN 1993-1-9's curve" if is_standard else "the curve that you state",
        f"a partial factor of {options.partial_factor:g}",
        f"traffic growing by {100 * options.growth:g}% a year"
        if options.growth
        else "no growth of traffic",
        f"{options.age:g} years of earlier service" if options.age else "no earlier service",
    ]
    if moduli := {each.detail.modulus for each in found.values() if each.detail.modulus}:
        parts.append(f"a modulus of {max(moduli) / 1e3:g} GPa for strains")
    return f"Lives are on {parts[0]}, with {listed(parts[1:])}."


def doubts_in_words(found: Mapping[str, Assessment], in_site_file: bool = False) -> list[str]:
    """A sentence for each kind of doubt, which names its channels and says what to do."""
    kinds = dict.fromkeys(doubt for each in found.values() for doubt in each.doubts)
    sentences = []
    for doubt in kinds:
        own = {name: each for name, each in found.items() if doubt in each.doubts}
        sentences.append(
            f"{listed(own, most=4)}: {_explained(doubt, list(own.values()), in_site_file)}"
        )
    spikes = {name: len(each.count.spikes) for name, each in found.items() if each.count}
    if total := sum(spikes.values()):
        where = listed((name for name in spikes if spikes[name]), most=4)
        sentences.append(f"Left out of the count: {counted(total, 'spike')}, in {where}.")
    return sentences


def _explained(doubt: Doubt, found: list[Assessment], in_site_file: bool) -> str:
    def option(name: str) -> str:
        return f"{name} = true under [fatigue]" if in_site_file else f"--{name.replace('_', '-')}"

    unit = 'unit = { NAME = "MPa" } in the site file' if in_site_file else "--unit 'NAME=MPa'"
    step, loss = max(each.step for each in found), max(each.loss for each in found)
    explanations: dict[Doubt, str] = {
        "no readings": "no readings.",
        "no times": (
            "the rows have no times, so they are counted in their order. For a life, give --rate"
            " or --time-column."
        ),
        "no unit": f"no unit is stated, so MPa is assumed. State it, as in {unit}.",
        "too slow": (
            f"read every {spell_duration(step)}, so traffic passes unseen. Record at 50 Hz or more;"
            f" or, if nothing loads the detail faster, give {option('slow_loading')}."
        ),
        "too quiet": (
            f"the stress never changes by {QUIETEST:g} MPa. Check the unit and the gauge."
        ),
        "too large": (
            f"a range is over {LARGEST:,.0f} MPa, which steel cannot carry. Check the unit and the"
            " readings."
        ),
        "short": (
            "the record may miss the busiest hours and days. The interval allows for that; record"
            " a week or more."
        ),
        "below the cut-off": (
            "no range reached the cut-off. Rarer loads may, so the interval's lower end has none."
        ),
        "coarse": (
            f"read every {spell_duration(step)}, so peaks may fall between readings and the damage"
            f" be too low. The interval's lower end allows for ranges {loss:.0%} larger, but not"
            " for loads that were missed."
        ),
        "frequent spikes": (
            "spikes are so frequent that they may be real loads, each caught by one reading. The"
            " interval's lower end counts them; to count them throughout, give"
            f" {option('keep_spikes')}."
        ),
        "stuck": (
            "at times the readings froze, or ran smoothly as if interpolated. Those times count as"
            " not recorded."
        ),
        "fell quiet": (
            "the last day or more shows almost no load. Unless the traffic stopped, the gauge has"
            " failed. The life is for the traffic before that."
        ),
        "over range": (
            "some readings were over range, so the largest cycles may be missing, and the life has"
            " no lower bound."
        ),
        "clipped": (
            "the largest peaks are flat, as when a logger is at the end of its range or freezes."
            " The true ranges may be larger, so the life has no lower bound."
        ),
    }
    return explanations[doubt]

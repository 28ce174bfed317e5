"""Walk from set to set of suspects, refitting the exact model for each that might matter.

A fit's linearised model scores all its neighbours at once: one suspect more, one fewer, or one
exchanged. Those scores only choose what to refit next, and weigh the many faint additions.
"""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from kingpost.diagnosis.modal.calibration import LOOSE_CHANGE
from kingpost.diagnosis.modal.comparison import Comparison, Point
from kingpost.diagnosis.modal.sets import scores
from kingpost.diagnosis.modal.updating import Fit, fit
from kingpost.diagnosis.modal.weighting import start_ratios
from kingpost.diagnosis.suspects import LARGEST_SET, Suspects

Chosen = tuple[int, ...]
Scored = list[tuple[float, Chosen]]
_MOST_FITS, _PATIENCE = 80, 12
_PAIRED_ADDITIONS = 30


def explore(comparison: Comparison, sound: Fit) -> Iterator[Fit]:
    """Every exact fit, from that with nothing damaged."""
    fits, neighbours = {sound.chosen: sound}, {}
    yield sound
    for chosen, point in _wholesale(comparison, sound):
        fits[chosen] = fit(comparison, chosen, point, start_ratios(comparison, LOOSE_CHANGE))
        yield fits[chosen]
    while len(fits) < _MOST_FITS:
        ranked = sorted(fits.values(), key=lambda each: -each.score)
        since_best = list(fits)[::-1].index(ranked[0].chosen)
        if since_best > _PATIENCE + 3 * len(ranked[0].chosen):
            return
        rivals = [each for each in ranked[:4] if each.score > ranked[0].score - 6]
        for each in rivals:
            if each.chosen not in neighbours:
                neighbours[each.chosen] = _neighbours(each, comparison.suspects)
        wanted = (
            (chosen, parent)
            for parent in rivals
            for chosen in _promising(neighbours[parent.chosen], ranked[0], parent is ranked[0])
            if chosen not in fits
        )
        if (step := next(wanted, None)) is None:
            return
        chosen, parent = step
        hopeless = ranked[0].height - 10 - 15 * max(len(ranked[0].chosen) - len(chosen), 0)
        fits[chosen] = fit(comparison, chosen, parent.point, parent.ratios, hopeless)
        yield fits[chosen]


def _wholesale(comparison: Comparison, sound: Fit) -> list[tuple[Chosen, Point]]:
    """Starts for the loss of many members at once, which no single addition would improve on.

    The fit with nothing damaged has had to take such a loss for scatter, and so shows where it is.
    """
    suspects, scatter, starts = comparison.suspects, comparison.scatter, {}
    every, drift = np.arange(len(suspects)), scatter @ sound.point.unknowns
    unknowns = np.where(scatter.sum(axis=0) > 0, 0.0, sound.point.unknowns)
    sizes = np.clip(suspects.size(every, -np.expm1(drift)), *suspects.limits(every))
    for share in 0.25, 0.5:
        weak = drift < min(share * drift.min(), -0.1)
        if 2 < weak.sum() <= LARGEST_SET:
            starts[tuple(every[weak].tolist())] = Point(unknowns, sizes * weak)
    return list(starts.items())


def _promising(neighbours: list[Scored], best: Fit, leading: bool) -> Iterator[Chosen]:
    """Around the best set, its first few neighbours of each kind; then any that score near it.

    The first are those that a linearised model, or a misfit taken for noise, can underrate. They
    must come before the many faint additions, or a needless member would never be dropped.
    """
    for rank, (to_add, to_change) in enumerate([(8, 200), (5, 40)] if leading else []):
        for kind, scored in enumerate(neighbours):
            margin = to_change if kind else to_add
            yield from (
                one for score, one in scored[rank : rank + 1] if score > best.score - margin
            )
    for score, chosen in sorted(chain(*neighbours), reverse=True):
        if score > best.score - (3.5 if set(best.chosen) < set(chosen) else 6):
            yield chosen


def _neighbours(parent: Fit, suspects: Suspects) -> list[Scored]:
    """Lists, each best first: the additions, each suspect's removal, and each one's exchanges."""
    rests = [tuple(each for each in parent.chosen if each != gone) for gone in parent.chosen]
    removals = [[option] for option in _scored(parent, suspects, rests)]
    exchanges = [_additions(parent, suspects, rest) for rest in rests]
    return [_additions(parent, suspects, parent.chosen), *removals, *exchanges]


def _additions(parent: Fit, suspects: Suspects, base: Chosen) -> Scored:
    if len(base) >= LARGEST_SET:
        return []
    others = (each for each in range(len(suspects)) if each not in parent.chosen)
    return _scored(parent, suspects, [tuple(sorted((*base, each))) for each in others])


def _scored(parent: Fit, suspects: Suspects, sets: list[Chosen]) -> Scored:
    found = scores(parent.likelihood, suspects, np.array(sets, int))
    return sorted(zip(found.tolist(), sets, strict=True), reverse=True)


def weighed_sets(fits: list[Fit], suspects: Suspects) -> dict[Chosen, tuple[float, Fit]]:
    """The score of each set that carries weight, and the fit whose likelihood gave it."""
    weighed = {each.chosen: (each.score, each) for each in fits}
    ranked = sorted(fits, key=lambda each: -each.score)
    for parent in (each for each in ranked[:12] if each.score > ranked[0].score - 7):
        singles = _additions(parent, suspects, parent.chosen)
        added = [set(chosen) for _, chosen in singles[:_PAIRED_ADDITIONS]]
        doubles = [tuple(sorted(first | second)) for first, second in combinations(added, 2)]
        for score, chosen in singles + _scored(parent, suspects, doubles):
            weighed.setdefault(chosen, (score, parent))
    return weighed

"""Fit the model to one record, as if nothing were damaged."""

from dataclasses import replace

import numpy as np

from kingpost.diagnosis.modal.comparison import FREQUENCY_ERROR, SHAPE_ERROR, Comparison, Point
from kingpost.diagnosis.modal.updating import Local, fit, localise
from kingpost.diagnosis.modal.weighting import start_ratios

# Fits start from large errors and shrink them, so that early steps stay where slopes hold.
_LOOSE = {FREQUENCY_ERROR.name: 0.02, SHAPE_ERROR.name: 0.05}
# In prior deviations. Soft joints or supports can put the modes in another order.
_OTHER_STARTS = (("joint stiffness", -1.5), ("joint stiffness", 1.5), ("support stiffness", -2.0))
_NEAR_ENOUGH = 8.0  # of log evidence: a start this far behind the best is not pursued


def calibrate(comparison: Comparison) -> Local:
    """The best fit from several starts. Of those that pair the modes alike, one is tried."""
    ratios = start_ratios(comparison, _LOOSE)
    starts: dict[tuple[bytes, bytes], list[tuple[float, Point]]] = {}
    for point in _starts(comparison):
        predicted = comparison.predict(point)
        paired = comparison.keeping(comparison.pairable(predicted))
        local = localise(paired, (), point, paired.match(predicted), ratios)
        twins = predicted.repeats[local.match.partners].argmax(axis=1)
        key = paired.observed.kept.tobytes(), twins.tobytes()
        starts.setdefault(key, []).append((local.height + local.unreached, point))
    promising = [max(each, key=lambda start: start[0]) for each in starts.values()]
    best = max(height for height, _ in promising)
    fits = [
        fit(comparison, (), point, ratios)
        for height, point in promising
        if height > best - _NEAR_ENOUGH
    ]
    return replace(max(fits, key=lambda each: each.height), solves=sum(f.solves for f in fits))


def _starts(comparison: Comparison) -> list[Point]:
    """The drawings, with other joints and supports, and scaled to the lowest measured mode."""
    drawn, moves = comparison.origin(), []
    for name, deviations in _OTHER_STARTS:
        for place in comparison.unknowns_of(name):
            moves.append((place, deviations * comparison.spreads[comparison.owners[place]].typical))
    shift = np.log(comparison.observed.record.frequencies[0])
    shift -= comparison.predict(drawn).log_frequencies[0]
    moves += [(place, 2 * shift) for place in comparison.unknowns_of("modulus") if abs(shift) < 0.5]
    places = np.arange(len(drawn.unknowns))
    return [drawn] + [replace(drawn, unknowns=value * (places == at)) for at, value in moves]

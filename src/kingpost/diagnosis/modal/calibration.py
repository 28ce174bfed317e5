"""Settle which measured modes the model has, and fit the model as if nothing were damaged."""

from dataclasses import dataclass, replace

import numpy as np

from kingpost.diagnosis.modal.comparison import Comparison, Point
from kingpost.diagnosis.modal.observed import log_density_unpaired, observe
from kingpost.diagnosis.modal.pairing import UNPAIRED, pair
from kingpost.diagnosis.modal.updating import Fit, fit
from kingpost.diagnosis.modal.weighting import learned_spreads, start_ratios
from kingpost.vibration import IdentifiedModes

# Fits start from large errors and shrink them, so that early steps stay where slopes hold.
_LOOSE = {"model error in frequencies": 0.02, "model error in shapes": 0.05}
# Every kind of change starts loose, or the first to be tried would keep what belongs to another.
LOOSE_CHANGE = {
    "uneven change": 0.03,
    "change of all joints": 0.05,
    "change of supports": 0.1,
    "change of gains": 0.03,
    "change of tilts": 0.03,
    "model error in changes": 0.3,
    "extra noise": 3.0,
}
_OTHER_STARTS = (("joint stiffness", -1.5), ("joint stiffness", 1.5), ("support stiffness", -2.0))


@dataclass(frozen=True)
class Calibrated:
    """`kept` lists, for each record, the measured modes that the comparison holds."""

    comparison: Comparison
    kept: list[np.ndarray]
    fit: Fit


def calibrate(comparison: Comparison, records: list[IdentifiedModes]) -> Calibrated:
    """The first record alone, from several starts; then any second one beside it."""
    alone = comparison.with_records(observe(records[0]))
    fits = [_settle(alone, records[:1], point, _LOOSE) for point in _starts(alone)]
    best = max(fits, key=lambda each: each.fit.score + log_density_left_out(each, records))
    best = replace(best, fit=replace(best.fit, solves=sum(each.fit.solves for each in fits)))
    if len(records) == 1:
        return best
    both = comparison.with_records(*map(observe, records))
    unknowns = np.zeros(len(both.owners))
    unknowns[: len(alone.owners)] = best.fit.point.unknowns
    spreads = learned_spreads(best.comparison, best.fit.ratios) | LOOSE_CHANGE
    found = _settle(both, records, replace(best.fit.point, unknowns=unknowns), spreads)
    return replace(found, fit=replace(found.fit, solves=found.fit.solves + best.fit.solves))


def log_density_left_out(calibrated: Calibrated, records: list[IdentifiedModes]) -> float:
    """What the unpaired modes add to the evidence, so that fits to different modes compare."""
    pairs = zip(records, calibrated.kept, strict=False)
    return float(sum(np.delete(log_density_unpaired(modes), kept).sum() for modes, kept in pairs))


def _starts(comparison: Comparison) -> list[Point]:
    drawn = Point(np.zeros(len(comparison.owners)), np.zeros(len(comparison.suspects)))
    starts = [drawn]
    for name, deviations in _OTHER_STARTS:
        if len(places := comparison.unknowns_of(name)):
            value = deviations * comparison.spreads[comparison.owners[places[0]]].typical
            unknowns = np.where(np.arange(len(drawn.unknowns)) == places[0], value, 0.0)
            starts.append(replace(drawn, unknowns=unknowns))
    return starts


def _settle(
    comparison: Comparison, records: list[IdentifiedModes], point: Point, spreads: dict[str, float]
) -> Calibrated:
    """Fit the modes that pair well, and take in those that pair well after that."""
    kept, solves = _pairable(comparison, records, point), 0
    for _ in range(3):
        chosen = [observe(modes.select(some)) for modes, some in zip(records, kept, strict=True)]
        comparison = comparison.with_records(*chosen)
        found = fit(comparison, (), point, start_ratios(comparison, spreads))
        point, solves = found.point, solves + found.solves
        calibrated = Calibrated(comparison, kept, replace(found, solves=solves))
        kept = _pairable(comparison, records, point)
        if all(map(np.array_equal, kept, calibrated.kept)):
            break
    return calibrated


def _pairable(
    comparison: Comparison, records: list[IdentifiedModes], point: Point
) -> list[np.ndarray]:
    """The modes that pair well; failing any, the lowest, so that a misfit can be shown."""
    kept = []
    for modes, reading in zip(records, comparison.readings(point), strict=True):
        paired = np.flatnonzero(pair(modes, comparison.model, reading, every=False) != UNPAIRED)
        kept.append(paired if len(paired) else np.zeros(1, int))
    return kept

"""What a set of sensors would see, from a baseline record or from a record yet to be taken."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field, PositiveFloat

from kingpost.diagnosis.modal.calibration import calibrate
from kingpost.diagnosis.modal.comparison import Comparison, Point
from kingpost.diagnosis.modal.observed import observe
from kingpost.diagnosis.modal.problems import comparison_for
from kingpost.diagnosis.modal.updating import linear_likelihood
from kingpost.diagnosis.modal.weighting import learned_spreads, start_ratios
from kingpost.diagnosis.study import Study
from kingpost.settings import Settings
from kingpost.structure import Factors, load_patterns, solve_modes
from kingpost.vibration import IdentifiedModes, expected_modes

_USUAL_MODES = 10
# Before there is a second record, nothing shows how alike two will be. This is a modest guess.
_FIELD = {"uneven change": 0.002, "extra noise": 0.3}
_AMBIENT_PERIODS, _FORCED_PERIODS = 2000, 200


class PlanKeys(Settings):
    add: int = Field(3, ge=0, le=50)
    loss: float = Field(0.3, gt=0.05, lt=1)
    seconds: PositiveFloat | None = None
    noise: PositiveFloat = 0.1


@dataclass(frozen=True)
class Campaign:
    """The record assumed: its length, its highest frequency, and noise as a share of response."""

    seconds: float
    highest: float
    noise: float


@dataclass(frozen=True)
class Foresight:
    comparison: Comparison
    curvature: np.ndarray
    frequencies: np.ndarray


def assumed_campaign(study: Study, keys: PlanKeys, highest: float | None = None) -> Campaign:
    frequencies = solve_modes(study.structure).frequencies
    frequencies = frequencies[frequencies > 0]
    periods = _FORCED_PERIODS if study.keys.loads else _AMBIENT_PERIODS
    highest = study.keys.band[1] if study.keys.band else highest
    highest = highest or 1.05 * frequencies[:_USUAL_MODES][-1]
    return Campaign(keys.seconds or float(f"{periods / frequencies[0]:.2g}"), highest, keys.noise)


def from_baseline(study: Study, baseline: IdentifiedModes) -> Foresight:
    """For a later record as good as the baseline, on the model calibrated to it."""
    found = calibrate(comparison_for(study, study.structure, baseline.frequencies[-1]), [baseline])
    spreads = learned_spreads(found.comparison, found.fit.ratios)
    return _foresee(found.comparison, found.fit.point.unknowns, spreads)


def from_drawings(study: Study, campaign: Campaign) -> Foresight:
    comparison = comparison_for(study, study.structure, campaign.highest)
    modes = _expected(study, comparison, campaign)
    if not len(modes):
        remedy = "Check the sensors' directions, the loads and 'band', or assume a longer record"
        raise study.error("These sensors would identify no mode", "sensors", remedy)
    return _foresee(comparison.with_records(observe(modes)), np.zeros(0), {})


def _expected(study: Study, comparison: Comparison, campaign: Campaign) -> IdentifiedModes:
    model, structure = comparison.model, comparison.model.structure
    reading, lowest = model.read(np.zeros(model.size)), (study.keys.band or [0])[0]
    frequencies = np.exp(reading.log_frequencies)
    # Modes above the band are not identified, but blur those that are.
    inside = lowest <= frequencies
    # Wind and traffic are taken to shake every mode alike.
    excitation = np.eye(inside.sum())
    if study.keys.loads:
        loads = load_patterns(structure, study.keys.loads.values())
        rigid = np.tile(np.eye(6, 3), (len(structure.nodes), 1)) @ loads.ground.T
        pushes = loads.rows.T - structure.system.momentum(Factors.ones(structure), rigid)
        excitation = reading.motions[:, inside].T @ pushes
    return expected_modes(
        frequencies[inside],
        structure.damping.ratios((2 * np.pi * frequencies[inside]) ** 2).clip(0.002),
        reading.shapes[inside],
        excitation,
        2.5 * campaign.highest,
        campaign.seconds,
        noise=campaign.noise,
        forced=bool(study.keys.loads),
        orders=np.array([sensor.order for sensor in study.keys.sensors.values()]),
    )


def _foresee(single: Comparison, unknowns: np.ndarray, spreads: dict[str, float]) -> Foresight:
    twice = replace(single, records=2 * single.records)
    padded = np.pad(unknowns, (0, len(twice.owners) - len(unknowns)))
    point = Point(padded, np.zeros(len(twice.suspects)))
    likelihood = linear_likelihood(twice, point, start_ratios(twice, spreads | _FIELD))
    return Foresight(twice, likelihood.curvature, single.records[0].modes.frequencies)

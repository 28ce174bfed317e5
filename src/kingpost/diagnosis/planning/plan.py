"""`plan`: what the sensors can see, and where more would help."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from kingpost.diagnosis.measuring import measure_all, require_sensors
from kingpost.diagnosis.modal.problems import check_limits
from kingpost.diagnosis.modal.visibility import Visibility, visibility
from kingpost.diagnosis.planning.detectability import (
    PlanKeys,
    assumed_campaign,
    from_baseline,
    from_drawings,
)
from kingpost.diagnosis.planning.placement import best_additions
from kingpost.diagnosis.study import Study
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.structure import Sensor
from kingpost.vibration import IdentifiedModes, pooled
from kingpost.words import listed


@dataclass(frozen=True)
class Plan:
    """The tables of `detectability.csv` and `sensors.csv`, and what they assume."""

    answer: str
    detectability: pd.DataFrame = field(repr=False)
    sensors: pd.DataFrame = field(repr=False)
    groups: list[list[str]] = field(repr=False)
    assumptions: list[str] = field(repr=False)
    loss: float


def baseline_if_taken(study: Study, run: Map) -> IdentifiedModes | None:
    check_limits(study)
    require_sensors(study)
    taken = [s for s in study.keys.baseline if isinstance(s.file, pd.DataFrame) or s.file.exists()]
    return pooled([each.modes for each in measure_all(study, taken, run)]) if taken else None


def make_plan(study: Study, keys: PlanKeys, baseline: IdentifiedModes | None, run: Map) -> Plan:
    campaign = assumed_campaign(study, keys, 1.05 * baseline.frequencies[-1] if baseline else None)
    drawn = from_drawings(study, campaign) if keys.add or not baseline else None
    present = from_baseline(study, baseline) if baseline else drawn
    assert present
    sight = visibility(present.curvature, present.comparison.suspects)
    table, groups = _detectability(sight, keys.loss)
    additions = []
    if drawn:
        found = islice(best_additions(study, campaign, drawn, keys.loss, run), keys.add)
        additions = [_counts(*each, keys.loss) for each in track(found, "Sensors", keys.add)]
    columns = ["sensor", "node", "direction", "found", "distinct", "unseen"]
    sensors = pd.DataFrame(additions, columns=columns)
    sensors.insert(0, "rank", sensors.index + 1)
    shaking = "with the force measured" if study.keys.loads else "of wind and traffic"
    assumed = (
        f"records of {campaign.seconds:,.0f} s {shaking}, modes up to {campaign.highest:.3g} Hz "
        f"and {campaign.noise:.0%} noise"
    )
    modes = f"{len(present.frequencies)} modes"
    assumptions = [f"This assumes {assumed}, which give {modes}."]
    if baseline:
        assumptions = [f"This assumes a later record as good as the baseline, with its {modes}."]
        assumptions += [f"The advice on more sensors assumes {assumed}."] * bool(additions)
    answer = "\n".join([*_sentences(table, groups, sensors, keys.loss), *assumptions])
    return Plan(answer, table, sensors, groups, assumptions, keys.loss)


def _detectability(sight: Visibility, loss: float) -> tuple[pd.DataFrame, list[list[str]]]:
    suspects, every = sight.suspects, np.arange(len(sight.suspects))
    names, size = np.array(suspects.names), suspects.size(every, loss)
    found = sight.found <= size
    confused = (sight.apart > size[:, None]) & found[:, None]
    status = np.select(
        [sight.unseen, ~found, confused.any(axis=1)], ["unseen", "faint", "look-alike"], "distinct"
    )
    table = pd.DataFrame(
        {
            "member": names,
            "smallest_loss": sight.smallest_loss,
            "distinct_loss": sight.distinct_loss,
            "status": status,
            "look_alikes": [
                " or ".join(names[row | (every == at)]) if row.any() else ""
                for at, row in enumerate(confused)
            ],
        }
    )
    _, labels = connected_components(confused & confused.T)
    shared = np.intersect1d(np.flatnonzero(np.bincount(labels) > 1), labels[suspects.reported])
    return table.iloc[suspects.reported], [names[labels == label].tolist() for label in shared]


def _counts(sensor: Sensor, sight: Visibility, loss: float) -> tuple[object, ...]:
    status = _detectability(sight, loss)[0]["status"]
    counted = ("distinct", "look-alike"), ("distinct",), ("unseen",)
    return str(sensor), sensor.node, sensor.direction, *(status.isin(s).sum() for s in counted)


def _sentences(
    table: pd.DataFrame, groups: list[list[str]], sensors: pd.DataFrame, loss: float
) -> list[str]:
    counts = table["status"].value_counts()
    distinct, alike = counts.get("distinct", 0), counts.get("look-alike", 0)
    sentences = [
        f"These sensors would find a loss of {loss:.0%} in {distinct + alike} of {len(table)} "
        f"suspects, and name the right one for {distinct}."
    ]
    if unseen := list(table["member"][table["status"] == "unseen"]):
        sentences.append(f"Even half the stiffness could go unseen in {listed(unseen, 'and')}.")
    if groups:
        spelled = [f"({listed(group, 'or')})" for group in groups]
        sentences.append(f"They cannot tell apart {listed(spelled, 'and', 6)}.")
    if len(sensors):
        last = sensors.iloc[-1]
        sentences.append(
            f"Adding {listed(list(sensors['sensor']), 'and')} would find it in {last['found']} "
            f"and name {last['distinct']}."
        )
    return sentences

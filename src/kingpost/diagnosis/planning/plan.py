"""`plan`: what the sensors can see, and where more would help."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from kingpost.diagnosis.measuring import measure_all, require_sensors
from kingpost.diagnosis.modal.problems import check_limits, highest_frequency
from kingpost.diagnosis.modal.visibility import UNSEEN_FROM, Visibility, as_loss, visibility
from kingpost.diagnosis.planning.detectability import (
    PAST_THE_HIGHEST,
    assumed_campaign,
    from_baseline,
    from_drawings,
)
from kingpost.diagnosis.planning.placement import best_additions
from kingpost.diagnosis.scenarios import AT_JOINT, BAY, BRACES, LENGTH, PART_OF_SPAN
from kingpost.diagnosis.study import Study
from kingpost.diagnosis.whereabouts import Whereabouts
from kingpost.parallel import Map
from kingpost.progress import track
from kingpost.series.description import with_caveats
from kingpost.vibration import IdentifiedModes, pooled
from kingpost.vibration.scatter import with_learned_errors
from kingpost.words import listed


@dataclass(frozen=True)
class Plan:
    """`detectability.csv`, `sensors.csv` and `scenarios.csv` as tables, and what they assume."""

    answer: str
    detectability: pd.DataFrame = field(repr=False)
    sensors: pd.DataFrame = field(repr=False)
    groups: list[list[str]] = field(repr=False)
    assumptions: list[str] = field(repr=False)
    loss: float
    scenarios: pd.DataFrame = field(repr=False)


def baseline_if_taken(study: Study, run: Map) -> IdentifiedModes | None:
    check_limits(study)
    require_sensors(study)
    taken = [s for s in study.keys.baseline if isinstance(s.file, pd.DataFrame) or s.file.exists()]
    (records,) = with_learned_errors([[each.modes for each in measure_all(study, taken, run)]])
    return pooled(records) if records else None


def make_plan(
    study: Study,
    baseline: IdentifiedModes | None,
    run: Map,
    *,
    add: int,
    loss: float,
    seconds: float | None,
    noise: float,
) -> Plan:
    """What the sensors see of a `loss`, and with `add` more. `Campaign` describes the rest."""
    highest = PAST_THE_HIGHEST * highest_frequency(study, [baseline]) if baseline else None
    campaign = assumed_campaign(study, seconds, noise, highest)
    drawn = from_drawings(study, campaign) if add or not baseline else None
    present = from_baseline(study, baseline) if baseline else drawn
    assert present
    sight = visibility(present.columns, present.scenarios)
    table, groups = _detectability(sight, loss)
    additions, drawn_sight = [], sight
    if drawn:
        drawn_sight = visibility(drawn.columns, drawn.scenarios) if baseline else sight
        found = islice(best_additions(study, campaign, drawn, drawn_sight, loss, run), add)
        additions = [
            (str(sensor), sensor.node, sensor.direction, *_counts(then, loss))
            for sensor, then in track(found, "Sensors", add)
        ]
    columns = ["sensor", "node", "direction", "found", "distinct", "unseen"]
    sensors = pd.DataFrame(additions, columns=columns)
    sensors.insert(0, "rank", sensors.index + 1)
    shaking = "with the force measured" if study.keys.loads else "of wind and traffic"
    assumed = (
        f"records of {campaign.seconds:,.0f} s {shaking}, modes up to {campaign.highest:.3g} Hz "
        f"and {campaign.noise:.0%} noise"
    )
    modes = f"{present.mode_count} modes"
    assumptions = [f"This assumes {assumed}, which give {modes}."]
    if baseline:
        assumptions = [f"This assumes a later record as good as the baseline, with its {modes}."]
    if baseline and drawn and additions:
        # The gain from more sensors shows only beside a count on the same assumptions.
        seen, named, _ = _counts(drawn_sight, loss)
        assumptions.append(
            f"The advice on more sensors assumes {assumed}, "
            f"with which the present ones would find {seen} and name {named}."
        )
    clusters = _clusters(study, sight)
    findings, advice = _sentences(table, clusters, groups, loss), _advice(sensors, loss)
    answer = with_caveats("\n".join([*findings, *assumptions, *advice]), study.caveats)
    return Plan(answer, table, sensors, groups, assumptions, loss, clusters)


def _detectability(sight: Visibility, loss: float) -> tuple[pd.DataFrame, list[list[str]]]:
    scenarios, named = sight.scenarios, sight.scenarios.reported
    names, size = np.array([each.name for each in scenarios.suspects]), scenarios.size(named, loss)
    found, smallest = sight.found[named] <= size, as_loss(sight.found[named], scenarios)
    confused = (sight.apart > size[:, None]) & found[:, None]
    # A scenario of several members stands for them only where no single one looks alike.
    alike = confused[:, : len(names)]
    alike = np.where(alike.any(axis=1, keepdims=True), alike, (scenarios.holds @ confused.T).T > 0)
    conditions = [~(smallest <= UNSEEN_FROM), ~found, confused.any(axis=1)]
    table = pd.DataFrame(
        {
            "member": names[named],
            "smallest_loss": smallest,
            "distinct_loss": as_loss(sight.distinct, scenarios),
            "status": np.select(conditions, ["unseen", "faint", "look-alike"], "distinct"),
            "look_alikes": [
                " or ".join(names[row | (np.arange(len(names)) == at)]) if row.any() else ""
                for at, row in enumerate(alike)
            ],
        }
    )
    _, labels = connected_components(confused[:, named] & confused[:, named].T)
    shared = np.flatnonzero(np.bincount(labels) > 1)
    return table, [names[named][labels == label].tolist() for label in shared]


def _clusters(study: Study, sight: Visibility) -> pd.DataFrame:
    """The table of `scenarios.csv`."""
    scenarios, rows = sight.scenarios, []
    smallest, whereabouts = as_loss(sight.found, scenarios), Whereabouts.of(study)
    for at in np.flatnonzero(
        scenarios.of_kind(BRACES, BAY, AT_JOINT, LENGTH, PART_OF_SPAN)
    ).tolist():
        suspects = [scenarios.suspects[each] for each in scenarios[at].suspects]
        if all(each.named for each in suspects):
            names = [each.name for each in suspects]
            rows.append(
                (
                    scenarios[at].kind.name,
                    whereabouts.words(names),
                    " and ".join(names),
                    smallest[at],
                )
            )
    return pd.DataFrame(rows, columns=["scenario", "place", "members", "smallest_loss"])


def _counts(sight: Visibility, loss: float) -> list[int]:
    """The suspects that are found, distinct and unseen."""
    status = _detectability(sight, loss)[0]["status"]
    counted = ("distinct", "look-alike"), ("distinct",), ("unseen",)
    return [int(status.isin(each).sum()) for each in counted]


def _sentences(
    table: pd.DataFrame,
    clusters: pd.DataFrame,
    groups: list[list[str]],
    loss: float,
) -> list[str]:
    counts = table["status"].value_counts()
    distinct, alike = counts.get("distinct", 0), counts.get("look-alike", 0)
    sentences = [
        f"These sensors would find a loss of {loss:.0%} in {distinct + alike} of {len(table)} "
        f"suspects, and name the right one for {distinct}."
    ]
    removals = f"They would find the removal of {table['smallest_loss'].notna().sum()} of them"
    if len(clusters):
        seen = (clusters["smallest_loss"] <= loss).sum()
        removals += (
            f", and a loss of {loss:.0%} in {seen} of {len(clusters)} bays, joints and lengths"
        )
    sentences.append(f"{removals}.")
    if unseen := list(table["member"][table["status"] == "unseen"]):
        sentences.append(f"Even half the stiffness could go unseen in {listed(unseen, 'and')}.")
    if groups:
        spelled = [f"({listed(group, 'or')})" for group in groups]
        sentences.append(f"They cannot tell apart {listed(spelled, 'and', 6)}.")
    return sentences


def _advice(sensors: pd.DataFrame, loss: float) -> list[str]:
    if sensors.empty:
        return []
    last = sensors.iloc[-1]
    return [
        f"Adding {listed(list(sensors['sensor']), 'and')} would then find a loss of {loss:.0%} "
        f"in {last['found']} and name {last['distinct']}."
    ]

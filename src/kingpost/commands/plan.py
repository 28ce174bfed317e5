"""`plan`: what a study's sensors can see, before any damage."""

from typing import Any

from kingpost.diagnosis.planning.detectability import PlanKeys
from kingpost.diagnosis.planning.plan import Plan, baseline_if_taken, make_plan
from kingpost.diagnosis.study import StudyKeys, read_study
from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.parallel import pool
from kingpost.report.plan import plan_report
from kingpost.settings import check


class _Keywords(PlanKeys, StudyKeys):
    """Both kinds together, so that a misspelt keyword is matched against all."""


def plan(
    study: PathLike | None = None,
    *,
    out: PathLike | None = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **keywords: Any,
) -> Plan:
    """The smallest detectable loss of each member, the look-alikes, and where to add sensors.

    Keywords are the study's keys, and `add` (sensors to place), `loss` (the loss of interest),
    `seconds` and `noise` (the record assumed, and its noise as a share of the response).
    """
    run, keys = Run("plan", keywords, seed), check(_Keywords, keywords)
    loaded = read_study(
        study, **{k: v for k, v in keywords.items() if k not in PlanKeys.model_fields}
    )
    with pool(workers, scheduler) as spread:
        result = make_plan(loaded, keys, baseline_if_taken(loaded, spread), spread)
    if out is not None:
        tables = {
            "detectability.csv": result.detectability,
            "sensors.csv": result.sensors,
            "scenarios.csv": result.scenarios,
        }
        page = plan_report(loaded, result) if report else None
        publish(out, run, {**tables, "report.html": page}, loaded.inputs)
    return result

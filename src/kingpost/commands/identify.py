"""`identify`: which members are damaged, and which model class the data favour."""

from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any

from kingpost import parallel
from kingpost.diagnosis.prognosis import prognose
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study, read_study
from kingpost.errors import InputError
from kingpost.files import PathLike
from kingpost.inference import Checkpoint, checkpoint, ranked
from kingpost.inference.netcdf import write_draws
from kingpost.outputs import Run, publish
from kingpost.report.page import Section, page
from kingpost.report.prognosis import stress_summary

_OPTIONAL_TABLES = (
    "parameters.csv",
    "inspection.csv",
    "pairs.csv",
    "changes.csv",
    "calibrated.csv",
    "stresses.csv",
)


def identify(
    study: PathLike | None = None,
    *,
    out: PathLike | None = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **keys: Any,
) -> Diagnosis:
    """Identify damage from a study file, from its keys as keywords, or from both.

    With `out`, a long comparison of time histories leaves a checkpoint there as it goes, and the
    same call resumes from it.
    """
    started, read = Run("identify", {}, seed), read_study(study, **keys)
    run = Run("identify", read.keys.model_dump(exclude_defaults=True), seed, started.started)
    pool = parallel.pool(workers, scheduler, isolated=read.keys.forward is not None)
    with checkpoint(out) as store:
        with pool as map_:
            found = _with_stresses(read, _diagnose(read, seed, map_, store))
        if out is not None:
            contents = {
                "members.csv": found.members,
                "classes.csv": found.classes,
                **dict.fromkeys(_OPTIONAL_TABLES),
                **found.tables,
                "posterior.nc": partial(write_draws, found.parameters, found.stiffness),
                "report.html": _report(read, found) if report else None,
            }
            publish(
                out,
                run,
                contents,
                read.inputs,
                likelihood_calls=found.likelihood_calls,
                calls_from_checkpoint=store.replayed,
                fits=found.fits,
                p_any_damage=None if isnan(found.p_any_damage) else found.p_any_damage,
                p_changed=None if isnan(found.p_changed) else found.p_changed,
                answer=found.answer,
            )
    return found


def _diagnose(study: Study, seed: int, run: parallel.Map, store: Checkpoint) -> Diagnosis:
    if study.keys.forward is not None:
        from kingpost.diagnosis.histories.forward import identify_forward

        return identify_forward(study, seed, run, store)
    if study.keys.parameters:
        remedy = 'Add forward = "model.py:response", or remove the table'
        raise study.error("These belong to a model of your own", "parameters", remedy)
    if study.keys.likelihood:
        from kingpost.diagnosis.histories.structural import identify_histories

        return identify_histories(study, seed, run, store)
    from kingpost.diagnosis.modal.search import search

    return search(study, seed=seed, run=run)


def _with_stresses(study: Study, found: Diagnosis) -> Diagnosis:
    """With the stresses under the best class's load cases, if it has any."""
    name = ranked(found.classes)["class"].iloc[0]
    # A class that the search added is not among the study's, and the drawings stand in for it.
    best = tuple(each for each in study.classes if each.name == name) or study.classes[:1]
    if not (found.fits and best and best[0].structure.load_cases):
        return found
    try:
        stresses = prognose(replace(study, classes=best), found.stiffness)
    except InputError as error:  # A mechanism has modes, but no static answer.
        return replace(found, answer=f"{found.answer}\nNo stresses are given. {error.problem}.")
    if stresses.empty:
        return found
    answer = f"{found.answer}\n{stress_summary(stresses)[0]}"
    return replace(found, answer=answer, tables={**found.tables, "stresses.csv": stresses})


def _report(study: Study, found: Diagnosis) -> str:
    from kingpost.report import identification, search

    by_histories = study.keys.forward is not None or study.keys.likelihood
    sections = (identification if by_histories else search).sections(study, found)
    if (stresses := found.tables.get("stresses.csv")) is not None:
        sections.insert(1, Section("Stresses", list(stress_summary(stresses))))
    return page("Damage identification", found.answer, sections)

"""`identify`: which members are damaged, and which model class the data favour."""

from functools import partial
from math import isnan
from typing import Any

from kingpost import parallel
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study, read_study
from kingpost.files import PathLike
from kingpost.inference import Checkpoint, checkpoint
from kingpost.inference.netcdf import write_draws
from kingpost.outputs import Run, publish
from kingpost.report.page import page

_OPTIONAL_TABLES = ("parameters.csv", "inspection.csv", "pairs.csv")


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
            found = _diagnose(read, seed, map_, store)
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
                answer=found.answer,
            )
    return found


def _diagnose(study: Study, seed: int, run: parallel.Map, store: Checkpoint) -> Diagnosis:
    if study.keys.forward is not None:
        from kingpost.diagnosis.forward import identify_forward

        return identify_forward(study, seed, run, store)
    if study.keys.parameters:
        remedy = 'Add forward = "model.py:response", or remove the table'
        raise study.error("These belong to a model of your own", "parameters", remedy)
    if study.keys.likelihood:
        from kingpost.diagnosis.histories import identify_histories

        return identify_histories(study, seed, run, store)
    from kingpost.diagnosis.search import search

    return search(study, seed=seed, run=run)


def _report(study: Study, found: Diagnosis) -> str:
    from kingpost.report import identification, search

    by_histories = study.keys.forward is not None or study.keys.likelihood
    sections = (identification if by_histories else search).sections(study, found)
    return page("Damage identification", found.answer, sections)

"""Which route answers a study: the user's own model, time histories, or modes."""

from dataclasses import replace

from kingpost.diagnosis.prognosis import with_stresses
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study
from kingpost.inference import Checkpoint
from kingpost.parallel import Map
from kingpost.series.description import with_caveats


def diagnose(study: Study, seed: int, run: Map, store: Checkpoint) -> Diagnosis:
    found = with_stresses(study, _by_route(study, seed, run, store))
    return replace(found, answer=with_caveats(found.answer, study.caveats))


def _by_route(study: Study, seed: int, run: Map, store: Checkpoint) -> Diagnosis:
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

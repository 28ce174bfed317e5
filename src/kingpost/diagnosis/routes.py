"""Which route answers a study: the user's own model, time histories, or modes and load tests."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from kingpost.diagnosis.prognosis import with_stresses
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study
from kingpost.inference import Checkpoint
from kingpost.parallel import Map
from kingpost.series.description import with_caveats


def diagnose(study: Study, seed: int, run: Map, store: Checkpoint) -> Diagnosis:
    _refuse_data_in_the_baseline(study)
    found = with_stresses(study, _by_route(study, seed, run, store))
    return replace(found, answer=with_caveats(found.answer, study.caveats))


def _refuse_data_in_the_baseline(study: Study) -> None:
    """A record set against itself shows no change, whatever the damage."""
    for now, before in product(study.keys.data, study.keys.baseline):
        if now.has_readings_of(before):
            name = f"'{now.file.name}'" if isinstance(now.file, Path) else "A table"
            remedy = "Give as the baseline only what was measured earlier"
            raise study.error(f"{name} has the very readings of the baseline", "data", remedy)


def _by_route(study: Study, seed: int, run: Map, store: Checkpoint) -> Diagnosis:
    if study.keys.forward is not None:
        from kingpost.diagnosis.histories.forward import identify_forward

        return identify_forward(study, seed, run, store)
    # Beside a model file, parameters are those of `calibrate`, so that one study serves both.
    if study.keys.parameters and not study.classes:
        remedy = 'Add forward = "model.py:response", or remove the table'
        raise study.error("These belong to a model of your own", "parameters", remedy)
    if study.keys.likelihood:
        from kingpost.diagnosis.histories.structural import identify_histories

        return identify_histories(study, seed, run, store)
    from kingpost.diagnosis.modal.search import search
    from kingpost.diagnosis.static.search import search_with_loads
    from kingpost.diagnosis.static.sources import split_study

    vibration, loading = split_study(study)
    if loading:
        return search_with_loads(study, vibration, loading, seed, run)
    return search(vibration or study, seed=seed, run=run)

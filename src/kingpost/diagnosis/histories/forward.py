"""A study whose model is the user's own Python function."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kingpost import readers
from kingpost.diagnosis.histories.calling import Forward, Script
from kingpost.diagnosis.histories.fitting import Candidate, fit_classes
from kingpost.diagnosis.histories.readings import readings_of, records_of
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study, class_prior
from kingpost.errors import nearest
from kingpost.inference import Checkpoint, read_marginal, spell
from kingpost.parallel import Map
from kingpost.units import split_unit

_KEYS = {"forward", "parameters", "data", "reading", "damage", "likelihood", "classes"}
_TRIALS = 20


def identify_forward(
    study: Study, seed: int, run: Map, checkpoint: Checkpoint | None = None
) -> Diagnosis:
    """`run` should be isolated, so that a crash of the function ends only a worker."""
    _refuse_unused(study)
    records, function = records_of(study), _function(study)
    names = [split_unit(channel)[0] for channel in records[0].channels]
    names = names if len(set(names)) == len(names) else records[0].channels
    records = [readers.select(record, names) for record in records]
    columns = tuple(
        {"time": record.seconds - record.seconds[0]}
        | {name: column.to_numpy() for name, column in record.frame.items()}
        for record in records
    )
    suspects, candidates = study.keys.damage.members or [], []
    channels: tuple[str, ...] = ()
    for name, table in (study.keys.classes or {"model": {}}).items():
        options = dict(table)
        weight = class_prior(options.pop("prior", 1.0), name, study.file)
        priors = _priors(study, name, options.pop("parameters", {}))
        forward = Forward(function, tuple(priors), columns, options)
        channels = channels or _channels(study, forward, priors, run)
        candidates.append(Candidate(name, weight, priors, replace(forward, channels=channels)))
    units = {name: records[0].units.get(name, "") for name in channels}
    readings = readings_of(study, records, units, {})
    return fit_classes(study, candidates, readings, suspects, seed, run, checkpoint)


def _refuse_unused(study: Study) -> None:
    keys = study.keys
    given = {name for name, value in keys if value} - _KEYS - {"sampler", "particles"}
    given |= {f"damage.{name}" for name, value in keys.damage if value and name != "members"}
    if given:
        problem = "This key does not apply to a study with its own 'forward' model"
        raise study.error(problem, min(given), "Remove it")


def _function(study: Study) -> Callable[..., Any]:
    forward = study.keys.forward
    if callable(forward):
        return forward
    if not (path := study.script):
        remedy = 'Name a file and a function in it: forward = "model.py:response"'
        raise study.error(f"{forward!r} is not a function", "forward", remedy)
    return Script(Path(path).resolve(), path.read_bytes(), str(forward).rpartition(":")[2])


def _priors(study: Study, model_class: str, own: Any) -> dict[str, Any]:
    priors = {**study.keys.parameters, **own} if isinstance(own, Mapping) else {}
    if not priors:
        remedy = "Add a table [parameters] with lines such as k = { uniform = [0.5, 1.1] }"
        raise study.error(f"Class '{model_class}' has no parameters", "parameters", remedy)
    for name, prior in priors.items():
        read_marginal(prior, f"parameters.{name}", study.file)
        if name.startswith("variance"):
            raise study.error("This name is kept for the noise", f"parameters.{name}", "Rename it")
    if unknown := set(study.keys.damage.members or []).difference(priors):
        name = min(unknown)
        problem = f"Class '{model_class}' has no parameter '{name}'"
        raise study.error(problem, "damage.members", nearest(name, priors))
    return priors


def _channels(
    study: Study, forward: Forward, priors: Mapping[str, Any], run: Map
) -> tuple[str, ...]:
    """What the function returns, which is what gets compared. It may fail at some values."""
    scores = np.random.default_rng(0).standard_normal((len(priors), _TRIALS))
    scores[:, 0] = 0
    marginals = [read_marginal(prior, name) for name, prior in priors.items()]
    trials = np.transpose([each.value(row) for each, row in zip(marginals, scores, strict=True)])
    for values in trials:
        if answers := next(run(forward.answers, [values])):
            return tuple(answers)
    first = spell(forward.names, trials[0])
    problem = f"The function failed or crashed at all {_TRIALS} values tried, first at {first}"
    raise study.error(problem, "forward", "Run it by hand with those values")

"""Fitting model classes to time histories, whoever's model makes them."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from kingpost.diagnosis.histories_answer import Fitted, conclude
from kingpost.diagnosis.histories_call import misfits
from kingpost.diagnosis.histories_readings import Readings
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import Study
from kingpost.errors import InputError
from kingpost.files import digest
from kingpost.inference import Checkpoint, Model, sample_costly, spell
from kingpost.parallel import Map
from kingpost.progress import track

PREDICTIONS = 8
MOST_CRASHES = 100
MOST_CLASSES_AT_ONCE = 8


@dataclass(frozen=True)
class Candidate:
    """A class: its prior weight, its parameters' priors, and its response [channel, time] to
    their values. `block` is how many runs are worth a trip to a worker."""

    name: str
    weight: float
    priors: Mapping[str, Any]
    response: Callable[[np.ndarray], np.ndarray | None]
    notes: Sequence[str] = ()
    block: int = 1


@dataclass
class _Caller:
    """Runs one class's model through the map, and keeps count."""

    candidate: Candidate
    readings: Readings
    maps: Mapping[bool, Map]
    tick: Callable[[int], object]
    calls: int = 0
    crashes: int = 0
    failures: list[np.ndarray] = field(default_factory=list)

    def __call__(self, summed: bool, values: np.ndarray) -> np.ndarray:
        measured, size = self.readings.values, self.candidate.block
        blocks = [values[at : at + size] for at in range(0, len(values), size)]
        task = partial(misfits, self.candidate.response, measured, summed)
        found = np.full((len(values), *measured.shape[: 1 if summed else 2]), np.nan)
        for number, answer in enumerate(self.maps[summed](task, blocks)):
            self.tick(len(blocks[number]))
            if answer is not None:
                found[number * size :][:size] = answer
            elif (crashes := self.crashes + 1) < MOST_CRASHES:
                self.crashes = crashes
            else:
                raise self.refusal(f"has crashed its process {crashes} times", blocks[number][0])
        self.calls += len(values)
        self.failures += list(values[np.isnan(found.reshape(len(values), -1)[:, 0])])
        if len(self.failures) > max(0.9 * self.calls, 500):
            raise self.refusal("fails nearly everywhere", self.failures[0])
        grouped = found.reshape(len(values), len(self.readings.noise.counts), -1)
        return grouped.sum(axis=2) if summed else grouped

    def refusal(self, what: str, values: np.ndarray) -> InputError:
        at = spell(list(self.candidate.priors), values)
        problem = f"The model of class '{self.candidate.name}' {what}, for one at {at}"
        return InputError(problem, remedy="Mend the model there, or narrow the priors")


def fit_classes(
    study: Study,
    candidates: Sequence[Candidate],
    readings: Readings,
    suspects: Sequence[str],
    seed: int,
    run: Map,
    checkpoint: Checkpoint | None,
) -> Diagnosis:
    checkpoint = checkpoint or Checkpoint(None)
    # The sampler's settings are left out: the model's answers do not depend on them.
    label = repr([study.keys.parameters, study.keys.classes, *map(digest, study.inputs)])

    def fit(number: int) -> Fitted:
        candidate = candidates[number]
        maps = {
            summed: checkpoint.remembering(run, f"{label} {candidate.name} {summed}")
            for summed in (False, True)
        }
        return _fit(study, _Caller(candidate, readings, maps, bar.update), (seed, number))

    with cast(Any, track(cast(Any, None), "Model runs")) as bar:
        if run is map:
            fits = list(map(fit, range(len(candidates))))
        else:
            # A thread for each class keeps the workers busy while another class is thinking.
            threads = ThreadPoolExecutor(MOST_CLASSES_AT_ONCE)
            try:
                fits = list(threads.map(fit, range(len(candidates))))
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    return conclude(fits, readings, suspects, np.random.default_rng(seed))


def _fit(study: Study, caller: _Caller, seed: tuple[int, int]) -> Fitted:
    candidate, readings, keys = caller.candidate, caller.readings, study.keys
    model = Model(partial(caller, False), partial(caller, True), readings.noise)
    posterior, variances = sample_costly(
        candidate.priors, model, sampler=keys.sampler, particles=keys.particles, seed=seed
    )
    values = posterior.samples.to_numpy()
    residuals = model.residuals(values[:PREDICTIONS])
    best = model.log_likelihood(np.vecdot(residuals, residuals)).argmax()
    residuals = residuals.reshape(-1, *readings.values.shape)
    notes = [*candidate.notes, *_failure_notes(caller, values)]
    labels = (
        ["variance"]
        if len(readings.noise.counts) == 1
        else [f"variance_{n}" for n in readings.units]
    )
    return Fitted(
        candidate.name,
        candidate.weight,
        candidate.priors,
        replace(posterior, calls=caller.calls, notes=(*posterior.notes, *notes)),
        pd.DataFrame(variances, columns=labels),
        residuals[best],
        np.nanmean(residuals, axis=0),
    )


def _failure_notes(caller: _Caller, draws: np.ndarray) -> list[str]:
    """Failed runs count as impossible, which is harmless only far from the posterior."""
    if not caller.failures:
        return []
    failures = np.array(caller.failures)
    whiten = np.linalg.inv(np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))).T
    draws, recent = draws[:500] @ whiten, failures[-500:] @ whiten
    gaps = np.array([np.linalg.norm(draws - failure, axis=1) for failure in recent])
    spacing = np.median([np.sort(np.linalg.norm(draws - each, axis=1))[10] for each in draws[:50]])
    # Failures as near to the draws as those are to each other have cut into the posterior.
    if (amid := np.sort(gaps, axis=1)[:, 3] < spacing).sum() >= 10:
        raise caller.refusal("fails at values that the data favour", failures[-500:][amid][-1])
    at = spell(list(caller.candidate.priors), failures[0])
    return [
        f"{len(failures)} of {caller.calls:,} runs of class {caller.candidate.name} failed and "
        f"count as impossible, the first at {at}."
    ]

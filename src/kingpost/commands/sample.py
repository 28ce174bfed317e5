"""`sample`: the sampler on any prior and any Python log likelihood."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from kingpost import inference, parallel
from kingpost.files import PathLike
from kingpost.inference import Posterior
from kingpost.inference.netcdf import write_draws
from kingpost.outputs import Run, publish
from kingpost.settings import Settings, check


class SampleOptions(Settings):
    gradient: bool | Callable[..., Any] | None = None
    vectorized: bool = False
    sampler: Literal["auto", "tmcmc"] = "auto"
    particles: int | None = None
    seed: NonNegativeInt = 0
    workers: int | None = None
    scheduler: str | None = None


def sample(
    prior: Any,
    log_likelihood: Callable[[np.ndarray], Any],
    *,
    out: PathLike | None = None,
    **options: Any,
) -> Posterior:
    """Draws from the posterior, and the log evidence with its standard error.

    `prior` is a distribution, a list of them, or a dictionary of them by name. Each is a table
    such as `{"uniform": [0, 1]}` or one of SciPy's; a multivariate one of SciPy's may stand alone.
    `log_likelihood` takes an array of values in that order, and returns -inf for impossible ones.

    Options: `vectorized=True` passes many points at once, one a row. `gradient` is a function of
    the same argument, or True if `log_likelihood` returns the pair. `sampler="tmcmc"` runs the
    published method. Also `particles`, `seed`, `workers` and `scheduler`. With `out`, the run
    writes `posterior.nc` there, and a checkpoint from which the same call resumes.
    """
    keys = check(SampleOptions, options)
    run = Run("sample", options, keys.seed)
    with inference.checkpoint(out) as store:
        with parallel.pool(keys.workers, keys.scheduler) as map_:
            found = inference.sample(
                prior,
                log_likelihood,
                gradient=keys.gradient or False,
                vectorized=keys.vectorized,
                sampler=keys.sampler,
                particles=keys.particles,
                seed=keys.seed,
                run=store.remembering(map_, "sample"),
            )
        if out is not None:
            contents = {"posterior.nc": partial(write_draws, found.samples, pd.DataFrame())}
            facts = {"log_evidence": found.log_evidence, "error": found.error}
            facts |= {"likelihood_calls": found.calls, "calls_from_checkpoint": store.replayed}
            publish(out, run, contents, (), **facts)
    return found

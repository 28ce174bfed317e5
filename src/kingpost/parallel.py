"""One ordered map for serial, threaded, local and cluster runs."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kingpost.errors import InputError, require_extra

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


@contextmanager
def pool(
    workers: int | None = None, scheduler: str | None = None, *, threads: bool = False
) -> Iterator[Map]:
    """A `map` whose results come in order and do not depend on who computed them.

    `threads` is for work that releases the interpreter lock; it uses every core by default.
    Other work runs in this process unless `workers` asks for more.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}", remedy="Give 1 or more")
    count = workers or (os.cpu_count() or 1 if threads else 1)
    # One BLAS thread everywhere: sums then round alike, whatever the number of workers.
    with threadpool_limits(1):
        if scheduler:
            with require_extra("distributed", "dask").Client(scheduler) as client:
                yield client.get_executor(pure=False).map
        elif count == 1:
            yield map
        elif threads:
            with ThreadPoolExecutor(count) as executor:
                yield executor.map
        else:
            from loky import ProcessPoolExecutor

            single = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
            with ProcessPoolExecutor(count, env=single) as executor:
                yield executor.map


def by_rows(
    run: Map,
    function: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    size: int | None = None,
) -> np.ndarray:
    """`function` on blocks of `size` rows. The blocks are the same whoever computes them."""
    size = size or -(-len(rows) // 256)
    blocks = [rows[at : at + size] for at in range(0, len(rows), size)]
    return np.concatenate(list(run(function, blocks)))

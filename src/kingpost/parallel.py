"""One ordered map for serial, threaded, local and cluster runs."""

import operator
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from queue import LifoQueue
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from kingpost.errors import InputError, require_extra
from kingpost.options import MOST_WORKERS

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
# By judgement.
_BLOCKS = 128  # of rows: enough to keep many workers busy, and the same whatever their number
_IDLE_SECONDS = 60  # after which a worker process ends
_CONNECT_SECONDS = 10  # to wait for a Dask scheduler


@contextmanager
def pool(
    workers: int | None = None,
    scheduler: str | None = None,
    *,
    threads: bool = False,
    isolated: bool = False,
) -> Iterator[Map]:
    """A `map` whose results come in order and do not depend on who computed them.

    `threads` is for work that releases the interpreter lock; it uses every core by default.
    Other work runs in this process unless `workers` asks for more. An item whose worker dies is
    tried again. `isolated` is for code that may crash: it never runs in this process, and an item
    that kills worker after worker gives None instead of an error.
    """
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"workers is {workers}", remedy=f"Give 1 to {MOST_WORKERS}")
    count = workers or (os.cpu_count() or 1 if threads else 1)
    lost = (lambda: None) if isolated else _refuse_lost
    # One BLAS thread everywhere: sums then round alike, whatever the number of workers.
    with one_blas_thread():
        if scheduler:
            with _connect(scheduler) as client:
                yield partial(_cluster_map, client, lost)
        elif count == 1 and not isolated:
            yield map
        elif threads:
            with ThreadPoolExecutor(count) as executor:
                yield executor.map
        else:
            with _processes(count, lost) as run:
                yield run


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator, cheap enough for inner loops. Threads slow many small products down."""
    with _blas(len(sys.modules)).limit(limits=1):
        yield


@lru_cache(1)
def _blas(modules: int) -> ThreadpoolController:
    """Finding the libraries takes 10 ms, and only an import can bring another."""
    return ThreadpoolController()


def by_rows(
    run: Map, function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, size: int | None
) -> np.ndarray:
    """`function` on blocks of `size` rows. The blocks are the same whoever computes them."""
    size = size or max(len(rows) // _BLOCKS, 1)
    blocks = [rows[at : at + size] for at in range(0, len(rows), size)]
    return np.concatenate(list(run(function, blocks)))


def _refuse_lost() -> None:
    raise InputError(
        "One piece of the work ended every worker process that took it",
        remedy="Give each worker more memory, or use fewer workers",
    )


@contextmanager
def _processes(count: int, lost: Callable[[], Any]) -> Iterator[Map]:
    """Each process has an executor to itself, so that its death costs only the item in hand."""
    from loky import ProcessPoolExecutor

    single = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
    # Idle processes leave by themselves, so none outlives a client that was killed.
    executor_of_one = partial(ProcessPoolExecutor, 1, timeout=_IDLE_SECONDS, env=single)
    executors = [executor_of_one() for _ in range(count)]
    idle: LifoQueue[int] = LifoQueue()
    for place in range(count):
        idle.put(place)

    def call(function: Callable[[Any], Any], item: Any) -> Any:
        place = idle.get()
        try:
            for _ in range(2):
                try:
                    return executors[place].submit(function, item).result()
                except BrokenExecutor as error:
                    if error.__cause__:  # The process lives, but could not unpack the work.
                        raise
                    executors[place] = executor_of_one()
            return lost()
        finally:
            idle.put(place)

    feeders = ThreadPoolExecutor(count)
    try:
        yield lambda function, items: feeders.map(partial(call, function), items)
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        for executor in executors:
            executor.shutdown(kill_workers=True)


def _connect(address: str) -> Any:
    distributed = require_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = "Start `dask scheduler` and give the address that it prints, as tcp://HOST:8786"
        raise InputError(f"No Dask scheduler answers at {address}", remedy=remedy) from error
    if not client.nthreads():
        print(f"Waiting for workers to join the scheduler at {address}", file=sys.stderr)
    return client


def _cluster_map(
    client: Any, lost: Callable[[], Any], function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    from distributed import KilledWorker

    # Closed calls, because Dask reads tuples and names among bare arguments as parts of a graph.
    calls = [partial(function, item) for item in items]
    futures = deque(client.map(operator.call, calls, pure=False))
    while futures:
        try:
            yield futures.popleft().result()
        except KilledWorker:
            yield lost()

"""Independent fits or predictions at the same time, which is quicker than sharing each among the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from itertools import product
from typing import Any, TypeVar

import joblib
import pandas as pd
from sklearn.utils import gen_even_slices
from threadpoolctl import ThreadpoolController

from helpers.models.boosters import FILE_SUFFIX
from helpers.models.dense import fixed_effort

Result = TypeVar("Result")

MOST_AT_ONCE = 4  # Each fit holds a copy of its rows.


@cache
def _fitting_threads() -> ThreadpoolController:
    """A booster may bring its own OpenMP, which can only be limited once it is loaded."""
    for library in FILE_SUFFIX:
        import_module(library)
    return ThreadpoolController()


@contextmanager
def _side_by_side(threads: ThreadpoolController, tasks: int = MOST_AT_ONCE) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """A pool whose workers each have a share of the cores, and how many they are."""
    cores = min([joblib.cpu_count(), *(library["num_threads"] for library in threads.info())])
    workers = max(1, min(cores, tasks, MOST_AT_ONCE))
    share_cores = partial(threads.limit, limits=cores // workers)
    # OpenMP's limit belongs to each thread. BLAS's is the process's and must be put back.
    with share_cores(), ThreadPoolExecutor(workers, initializer=share_cores) as pool:
        yield pool, workers


def each_pair(work: Callable[[Any, Any], Result], models: Iterable[Any], folds: Sequence[Any]) -> list[list[Result]]:
    """For each model, `work(model, fold)` on each fold.

    >>> each_pair(pow, [2, 3], [1, 2, 3])
    [[2, 4, 8], [3, 9, 27]]
    """
    models = list(models)
    # Later folds are larger, so they go first and the small ones fill the gaps.
    pairs = list(product(reversed(range(len(folds))), range(len(models))))
    # The warning filters are the process's too, so they are set once around all the fits.
    with fixed_effort(), _side_by_side(_fitting_threads(), len(pairs)) as (pool, _):
        done = dict(zip(pairs, pool.map(lambda pair: work(models[pair[1]], folds[pair[0]]), pairs), strict=True))
    return [[done[fold, model] for fold in range(len(folds))] for model in range(len(models))]


def each_piece(work: Callable[..., Result], batches: Iterable[Sequence[pd.DataFrame | pd.Series]]) -> Iterator[Result]:
    """`work` on pieces of each batch, in order, while the next batch is made. A batch's frames have the same rows."""
    started: deque[Future[Result]] = deque()
    with _side_by_side(ThreadpoolController()) as (pool, workers):
        for frames in batches:
            for rows in gen_even_slices(len(frames[0]), workers):
                started.append(pool.submit(work, *(frame.iloc[rows] for frame in frames)))
            while len(started) > workers:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()

"""Independent fits at the same time. On a fold's rows that is quicker than sharing each fit among the cores."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from itertools import product
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from helpers.models.boosters import FILE_SUFFIX
from helpers.models.dense import fixed_effort

Result = TypeVar("Result")

MOST_AT_ONCE = 4  # Each fit holds a copy of its rows.


@cache
def _thread_pools() -> ThreadpoolController:
    """A booster may bring its own OpenMP, which can only be limited once it is loaded."""
    for library in FILE_SUFFIX:
        import_module(library)
    return ThreadpoolController()


def each_pair(work: Callable[[Any, Any], Result], models: Iterable[Any], folds: Sequence[Any]) -> list[list[Result]]:
    """For each model, `work(model, fold)` on each fold.

    >>> each_pair(pow, [2, 3], [1, 2, 3])
    [[2, 4, 8], [3, 9, 27]]
    """
    models, pools = list(models), _thread_pools()
    cores = min([joblib.cpu_count(), *(pool["num_threads"] for pool in pools.info())])
    workers = max(1, min(cores, len(models) * len(folds), MOST_AT_ONCE))
    share_cores = partial(pools.limit, limits=cores // workers)
    # OpenMP's limit belongs to each thread. BLAS's, like the warning filters, is the process's and must be put back.
    with fixed_effort(), share_cores(), ThreadPoolExecutor(workers, initializer=share_cores) as pool:
        # Later folds are larger, so they go first and the small ones fill the gaps.
        pairs = list(product(reversed(range(len(folds))), range(len(models))))
        done = dict(zip(pairs, pool.map(lambda pair: work(models[pair[1]], folds[pair[0]]), pairs), strict=True))
    return [[done[fold, model] for fold in range(len(folds))] for model in range(len(models))]

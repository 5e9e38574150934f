"""Chooses where cross-validation folds are trained: on this machine's cores, or on a Dask cluster."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import effective_n_jobs, parallel_config

from ...golden.errors import ToolError
from ...golden.extras import require

_CONNECT_SECONDS = 10

log = logging.getLogger(__name__)


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[None]:
    """Sets up joblib for `jobs` processes or, with `scheduler`, for every worker of that cluster."""
    if scheduler is None:
        with parallel_config("loky", n_jobs=jobs), warnings.catch_warnings():
            # joblib takes torch's growing memory for a leak and restarts the worker, which loses no work.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield
        return
    require("distributed", extra="cluster")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ToolError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client, parallel_config("dask", n_jobs=-1):
        if effective_n_jobs(-1) == 1:
            log.warning("the cluster has one thread, so joblib trains on this machine instead")
        yield

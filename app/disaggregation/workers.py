"""The golden model on several cores."""

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config

from ...golden.integers import Integers
from ...golden.transformer.network import Transformer
from ...golden.transformer.windows import Engine

WORTHWHILE_WINDOWS = 1000  # fewer are done before other processes have paid for their start
_MOST_WORKERS, _LEAST_SHARE = 4, 8  # processes, and windows for each


def on_all_cores(network: Transformer) -> Engine:
    """It uses processes, since threads would wait for the interpreter between NumPy's many short calls."""

    def answers(windows: Integers) -> Integers:
        workers = min(cpu_count(), _MOST_WORKERS)
        if len(windows) < workers * _LEAST_SHARE:
            return network(windows)
        with parallel_config("loky", inner_max_num_threads=1):
            shares = Parallel(workers)(delayed(network)(part) for part in np.array_split(windows, workers))
        return np.concatenate([np.asarray(share) for share in shares])

    return answers

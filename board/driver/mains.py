"""A house's readings on a board, where the readers of meter logs lack their libraries."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...golden.errors import InputError


def checked_mains(watts: ArrayLike) -> NDArray[np.float64]:
    try:
        mains = np.asarray(watts).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError("the readings must be numbers of watts") from None
    if mains.ndim != 1:
        raise InputError(f"the readings must be one row, and are shaped {mains.shape}")
    if np.isinf(mains).any():
        raise InputError("a reading is infinite; mark a gap with NaN")
    return mains


def read_npy(path: Path) -> NDArray[np.float64]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            return checked_mains(np.lib.format.read_array(file))
    except (EOFError, ValueError) as error:
        raise InputError(f"{path} is not an .npy file with a row of watts ({error})") from None

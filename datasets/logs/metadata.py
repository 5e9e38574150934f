"""The attributes that PyTables pickles into an HDF5 file, read without running anything that they name."""

import io
import pickle
from typing import Any

from ...golden.errors import InputError


class _Inert:
    """Stands in for every class and function, such as the dates in a building's description."""

    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...

    def __setitem__(self, key: Any, value: Any) -> None: ...


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Inert]:
        # A pickle reaches code only through this method.
        return _Inert


def plain_data(pickled: bytes) -> Any:
    """Dictionaries, lists, strings and numbers; anything else becomes a placeholder."""
    try:
        return _PlainData(io.BytesIO(pickled), encoding="latin-1").load()
    except Exception as error:  # a damaged pickle may raise nearly anything
        raise InputError(f"its metadata is damaged ({error})") from error

"""NumPy and MATLAB files."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...golden.errors import InputError
from ..contents import check_size
from ..delimited.numbers import MAX_COLUMNS
from .labels import named_role
from .table import Column, Table

_RATE_NAME = re.compile(r"(f_?s|sr|rate|sampl(e|ing)_?(rate|freq|frequency))(_?hz)?", re.IGNORECASE)
_NUMPY = "a NumPy file of plain arrays; pickled objects are never loaded"
_MAT_HEADER = 128
_MAT_COMPRESSED = 15


def read_numpy(contents: bytes) -> Table:
    with _decoding(_NUMPY):
        loaded = np.load(io.BytesIO(contents), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _table({"": loaded})
        check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(contents)).infolist()))
        variables = {}
        for name in loaded.files:
            with suppress(ValueError):  # pickled notes beside the samples
                variables[name] = loaded[name]
    return _table(variables)


def map_numpy(path: Path, start: int, stop: int) -> tuple[Table, list[int]]:
    """Those rows of an .npy file, and each column's whole length.

    The map lasts for one call, because every page that was touched counts as memory until it is closed.
    """
    with _decoding(_NUMPY):
        series, rate = _series({"": np.load(path, mmap_mode="r", allow_pickle=False)})
    columns = [Column(name, np.array(values[start:stop], float)) for name, values in series]
    return Table(columns, _sample(start), rate, is_part=True), [len(values) for _, values in series]


def read_matlab(contents: bytes) -> Table:
    from scipy.io import loadmat

    if contents.startswith(b"MATLAB 7.3"):
        raise InputError("MATLAB's v7.3 format is not read; save the file with the option -v7")
    with _decoding("a MATLAB file; save it with the option -v7"):
        check_size(_unpacked_size(contents))
        variables = loadmat(io.BytesIO(contents), simplify_cells=True)
    return _table(variables)


@contextmanager
def _decoding(expected: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # both libraries answer a damaged file with errors of many types
        raise InputError(f"is damaged, or not {expected}") from error


def _unpacked_size(contents: bytes) -> int:
    """Of a level 5 MAT-file, from the size with which each compressed variable begins."""
    order = {b"IM": "<", b"MI": ">"}.get(contents[_MAT_HEADER - 2 : _MAT_HEADER])
    total, position = 0, _MAT_HEADER
    while order and position + 8 <= len(contents):
        kind, size = struct.unpack_from(f"{order}II", contents, position)
        body, position = memoryview(contents)[position + 8 :], position + 8 + size
        if kind == _MAT_COMPRESSED:
            _, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:4096], 8))
        total += size
    return total


def _table(variables: Mapping[str, Any]) -> Table:
    series, rate = _series(variables)
    return Table([Column(name, values.astype(float)) for name, values in series], _sample(0), rate)


def _sample(start: int) -> Callable[[int], str]:
    return lambda row: f"sample {start + row + 1}"


def _series(variables: Mapping[str, Any]) -> tuple[list[tuple[str, np.ndarray]], float | None]:
    """Views of the vectors under their names, and the rate where a variable gives it."""
    found, rate = [], None
    for name, array in _numeric_arrays(variables):
        if array.size == 1 and _RATE_NAME.fullmatch(name):
            rate = float(array.item())
        elif array.size > 1 and array.ndim <= 2:
            series = np.atleast_2d(array)
            series = series.T if series.shape[0] > series.shape[1] else series
            if len(series) <= MAX_COLUMNS:
                found += [(name, values) for values in series]
    if not found:
        raise InputError(f"holds no vector of real numbers, nor a matrix of up to {MAX_COLUMNS} of them")
    longest = max(len(values) for _, values in found)
    return [(name, values) for name, values in found if len(values) == longest or named_role(name)], rate


def _numeric_arrays(variables: Mapping[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Looks inside MATLAB's structs and NumPy's structured arrays."""
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _numeric_arrays(value)
        elif isinstance(value, np.ndarray | np.number | int | float):
            array = np.squeeze(value)
            if array.dtype.names:
                yield from _numeric_arrays({field: array[field] for field in array.dtype.names})
            elif array.dtype.kind in "iuf":
                yield name, array

"""HDF5 files, and MATLAB's v7.3, which is one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import h5py
import numpy as np

from ...golden.errors import InputError
from ..hdf5_filters import load_filters
from .labels import named_role, unit
from .stored import Stored, decoding
from .table import Column
from .variables import Variable, stored_variables

_EXPECTED = "an HDF5 file"
_MAX_OBJECTS = 2000
_CACHE_BYTES = 32 << 20  # so that a chunk of a matrix is unpacked once, and not once for each column
_GAINS = ("calibration_factor", "scale_factor", "scale", "gain", "conversion", "yinc")
_UNITS = ("unit", "units", "yunits")
_NAMES = ("columns", "column_names", "channels", "channel_names", "names", "labels")
_NAMELESS = ("data", "value", "values", "samples")
_PANDAS_BLOCK = re.compile(r"(block\d+)_values")


@contextmanager
def open_hdf5(stream: BinaryIO) -> Iterator[Stored]:
    with decoding(_EXPECTED):
        file = h5py.File(stream, "r", rdcc_nbytes=_CACHE_BYTES)
    with file:
        with decoding(_EXPECTED):
            stored = stored_variables(variable for node in _nodes(file) for variable in _variables(node))

        def columns(start: int, stop: int) -> list[Column]:
            with decoding(_EXPECTED):
                return stored.columns(start, stop)

        yield replace(stored, columns=columns)


def _nodes(file: h5py.File) -> list[Any]:
    """No link is followed, and no other file is read."""
    names: list[str] = []
    if file.visit(lambda name: names.append(name) or len(names) > _MAX_OBJECTS or None):
        raise InputError(f"holds over {_MAX_OBJECTS:,} groups and data sets; save one recording to a file")
    # MATLAB keeps the contents of cells and objects under names that begin with #.
    nodes: list[Any] = [file, *(file[name] for name in names if not name.startswith("#"))]
    return [
        node for node in nodes if not (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual))
    ]


def _variables(node: Any) -> Iterator[Variable]:
    attributes = {name.casefold(): value for name, value in _attributes(node)}
    numbers = {name: value for name, value in attributes.items() if _is_real(value) and value.size == 1}
    yield from (Variable(name, value) for name, value in numbers.items())
    if not isinstance(node, h5py.Dataset) or (not node.shape and node.shape != ()):
        return
    if _texts(attributes, "matlab_class") in (["char"], ["logical"]) or "matlab_empty" in attributes:
        return
    if fields := node.dtype.names:
        if fields != ("real", "imag"):
            load_filters(node)
            yield from (
                Variable(field, _Field(node, field)) for field in fields if _is_real(node.dtype[field])
            )
    elif _is_real(node):
        load_filters(node)
        # Floats may have been scaled already, so only whole numbers take a gain.
        gains = [float(numbers[name].item()) for name in _GAINS if name in numbers and node.dtype.kind != "f"]
        gain = gains[0] if gains and np.isfinite(gains[0]) else None
        yield Variable(_label(node, attributes), node, gain, _names(node, attributes))


class _Field:
    """One field of a table, as an array."""

    def __init__(self, table: h5py.Dataset, name: str) -> None:
        self._view, self._axes, field = table.fields(name), table.ndim, table.dtype[name]
        self.shape, self.dtype = table.shape + field.shape, field.base
        self.size = int(np.prod(self.shape, dtype=object))

    def __getitem__(self, index: tuple[Any, ...]) -> Any:
        return self._view[index[: self._axes]][..., *index[self._axes :]]


def _attributes(node: Any) -> Iterator[tuple[str, np.ndarray]]:
    for name in node.attrs:
        try:
            yield name, np.asarray(node.attrs[name])
        except (OSError, TypeError):  # of a type that NumPy lacks
            continue


def _is_real(holder: Any) -> bool:
    return getattr(holder, "dtype", holder).base.kind in "iuf"


def _texts(attributes: Mapping[str, np.ndarray], *names: str) -> list[str]:
    values = next((attributes[name].ravel().tolist() for name in names if name in attributes), [])
    return [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in values]


def _label(dataset: h5py.Dataset, attributes: Mapping[str, np.ndarray]) -> str:
    """Its own name, or for one such as /voltage/data its group's; and its unit."""
    *_, group, name = str(dataset.name).split("/")
    if name.casefold() in _NAMELESS and (named_role(group) or dataset.size == 1):
        name = group
    units = _texts(attributes, *_UNITS)
    return f"{name} ({units[0]})" if len(units) == 1 and (unit(units[0])[0] or named_role(name)) else name


def _names(dataset: h5py.Dataset, attributes: Mapping[str, np.ndarray]) -> list[str]:
    """Of a matrix's series, from an attribute, or from where pandas keeps them."""
    if block := _PANDAS_BLOCK.fullmatch(str(dataset.name).rpartition("/")[2]):
        group: Any = dataset.parent
        key = f"{block[1]}_items"
        items = group[key] if isinstance(group.get(key, getlink=True), h5py.HardLink) else None
        if isinstance(items, h5py.Dataset) and items.size in dataset.shape and not items.external:
            load_filters(items)
            return _texts({key: items[()]}, key)
    names = _texts(attributes, *_NAMES)
    names = names[0].split(",") if len(names) == 1 else names
    units = _texts(attributes, *_UNITS)
    if len(units) > 1:
        return [f"{name} ({own})" for name, own in zip(names or [""] * len(units), units, strict=False)]
    return names

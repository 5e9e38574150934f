"""NILMTK's HDF5 files. They are read with h5py, because pandas and PyTables unpickle what they open."""

import io
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...golden.errors import InputError
from ..hdf5_filters import load_filters
from .assemble import Channel, LogChannels, read_each
from .hints import Hints, find_zone
from .mains import listed, named_meters
from .names import appliance_key
from .public import HouseName, data_set_in, own_name
from .series import Progress, Series

MAX_ROWS = 400_000_000  # ten years at 1 s
_BLOCK_ROWS = 1 << 19
_PER_MILLISECOND = {"datetime64": 10**6, "datetime64[ns]": 10**6, "datetime64[us]": 1000, "datetime64[ms]": 1}
_POWERS = (("power", "active"), ("power", "apparent"))  # in order of preference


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


def find_buildings(path: Path) -> dict[str, HouseName]:
    with _open(path) as file:
        title = _metadata(file).get("name")
        data_set = data_set_in(str(title or "")) or data_set_in("" if title else path.name)
        numbers = sorted(int(match[1]) for key in file if (match := re.fullmatch(r"building(\d+)", str(key))))
        if not numbers:
            raise InputError("holds no building; only HDF5 files in NILMTK's layout are read")
    if not data_set:
        return {f"building{n}": HouseName("", f"{own_name(path)}/building{n}") for n in numbers}
    # REFIT has no house 14, and NILMTK closes the hole.
    return {f"building{n}": HouseName(data_set, str(n + (data_set == "refit" and n >= 14))) for n in numbers}


def read_building(
    path: Path, key: str, house: HouseName, hints: Hints, appliances: bool, progress: Progress
) -> LogChannels:
    with _open(path) as file:
        about: dict[str, Any] = _metadata(file[key])
        elec = file.get(f"{key}/elec")
        tables = {
            int(match[1]): table
            for name in (elec if isinstance(elec, h5py.Group) else ())
            if (match := re.fullmatch(r"meter(\d+)", str(name)))
            and isinstance(table := file.get(f"{key}/elec/{name}/table"), h5py.Dataset)
        }
        if not tables:
            raise InputError(f"{key} holds no meter in pandas' table format")
        mains = named_meters(hints.mains, {n: [f"meter{n}"] for n in sorted(tables)})
        mains = mains or _site_meters(about, tables)
        groups = _appliance_meters(about, house, set(tables) - set(mains)) if appliances else {}
        groups = {name: meters for name, meters in groups.items() if all(_power(tables[n]) for n in meters)}
        wanted = [*mains, *(number for meters in groups.values() for number in meters)]
        sizes = {number: len(tables[number]) for number in wanted}
        channels = read_each(sizes, lambda n, report: _read_meter(tables[n], report), progress)
        zone = find_zone(str(about.get("timezone") or _metadata(file).get("timezone"))) or UTC
    grouped = {name: [channels[number] for number in meters] for name, meters in groups.items()}
    left_out = [f"meter{number}" for number in sorted(tables) if appliances and number not in wanted]
    return LogChannels([channels[number] for number in mains], grouped, left_out, zone)


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError("no such file")
    if not h5py.is_hdf5(path):
        raise InputError("is not an HDF5 file")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"is damaged, or not in NILMTK's layout ({error})") from error


def _metadata(node: Any) -> dict[str, Any]:
    return plain_data(bytes(node.attrs["metadata"])) if "metadata" in node.attrs else {}


def _site_meters(about: dict[str, Any], tables: dict[int, h5py.Dataset]) -> list[int]:
    meters = about.get("elec_meters") or {}
    sites = [n for n, meter in meters.items() if meter.get("site_meter") and not meter.get("disabled")]
    # UK-DALE measures some houses twice, and lists the second site meter under the first.
    sites = [n for n in sites if meters[n].get("submeter_of") not in set(sites) - {n}]
    parents = {meter.get("submeter_of") for meter in meters.values()} - {None}
    sites = sites or (list(parents) if len(parents) == 1 and parents <= set(tables) else [])
    if not sites:
        names = listed([f"meter{number}" for number in sorted(tables)])
        raise InputError(f"names no site meter; choose among {names} with --mains")
    if missing := [f"meter{number}" for number in sites if number not in tables]:
        raise InputError(f"lacks its mains ({' and '.join(missing)}); name other meters with --mains")
    return sites


def _appliance_meters(about: dict[str, Any], house: HouseName, present: set[int]) -> dict[str, list[int]]:
    keys: dict[int, set[str | None]] = {}
    for appliance in about.get("appliances") or []:
        name = str(appliance.get("type"))
        for number in appliance.get("meters") or []:
            keys.setdefault(number, set()).add(house.kind(name) if house.data_set else appliance_key(name))
    if house.data_set == "refit":  # NILMTK's names differ from what houses 12 and 15 draw
        keys = {number: {house.kind(f"Appliance{number - 1}")} for number in present}
    groups: dict[str, list[int]] = {}
    for number, (key, *others) in keys.items():
        if key and not others and number:
            groups.setdefault(key, []).append(number)
    return {key: numbers for key, numbers in groups.items() if set(numbers) <= present}


def _power(table: h5py.Dataset) -> tuple[str, int] | None:
    """The table's field and the column in it."""
    places = {
        tuple(measurement): (field, column)
        for field in (table.dtype.names or ())[1:]
        for column, measurement in enumerate(plain_data(_bytes(table, f"{field}_kind")))
    }
    return next((places[power] for power in _POWERS if power in places), None)


def _read_meter(table: h5py.Dataset, progress: Callable[[float], None]) -> Channel:
    meter = str(table.name).strip("/").removesuffix("/table")
    if not (place := _power(table)):
        raise InputError(f"{meter} measures no active or apparent power")
    if len(table) > MAX_ROWS:
        raise InputError(f"{meter} has {len(table):,} rows, and the limit is {MAX_ROWS:,}")
    load_filters(table)
    kind, series = _bytes(table, "index_kind").decode(), Series()
    for begin in range(0, len(table), _BLOCK_ROWS):
        rows = table[begin : begin + _BLOCK_ROWS]
        rows = rows[rows["index"] >= 0]  # NaT is negative
        times = rows["index"] * 1000 if kind == "datetime64[s]" else rows["index"] // _PER_MILLISECOND[kind]
        values = rows[place[0]][:, place[1]]
        series.append(times, np.where(np.isfinite(values), values, np.nan))
        progress(min(begin + _BLOCK_ROWS, len(table)) / len(table))
    return Channel(meter.rpartition("/")[2], series, 1.0)


def _bytes(table: h5py.Dataset, attribute: str) -> bytes:
    return np.asarray(table.attrs[attribute]).item()

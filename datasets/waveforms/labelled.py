"""Labelled sets of recordings: a manifest, or PLAID as published."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.cells import plain
from ..delimited.records import parse_number, read_records
from . import plaid
from .appliances import APPLIANCES, OTHER
from .read import ReadOptions, pair_of, read_recording
from .recording import Recording

MANIFEST = "manifest.csv"
_NUMBERS = ("rate", "voltage_scale", "current_scale")
_FAULTS_SHOWN = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Label:
    appliance: str
    device: str
    house: str
    group: str  # a part of the set that is scored apart, such as "PLAID 1"; may be empty


@dataclass(frozen=True)
class Labelled(Label):
    path: Path
    options: ReadOptions

    @property
    def files(self) -> tuple[Path, ...]:
        return pair_of(self.path, self.options) or (self.path,)

    def read(self) -> Recording:
        return read_recording(self.path, self.options)


def read_labelled_set(path: Path, *, quiet: bool = False) -> list[Labelled]:
    """Checks that the waveform files exist, but does not read them. A bad row is left out, and logged."""
    if not path.is_dir():
        return _read_manifest(path, quiet)
    if manifest := manifest_in(path):
        return _read_manifest(manifest, quiet)
    if labelled := _read_plaid(path):
        return labelled
    raise InputError(f"{path}: holds neither a {MANIFEST} nor PLAID's metadata (such as meta_2014.json)")


def manifest_in(folder: Path) -> Path | None:
    """Its name may be in any letter case."""
    with naming(folder):
        return min((file for file in folder.iterdir() if file.name.lower() == MANIFEST), default=None)


class Spellings:
    """Gives labels that differ only in case, width, spacing or a full stop the first one's spelling."""

    def __init__(self, *known: str) -> None:
        self._first = {label.casefold(): label for label in known}

    def __call__(self, label: str) -> str:
        label = " ".join(label.split())
        return self._first.setdefault(plain(label).casefold().removesuffix(".") or label, label)


def _read_plaid(folder: Path) -> list[Labelled]:
    spell = Spellings(*APPLIANCES, OTHER)
    labelled = []
    for record in plaid.read_plaid(folder):
        appliance = spell(record.appliance)
        # PLAID does not identify devices. Taking a house's appliances of one class as one never splits any.
        device = f"{record.house}/{appliance}"
        labelled.append(Labelled(appliance, device, record.house, record.group, record.path, plaid.OPTIONS))
    return labelled


def _read_manifest(manifest: Path, quiet: bool) -> list[Labelled]:
    appliances, devices, houses = Spellings(*APPLIANCES, OTHER), Spellings(), Spellings()
    labelled, first_lines, faults = [], {}, []
    with naming(manifest):
        rows = read_records(
            read_contents(manifest),
            required=("file", "appliance"),
            optional=("device", "house", "columns", "current_file", *_NUMBERS),
            faults=faults,
        )
        for line, row in rows.items():
            try:
                with naming(f"line {line}"):
                    path, options = _listed_file(manifest, row["file"]), _options(manifest, row)
                    # A recording listed twice could be trained on and then tested on.
                    identity = (options.columns, *map(Path.resolve, pair_of(path, options) or [path]))
                    if (first := first_lines.setdefault(identity, line)) != line:
                        raise InputError(f"{row['file']} is already listed on line {first}")
            except InputError as error:
                faults.append(str(error))
                continue
            device = devices(row["device"]) or row["file"].replace("\\", "/")
            house = houses(row["house"]) or device
            labelled.append(Labelled(appliances(row["appliance"]), device, house, "", path, options))
        if not labelled:
            raise InputError(f"no row can be used: {faults[0]}" if faults else "lists no recordings")
    if not quiet:
        _report(manifest, faults)
    return labelled


def _report(manifest: Path, faults: list[str]) -> None:
    for fault in faults[:_FAULTS_SHOWN]:
        log.warning("%s: %s. That row is left out", manifest, fault)
    if len(faults) > _FAULTS_SHOWN:
        log.warning("%s: %d rows in all are left out", manifest, len(faults))


def _listed_file(manifest: Path, name: str) -> Path:
    path = manifest.parent / name.replace("\\", "/")  # a manifest written on Windows
    if not path.is_file():
        raise InputError(f"no such file: {path}; paths start from the manifest's folder")
    return path


def _options(manifest: Path, row: dict[str, str]) -> ReadOptions:
    numbers = {}
    for name in filter(row.get, _NUMBERS):
        with naming(name):
            numbers[name] = parse_number(row[name])
    current_file = _listed_file(manifest, row["current_file"]) if row["current_file"] else None
    options = ReadOptions(columns=row["columns"] or None, current_file=current_file, **numbers)
    options.check()
    return options

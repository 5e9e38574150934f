"""Labelled sets of recordings: a manifest, a folder for each class, or PLAID as published."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.cells import plain
from ..delimited.records import parse_number, read_records
from ..formats import suffix_of
from . import plaid
from .appliances import CLASSES, OTHER
from .read import ReadOptions, pair_of, read_recording
from .recording import Recording

MANIFEST = "manifest.csv"
_NUMBERS = ("rate", "voltage_scale", "current_scale")
_FAULTS_SHOWN = 20
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".cfg", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".wav", ".flac")
_HIDDEN = (".", "~", "__")  # what macOS, editors and archivers leave behind
_NOTES = {MANIFEST, "readme.txt", "notes.txt", "license.txt", "licence.txt", "scalefactors.txt"}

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
    if labelled := _read_plaid(path) or _read_class_folders(path):
        return labelled
    raise InputError(
        f"{path}: holds neither a {MANIFEST} nor PLAID's metadata (such as meta_2014.json), nor a folder of "
        "recordings for each class"
    )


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
    spell = Spellings(*CLASSES, OTHER)
    labelled = []
    for record in plaid.read_plaid(folder):
        appliance = spell(record.appliance)
        # PLAID does not identify devices. Taking a house's appliances of one class as one never splits any.
        device = f"{record.house}/{appliance}"
        labelled.append(Labelled(appliance, device, record.house, record.group, record.path, plaid.OPTIONS))
    return labelled


def _read_class_folders(folder: Path) -> list[Labelled]:
    """The set is one house. A folder within a class's is one device, and so is a file that is in none."""
    appliances, house, labelled = Spellings(*CLASSES, OTHER), folder.resolve().name, []
    for path in class_folder_files(folder):
        name, device, *_ = path.relative_to(folder).parts
        appliance = _standard_class(name) or appliances(name)
        labelled.append(Labelled(appliance, f"{name}/{device}", house, "", path, ReadOptions()))
    _check_are_classes(folder, {each.device for each in labelled})
    return labelled


def _standard_class(name: str) -> str | None:
    spaced = Spellings(*CLASSES)(re.sub("[-_]", " ", name))  # as in washing_machine
    return spaced if spaced in CLASSES else None


def _check_are_classes(folder: Path, devices: set[str]) -> None:
    """Refuses folders that are sets of their own, such as `train` and `test`, or houses."""
    pairs = sorted(device.split("/") for device in devices)
    names, holders = list(dict.fromkeys(name for name, _ in pairs)), {}
    if owner := next((name for name in names if manifest_in(folder / name)), None):
        raise InputError(f"{folder / owner} has a manifest of its own, so it is a set and not a class")
    for name, device in [] if any(map(_standard_class, names)) else pairs:
        if (inner := _standard_class(device)) and (first := holders.setdefault(inner, name)) != name:
            raise InputError(
                f"{folder}: {first} and {name} both have a folder for {inner}, so they are sets and not "
                f"classes; give one of them, or write a {MANIFEST}"
            )


def class_folder_files(folder: Path) -> list[Path]:
    """The recordings in the folders of `folder`, at any depth. Of a pair of files, it gives one."""
    with naming(folder):
        files = sorted(file for child in folder.iterdir() for file in child.glob("**/*") if file.is_file())
    return [file for file in files if _is_recording(file, folder)]


def _is_recording(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(_HIDDEN) for part in file.relative_to(folder).parts)
    if hidden or suffix_of(file) not in _SUFFIXES or file.name.lower() in _NOTES:
        return False
    if suffix_of(file) == ".dat":  # COMTRADE's samples are read through their .cfg file
        return not any(file.with_suffix(suffix).exists() for suffix in (".cfg", ".CFG"))
    with suppress(InputError):  # a missing channel is reported when the file is read
        return file == (pair_of(file, ReadOptions()) or (file,))[0]
    return True


def _read_manifest(manifest: Path, quiet: bool) -> list[Labelled]:
    appliances, devices, houses = Spellings(*CLASSES, OTHER), Spellings(), Spellings()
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

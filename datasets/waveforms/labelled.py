"""Labelled sets of recordings: a manifest, or PLAID as published."""

from dataclasses import dataclass
from pathlib import Path

from ...golden.errors import InputError
from ..contents import naming, read_contents
from ..delimited.cells import plain
from ..delimited.records import parse_number, read_records
from . import plaid
from .appliances import APPLIANCES, OTHER
from .read import ReadOptions, read_recording
from .recording import Recording

MANIFEST = "manifest.csv"
_NUMBERS = ("rate", "voltage_scale", "current_scale")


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

    def read(self) -> Recording:
        return read_recording(self.path, self.options)


def read_labelled_set(path: Path) -> list[Labelled]:
    """Checks that the waveform files exist, but does not read them."""
    if not path.is_dir():
        return _read_manifest(path)
    with naming(path):
        manifests = sorted(file for file in path.iterdir() if file.name.lower() == MANIFEST)
    if manifests:
        return _read_manifest(manifests[0])
    if labelled := _read_plaid(path):
        return labelled
    raise InputError(f"{path}: holds neither a {MANIFEST} nor PLAID's metadata (such as meta_2014.json)")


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


def _read_manifest(manifest: Path) -> list[Labelled]:
    appliances, devices, houses = Spellings(*APPLIANCES, OTHER), Spellings(), Spellings()
    labelled, first_lines = [], {}
    with naming(manifest):
        rows = read_records(
            read_contents(manifest),
            required=("file", "appliance"),
            optional=("device", "house", "columns", *_NUMBERS),
        )
        if not rows:
            raise InputError("lists no recordings")
        for line, row in rows.items():
            with naming(f"line {line}"):
                file = row["file"].replace("\\", "/")  # a manifest written on Windows
                path, options = manifest.parent / file, _options(row)
                if not path.is_file():
                    raise InputError(f"no such file: {path}; paths start from the manifest's folder")
                # A recording listed twice could be trained on and then tested on.
                if (first := first_lines.setdefault((path.resolve(), options.columns), line)) != line:
                    raise InputError(f"{file} is already listed on line {first}")
            device = devices(row["device"]) or file
            house = houses(row["house"]) or device
            labelled.append(Labelled(appliances(row["appliance"]), device, house, "", path, options))
    return labelled


def _options(row: dict[str, str]) -> ReadOptions:
    numbers = {}
    for name in filter(row.get, _NUMBERS):
        with naming(name):
            numbers[name] = parse_number(row[name])
    options = ReadOptions(columns=row["columns"] or None, **numbers)
    options.check()
    return options

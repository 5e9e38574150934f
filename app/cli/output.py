"""Printing results. Names come from users' files, so nothing here is read as markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from ..monitoring.summary import DeviceSummary


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, show_header=any(header))
    for number, name in enumerate(header):
        table.add_column(name, justify="right" if number else "left")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_devices(devices: Iterable["DeviceSummary"], unit: str, units_per_kwh: float) -> None:
    print_table(
        ["Device", "Id", "Class", "W", unit],
        [
            (
                each.title,
                str(each.id),
                each.appliance,
                f"{each.watts:,.0f}",
                f"{each.kwh * units_per_kwh:,.3f}",
            )
            for each in devices
        ],
    )


def print_figures(title: str, figures: Mapping[str, float]) -> None:
    print_table([title, ""], [(name, f"{round(value, 2):,}") for name, value in figures.items()])


def print_files(paths: Iterable[object]) -> None:
    print(*(f"wrote {path}" for path in paths), sep="\n")

"""Renders an HTML template. Every value is escaped, and every picture is embedded in the page."""

from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .pictures import caption, trajectory_picture
from .timeline import Timeline, timeline_picture

MOST_PANELS = 12  # the most appliances in a timeline
MOST_CLASSES, MOST_EXAMPLES = 40, 8  # the most classes in a gallery, and V-I images of each
_NAME_LETTERS = 120


class Chart(NamedTuple):
    """A timeline, drawn both wide and narrow, because scaled-down text cannot be read on a phone."""

    title: str
    step: float  # seconds in each mean
    wide: bytes
    narrow: bytes

    @classmethod
    def of(cls, title: str, timeline: Timeline) -> "Chart":
        wide, narrow = (
            timeline_picture(timeline, inches=size, dpi=dpi) for size, dpi in ((9, 160), (4, 180))
        )
        return cls(title, timeline.step, wide, narrow)


def render(template: str, **values: object) -> bytes:
    # A file's name need not be valid Unicode.
    return _environment().get_template(template).render(values).encode(errors="replace")


def name_of(path: Path | None) -> str:
    """A file's name without its folders, since a page may be passed on. None stands for the shipped model."""
    return path.resolve().name if path else "the shipped model"


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{b64encode(png).decode()}"


def _duration(seconds: float) -> str:
    unit, name = next(
        (each for each in ((86_400, "days"), (3600, "h"), (60, "min")) if seconds >= 2 * each[0]), (1, "s")
    )
    return f"{seconds / unit:,.1f}".removesuffix(".0") + f" {name}"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _energy_unit(energies: Iterable[float]) -> tuple[float, str]:
    """The unit in which to show these energies: its factor from kWh, and its name."""
    return (1, "kWh") if max(energies, default=0) >= 1 else (1000, "Wh")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        name=lambda text, most=_NAME_LETTERS: caption(text, most),
        number=lambda value, places=0: f"{value:z,.{places}f}",
        percent=lambda share, places=1: f"{100 * share:z.{places}f}\N{NO-BREAK SPACE}%",
        duration=_duration,
        clock=_clock,
        energy_unit=_energy_unit,
        embedded=_embedded,
        trajectory=lambda image: _embedded(trajectory_picture(image)),
    )
    return environment

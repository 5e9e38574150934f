"""Figures, as PNG."""

import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import NDArray

from ...datasets.waveforms.stretch import Stretch
from ...golden.frontend.image import draw
from ...golden.frontend.settings import LEVEL_BITS, POINTS, Settings
from ...golden.text import without_joiners

if TYPE_CHECKING:
    from ...datasets.scores import Scores

plain_text = rc_context({"text.parse_math": False})  # a `$` in a user's name must not start a formula


@plain_text
def classification_picture(
    title: str, stretch: Stretch, settings: Settings, probabilities: dict[str, float]
) -> bytes:
    figure = Figure(figsize=(13, 4), layout="constrained")
    figure.suptitle(title)
    waves, image, bars = figure.subplots(1, 3)
    degrees = np.arange(POINTS) * 360 / POINTS
    for axes, levels, unit, label, colour in (
        (waves, stretch.window.voltage, settings.volts_per_code, "volts", "C0"),
        (waves.twinx(), stretch.window.current, settings.amperes_per_code, "amperes", "C1"),
    ):
        axes.plot(degrees, levels * unit / 2**LEVEL_BITS, colour)
        axes.set_ylabel(label, color=colour)
    waves.set(title=f"Mean of {stretch.registers.periods} periods", xlabel="degrees")
    image.imshow(draw(stretch.window.voltage, stretch.window.current, settings.image_size), cmap="gray_r")
    image.set(title="V-I image", xlabel="voltage", ylabel="current", xticks=[], yticks=[])
    bars.barh(list(probabilities)[::-1], list(probabilities.values())[::-1])
    bars.set(title="Probability", xlim=(0, 1))
    return png(figure)


@plain_text
def confusion_picture(panels: Sequence[tuple[str, "Scores"]]) -> bytes:
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(8 * columns, 7.5 * rows), layout="constrained")
    for number, (title, scores) in enumerate(panels, 1):
        _confusion(figure.add_subplot(rows, columns, number, title=title), scores)
    return png(figure)


def _confusion(axes: Axes, scores: "Scores") -> None:
    counts = np.array(scores.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*np.nonzero(counts), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(counts)), scores.labels, rotation=45, ha="right")
    axes.set_yticks(range(len(counts)), scores.labels)
    axes.set(xlabel="answer", ylabel="label")


def trajectory_picture(image: NDArray[np.integer]) -> bytes:
    """A V-I image, pixel for pixel."""
    buffer = BytesIO()
    imsave(buffer, image, vmin=0, vmax=255, cmap="gray_r", format="png", metadata={"Software": None})  # pyright: ignore[reportArgumentType]
    return buffer.getvalue()


def caption(text: str, most: int) -> str:
    """Shortens a text to one printable line of at most `most` characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in without_joiners(text))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def png(figure: Figure) -> bytes:
    buffer = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # such a letter is drawn as a box
        figure.savefig(buffer, format="png")
    return buffer.getvalue()

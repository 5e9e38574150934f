"""Latency against area, for each profile and for the paper."""

from collections.abc import Iterable

from matplotlib import figure, ticker

from ...golden.identity import CNN
from ...golden.plan.cnn.profiles import PROFILES
from ..pictures import png
from .figures import CLOCK_MHZ, Figure

_PAPER = {"lut": 25_138, "dsp": 158, "µs": 5700}  # its Table 2
_FINN_US = 17.5  # a 3-bit network of about this size on a 7020, in MLPerf Tiny 0.7


def latency_against_area(figures: Iterable[Figure]) -> bytes:
    values = {each.name: each.value for each in figures}
    times = [values[f"{CNN}, {profile}: latency"] / CLOCK_MHZ for profile in PROFILES]
    page = figure.Figure(figsize=(10, 4.2), layout="constrained")
    panels = page.subplots(1, 2, sharey=True)
    for axes, (name, title) in zip(panels, {"lut": "LUTs", "dsp": "DSP48E1"}.items(), strict=True):
        areas = [values[f"{CNN}, {profile}: {name}"] for profile in PROFILES]
        axes.plot(
            areas, times, "o-", label=f"Here: synthesised; simulated cycles at an assumed {CLOCK_MHZ} MHz"
        )
        axes.plot(_PAPER[name], _PAPER["µs"], "s", label="The paper, as published")
        axes.axhline(_FINN_US, color="grey", linestyle=":", label="FINN on a board, a network of like size")
        for profile, area, time in zip(PROFILES, areas, times, strict=True):
            axes.annotate(profile, (area, time), xytext=(6, 4), textcoords="offset points")
        axes.set(xlabel=title, yscale="log", xlim=(0, 1.12 * max(*areas, _PAPER[name])))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Latency, µs")
    panels[0].yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    page.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, fontsize=9
    )
    return png(page)

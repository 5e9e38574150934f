"""Latency against area, for each profile and for the paper."""

from collections.abc import Iterable

from matplotlib import figure, ticker

from ...golden.identity import CNN
from ...golden.plan.cnn.profiles import PROFILES
from ..reports.pictures import png
from .figures import AIM_MHZ, Figure

_PAPER = {"lut": 25_138, "dsp": 158, "µs": 5700}  # its Table 2
_FINN_US = 17.5  # a 3-bit network of about this size on a 7020, in MLPerf Tiny 0.7


def latency_against_area(figures: Iterable[Figure]) -> bytes:
    """Plots latency in cycles on the left axis. Published figures are times, and use the right axis."""
    values = {each.name: each.value for each in figures}
    cycles = [values[f"{CNN}, {profile}: latency"] for profile in PROFILES]
    page = figure.Figure(figsize=(10, 4.2), layout="constrained")
    panels = page.subplots(1, 2, sharey=True)
    for axes, (name, title) in zip(panels, {"lut": "LUTs", "dsp": "DSP48E1"}.items(), strict=True):
        areas = [values[f"{CNN}, {profile}: {name}"] for profile in PROFILES]
        axes.plot(areas, cycles, "o-", label="Here: simulated cycles, synthesised area")
        axes.plot(_PAPER[name], _PAPER["µs"] * AIM_MHZ, "s", label="The paper's time, as published")
        finn = "FINN's time on a board, a network of like size"
        axes.axhline(_FINN_US * AIM_MHZ, color="grey", linestyle=":", label=finn)
        for profile, area, count in zip(PROFILES, areas, cycles, strict=True):
            axes.annotate(f"{profile}: {count:,}", (area, count), xytext=(6, 9), textcoords="offset points")
        axes.set(xlabel=title, yscale="log", xlim=(0, 1.3 * max(*areas, _PAPER[name])))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Latency, cycles")
    times = panels[1].secondary_yaxis("right", functions=(lambda y: y / AIM_MHZ, lambda y: y * AIM_MHZ))  # pyright: ignore[reportOperatorIssue]
    times.set_ylabel(f"µs; ours at {AIM_MHZ} MHz, an aim that no tool confirms")
    for axis in (panels[0].yaxis, times.yaxis):
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    page.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False, fontsize=9
    )
    return png(page)

"""Judging a run of Vivado by its text reports: area, slack and power."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import copysign
from pathlib import Path

from ...golden.errors import ToolError
from .tool import run_vivado

_NUMBER = r"(-?\d+(?:\.\d+)?)"
# The first table that starts with WNS covers the whole design. Each slack has three more columns after it.
_SLACKS = r"(?m)^ *WNS\(ns\).*\n[- ]+\n *" + r"\s+\S+\s+\d+\s+\d+\s+".join([_NUMBER] * 3)
_RESOLUTION_NS = 0.001


@dataclass(frozen=True)
class Reports:
    lut: int
    ff: int
    dsp: int
    bram36: float
    setup_slack_ns: float
    hold_slack_ns: float
    pulse_slack_ns: float
    power_w: float  # Vivado's estimate for the whole chip, from default switching rates

    @property
    def met(self) -> bool:
        # By the sign, since a slack of -0.000 compares equal to zero.
        slacks = (self.setup_slack_ns, self.hold_slack_ns, self.pulse_slack_ns)
        return all(copysign(1, slack) > 0 for slack in slacks)

    def allowed_mhz(self, clock_mhz: float) -> float:
        """A pulse is half a period. The hold slack is left out, since no clock changes it."""
        slacks = (self.setup_slack_ns, 2 * self.pulse_slack_ns)
        spare = min(min(slack, -_RESOLUTION_NS) if copysign(1, slack) < 0 else slack for slack in slacks)
        return 1000 / max(1000 / clock_mhz - spare, _RESOLUTION_NS)


def build_bitstream(script: Path, reports: Mapping[str, Path], products: Sequence[Path]) -> Reports:
    """Runs `script`. It leaves `products` if, and only if, the reports say that timing is met."""
    for earlier in reports.values():
        earlier.unlink(missing_ok=True)
    try:
        run_vivado(script)
    except ToolError:
        # Vivado has one exit status for every error, so its reports tell missed timing from the rest.
        if not all(path.exists() for path in reports.values()) or read_reports(**reports).met:
            raise
    result = read_reports(**reports)
    for product in products:
        if not result.met:
            product.unlink(missing_ok=True)
        elif not product.is_file():
            raise ToolError(f"Vivado did not write {product}")
    return result


def read_reports(*, utilisation: Path, timing: Path, power: Path) -> Reports:
    """The files are those of `report_utilization`, `report_timing_summary` and `report_power`."""
    lut, ff, dsp, bram36 = (
        _row(utilisation, name) for name in ("Slice LUTs", "Slice Registers", "DSPs", "Block RAM Tile")
    )
    setup, hold, pulse = _find(timing, _SLACKS, "slack of timed paths")
    return Reports(
        int(lut), int(ff), int(dsp), bram36, setup, hold, pulse, _row(power, "Total On-Chip Power (W)")
    )


def _row(report: Path, name: str) -> float:
    return _find(report, rf"\| {re.escape(name)}\*? +\| +{_NUMBER}", f"row for {name}")[0]


def _find(report: Path, pattern: str, what: str) -> list[float]:
    if not report.is_file():
        raise ToolError(f"Vivado did not write {report}")
    if not (found := re.search(pattern, report.read_text("utf-8", errors="replace"))):
        raise ToolError(f"{report} has no {what}")
    return [float(number) for number in found.groups()]

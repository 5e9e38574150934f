"""What can be shown of the boards without one: a netlist, a routed bitstream, and pins to bytes."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ...board import ecp5
from ...board.netlist import simulate_netlist
from ...board.parts import LFE5U_85F
from ...datasets.waveforms.labelled import read_labelled_set
from ...datasets.waveforms.recording import Recording
from ...golden.errors import InputError, ToolError
from ...golden.frontend.settings import MAX_RATE
from ...golden.house.settings import Watch
from ...golden.identity import CLASSIFIER
from ..design import Design
from ..hardware import core_top
from ..planning import fitted
from ..standalone import standalone, verify_standalone
from ..verification import samples_of
from .figures import Figure, Task, figures_of

_VOLTS, _AMPERES = 0.25, 0.0161  # in a count of the converter
_PERIODS = 5  # in a window: every cycle is simulated, so a recording is cut to a little over one
_SECONDS = 0.14


def tasks(data: Path) -> list[Task]:
    if not shutil.which("verilator"):
        raise ToolError("simulating the netlist needs `verilator` on PATH; Debian and conda-forge have it")
    recording = _loaded_recording(data)
    return [partial(_netlist, recording), _bitstream, partial(_pins_to_bytes, recording)]


def _loaded_recording(data: Path) -> Recording:
    """The first that the converter resolves well."""
    for each in (item.read() for item in read_labelled_set(data)):
        length = round(_SECONDS * each.rate)
        if each.rate <= MAX_RATE and len(each.current) >= length and 1 < each.current[:length].std() < 10:
            return Recording(each.voltage[:length], each.current[:length], each.rate)
    raise InputError(f"{data} has no recording of {_SECONDS} s with 1 to 10 A")


def _netlist(recording: Recording) -> Iterator[Figure]:
    design = Design.of(CLASSIFIER, periods=_PERIODS)
    # The bench times the first, and stalls the second.
    run = next(design.runs().runs([samples_of(recording, design.model.settings)] * 2))
    verdict = simulate_netlist(core_top(design, recording.rate), design.top, run)
    yield Figure(f"7-series netlist passes ({verdict.message})", verdict.passed, "simulated", at_least=1)


def _bitstream() -> Iterator[Figure]:
    with TemporaryDirectory() as scratch:
        built = standalone(
            replace(Design.of(), watch=Watch()),
            "ulx3s-85f",
            Path(scratch),
            volts_per_count=_VOLTS,
            amperes_per_count=_AMPERES,
        )
        size = built.bitstream.stat().st_size if built.bitstream else 0
    assert isinstance(built.reports, ecp5.Routed)
    area, subject = asdict(built.reports), f"ULX3S, {built.profile}"
    yield Figure(f"{subject}: fmax_mhz", area.pop("fmax_mhz"), "routed", at_least=ecp5.TARGET_MHZ)
    yield from figures_of(subject, "routed", area | {"bitstream bytes": size}, {"dsp": LFE5U_85F.dsp})


def _pins_to_bytes(recording: Recording) -> Iterator[Figure]:
    (design,), profile = fitted([Design.of(periods=_PERIODS)], LFE5U_85F, None, dmas=False)
    run = verify_standalone(recording, design, volts_per_count=_VOLTS, amperes_per_count=_AMPERES)
    classified = sum(any(result.probabilities) for result in run.expected) * run.matches
    yield Figure(f"Standalone, {profile}: right packets, pins to bytes", classified, "simulated", at_least=1)

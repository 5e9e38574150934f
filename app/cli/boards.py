"""Commands that put a design on a board."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ...board.boards import BOARDS, find_board
from ...board.clocks import FASTEST, parse_request
from ...board.vivado.tool import HOW_TO_FIND, by_hand
from ...golden.errors import InputError
from ...golden.identity import CLASSIFIER
from . import options
from .designs import designs_of, rate_or_default
from .output import print_files, print_json, print_table

if TYPE_CHECKING:
    from ..building import Build
    from ..standalone import StandaloneBuild

_FIGURES = {
    "lut": "LUTs",
    "ff": "Flip-flops",
    "dsp": "Multipliers",
    "bram36": "Block RAMs of 36 Kib",
    "fmax_mhz": "Highest clock, MHz",
    "setup_slack_ns": "Setup slack, ns",
    "hold_slack_ns": "Hold slack, ns",
    "pulse_slack_ns": "Pulse-width slack, ns",
    "power_w": "Estimated power of the chip, W",
}
_NEEDS_PROCESSOR = (
    "JTAG loads only the fabric. The cores have no clock until the processor has booted and set it up; "
    "to use them, copy the pynq folder to the board and run run.py, which loads the bitstream itself"
)


def build(
    board: Annotated[str, Option(help=f"One of {', '.join(BOARDS)}.")],
    output: options.Folder,
    cores: Annotated[
        list[str] | None,
        Option(
            "--core",
            metavar=options.CORE_CHOICES,
            parser=str.lower,
            help="A core, once for each.  [default: classifier]",
        ),
    ] = None,
    standalone: Annotated[
        bool, Option("--standalone", help="No processor: a Pmod AD1 in, and a serial line out.")
    ] = False,
    clock: Annotated[
        str | None,
        Option(
            metavar=f"<MHZ|{FASTEST}>",
            help=f"The fabric's clock, or {FASTEST} for the fastest that meets timing.  "
            "[default: 100, standalone 75; slower if that misses timing]",
        ),
    ] = None,
    run: Annotated[bool, Option(help="Run the tools, as well as writing their input.")] = True,
    profile: Annotated[
        str | None, Option(help="small, balanced, fast, or a plan file.  [default: one that fits]")
    ] = None,
    models: Annotated[
        list[Path] | None,
        Option("--model", help="A model file in place of a shipped one, once for each kind."),
    ] = None,
    image_only: options.ImageOnly = False,
    rate: options.ResetRate = None,
    periods: options.Periods = None,
    volts_per_code: options.VoltsPerCode = None,
    amperes_per_code: options.AmperesPerCode = None,
    volts_per_count: Annotated[
        float | None, Option(help="Standalone calibration: the volts in one 12-bit count.")
    ] = None,
    amperes_per_count: Annotated[
        float | None, Option(help="Standalone calibration: the amperes in one 12-bit count.")
    ] = None,
    baud: Annotated[int | None, Option(help="Standalone: the serial line's bits a second.")] = None,
    monitor: Annotated[bool, Option("--monitor", help="Standalone: watch a whole house.")] = False,
    step_watts: Annotated[float | None, Option(help="With --monitor: the least step of an event.")] = None,
    reversed: Annotated[
        bool, Option("--reversed", help="With --monitor: the clamp reads use as negative.")
    ] = False,
    current_lead_us: options.CurrentLead = None,
    no_load_watts: options.NoLoadWatts = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Write a board's project, and build its bitstream."""
    target, request = find_board(board), parse_request(clock)
    standalone = standalone or not target.files
    chosen = list(dict.fromkeys(cores or [CLASSIFIER]))
    if standalone:
        from ..standalone import check_cores

        check_cores(chosen)
    if not standalone and (volts_per_count, amperes_per_count, baud) != (None, None, None):
        raise InputError("--volts-per-count, --amperes-per-count and --baud are only for --standalone")
    if monitor and not standalone:
        raise InputError("--monitor is only for --standalone; a processor writes the register `least_step`")
    if not monitor and (step_watts is not None or reversed):
        raise InputError("--step-watts and --reversed need --monitor")
    if standalone and (volts_per_code, amperes_per_code) != (None, None):
        raise InputError("a standalone build is calibrated with --volts-per-count and --amperes-per-count")
    designs = designs_of(
        chosen,
        models or [],
        None,
        image_only=image_only,
        periods=periods,
        volts_per_code=volts_per_code,
        amperes_per_code=amperes_per_code,
        current_lead_us=current_lead_us,
        no_load_watts=no_load_watts,
    )
    rate = rate_or_default(chosen, rate)
    if standalone:
        from ...golden.house.settings import Watch
        from .. import standalone as alone

        watch = Watch(Watch.step_watts if step_watts is None else step_watts, reversed) if monitor else None
        result = alone.standalone(
            replace(designs[0], watch=watch),
            target.name,
            output,
            volts_per_count=volts_per_count,
            amperes_per_count=amperes_per_count,
            rate=rate,
            baud=alone.DEFAULT_BAUD if baud is None else baud,
            profile=profile,
            clock=request,
            run=run,
            force=force,
        )
    else:
        from ..building import build

        result = build(
            designs, target.name, output, rate=rate, profile=profile, clock=request, run=run, force=force
        )
    _print_build(result, target.name, output, wanted_run=run, json=json)
    if request is None and result.bitstream and len(result.attempts) > 1:
        _note(
            f"timing is missed at the default {result.attempts[0].clock_mhz:g} MHz, "
            f"so the bitstream is built for {result.clock_mhz:g} MHz"
        )
    raise Exit(1 if result.reports and not result.reports.met else 0)


def flash(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that `build` wrote.")],
    json: options.Json = False,
) -> None:
    """Configure an attached board over JTAG, until its power goes."""
    from ..building import flash

    result = flash(folder)
    if json:
        print_json(asdict(result))
    else:
        print(f"configured the {result.board} with {result.bitstream}, through {result.tool}")
    if not result.standalone:
        _note(_NEEDS_PROCESSOR)


def _print_build(
    result: "Build | StandaloneBuild", board: str, output: Path, *, wanted_run: bool, json: bool
) -> None:
    reports = result.reports
    if json:
        print_json({"board": board, **asdict(result), "met": reports.met if reports else None})
    else:
        # The driver's package has many files, so a deeply nested file is listed by its folder.
        written = [*result.files, *filter(None, [result.bitstream])]
        print_files(dict.fromkeys(output.joinpath(*path.relative_to(output).parts[:2]) for path in written))
        print(f"profile: {result.profile}\nclock: {result.clock_mhz:g} MHz")
        if reports:
            rows = [
                (_FIGURES[name], f"{value:,}") for name, value in asdict(reports).items() if name in _FIGURES
            ]
            print_table(["Placed and routed", ""], rows)
    if reports and not reports.met:
        _note(f"timing is missed at {result.clock_mhz:g} MHz, so there is no bitstream; {_advice(result)}")
    elif not reports and result.script:
        cause = f"{HOW_TO_FIND}.\n" if wanted_run else ""
        _note(f"{cause}To build the bitstream, {by_hand(result.script)}")
    elif not reports:
        _note("To build the bitstream, run this again without --no-run")


def _advice(result: "Build | StandaloneBuild") -> str:
    allowed = result.attempts[-1].allowed_mhz
    other = "a smaller --profile" if result.profile != "small" else "fewer cores or a smaller model"
    if allowed is None:
        return f"the slack allows none of this board's clocks, so try {other}"
    if allowed >= result.clock_mhz:
        return f"it is a hold time that fails, which no slower clock mends, so try {other}"
    return f"the slack allows --clock {allowed:g}"


def _note(text: str) -> None:
    print(text, file=sys.stderr)

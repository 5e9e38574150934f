"""The command that takes a meter log, and the options for reading one."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...datasets.logs.hints import Hints
from ...golden.plan.files import DEFAULT_PROFILE
from . import options
from .output import print_files, print_json, print_table

Report = Annotated[Path | None, Option(help="Also write a self-contained HTML page to this file.")]

_HINTS = {
    "interval": Annotated[float | None, Option(help="Seconds between the rows of a log that has no times.")],
    "mains": Annotated[
        list[str] | None, Option(help="A log's mains column or entity; repeat it to add them up.")
    ],
    "unit": Annotated[str | None, Option(help="W or kW, where a log does not say.")],
    "timezone": Annotated[str | None, Option(help="Of a log's local times, such as Europe/Berlin.")],
    "house": Annotated[str | None, Option(help="One house of several, such as 3.")],
    "day_first": Annotated[
        bool | None, Option("--day-first/--month-first", help="For dates such as 01/02/2024.")
    ],
    "time_format": Annotated[str | None, Option(help="A log's unusual times, such as '%d%m%Y-%H%M%S'.")],
}


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's parameter `hints` with one command-line option for each field of `Hints`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given: dict[str, Any] = {name: arguments.pop(name) for name in _HINTS}
        given["mains"] = tuple(given["mains"] or ())
        command(**arguments, hints=Hints(**given))

    own = [each for name, each in signature(command).parameters.items() if name != "hints"]
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _HINTS.items()
    ]
    with_options.__signature__ = signature(command).replace(parameters=own + added)  # pyright: ignore[reportAttributeAccessIssue]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options


@reads_logs
def disaggregate(
    file: Annotated[Path, Argument(help="Whole-house power: CSV, NILMTK HDF5, or a REDD or UK-DALE folder.")],
    output: Annotated[Path, Option("--output", "-o", help="The CSV file to write.")],
    plot: Annotated[Path | None, Option(help="The PNG file to write; by default beside the CSV.")] = None,
    no_plot: Annotated[bool, Option("--no-plot", help="Write no PNG file.")] = False,
    report: Report = None,
    engine: options.EngineOption = options.Engine.golden,
    model: options.Model = None,
    profile: options.Profile = DEFAULT_PROFILE,
    force: options.Force = False,
    json: options.Json = False,
    *,
    hints: Hints,
) -> None:
    """Split a meter log into each appliance's watts, status and energy."""
    from ..disaggregation.running import disaggregate

    plot = None if no_plot else plot or output.parent / f"{output.stem}.png"
    summary = disaggregate(
        file,
        output,
        plot=plot,
        report=report,
        hints=hints,
        model=model,
        engine=engine,
        profile=profile,
        force=force,
    ).summary()
    files = [path for path in (output, plot, report) if path]
    if json:
        print_json({**summary._asdict(), "engine": engine, "files": files})
        return
    answered = summary.readings > summary.gap_readings + summary.unanswered_readings
    energies = summary.kwh.items() if answered else ()
    rows = [(name, f"{energy:,.2f}", f"{summary.hours_on[name]:,.1f}") for name, energy in energies]
    totals = (
        ("(unassigned)", f"{summary.unassigned_kwh:,.2f}", ""),
        ("(mains)", f"{summary.mains_kwh:,.2f}", ""),
    )
    print_table(["", "kWh", "hours on"], [*rows, *totals])
    print(f"{summary.readings:,} readings of 6 s, of which {summary.gap_readings:,} are left empty as gaps")
    print_files(files)

"""The command that shows the product with no hardware and no data."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..serving.site import Site
from ..support.signals import stopped_by_signals
from . import options
from .monitor import print_address, print_event
from .output import print_files, print_json
from .recordings import print_classified, print_verification

_FOLDER = Path("nilm-demo")


def demo(
    output: options.Folder = _FOLDER,
    live: Annotated[
        bool,
        Option("--live", help="In place of that, serve the live page for a simulated three-phase house."),
    ] = False,
    listen: options.Listen = None,
    page_password_file: options.PagePasswordFile = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Classify a simulated recording, verify the RTL on it, and write Verilog and example files."""
    if live:
        options.not_for("live demo, which writes nothing", output=output != _FOLDER, force=force)
        _live(Site.of(listen, page_password_file), json)
        return
    options.not_for("demo without --live", listen=listen, page_password_file=page_password_file)
    from ..demonstration import demo

    result = demo(output, force=force)
    if json:
        parts = asdict(result.classified) | asdict(result.verification)
        print_json({"simulated": result.simulated, **parts, "files": result.files})
    else:
        print(f"Input: a simulated {result.simulated}")
        print_classified(result.classified)
        print_verification(result.verification)
        print_files(result.files)
    raise Exit(1 if result.verification.mismatches else 0)


def _live(site: Site, json: bool) -> None:
    with stopped_by_signals() as stop:
        from ..live_demonstration import live_demo
        from ..monitoring.summary import Event

        def tell(event: Event) -> None:
            print_json(event.figures()) if json else print_event(event, has_supply=True)
            sys.stdout.flush()

        live_demo(site, stop, on_address=print_address, on_event=tell)

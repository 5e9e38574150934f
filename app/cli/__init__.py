"""The command line. It parses and prints; each command imports its own work, so that starting is quick."""

import logging

import typer

from ...golden.console import reporting_failures
from . import boards, hardware, logs, models, monitor, recordings

cli = typer.Typer(
    help="Appliance recognition from one voltage and current sensor, on an FPGA.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(recordings.demo, recordings.classify, logs.disaggregate, monitor.monitor, recordings.verify),
    *(hardware.verilog, hardware.synth, hardware.plan, hardware.benchmark),
    *(boards.build, boards.flash),
    *(models.download, models.train, models.quantize, models.evaluate, models.crossval),
):
    cli.command()(command)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("nilm_fpga").setLevel(logging.INFO)
    with reporting_failures():
        cli(prog_name="nilm-fpga")

"""`meter.py`, the board's command line for its service and its calibration."""

import argparse
import logging
import threading
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from ...board.driver.board import Board
from ...board.driver.example import BITSTREAM, built_cores, model_name
from ...board.driver.meter_setup import SETUP_NAME, load_setup, save_setup
from ...golden.console import reporting_failures
from ...golden.errors import InputError
from ...golden.files import check_writable
from ...golden.house.supply import Installation
from ...golden.identity import CLASSIFIER, DISAGGREGATOR
from ...golden.model import load_model
from ...golden.seal import Frame
from ...golden.transformer.model import load_disaggregator
from ..monitoring.broker import DEFAULT_DISCOVERY, DEFAULT_NAME, Broker
from ..serving.page import LivePage
from ..serving.site import Site
from ..support.signals import stopped_by_signals
from .guide import Guide
from .meter import Fabric, calibrated_setup, run_meter

HOME = Path("/var/lib/nilm-fpga")

log = logging.getLogger(__name__)


def main(folder: Path) -> int:
    """The exit status: 0 done, 2 bad input or a fault."""
    options = _parser().parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    with reporting_failures():
        options.action(folder, options)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="The live meter. Run it as root, in PYNQ's environment.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="monitor the house, as the service does")
    calibrate = commands.add_parser("calibrate", help="work out the sensors' gains and phases with a kettle")
    for command, action in ((run, _run), (calibrate, _calibrate)):
        command.set_defaults(action=action)
        command.add_argument("--home", type=Path, default=HOME, help="holds the totals and the calibration")
    run.add_argument(
        "--listen",
        metavar="HOST:PORT",
        help="where the page is served; beyond this board it needs a password",
    )
    run.add_argument("--page-password-file", type=Path)
    run.add_argument("--mqtt", metavar="URL", help="publish to mqtt://[USER@]HOST[:PORT]; mqtts:// for TLS")
    run.add_argument("--mqtt-password-file", type=Path)
    run.add_argument("--mqtt-ca", type=Path, help="the certificate that signed the broker's")
    run.add_argument("--mqtt-name", default=DEFAULT_NAME, help="this meter's name, and its topics' root")
    run.add_argument("--mqtt-discovery", default=DEFAULT_DISCOVERY, help="Home Assistant's discovery prefix")
    return parser


def _run(folder: Path, options: argparse.Namespace) -> None:
    site, built = Site.of(options.listen, options.page_password_file), load_setup(folder / SETUP_NAME)
    setup, broker = calibrated_setup(built, options.home) or built, None
    if options.mqtt:
        broker = Broker.of(
            options.mqtt,
            password_file=options.mqtt_password_file,
            ca_file=options.mqtt_ca,
            name=options.mqtt_name,
            discovery=options.mqtt_discovery,
        )
    model = load_model(folder / model_name(CLASSIFIER))
    disaggregator = load_disaggregator(folder / model_name(DISAGGREGATOR))
    page = LivePage(site, options.mqtt_name, lambda address: log.info("the page is at %s", address))
    with stopped_by_signals() as stop, Board(folder / BITSTREAM, reuse=True) as board:
        fabric, engine = Fabric(board.live(), model, setup), None
        if DISAGGREGATOR in built_cores(folder):
            (core := board.core(DISAGGREGATOR)).load(disaggregator)
            engine = core.run
        run_meter(fabric, disaggregator, engine, options.home, broker=broker, page=page, stop=stop)


def _calibrate(folder: Path, options: argparse.Namespace) -> None:
    path, built = options.home / SETUP_NAME, load_setup(folder / SETUP_NAME)
    check_writable(path, overwrite=True)
    model = load_model(folder / model_name(CLASSIFIER))
    try:
        setup = calibrated_setup(built, options.home) or built
    except InputError as error:
        log.info("starting from the build's values: %s", error)
        setup = built
    with Board(folder / BITSTREAM, reuse=True) as board:
        core = board.live()

        def listen(installation: Installation) -> Generator[Frame, None, None]:
            core.stop()  # or the packets that wait would be from before the question
            core.start(model, replace(setup, installation=installation))
            return core.frames(threading.Event())

        try:
            setup = replace(setup, installation=Guide(listen).calibrate(setup.installation))
            if input(f"Save this in {path}? [y/n] ").strip().lower() not in ("y", "yes"):
                raise EOFError
        except (EOFError, KeyboardInterrupt):
            raise InputError("stopped, so the calibration stays as it was") from None
        finally:
            core.stop()
    save_setup(setup, path)
    print("Saved. Start the service again: systemctl start nilm-fpga")

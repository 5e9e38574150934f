"""The service in the board's folder, where it finds only NumPy and a stand-in for PYNQ.

BOARD_PYTHON may name another interpreter that has NumPy, such as a Python 3.10 or an emulated ARM one.
"""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from configparser import ConfigParser
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import networks
import numpy as np
import pytest
from berts import as_model, random_transformer
from houses import Mosquitto, until
from pynq_stand_in import live_board, power_cut, progress
from waves import polyphase_codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.broker import Broker
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.monitoring.state import load
from nilm_fpga.app.pynq import packages
from nilm_fpga.app.pynq.folder import pynq_files
from nilm_fpga.app.pynq.live import live_setup, live_verilog
from nilm_fpga.app.service.meter import STATE_NAME, Fabric, calibrated_setup, run_meter
from nilm_fpga.app.serving.page import LivePage
from nilm_fpga.app.serving.site import Site
from nilm_fpga.board.driver.live import LiveCore
from nilm_fpga.board.driver.meter_setup import SETUP_NAME, save_setup
from nilm_fpga.datasets.simulated.solar_house import RATE, SUPPLY, SolarHouse
from nilm_fpga.golden.errors import InputError, ToolError
from nilm_fpga.golden.files import write_files
from nilm_fpga.golden.house.supply import Supply
from nilm_fpga.golden.seal import Speaker, sealed
from nilm_fpga.sim.live import LiveSimulation

CLASSIFIER = Design.of(model=networks.model(networks.tiny(), seed=1)).on_supply(SUPPLY)
DISAGGREGATOR = Design.of("disaggregator", model=as_model(random_transformer(np.random.default_rng(0))))
SETUP = live_setup(CLASSIFIER, 6250, 7)  # the nearest to the house's rate that divides the clock


class Service:
    def __init__(self, folder, seconds, speed):
        self.folder, self.home, self.log = folder / "pynq", folder / "home", folder / "log"
        self.speed, self.process = speed, None
        write_files(pynq_files([CLASSIFIER, DISAGGREGATOR], self.folder, SETUP.rate, SETUP), overwrite=False)
        pieces = islice(SolarHouse().pieces(), 5 * seconds)
        self.environment = live_board(self.folder, np.concatenate(list(pieces), axis=1), speed=speed)
        self.python = shlex.split(os.environ.get("BOARD_PYTHON", "")) or [sys.executable, "-S"]
        if "BOARD_PYTHON" not in os.environ:
            for path in Path(np.__file__).parents[1].glob("numpy*"):
                Path(self.environment["PYTHONPATH"], path.name).symlink_to(path)

    def start(self, *arguments, typed=None):
        command = [*self.python, self.folder / "meter.py", *arguments, "--home", self.home]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=os.environ | self.environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )
        if typed is not None:
            self.process.communicate(typed.encode(), timeout=300)

    def run(self, *options):
        self.start("run", "--listen", "0", *options)
        self.until(lambda: "sampling" in self.log.read_text())
        self.address = self.log.read_text().partition("the page is at ")[2].split()[0]

    def until(self, condition):
        until(lambda: condition() or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log.read_text()

    def until_house_time(self, seconds):
        started = progress(self.environment).started
        self.until(lambda: (time.monotonic() - started) * self.speed > seconds)

    def end(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(120) == (0 if number == signal.SIGTERM else -number), self.log.read_text()
        return load(self.home / STATE_NAME)


@pytest.fixture
def service(tmp_path):
    made = []
    yield lambda **more: made.append(Service(tmp_path, **more)) or made[-1]
    for each in made:
        if each.process:
            each.process.kill()
            each.process.communicate()


@pytest.fixture
def mosquitto(tmp_path):
    (server := Mosquitto(tmp_path)).start()
    yield server
    server.stop()


def golden_run(frames, design=CLASSIFIER, **more):
    return monitor(
        SimpleNamespace(name="golden", frames=lambda *_: (each for each in frames)), design, **more
    )


def up_to(state, frames):
    return [each for each in frames if each.result.sequence < state.board.sequence + SUPPLY.lanes]


def fetched(address):
    with urlopen(address, timeout=60) as response:
        return response.read()


def test_it_serves_the_page_publishes_and_keeps_the_golden_totals(service, mosquitto):
    meter, heard = service(seconds=16, speed=4), mosquitto.subscribe()
    meter.run("--mqtt", mosquitto.url)
    meter.until(lambda: "nilm-fpga/event" in heard)
    now = json.loads(fetched(meter.address + "now"))
    assert (
        now["events"][-1]["watts"] == pytest.approx(2000, rel=0.05)
        and "not been calibrated" in now["notes"][0]
    )
    assert b"live.js" in fetched(meter.address)
    state = meter.end()
    golden = golden_run(up_to(state, progress(meter.environment).frames))
    assert (state.totals.exported_kwh, state.totals.generated_kwh) == pytest.approx(
        (golden.exported_kwh, golden.generated_kwh), rel=1e-12
    )
    assert float(heard["nilm-fpga/energy/exported"][-1]) == pytest.approx(golden.exported_kwh, abs=1e-6)

    unit = ConfigParser(strict=False)
    unit.read(meter.folder / "nilm-fpga.service")
    assert unit["Service"]["ExecStart"].split()[1:3] == ["/opt/nilm-fpga/meter.py", "run"]


@pytest.mark.full_size
def test_killed_stalled_and_without_its_broker_no_total_falls_or_counts_twice(service, mosquitto):
    meter, heard = service(seconds=330, speed=3), [mosquitto.subscribe()]
    meter.run("--mqtt", mosquitto.url)
    meter.until_house_time(70)
    meter.end(signal.SIGKILL)
    meter.run("--mqtt", mosquitto.url)
    assert "has kept sampling" in meter.log.read_text()
    meter.until_house_time(140)
    dropped = progress(meter.environment).dropped
    meter.process.send_signal(signal.SIGSTOP)
    time.sleep(10)
    meter.process.send_signal(signal.SIGCONT)
    meter.until_house_time(185)
    assert progress(meter.environment).dropped > dropped
    mosquitto.stop()
    meter.until_house_time(235)
    mosquitto.start()
    heard.append(mosquitto.subscribe())
    meter.until(lambda: "nilm-fpga/energy/imported" in heard[1])
    totals = (state := meter.end()).totals

    for topic in {each for part in heard for each in part if each.startswith("nilm-fpga/energy/")}:
        values = [float(each) for part in heard for each in part.get(topic, [])]
        assert values == sorted(values), topic
    assert len({*heard[0]["nilm-fpga/energy/imported"]}) > 2
    golden = golden_run(up_to(state, progress(meter.environment).frames))
    # A gap's generation rests on the voltages at its end. One window more or less would be 15 times this.
    assert totals.generated_kwh == pytest.approx(golden.generated_kwh, rel=1e-4)
    assert totals.consumed_kwh == pytest.approx(golden.consumed_kwh, rel=1e-4)


@pytest.mark.full_size
def test_a_power_cut_loses_under_a_minute_and_the_card_is_seldom_written(service):
    meter, saves = service(seconds=150, speed=8), set()
    meter.run()
    started, state = progress(meter.environment).started, meter.home / STATE_NAME
    while (seconds := (time.monotonic() - started) * meter.speed) < 140:
        saves.add((mark := load(state).board) and mark.sequence)
        assert seconds - (mark.tally.samples / SETUP.rate if mark else 0) < 60
        time.sleep(0.05)
    before = meter.end(signal.SIGKILL).totals
    assert len(saves) <= 3 + len(load(state).devices) < 10  # a new device is saved at once
    power_cut(meter.environment)
    meter.run()
    assert "starts sampling" in meter.log.read_text()
    meter.until_house_time(12)
    state = meter.end()
    more = golden_run(progress(meter.environment).frames[: state.board.sequence + SUPPLY.lanes]).generated_kwh
    assert state.totals.generated_kwh == pytest.approx(before.generated_kwh + more, rel=0.01)


@pytest.mark.full_size
def test_a_calibration_that_is_broken_off_changes_nothing(service):
    meter = service(seconds=4, speed=8)
    meter.start("calibrate", typed="\n\n")
    assert meter.process.returncode == 2 and not (meter.home / SETUP_NAME).exists()
    assert "no clamp saw the kettle" in meter.log.read_text() and "stays as it was" in meter.log.read_text()


def test_a_calibration_on_the_board_outlasts_a_new_build_of_the_same_sensors(tmp_path):
    assert calibrated_setup(SETUP, tmp_path) is None
    save_setup(replace(SETUP, installation=replace(SETUP.installation, hertz=60)), tmp_path / SETUP_NAME)
    setup = calibrated_setup(replace(SETUP, step_watts=40), tmp_path)
    assert (setup.installation.hertz, setup.step_watts) == (60, 40)
    with pytest.raises(InputError, match="other sensors"):
        calibrated_setup(live_setup(CLASSIFIER.on_supply(Supply()), RATE, 7), tmp_path)


def test_a_package_that_the_boards_python_cannot_run_is_refused(monkeypatch):
    assert "filelock/__init__.py" in packages.package_files()
    monkeypatch.setattr(packages, "BOARD_PYTHON", "3.5")
    with pytest.raises(ToolError, match="does not run on the board's Python"):
        packages.package_files()


@pytest.mark.full_size
def test_from_the_converters_pins_through_the_verilog_to_mosquitto_and_the_page(mosquitto, tmp_path):
    rate, clock_hz = 4000, 1_200_000
    model = networks.model(networks.build(4, [], 3, 1), seed=1)
    design = Design.of(model=model, periods=3, image_size=4).on_supply(replace(SUPPLY, solar=(1,)))
    codes = polyphase_codes([[1, 2, 0, 1]] * 11 + [[1, 9, 0, 1]] * 14 + [[5, 9, 0, 1]] * 14)
    setup, heard, addresses, shown = live_setup(design, rate, 7), mosquitto.subscribe(), [], []
    with LiveSimulation(live_verilog(design, rate), codes, rate=rate, clock_hz=clock_hz) as board:
        run_meter(
            Fabric(LiveCore(board, clock_hz), design.model, setup),
            DISAGGREGATOR.model,
            None,
            tmp_path,
            broker=Broker.of(mosquitto.url),
            page=LivePage(Site(port=0), "meter", addresses.append),
            stop=board.ended,
            on_event=lambda _: shown.append(json.loads(fetched(addresses[0] + "now"))["events"][0]),
        )
    registers = setup.registers(design.model.settings, rate)
    speaker = Speaker.of(setup.board, design.model, registers, setup.installation.supply)
    frames = [frame for _, frame in sealed(design.model, registers, speaker, codes)]
    golden = golden_run(frames, design, state=tmp_path / "golden.json", stop=threading.Event())

    def timeless(events):
        return [{key: each[key] for key in golden.events[0].figures() if key != "time"} for each in events]

    assert [each.phases for each in golden.events] == [(2,), (1,)] and not board.violations
    until(lambda: float(heard["nilm-fpga/energy/imported"][-1]))
    assert float(heard["nilm-fpga/energy/imported"][-1]) == pytest.approx(golden.imported_kwh, abs=1e-9)
    published = map(json.loads, heard["nilm-fpga/event"])
    assert timeless(shown) == timeless(published) == timeless(each.figures() for each in golden.events)
    assert load(tmp_path / STATE_NAME).totals == load(tmp_path / "golden.json").totals

"""Stand-ins for a board that watches a house, and for the broker that it is published to."""

import os
import shutil
import socket
import subprocess
import time

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from nilm_fpga.app.devices.device_set import DeviceSet
from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.monitoring.state import State, save
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import TIME_BITS
from nilm_fpga.golden.house.figures import HouseFigures
from nilm_fpga.golden.house.steps import Load, StepFinder
from nilm_fpga.golden.house.tally import Tally
from nilm_fpga.golden.house.watcher import EnergyCounter
from nilm_fpga.golden.packets import Result
from nilm_fpga.golden.seal import Frame, Speaker, model_number

WINDOW_S, _SAMPLES, _READING_SAMPLES, _UNITS_A_WATT, _LOG_SCALE = 0.4, 4000, 60_000, 2**12, -14 * 2**16


def packets(watts, *, classes=3, winner=1):
    """From a reset, one for each window's power."""
    finder, counter, results = StepFinder(), EnergyCounter(), []
    probabilities = tuple(2**15 * (each == winner) for each in range(classes))
    for number, each in enumerate(watts):
        power = round(each * _UNITS_A_WATT)
        _, step, onset = finder(Load(power, abs(power)), 15 * _UNITS_A_WATT)
        counter.add(power, _SAMPLES << TIME_BITS, _READING_SAMPLES)
        now, counts = (number + 1) * _SAMPLES % 2**32, (counter.imported, counter.exported)
        house = HouseFigures(
            now, _READING_SAMPLES, _LOG_SCALE, power, step, counter.reading, counter.readings, onset, *counts
        )
        results.append(Result(number, Flags(0), winner, probabilities, (1.0,) * 12, house))
    return results


def frames(watts, *, model=None, board=7, classes=3):
    """As `packets`, each with its seal. The sensors have offsets, which the tally holds too."""
    classes, number = (len(model.classes), model_number(model)) if model else (classes, 0)
    speaker = Speaker(board, number, classes, 1, _READING_SAMPLES, _LOG_SCALE)
    sealed, (v, i) = [], (-900, 350)
    for result in packets(watts, classes=classes):
        samples, house = (result.sequence + 1) * _SAMPLES, result.house
        sums = (samples, v * samples, i * samples, v * i * samples + (house.imported - house.exported << 12))
        sealed.append(Frame(result, speaker, Tally(*(each % 2**64 for each in sums))))
    return sealed


def line_bytes(frames):
    return b"".join(frame.packed() for frame in frames)


def write_recording(path, watts, *, hertz=49.8, rate=5000):
    """A resistor that draws each of `watts` for a tenth of a second."""
    conductance = np.repeat(watts, rate // 10) / 230**2
    times = np.arange(len(conductance)) / rate
    voltage = 230 * np.sqrt(2) * np.sin(2 * np.pi * hertz * times)
    np.savez(path, time=times, voltage=voltage, current=voltage * conductance)
    return path


def resistor(watts):
    voltage = 230 * np.sqrt(2) * np.sin(2 * np.pi * np.arange(128) / 128)
    return Signature.of(voltage, voltage * watts / 230**2)


def taught(path, names):
    """Writes a state with a heater of 100 W × its id for each id in `names`. A name may be None."""
    devices = DeviceSet()
    for device_id, name in names.items():
        devices.next_id = device_id
        devices.discover(resistor(100 * device_id), "Heater").name = name
    save(path, State(devices=devices).settled())
    return path


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


class Mosquitto:
    """On a free port of the loopback interface."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.url, self._process, self._clients = (
            folder,
            f"mqtt://127.0.0.1:{self.port}",
            None,
            [],
        )

    def start(self, *settings):
        # Started by root, it would become a user who cannot read the test's folder.
        lines = [f"listener {self.port} 127.0.0.1", *["user root"] * (os.getuid() == 0)]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"])]))
        self._process = subprocess.Popen([MOSQUITTO, "-c", config], stderr=subprocess.DEVNULL)
        until(self._listens)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        while self._clients:
            client = self._clients.pop()
            client.disconnect()
            client.loop_stop()

    def subscribe(self):
        """Gives a dictionary that fills with each topic's payloads, in order."""
        heard, ready, client = {}, [], Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, it: heard.setdefault(it.topic, []).append(it.payload.decode())
        client.on_subscribe = lambda *_: ready.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.loop_start()
        self._clients.append(client)
        until(lambda: ready)
        return heard

    def _listens(self):
        assert self._process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

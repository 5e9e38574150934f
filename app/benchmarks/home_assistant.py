"""Shows a simulated board to the real Home Assistant, through a private Mosquitto, and edits its devices."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...datasets.waveforms.adc import digitise
from ...datasets.waveforms.recording import Recording
from ...golden.errors import ToolError
from ..design import Design
from ..monitoring.broker import DEFAULT_NAME, Broker
from ..monitoring.editing import forget_device, merge_devices, name_device
from ..monitoring.engines import board_frames
from ..monitoring.publisher import Publisher
from ..monitoring.running import Line, monitor
from ..monitoring.state import State, save
from ..monitoring.teaching import teach_device
from ..monitoring.totals import Totals
from .figures import Figure, Task

_LOOPBACK = "127.0.0.1"
_PYTHON = "bin/python"
_WAIT_S, _POLL_S = 90, 0.2
_FRAME_S = 0.03  # between two frames, so that Home Assistant has its entities before the last readings
_RATE, _VOLTS, _BASE_WATTS = 5000, 230, 80
_ODD_NAME = 'Süd/+# "{{ 6*7 }}"'
_WATTS = {"Kettle": 2000, _ODD_NAME: 300, "Toaster": 900, "Grill": 1300}  # taught as devices 1 to 4

Entities = dict[str, dict[str, Any]]  # by unique id, without the meter's name in front


def tasks(environment: Path) -> list[Task]:
    """`environment` is a virtual environment with the packages homeassistant and paho-mqtt."""
    if not (mosquitto := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")):
        raise ToolError("the part home-assistant needs Mosquitto; `make simulators` installs it")
    if not (python := environment.absolute() / _PYTHON).exists():
        raise ToolError(f"{environment} has no {_PYTHON}; `make build/home-assistant` installs one")
    return [Task("show a house to Home Assistant", 1, lambda: list(_figures(python, mosquitto)))]


class HomeAssistant:
    """A running home_assistant_probe.py."""

    def __init__(self, process: subprocess.Popen[str], errors: Path) -> None:
        self._process, self._errors = process, errors
        self.entities: Entities = {}
        self.complaints: list[str] = []

    def check(self, claim: str, holds: Callable[[], object]) -> Figure:
        """Waits for a claim about `entities` to become true."""
        met = _comes_true(lambda: self._refresh() or holds())
        note = "" if met else json.dumps(self.entities)
        return Figure(f"Home Assistant: {claim}", met, "simulated", at_least=1, note=note)

    def state(self, key: str) -> str | None:
        return self.entities.get(key, {}).get("state")

    def reads(self, key: str, value: float, share: float = 0.02) -> bool:
        try:
            return abs(float(self.state(key) or "") - value) <= share * value
        except ValueError:
            return False

    def has(self, part: str) -> bool:
        return any(part in key for key in self.entities)

    def shut_down(self) -> None:
        """It saves its entities first."""
        self._process.communicate(timeout=_WAIT_S)

    def _refresh(self) -> None:
        assert self._process.stdin and self._process.stdout
        print(file=self._process.stdin, flush=True)
        with ThreadPoolExecutor() as pool:
            try:
                line = pool.submit(self._process.stdout.readline).result(_WAIT_S)
            except TimeoutError:
                self._process.kill()
                line = ""
        if not line:
            raise ToolError(f"Home Assistant does not answer: {self._errors.read_text().strip()[-500:]}")
        answer = json.loads(line)
        self.entities = {
            key.removeprefix(f"{DEFAULT_NAME}-"): each for key, each in answer["entities"].items()
        }
        self.complaints = answer["complaints"]


def _figures(python: Path, mosquitto: str) -> Iterator[Figure]:
    with TemporaryDirectory() as scratch, ExitStack() as running:
        folder, broker = Path(scratch), Broker(_LOOPBACK, _free_port())
        state, errors = folder / "state.json", folder / "errors.txt"
        first_broker = running.enter_context(_mosquitto(mosquitto, broker.port, folder))
        script = Path(__file__).with_name("home_assistant_probe.py")
        command = [python, "-I", script, folder, str(broker.port), str(_free_port())]
        home = HomeAssistant(running.enter_context(_process(command, errors)), errors)

        _leave_version_2(state, broker)
        yield home.check("has an older version's entities", lambda: home.has("events-Fan"))
        for name, watts in _WATTS.items():
            teach_device(state, name, [_resistor([watts])])
        with _board(state, broker) as send:
            yield home.check(
                "sees the monitor come online", lambda: home.state("devices-1-power") == "unknown"
            )
            send([_BASE_WATTS] * 70 + [_BASE_WATTS + _WATTS["Kettle"]] * 18 + [_BASE_WATTS + 2300] * 20)
            yield from _while_running(home, state)
        yield home.check(
            "keeps the totals, but no watts, while the monitor is off",
            lambda: home.state("devices-1-power") == "unavailable" != home.state("devices-1-energy"),
        )

        first_broker.kill()  # it loses all that it had retained
        first_broker.wait()
        forget_device(state, 1)
        running.enter_context(_mosquitto(mosquitto, broker.port, folder))
        with _board(state, broker):
            yield home.check(
                "loses a device forgotten while monitor and broker were away",
                lambda: not home.has("devices-1"),
            )
            complaints = home.complaints
            home.shut_down()
            forget_device(state, 3)
            home = HomeAssistant(running.enter_context(_process(command, errors)), errors)
            yield home.check(
                "loses a device forgotten while it was shut down",
                lambda: home.reads("energy-events-Fridge", 0.5) and not home.has("devices-"),
            )
        complaints += home.complaints
        note = "; ".join(complaints)
        yield Figure("Home Assistant: complaints", len(complaints), "simulated", at_most=0, note=note)


def _while_running(home: HomeAssistant, state: Path) -> Iterator[Figure]:
    yield home.check(
        "loses an old entity only if it never counted",
        lambda: not home.has("events-Fan") and home.reads("energy-events-Fridge", 0.5),
    )
    yield home.check("has none for a class never seen", lambda: not home.has("events-Vacuum"))
    yield home.check(
        "has the house's watts, volts and always-on load",
        lambda: (
            home.reads("power", _BASE_WATTS + 2300)
            and home.reads("voltage", _VOLTS)
            and home.reads("always-on", _BASE_WATTS, 0.1)
        ),
    )
    yield home.check(
        "has each named device's watts, on/off and kWh",
        lambda: (
            home.reads("devices-1-power", 2000)
            and home.reads("devices-1-energy", 2000 * 33 / 3.6e6, 0.15)
            and [home.state(f"devices-{each}-running") for each in (1, 2, 3)] == ["on", "on", "off"]
        ),
    )
    yield Figure("Home Assistant: entities", len(home.entities), "simulated")
    yield home.check(
        "takes a name as text",
        lambda: home.entities.get("devices-2-power", {}).get("name") == f"{_ODD_NAME} power",
    )
    before = home.entities.get("devices-1-energy", {})
    name_device(state, 1, "Tea")
    yield home.check(
        "keeps an entity and its total through a rename",
        lambda: home.entities.get("devices-1-energy") == before | {"name": "Tea energy"},
    )
    merge_devices(state, 3, 4)
    forget_device(state, 2)
    yield home.check(
        "loses a merged and a forgotten device",
        lambda: home.has("devices-3") and not home.has("devices-4") and not home.has("devices-2"),
    )


def _leave_version_2(state: Path, broker: Broker) -> None:
    """That version announced every class, whether or not it had counted anything."""
    kwh = {"Fridge": 0.5, "Fan": 0.0}
    old = State(Totals(imported_kwh=0.5, events_kwh=kwh, classes=frozenset(kwh)))
    with Publisher(broker, old, lambda _: None):
        save(state, old)
    state.write_text(json.dumps(json.loads(state.read_text()) | {"version": 2}))


def _resistor(watts: Sequence[float]) -> Recording:
    """It draws each of `watts` for a second."""
    conductance = np.repeat(watts, _RATE) / _VOLTS**2
    voltage = _VOLTS * np.sqrt(2) * np.sin(2 * np.pi * 49.9 * np.arange(len(conductance)) / _RATE)
    return Recording(voltage, voltage * conductance, _RATE)


@contextmanager
def _board(state: Path, broker: Broker) -> Iterator[Callable[[Sequence[float]], None]]:
    """A monitor on a pseudo-terminal. Gives a function that sends it a resistor's watts, as a board would."""
    design, stop = Design.of(profile=None), threading.Event()
    board, port = os.openpty()

    def send(watts: Sequence[float]) -> None:
        codes = digitise(_resistor(watts), design.model.settings)
        for frame in board_frames([(codes.voltage, codes.current)], design, codes.rate):
            if run.done():  # nobody would read the line
                return
            line.write(frame.packed())
            line.flush()
            time.sleep(_FRAME_S)

    with os.fdopen(board, "wb") as line, os.fdopen(port, "rb"), ThreadPoolExecutor() as pool:
        run = pool.submit(monitor, Line(os.ttyname(port)), design, state=state, broker=broker, stop=stop)
        try:
            yield send
        finally:
            stop.set()
        run.result()


@contextmanager
def _mosquitto(program: str, port: int, folder: Path) -> Iterator[subprocess.Popen[str]]:
    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((_LOOPBACK, port)) == 0

    (settings := folder / "mosquitto.conf").write_text(f"listener {port} {_LOOPBACK}\nallow_anonymous true\n")
    with _process([program, "-c", settings], errors := folder / "mosquitto.txt") as process:
        if not _comes_true(listens):
            raise ToolError(f"Mosquitto did not start: {errors.read_text().strip()[-500:]}")
        yield process


@contextmanager
def _process(command: Sequence[str | Path], errors: Path) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with (
        errors.open("w") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as it,
    ):
        try:
            yield it
        finally:
            it.kill()


def _comes_true(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _WAIT_S
    while not (met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return met


def _free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return server.getsockname()[1]

import io
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import networks
import numpy as np
import pytest
from houses import frames, line_bytes, until

from nilm_fpga.app.monitoring import state
from nilm_fpga.app.monitoring.line import _frames
from nilm_fpga.app.monitoring.live import checked
from nilm_fpga.app.monitoring.running import Line, monitor
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.model import load_model

MODEL = load_model()
CLASSES = MODEL.classes
IMPORTED, STATUS = "nilm-fpga/energy/imported", "nilm-fpga/status"


def send(board, results):
    board.write(line_bytes(results))
    board.flush()


def test_a_board_that_watches_no_house_is_told_how_to():
    (frame,) = frames([0], model=MODEL)
    plain = frame._replace(speaker=frame.speaker._replace(polarity=0), tally=None)
    with pytest.raises(InputError, match="build --standalone --monitor"):
        list(checked([plain], "port", MODEL, None, print))


def test_another_model_is_refused_but_other_settings_are_not():
    heard = frames([0], model=MODEL)
    recalibrated = replace(MODEL, settings=replace(MODEL.settings, periods=5, volts_per_code=0.02))
    assert list(checked(heard, "port", recalibrated, None, print)) == heard
    retrained = [networks.model(networks.tiny(), seed=seed) for seed in (1, 2)]
    for built, given in ((MODEL, replace(MODEL, classes=CLASSES[::-1])), retrained):
        with pytest.raises(InputError, match="give --model the file"):
            list(checked(frames([0], model=built), "port", given, None, print))


class Port:
    """A name that a board can be plugged into and pulled out of, and a monitor that listens to it."""

    def __init__(self, folder, caplog):
        self.name, self.state, self._caplog = folder / "ttyUSB0", folder / "state.json", caplog
        self._ends = ()

    def plug(self):
        self.unplug()
        self._ends = os.openpty()
        self.name.symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        self.name.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def send(self, heard):
        """Waits for a listener first. The last frame must switch something, to show that all have come."""
        until(lambda: any("listening" in each for each in self._caplog.messages))
        self._caplog.clear()
        self._events.clear()
        os.write(self._ends[0], line_bytes(heard))
        until(lambda: self._events or self._run.done())

    @contextmanager
    def monitored(self, **options):
        stop, self._events = threading.Event(), []
        with ThreadPoolExecutor() as pool:
            line = Line(str(self.name), **options)
            self._run = pool.submit(monitor, line, state=self.state, stop=stop, on_event=self._events.append)
            try:
                yield
            finally:
                stop.set()
            self._run.result()

    @property
    def joules(self):
        return state.load(self.state).totals.imported_kwh * 3.6e6


@pytest.fixture
def port(tmp_path, caplog):
    caplog.set_level(logging.INFO, "nilm_fpga")
    port = Port(tmp_path, caplog)
    port.plug()
    yield port
    port.unplug()


ENDS_WITH_AN_EVENT = [100] * 5 + [1100] * 3


def test_a_port_that_comes_back_has_lost_no_energy(port):
    watts = ENDS_WITH_AN_EVENT + [1100] * 500 + [100] * 3
    heard = frames(watts, model=MODEL)
    with port.monitored():
        port.send(heard[:8])
        port.plug()
        port.send(heard[-6:])
    assert port.joules == pytest.approx(0.4 * sum(watts[1:]))


def test_another_board_is_refused_until_it_is_said_to_be_new(port):
    ours = frames(ENDS_WITH_AN_EVENT, model=MODEL, board=1)
    other = frames([9000] * 500 + ENDS_WITH_AN_EVENT, model=MODEL, board=2)[-4:]
    with pytest.raises(InputError, match=r"board 0+1, but board 0+2"), port.monitored():
        port.send(ours)
        port.plug()
        port.send(other)
    assert port.joules == pytest.approx(1480)
    with pytest.raises(InputError, match="--new-board"), port.monitored():
        port.send(other)
    assert port.joules == pytest.approx(1480)
    with port.monitored(new_board=True):
        port.send(other)
    assert port.joules == pytest.approx(1480 + 1320)


@pytest.fixture
def start(pty, mosquitto, tmp_path):
    started = []

    def start():
        line = ["--serial", pty[1], "--baud", "115200", "--mqtt", mosquitto.url]
        command = [sys.executable, "-m", "nilm_fpga.app.cli", "monitor", *line, "--json"]
        process = subprocess.Popen(
            [*command, "--state", tmp_path / "state.json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
        )
        started.append(process)
        assert any("listening" in text for text in process.stderr)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_totals_outlast_a_kill_an_outage_and_a_reset(pty, mosquitto, start, run, tmp_path):
    board, path = pty[0], tmp_path / "state.json"
    watts, after_reset = [100] * 10 + [1100] * 12 + [100] * 78, [500] * 30
    results = frames(watts, model=MODEL)
    mosquitto.start()
    first, process = mosquitto.subscribe(), start()
    send(board, results[:35])
    events = [json.loads(process.stdout.readline()) for _ in range(2)]
    assert [(each["event"], each["appliance"]) for each in events] == [
        ("on", CLASSES[1]),
        ("off", CLASSES[1]),
    ]
    until(lambda: len(first.get("nilm-fpga/power", ())) == 2)
    assert "another monitor" in run("monitor", "--serial", pty[1], "--state", path)[2]
    process.kill()
    until(lambda: first[STATUS] == ["online", "offline"])  # the last will

    process = start()
    until(lambda: first[STATUS][-1] == "online")
    mosquitto.stop()
    send(board, results[50:])
    until(lambda: state.load(path).board.sequence > 80)
    mosquitto.start()
    second = mosquitto.subscribe()
    until(lambda: STATUS in second)
    assert float(second[IMPORTED][0]) > float(first[IMPORTED][-1])
    assert any(topic.startswith("homeassistant/") for topic in list(second))
    send(board, frames(after_reset, model=MODEL))
    until(lambda: len(second.get("nilm-fpga/power", ())) == 2)
    process.send_signal(signal.SIGHUP)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, "") and "By events" in err

    until(lambda: second[STATUS][-1] == "offline")
    assert float(second[IMPORTED][-1]) * 3.6e6 == pytest.approx(0.4 * sum(watts[1:] + after_reset), abs=0.01)
    for topic in (topic for topic in first if topic.startswith("nilm-fpga/energy/")):
        values = list(map(float, first[topic] + second[topic]))
        assert values == sorted(values), topic


@pytest.mark.parametrize(("noise", "warns"), [(1223, False), (7000, True)])
def test_only_more_stray_bytes_than_a_late_start_explains_blame_the_baud_rate(noise, warns):
    (frame,) = frames([0], model=MODEL)
    frame = frame._replace(result=replace(frame.result, period=np.zeros((2, 128), int)))
    line, notes = io.BytesIO(bytes(noise) + frame.packed()), []
    heard = _frames(
        SimpleNamespace(read=line.read, in_waiting=32, port="port"), threading.Event(), notes.append
    )
    assert next(heard) == frame
    assert any("--baud" in each for each in notes) == warns

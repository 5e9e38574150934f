import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
import serial
from houses import line_bytes, packets, until

from nilm_fpga.app.monitoring import state
from nilm_fpga.app.monitoring.line import listen, open_line
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.model import load_model

CLASSES = load_model().classes
IMPORTED, STATUS = "nilm-fpga/energy/imported", "nilm-fpga/status"


def send(board, results):
    board.write(line_bytes(results))
    board.flush()


def test_a_board_that_watches_no_house_is_told_how_to(pty):
    board, port = pty
    with open_line(port, 115_200) as line, pytest.raises(InputError, match="build --standalone --monitor"):
        send(board, [replace(result, house=None) for result in packets([0] * 3)])
        list(listen(line, 3, threading.Event(), print))


def test_another_model_is_suspected(pty):
    (board, port), stop, notes = pty, threading.Event(), []
    with open_line(port, 115_200) as line:
        send(board, packets([0] * 25))
        assert not list(listen(line, 4, stop, lambda note: (notes.append(note), stop.set())))
    assert "--model" in notes[0]


def test_a_port_that_goes_away_ends_the_run(pty):
    (board, port), notes = pty, []
    with serial.Serial(port, timeout=1) as line:
        board.close()
        assert not list(listen(line, 3, threading.Event(), notes.append))
    assert "closed" in notes[0]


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
    results = packets(watts, classes=len(CLASSES))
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
    send(board, packets(after_reset, classes=len(CLASSES)))
    until(lambda: len(second.get("nilm-fpga/power", ())) == 2)
    process.send_signal(signal.SIGTERM)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (0, "") and "By events" in err

    until(lambda: second[STATUS][-1] == "offline")
    assert float(second[IMPORTED][-1]) * 3.6e6 == pytest.approx(0.4 * sum(watts[1:] + after_reset), abs=0.01)
    for topic in (topic for topic in first if topic.startswith("nilm-fpga/energy/")):
        values = list(map(float, first[topic] + second[topic]))
        assert values == sorted(values), topic

import os

import pytest
from houses import MOSQUITTO, Mosquitto


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_state_path", lambda name, **_: tmp_path / "home" / name)
    monkeypatch.delenv("NILM_FPGA_MQTT_PASSWORD", raising=False)


@pytest.fixture
def mosquitto(tmp_path):
    if not MOSQUITTO:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Mosquitto: make simulators")
    broker = Mosquitto(tmp_path)
    yield broker
    broker.stop()


@pytest.fixture
def pty():
    """The board's end, and the name of the port."""
    board, port = os.openpty()
    with os.fdopen(board, "wb") as end:
        yield end, os.ttyname(port)
    os.close(port)

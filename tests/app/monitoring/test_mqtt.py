import json
import logging
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from houses import line_bytes, taught, until, write_recording
from paho.mqtt.publish import single

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.accounts import open_accounts
from nilm_fpga.app.monitoring.broker import PASSWORD_VARIABLE, Broker
from nilm_fpga.app.monitoring.discovery import discovery_messages
from nilm_fpga.app.monitoring.editing import forget_device, merge_devices, name_device
from nilm_fpga.app.monitoring.engines import board_frames
from nilm_fpga.app.monitoring.running import Line, monitor
from nilm_fpga.app.monitoring.state import State, load
from nilm_fpga.app.monitoring.summary import Snapshot
from nilm_fpga.app.monitoring.topics import snapshot_messages
from nilm_fpga.app.monitoring.totals import Totals
from nilm_fpga.datasets.waveforms.pieces import open_recording
from nilm_fpga.datasets.waveforms.read import ReadOptions

SECRET = "correct-horse"


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "house.npz", [0] * 15 + [1000] * 18 + [0] * 10)


def test_home_assistant_is_told_of_all_that_is_published(run, mosquitto, recording, tmp_path):
    mosquitto.start()
    heard = mosquitto.subscribe()
    for _ in range(2):
        assert run("monitor", recording, "--mqtt", mosquitto.url, "--mqtt-name", "cellar")[0] == 0
    until(lambda: heard.get("cellar/status") == ["online", "offline"] * 2)
    assert [json.loads(each)["event_type"] for each in heard["cellar/event"]] == ["on", "off"]
    assert list(map(float, heard["cellar/energy/imported"])) == pytest.approx([0, 5e-4, 5e-4], rel=0.01)
    assert list((tmp_path / "home").rglob("cellar.json"))

    late = mosquitto.subscribe()  # it hears only what is retained
    until(lambda: set(late) == set(heard) - {"cellar/event", "cellar/voltage"})
    configs = [json.loads(late[topic][0]) for topic in late if topic.startswith("homeassistant/")]
    energies = [config for config in configs if config.get("device_class") == "energy"]
    counted = {topic for topic in late if topic.startswith("cellar/energy/") and float(late[topic][0])}
    of_house = {"cellar/energy/exported", "cellar/energy/unassigned"}
    assert {each["state_topic"] for each in energies} == counted | of_house
    assert late["cellar/energy/events/Fan"] == ["0.000000000"]
    assert float(heard["cellar/voltage"][0]) == pytest.approx(230, abs=0.5)
    assert {(each["state_class"], each["unit_of_measurement"]) for each in energies} == {
        ("total_increasing", "kWh")
    }
    assert {(each.get("device_class") == "energy", each.get("availability_topic")) for each in configs} == {
        (True, None),
        (False, "cellar/status"),
    }


def test_totals_that_missed_the_broker_go_with_the_next_run(run, mosquitto, recording, caplog):
    assert run("monitor", recording, "--mqtt", mosquitto.url)[0] == 0
    assert "did not reach" in caplog.text
    mosquitto.start()
    heard = mosquitto.subscribe()
    run("monitor", recording, "--mqtt", mosquitto.url)
    until(lambda: heard.get("nilm-fpga/status") == ["online", "offline"])
    assert list(map(float, heard["nilm-fpga/energy/imported"])) == pytest.approx([5e-4], rel=0.01)


def test_any_names_give_plain_and_different_topics():
    names = ["a/b", "a+b", "a#b", "a b", "a_b", "a_20b", "a-b", "A-b", "{{ x }}", "Kühl", "Kühl ", "imported"]
    totals = Totals.of(99, 0, dict.fromkeys(names, 1)) + Totals(disaggregator_kwh=dict.fromkeys(names, 1.0))
    messages = discovery_messages(Broker("", 1), State(totals))
    configs = [json.loads(each) for each in messages.values()]
    assert len({each["unique_id"] for each in configs}) == 2 * len(names) + 7
    assert all(re.fullmatch(r"homeassistant(/[\w-]+){3}/config", topic, re.ASCII) for topic in messages)
    assert all(re.fullmatch(r"[\w-]+(/[\w-]+){1,3}", each["state_topic"], re.ASCII) for each in configs)
    assert "a/b (events)" in [each["name"] for each in configs]


@pytest.mark.parametrize(
    "url", ["mqtt://me:{}@HOST", "me:{}@HOST", "mqtts://me:1/{}@HOST", "mqtt://HOST?password={}", "me:{}"]
)
def test_a_password_in_the_address_is_refused_and_not_repeated(run, mosquitto, recording, url):
    address = url.format(SECRET).replace("HOST", f"127.0.0.1:{mosquitto.port}")
    status, out, err = run("monitor", recording, "--mqtt", address)
    assert status == 2 and "--mqtt takes" in err and SECRET not in out + err


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_password_over_tls(run, mosquitto, recording, tmp_path, monkeypatch, caplog):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for command in (f"{certify} {subject}", f"mosquitto_passwd -b -c users me {SECRET}"):
        subprocess.run(command.split(), check=True, capture_output=True)
    mosquitto.start(f"certfile {tmp_path}/cert", f"keyfile {tmp_path}/key", f"password_file {tmp_path}/users")
    command = ["monitor", recording, "--mqtt", f"mqtts://me@127.0.0.1:{mosquitto.port}"]

    monkeypatch.setenv(PASSWORD_VARIABLE, f"{SECRET}-not")
    untrusted, refused = run(*command), run(*command, "--mqtt-ca", "cert")
    assert (untrusted[0], refused[0]) == (2, 2) and "--mqtt-ca" in untrusted[2] and "refused" in refused[2]
    (tmp_path / "password").write_text(f"{SECRET}\n")
    taken = run(*command, "--mqtt-ca", "cert", "--mqtt-password-file", "password")
    assert taken[0] == 0 and not caplog.text
    assert SECRET not in repr([untrusted, refused, taken, Broker.of(command[-1])])


def entities(path):
    """Each discovery message by its object id; None for a removal."""
    messages = discovery_messages(Broker("", 1), load(path))
    return {
        t.split("/")[3]: json.loads(each or "null") for t, each in messages.items() if t.endswith("/config")
    }


def test_what_is_not_measured_yet_is_not_published():
    assert snapshot_messages(Broker("", 1), Snapshot(None, None, {}), []) == {}
    assert snapshot_messages(Broker("", 1), Snapshot(None, 0, {1: 9}), []) == {"nilm-fpga/always-on": "0.0"}


def test_a_rename_changes_only_the_names_of_a_devices_entities(tmp_path):
    before = entities(path := taught(tmp_path / "state.json", {1: "Kettle", 2: None}))
    name_device(path, 1, "{{ Tea }}")
    own = [f"devices-1-{each}" for each in ("energy", "power", "running")]
    assert [key for key in before if "devices" in key] == own
    assert entities(path) == before | {
        key: before[key] | {"name": f"{{{{ Tea }}}} {key[10:]}"} for key in own
    }


def test_an_older_versions_entities_go_only_if_they_never_counted(shared_data, tmp_path):
    shutil.copyfile(shared_data.parent / "released/monitor-state-v1.json", path := tmp_path / "state.json")
    found = entities(path)
    assert found["energy-events-Fridge"] and found["energy-disaggregator-fridge"]
    assert sum(each is None for each in found.values()) == 14 and found["energy-events-Fan"] is None
    with open_accounts(path, None, Totals(), print) as accounts:
        accounts.commit(Totals.of(1, 0, {"Fan": 1}), None)
    assert entities(path)["energy-events-Fan"] and entities(path)["energy-events-Laptop"] is None


def test_a_named_device_is_published_live_and_removed_however_late(mosquitto, pty, tmp_path, caplog):
    caplog.set_level(logging.INFO, "nilm_fpga")
    path = taught(tmp_path / "state.json", {10: "Kettle", 20: "Grill", 30: "Iron"})
    design, stop = Design.of(profile=None), threading.Event()
    forget_device(path, 30)  # neither a monitor nor a broker is there
    mosquitto.start()
    heard, config = mosquitto.subscribe(), "homeassistant/binary_sensor/nilm-fpga/devices-{}-running/config"
    recorded = write_recording(tmp_path / "house.npz", [50] * 20 + [1050] * 50)
    house = open_recording(recorded, ReadOptions(), design.model.settings)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            monitor, Line(pty[1]), design, state=path, broker=Broker.of(mosquitto.url), stop=stop
        )
        try:
            until(lambda: "listening" in caplog.text)
            pty[0].write(line_bytes(board_frames(house.pieces(), design, house.rate)))
            pty[0].flush()
            until(lambda: "nilm-fpga/power" in heard)
            merge_devices(path, 10, 20)
            until(lambda: heard[config.format(20)][-1] == "")
            assert heard[config.format(30)] == [""]
            single("homeassistant/status", "online", hostname="127.0.0.1", port=mosquitto.port)
            until(lambda: [*map(bool, heard[config.format(30)])] == [False, True, False])
        finally:
            stop.set()
        (event,) = run.result().events

    assert json.loads(heard["nilm-fpga/event"][0]).items() >= event.figures().items()
    assert event.device == "Kettle" and abs(datetime.now(UTC) - event.time) < timedelta(minutes=5)
    assert [heard[f"nilm-fpga/devices/{each}/running"][0] for each in (10, 20)] == ["ON", "OFF"]
    assert float(heard["nilm-fpga/devices/10/power"][0]) == pytest.approx(1000, rel=0.02)
    until(lambda: heard["nilm-fpga/status"][-1] == "offline")
    assert heard["nilm-fpga/devices/10/energy"][-1] == heard["nilm-fpga/energy/events/Kettle"][-1]
    assert heard["nilm-fpga/devices/20/energy"][-1] == ""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from houses import resistor, taught

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring import editing, state
from nilm_fpga.app.monitoring.accounts import open_accounts
from nilm_fpga.app.monitoring.broker import Broker
from nilm_fpga.app.monitoring.editing import edit, forget_device, list_devices, merge_devices, name_device
from nilm_fpga.app.monitoring.ledger import Entry
from nilm_fpga.app.monitoring.overlap import Fingerprint
from nilm_fpga.app.monitoring.topics import energy_messages
from nilm_fpga.app.monitoring.totals import ALWAYS_ON, Totals
from nilm_fpga.golden.errors import InputError

ODD = 'Süd/+# [red]"{{ x }}"'


@pytest.fixture
def kept(tmp_path):
    return taught(tmp_path / "state.json", {1: None, 2: "Kettle", 3: "Fan"})


def test_each_command_says_what_it_did(run, kept):
    def devices(*arguments):
        status, out, _ = run("devices", *arguments, "--state", kept)
        assert status == 0
        return out

    assert "Heater 1, 100 W" in devices("list")
    assert devices("name", 1, f" {ODD} ") == f"device 1 is now called {ODD}\n"
    assert ODD in devices("list")
    assert devices("merge", 3, 2, "--json")["name"] == "Fan"
    assert devices("forget", 3) == "forgot device 3: Fan\n"
    assert devices("list", "--json")["devices"] == [
        {
            "id": 1,
            "name": ODD,
            "title": ODD,
            "appliance": "Heater",
            "watts": pytest.approx(100, 1e-4),
            "kwh": 0,
        }
    ]


def test_the_default_state_is_that_of_a_monitor_with_a_broker(run):
    taught(state.default_path("nilm-fpga"), {1: "Kettle"})
    taught(state.default_path("cellar"), {1: "Pump"})
    assert "Kettle" in run("devices", "list")[1]
    assert "Pump" in run("devices", "list", "--mqtt-name", "cellar")[1]


def test_names_that_look_the_same_are_the_same(kept):
    assert name_device(kept, 1, "Ku\u0308hl\u00a0box").name == "Kühl box"


@pytest.mark.parametrize(
    "name",
    ["لباس\u200cشویی", "👩\u200d🍳", "🏴\U000e0067\U000e0062\U000e007f", "\U0001faff"],
    ids=["Persian", "joined emoji", "flag", "newer than Python"],
)
def test_a_name_in_any_script_is_kept_and_may_become_a_class(kept, name):
    name_device(kept, 1, name)
    assert list_devices(kept)[0].name == name
    model = Design.of(profile=None).model
    assert replace(model, classes=(name, *model.classes[1:])).classes[0] == name


def test_a_merge_keeps_the_id_that_has_a_name(kept):
    assert (merged := merge_devices(kept, 1, 2)).id == 2 and merged.name == "Kettle"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["name", 9, "Lamp"], "no device 9"),
        (["name", 1, "KETTLE"], "already called 'Kettle'"),
        (["name", 1, "x" * 65], "1 to 64"),
        (["name", 1, "a\x1b[2Jb"], "printable"),
        (["name", 1, " "], "1 to 64"),
        (["name", 1, "12"], "not a number"),
        (["name", 1, "1\u200d2"], "not a number"),
        (["name", 1, "\u200d \u200c"], "1 to 64"),
        (["name", 1, "Ket\u200ctle"], "already called 'Kettle'"),
        (["name", 1, "a\u202eb"], "printable"),
        (["name", 1, "Unknown"], "totals use"),
        (["name", 1, ALWAYS_ON.upper()], "totals use"),
        (["merge", 2, 2], "itself"),
        (["merge", 2, 9], "no device 9"),
        (["forget", 9], "no device 9"),
        (["forget", "Kettle"], "Invalid value"),
        (["list", "--mqtt-name", "cellar"], "--mqtt-name"),
    ],
)
def test_a_bad_edit_is_named_and_changes_nothing(run, kept, arguments, cause):
    before = kept.read_bytes()
    status, _, err = run("devices", *arguments, "--state", kept)
    assert status == 2 and cause in err and "\x1b" not in err
    assert kept.read_bytes() == before


@pytest.mark.parametrize("arguments", [["list"], ["name", 1, "Lamp"], ["merge", 1, 2], ["forget", 1]])
def test_only_teach_makes_a_state(run, tmp_path, arguments):
    status, _, err = run("devices", *arguments, "--state", "none.json")
    assert status == 2 and "no state file none.json" in err
    assert not list(tmp_path.iterdir())


def test_the_names_in_the_totals_are_limited(kept, monkeypatch):
    monkeypatch.setattr(editing, "MOST_ENTRIES", 1)
    with open_accounts(kept, None, Totals(events_kwh={"Tea": 0.0}), print):
        pass
    with pytest.raises(InputError, match="use one of those"):
        name_device(kept, 1, "Coffee")
    assert name_device(kept, 1, "Tea").name == "Tea"


def published(path):
    return {topic: float(each) for topic, each in energy_messages(Broker("", 1), state.load(path)).items()}


@pytest.mark.parametrize("seed", range(5))
def test_no_edit_moves_energy_or_lowers_a_total(tmp_path, seed, monkeypatch):
    """`files` is the oracle: the kWh in each counted file, by entry and by the device's id at that time."""
    monkeypatch.setattr("os.fsync", lambda _: None)
    rng, path, files, heirs = random.Random(seed), taught(tmp_path / "state.json", {1: None}), {}, {}
    names = ["Kettle", "kettle", "Heater", "heater", "Tea"]

    def count(number, removed=()):
        with open_accounts(path, None, Totals(), print) as accounts:
            added = []
            if number:
                kwh = {each: rng.randint(1, 9) for each in [*accounts.state.devices, ALWAYS_ON]}
                totals = Totals.of(1000 * 3.6e6, 0, {each: kwh[each] * 3.6e6 for each in kwh})
                added = [Entry(str(number), Fingerprint(1, 1, (number,), None), (), totals)]
                files[number] = [(ALWAYS_ON, None, kwh.pop(ALWAYS_ON))]
                files[number] += [(each.name or "Heater", each.id, kwh[each]) for each in kwh]
            accounts.enter(
                added, [each for each in accounts.state.recordings if int(each.name) in removed], print
            )
        for each in removed:
            del files[each]

    def merge(first, second):
        kept = merge_devices(path, first, second).id
        heirs[first + second - kept] = kept

    def heir(device_id):
        return heir(heirs[device_id]) if device_id in heirs else device_id

    for step in range(1, 80):
        ids, before = [each.id for each in list_devices(path)] or [0], published(path)
        load = resistor(50 * 1.3**step % 3000 + 50)
        actions = {
            "count": (count, step),
            "undo": (count, None, rng.sample(list(files), min(len(files), 1))),
            "redo": (count, step, rng.sample(list(files), min(len(files), 1))),
            "discover": (edit, path, lambda it, load=load: it.devices.discover(load, "Heater")),
            "name": (name_device, path, rng.choice(ids), rng.choice(names)),
            "merge": (merge, rng.choice(ids), rng.choice(ids)),
            "forget": (forget_device, path, rng.choice(ids)),
        }
        (kind,) = rng.choices(list(actions), [4, 1, 1, 4, 5, 2, 1])
        try:
            actions[kind][0](*actions[kind][1:])
        except InputError:
            assert kind in ("name", "merge", "forget")

        after, totals, by_entry, by_id = published(path), state.load(path).totals, Counter(), Counter()
        for entry, device_id, kwh in (share for shares in files.values() for share in shares):
            by_entry[entry] += kwh
            by_id[heir(device_id)] += kwh
        assert {name: round(kwh, 6) for name, kwh in totals.events_kwh.items() if kwh > 1e-6} == by_entry
        assert totals.imported_kwh == pytest.approx(1000 * len(files))
        assert totals.unassigned_kwh == pytest.approx(1000 * len(files) - by_entry.total())
        assert all(each.kwh == pytest.approx(by_id[each.id], abs=1e-9) for each in list_devices(path))
        assert all("/devices/" in topic for topic in before.keys() - after.keys())
        if kind not in ("undo", "redo"):
            changes = [after[topic] - before[topic] for topic in before.keys() & after.keys()]
            assert min(changes) >= 0 and (kind == "count" or not any(changes))


def test_devices_that_come_and_go_leave_nothing_behind_in_the_state(kept, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr(state, "MOST_RETIRED", 4)
    run, sizes = Totals(), []
    with open_accounts(kept, None, Totals(), print) as accounts:
        devices = accounts.state.devices
        for number, watts in enumerate(np.geomspace(50, 3000, 80)):
            device = devices.rename(devices.discover(resistor(watts), "Heater").id, "Lamp")
            run += Totals.of(2, 0, {device: 1})
            accounts.commit(run, None)
            devices.forget(device.id)
            if number in (20, 79):
                content = json.loads(kept.read_bytes())
                sizes.append(
                    [len(content[key]) for key in ("events_kwh", "device_kwh", "merged_kwh", "named_ids")]
                )
    assert sizes == [[1, 1, 0, 7]] * 2

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from nilm_fpga.datasets.houses.appliances import learnable, metered, rule_for
from nilm_fpga.datasets.houses.house import MeteredHouse
from nilm_fpga.datasets.houses.laundry import shares_a_circuit, with_dryer_as_washer, with_dryer_named
from nilm_fpga.datasets.houses.library import library
from nilm_fpga.datasets.houses.plugs import PlugTrace, read_plugs
from nilm_fpga.datasets.houses.scores import power_scores
from nilm_fpga.datasets.logs.hints import NO_HINTS, Hints
from nilm_fpga.datasets.logs.log import Log
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.transformer.appliances import RULES, Appliance
from nilm_fpga.golden.transformer.estimate import Estimate
from nilm_fpga.golden.transformer.status import runs

NAN = np.nan
FRIDGE, KETTLE = BOTH = [RULES["fridge"], RULES["kettle"]]


def pulses(watts, on, period, length=2000):
    return np.float32(watts) * (np.arange(length) % period < on)


def test_the_four_metrics():
    watts, truth = np.float32([0, 100, 50, 0]), np.float32([0, 80, 0, 200])
    assert astuple(power_scores(watts, watts > 0, truth, truth > 0)) == pytest.approx((0.5, 0.5, 0.55, 67.5))
    assert power_scores(watts * 0, watts < 0, truth * 0, truth < 0).f1 == 0


def test_labels_drop_noise_and_are_unknown_without_a_channel_or_a_mains():
    log = Log(np.float32([90, NAN, 90, 90, 90]), {"kettle": np.float32([4, 0, 600, 600, NAN])})
    house = MeteredHouse.labelled(log, BOTH)
    assert np.array_equal(house.watts, [[NAN] * 5, [0, NAN, 600, 600, NAN]], equal_nan=True)
    assert house.on.tolist() == [[False] * 5, [False, False, True, True, False]]
    assert house.starts(2, 1).tolist() == [2]


def test_a_model_finds_its_appliance_under_another_spelling():
    log = Log(np.float32([900, 900]), {"tumble_dryer": np.float32([0, 800])})
    assert MeteredHouse.labelled(log, [Appliance("dryer", 3000, 100)]).watts.tolist() == [[0, 800]]


def test_plug_traces_keep_their_idle_hours_and_lose_their_gaps(tmp_path):
    rows = [f"{1_700_000_000 + 6 * at},{2 * (at % 100 == 5)}" for at in [*range(200), *range(900, 1000)]]
    (tmp_path / "a.csv").write_text("\n".join(["time,Power (kW)", *rows]))
    (tmp_path / "manifest.csv").write_text(
        "file,appliance\na.csv,Freezer\na.csv,Clothes dryer\na.csv,Hair dryer"
    )
    traces = read_plugs(tmp_path)
    assert [trace.appliance for trace in traces] == ["fridge", "tumble_dryer", "hair_dryer"]
    assert traces[0].watts.tolist() == [2000 * (at % 100 == 5) for at in range(300)]


KETTLE_WATTS = [2000.5 * (at % 100 < 40) for at in range(201)]


def one_plug(folder, header, row, kept=lambda at: True):
    """The watts that are read from a kettle's file, whose `row` is formatted for each reading."""
    times = np.datetime64("2024-03-14T06:00:00") + 6 * np.arange(len(KETTLE_WATTS))
    rows = [
        row.format(time=times[at], at=at, lot=at // 150, w=watts, kw=watts / 1000, mw=watts * 1000)
        for at, watts in enumerate(KETTLE_WATTS)
        if kept(at)
    ]
    (folder / "logs").mkdir()
    (folder / "logs" / "a.csv").write_text("\n".join([header, *rows]))
    (folder / "Manifest.csv").write_text("file,appliance\nlogs\\a.csv,kettle")  # as on Windows
    return read_plugs(folder)[0].watts.tolist()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,power,voltage", "{time},{w},231.5"),
        ("time,Power (W),Apparent power (VA),Energy (kWh)", "{time},{w},7.5,{at}"),
        ("time,kitchen,Current (A)", "{time},{w},{kw}"),
        ("time,mains,kettle", "{time},3000,{w}"),
        ("power,time", "{w},{time}"),
        ("time,power (mW)", "{time},{mw}"),
    ],
)
def test_a_plugs_power_is_found_by_its_name(header, row, tmp_path):
    assert one_plug(tmp_path, header, row) == pytest.approx(KETTLE_WATTS)


def test_a_plug_in_home_assistant_stays_idle_until_its_next_row(tmp_path):
    row = "sensor.kettle_power,{w},{time}Z"
    watts = one_plug(tmp_path, "entity_id,state,last_changed", row, lambda at: at % 100 <= 40)
    assert watts == KETTLE_WATTS


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("time,voltage,Energy (kWh)", "{time},231.5,{at}", "no power among 'voltage', 'Energy"),
        ("entity_id,state,last_changed", "sensor.kettle_{lot}_power,{w},{time}Z", "which of 'sensor"),
        ("power", "{w}", "needs a column of times"),
    ],
)
def test_a_plugs_file_that_leaves_its_power_in_doubt_is_refused(header, row, message, tmp_path):
    with pytest.raises(InputError, match=message):
        one_plug(tmp_path, header, row)


def fridge_plug(folder, header, rows, hints=NO_HINTS):
    (folder / "a.csv").write_text("\n".join([header, *rows, ""]))
    (folder / "manifest.csv").write_text("file,appliance\na.csv,fridge")
    return read_plugs(folder, hints)[0].watts.tolist()


@pytest.mark.parametrize("wrong", [65535, 4_294_967])
def test_a_plugs_error_code_or_glitch_is_no_reading(wrong, tmp_path):
    rows = [f"{1_700_000_000 + 6 * at},{wrong if at == 20 else 100}" for at in range(50)]
    assert fridge_plug(tmp_path, "time,power", rows) == [100] * 50


def test_a_plug_in_home_assistant_may_change_seldom_but_not_be_polled_seldom(tmp_path):
    def read(changes):
        rows = [f"sensor.plug,{w},{1_700_000_001 + 2700 * n + at}" for n in range(8) for at, w in changes]
        return fridge_plug(tmp_path, "entity_id,state,last_changed", rows)

    cycle = [95] * 3 + [82] * 47 + [79] * 100 + [0] * 300
    assert read([(0, 95), (18, 82), (300, 79), (900, 0)])[:900] == cycle * 2
    with pytest.raises(InputError, match="300 s"):
        read([(0, 95), (300, 79), (600, 78), (900, 0)])


def test_a_plugs_power_is_found_after_thousands_of_other_rows(tmp_path):
    rows = [f"sensor.plug_current,{at % 7},{1_700_000_000 + at}" for at in range(3000)]
    rows += [f"sensor.plug_power,{at},{1_700_000_000 + 6 * at}" for at in range(50)]
    assert fridge_plug(tmp_path, "entity_id,state,last_changed", rows) == list(range(50))


def test_a_plugs_times_take_the_options_that_a_refusal_names(tmp_path):
    rows = [f"10/03/2025 08:{at:02}:00,100" for at in range(20)]
    with pytest.raises(InputError, match="--day-first"):
        fridge_plug(tmp_path, "time,power", rows)
    hints = Hints(day_first=True, mains=("grid",), unit="kW")
    assert fridge_plug(tmp_path, "time,power", rows, hints) == [100] * 200


def test_a_plug_keeps_both_autumn_hours(tmp_path):
    times = pd.date_range("2024-10-27 01:00", periods=240, freq="min", tz="Europe/Berlin")
    rows = [f"{time:%Y-%m-%d %H:%M:%S},{100 * (60 <= at < 120)}" for at, time in enumerate(times)]
    assert fridge_plug(tmp_path, "time,power", rows) == [0] * 600 + [100] * 600 + [0] * 1200


def test_a_plug_that_is_no_example_of_an_appliance_is_named(caplog):
    caplog.set_level("INFO")
    watts = pulses(2000, 20, 200)
    plugs = [PlugTrace(f"{name}.csv", name, watts, 6) for name in ("kettle", "kitchen_kettle", "washer")]
    library([Log(watts + 100, {"kettle": watts})], plugs, [KETTLE], 32)
    assert "left out the plugs of kitchen_kettle," in caplog.text
    assert "as unknown loads: washer\n" in caplog.text


def test_a_plug_that_may_be_in_kilowatts_gets_a_warning(tmp_path, caplog):
    one_plug(tmp_path, "time,power", "{time},{kw}")
    assert "a.csv never draws 25 W" in caplog.text


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("name,kind\na.csv,kettle", "names the columns file and appliance"),
        ("file,appliance\na.csv,", "line 2 has no appliance"),
        ("file,appliance\nb.csv,kettle", "b.csv: no such file"),
    ],
)
def test_a_faulty_manifest_of_plugs_is_refused(manifest, message, tmp_path):
    (tmp_path / "manifest.csv").write_text(manifest)
    with pytest.raises(InputError, match=message):
        read_plugs(tmp_path)


def test_redds_laundry_circuit_trains_the_dryer_and_scores_both_machines():
    logs = [Log(np.zeros(9), {"washer": np.ones(9)}, data_set="redd", house=house) for house in "34"]
    assert [list(with_dryer_named(log).appliances) for log in logs] == [["tumble_dryer"], ["washer"]]
    assert not shares_a_circuit(Log(np.zeros(9), {"washer": np.ones(9)}, data_set="ukdale", house="3"))
    watts = np.zeros((2, 1000), np.int16)
    watts[0, 100:300], watts[1, 250:500], watts[1, 700:900] = 200, 3000, 3000
    joint = with_dryer_as_washer(Estimate(watts, watts > 0, np.ones(1000, bool)), ["washer", "tumble_dryer"])
    assert joint.watts[0, [99, 100, 250, 300, 700]].tolist() == [0, 200, 3200, 3000, 3000]
    assert runs(joint.on[0]).tolist() == [[100, 500]]


def test_a_users_appliances_get_rules_that_suit_them():
    logs = [
        Log(
            np.zeros(2000),
            {"pump": pulses(1000, 5, 50) + 30, "fridge": pulses(700, 15, 40), "idle": np.ones(2000)},
        )
    ]
    assert metered(logs) == ["fridge", "pump", "idle"]
    assert metered(logs, ["Refrigerator"]) == ["fridge"]
    assert (rule_for("pump", logs).limit, rule_for("pump", logs).threshold) == (1031, 130)
    assert (rule_for("fridge", logs).limit, rule_for("fridge", logs).threshold) == (701, 50)
    assert [each.name for each in learnable(logs)] == ["fridge", "pump"]
    with pytest.raises(InputError, match="idle never draws 10 W more than its standby"):
        learnable(logs, ["idle"])
    with pytest.raises(InputError, match="washer never draws 20 W for 1800 s"):
        learnable([Log(np.zeros(2000), {"washer": pulses(500, 100, 1000)})], ["washer"])
    with pytest.raises(InputError, match="no house meters kettle; they meter pump, fridge, idle"):
        metered(logs, ["kettle"])

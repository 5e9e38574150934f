import numpy as np
import pytest
from numpy.testing import assert_allclose

from nilm_fpga.datasets.logs.mains import choose_mains
from nilm_fpga.datasets.logs.names import appliance_key, appliance_kind
from nilm_fpga.datasets.logs.read import read_log
from nilm_fpga.golden.errors import InputError


def rows(header, *cells):
    return [f"time,{header}", *(f"{1_700_000_000 + 6 * n},{row}" for n, row in enumerate(cells))]


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("fridge", "refrigerator|Fridge (W)|fridge_freezer|sensor.fridge_plug_power|FRIDGE2"),
        ("wine_fridge", "Wine fridge (W)|sensor.wine_fridge_power"),
        ("oven_2", "OVEN2|oven2|Oven 2"),
        (
            "washer",
            "washer_dryer|washing_machine|WashingMachine|WASHER|sensor.washing_machine_current_consumption",
        ),
        ("dishwasher", "dish washer|dishwaser|DishWasher|dish_washer"),
        ("microwave", "Microwave oven|microwave_kW"),
        ("kettle", "sensor.kettle_power|Kettle"),
        ("tumble_dryer", "Tumble Dryer [W]|sensor.tumble_dryer_active_power"),
        ("water_heater", "water heater"),
    ],
)
def test_appliance_keys(key, names):
    assert {appliance_key(name) for name in [key, *names.split("|")]} == {key}


@pytest.mark.parametrize(
    "name",
    [
        "Kettle/Toaster",
        "kettle_radio",
        "washing_machine_microwave_breadmaker",
        "pressure washer",
        "hair dryer",
    ],
)
def test_shared_plugs_and_other_machines_are_none_of_the_six(name):
    assert appliance_kind(name) is None


def test_a_dryer_is_told_from_a_washer_dryer():
    names = ["Dryer", "TumbleDryer", "clothes_drier", "washer_dryer", "WasherDryer"]
    assert list(map(appliance_kind, names)) == ["tumble_dryer"] * 3 + ["washer"] * 2


@pytest.mark.parametrize(
    "marked",  # + and − mark the parts of the mains
    [
        "+Aggregate|Kettle|tv|total",
        "Voltage (V)|Current (A)|+Power (W)|Energy (kWh)|Power factor|Reactive power|Apparent power (VA)",
        "+sensor.shelly_0a1b_power|sensor.shelly_0a1b_energy|sensor.shelly_0a1b_voltage",
        "+sensor.tasmota_energy_power|sensor.tasmota_energy_today|sensor.tasmota_energy_total",
        "+L1|+L2|+L3|fridge",
        "+Wirkleistung [W]|Spannung",
        "+Home-Mains_A (kWatts)|+Home-Mains_B (kWatts)|Home-Fridge (kWatts)",
        "+Main_1|+Main_2|Dryer",
        "+mains_1|+mains_2|oven",
        "+a_act_power|+b_act_power|+c_act_power|a_aprt_power|a_current",
        "a_act_power|b_act_power|c_act_power|+total_act_power",
        "+sensor.p1_meter_power|sensor.p1_meter_power_phase_1|sensor.p1_meter_power_phase_2",
        "+sensor.em3_channel_a_power|+sensor.em3_channel_b_power|+sensor.em3_channel_c_power",
        "+Import W|−Export W|Solar W",
        "+grid_power|grid_import|grid_export",
        "+sensor.electricity_meter_power_consumption|−sensor.electricity_meter_power_production",
        "+power_delivered_l1|−power_returned_l1|+power_delivered_l2|−power_returned_l2",
        "+sensor.house_power|sensor.home_office_power|sensor.pv_power",
        "+apower|voltage|current|aenergy.total",
        "Total|Yesterday|Today|+Power|ApparentPower|ReactivePower|Factor|Voltage|Current",
        "+sensor.house_power|sensor.heat_pump_total_power",
        "+shelly_total_power|shelly_phase_a_power|shelly_phase_b_power|shelly_phase_c_power",
        "+from_grid|−to_grid|to_garage",
        "+dsmr_reading_electricity_currently_delivered|−dsmr_reading_electricity_currently_returned|tv",
    ],
)
def test_finding_the_mains(marked):
    names = marked.split("|")
    expected = {name[1:]: 1 if name[0] == "+" else -1 for name in names if name[0] in "+−"}
    assert choose_mains([name.lstrip("+−") for name in names], ()) == expected


@pytest.mark.parametrize(
    "names",
    [
        "power1|power2",
        "L1|L3",
        "plug a|plug b|plug c",
        "house|grid",
        "tv|fridge",
        "power|export",
        "heat pump total|L1|L2|L3",
        "sensor.shellyem_channel_1_power|sensor.heat_pump_total_power",
        "Hausverbrauch|tv power",
        "Verbrauch|Wärmepumpe Leistung",
        "Verbrauch|heat pump L1|heat pump L2|heat pump L3",
        "Verbrauch|car import|car export",
        "Total|Power",
    ],
)
def test_a_doubtful_mains_gets_a_message(names):
    with pytest.raises(InputError, match=f"{names.split('|')[0]}.*--mains"):
        choose_mains(names.split("|"), ())


def test_parts_are_summed_and_netted(read):
    assert_allclose(read(rows("a1,b1,tv", "100,20,5", "200,30,5"), mains=("A1", "b1")).mains, [120, 230])
    assert_allclose(read(rows("import,export", "100,0", "0,300", "0,-400")).mains, [100, -300, -400])
    with pytest.raises(InputError, match=r"'c1' must name exactly one of 'a1', 'b1'"):
        read(rows("a1,b1", "100,20", "200,30"), mains=("c1",))


@pytest.mark.parametrize(
    ("header", "watts"),
    [
        ("Feed 1,Feed 2", 400),
        ("main_feed_L1,main_feed_L2", 400),
        ("use,to_garage", 400),
        ("supply,return pump", 400),
        ("export 1,export 2", 400),
        *((f"use,{name}", 200) for name in ("export", "Feed-in", "feedin", "to_grid", "power_returned")),
    ],
)
def test_only_a_clear_export_is_subtracted_and_it_is_said(read, header, watts):
    first, second = header.split(",")
    log = read(rows(header, "300,100", "300,100"), mains=(first, second))
    assert list(log.mains) == [watts, watts]
    assert log.notes == ((f"took {first!r} - {second!r} as the mains",) if watts == 200 else ())


def test_a_users_columns_keep_their_names(read):
    own = ["TV on wall", "Battery charger", "Gas boiler", "Solar pump", "Total gym", "Heat pump total"]
    own += ["fridge_door", "fridge setpoint", "washer_progress", "wine fridge"]
    others = ["fridge_state", "Voltage", "Gas meter", "Solar", "Battery SoC", "PV east", "Grid export", "L1"]
    names = ["mains", "fridge", "Fridge 2 (W)", *own, *others]
    log = read(rows(",".join(names), *["900" + ",10" * (len(names) - 1)] * 2))
    expected = {"fridge": 20} | {name.lower().replace(" ", "_"): 10 for name in own}
    assert {key: values[0] for key, values in log.appliances.items()} == expected
    assert list(map(appliance_key, ["fridge", *own])) == list(expected)
    assert log.notes == ("fridge = 'fridge' + 'Fridge 2 (W)'", f"left out: {', '.join(map(repr, others))}")


@pytest.mark.parametrize(
    ("header", "usual", "glitch"),
    [
        ("mains,kettle", 500, 9e6),
        ("mains,kettle", 500, -2e5),
        ("mains,kettle", 500, 4294967295),
        ("mains (kW),kettle (kW)", 0.5, 200),
        ("mains,kettle", 0.5, 200),
    ],
)
def test_an_implausible_value_is_no_reading(read, header, usual, glitch):
    values = [glitch if second == 50 else usual for second in range(300)]
    log = read([f"time,{header}", *(f"{1_700_000_000 + t},{v},{v}" for t, v in enumerate(values))])
    assert set(log.mains) == set(log.appliances["kettle"]) == {500}
    assert sum("left out 1 reading of" in note for note in log.notes) == 2


def test_a_users_appliances(write):
    header = "Mains (kW),Fridge (W),fridge 2 (W),Heat pump (kW),tv,Voltage,Kettle kWh,Solar"
    path = write(rows(header, *["1.5,80,20,0.9,60,230,4.1,7"] * 2))
    log = read_log(path, appliances=True)
    assert {key: values[0] for key, values in log.appliances.items()} == {
        "fridge": 100,
        "heat_pump": 900,
        "tv": 60,
    }
    assert (log.mains[0], log.data_set, log.name, log.solar) == (1500, "", path.stem, False)
    assert read_log(path).appliances == {}


@pytest.mark.parametrize(
    ("header", "cells", "unit", "expected"),
    [
        ("power", ["0.25", "2.1"], None, [250, 2100]),
        ("power", ["250", "21"], None, [250, 21]),
        ("PowerkW", ["3", "2"], None, [3000, 2000]),
        ("power (W)", ["0.5", "2.5"], None, [0.5, 2.5]),
        ("power", ["3", "40"], "w", [3, 40]),
        ("power (kW)", ["300", "400"], "W", [300, 400]),
        ("power", ["250 W", "2.10 kW"], None, [250, 2100]),
    ],
)
def test_units(read, header, cells, unit, expected):
    assert_allclose(read(rows(header, *cells), unit=unit).mains, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "cells", "hints", "message"),
    [
        ("power", [3, 40], {}, "--unit W or --unit kW"),
        ("power (kW)", [300, 400], {}, "too much for a house.*--unit W"),
        ("power", [300, 400], {"unit": "hp"}, "--unit must be W or kW"),
        ("Import kWh", [300, 400], {}, r"holds energy \('Import kWh'\)"),
        ("Import kWh", [300, 400], {"mains": ("Import kWh",), "unit": "W"}, "is energy, not power"),
        ("meter", 8350 + np.arange(40) / 100, {}, "only rises"),
        ("power,power", ["1,2", "3,4"], {}, "--mains|more than one column"),
    ],
)
def test_refusals(read, header, cells, hints, message):
    with pytest.raises(InputError, match=message):
        read(rows(header, *cells), **hints)

"""Made-up readings in the layouts of real tools. Each gives the house's power, or names what is wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nilm_fpga.golden.errors import InputError

COUNT = 240
WATTS = (
    400 + 2100 * (np.arange(COUNT) // 30 % 3 == 1) + np.random.default_rng(0).integers(0, 40, COUNT)
) * 1.0
TIMES = pd.date_range("2025-03-17 12:00", periods=COUNT, freq="6s")
ISO, UTC = "{t:%Y-%m-%d %H:%M:%S}", "{t:%Y-%m-%dT%H:%M:%S}Z"


def fields(n):
    w = WATTS[n]
    known = {"n": n, "t": TIMES[n], "u": 1_742_212_800 + 6 * n, "w": w, "k": w / 1000, "i": w / 230}
    known |= {"a": w / 2, "b": w * 0.3, "c": w * 0.2, "v": 231 - w / 900, "f": 80 + n % 3, "minus": -w}
    return known | {"e": 8123 + WATTS[:n].sum() / 6e5, "tariff": 1 + n // 100, "up": 6000 * n, "sun": w + 900}


def table(header, *rows, blocks=False):
    """Each of `rows` is written for every reading: in turn, or one after all of another."""
    order = [(row, n) for row in rows for n in range(COUNT)]
    order = order if blocks else sorted(order, key=lambda pair: pair[1])
    return "\n".join([*filter(None, [header]), *(row.format(**fields(n)) for row, n in order), ""])


def european(text):
    return text.replace(".", ",").replace("_", ".")


INFLUX = ",result,table,_time,_value,_field,_measurement"
READ = {
    "Home Assistant, with other entities": table(
        "entity_id,state,last_changed",
        "binary_sensor.door,off," + UTC,
        *(
            f"sensor.p1_meter_{name},{{{key}}},{UTC}"
            for name, key in [("energy_import", "e"), ("power", "w")]
        ),
        "sensor.p1_meter_voltage,{v}," + UTC,
        blocks=True,
    ),
    "Home Assistant's database": table(
        "state_id,entity_id,state,last_updated_ts",
        "{n}1,sensor.house_power,{w},{u}.1",
        "{n}2,sensor.tv,{f},{u}.4",
    ),
    "Home Assistant in InfluxDB 1": table(
        "name,tags,time,domain,entity_id,value",
        "W,,{u}000000000,sensor,grid,{w}",
        "V,,{u}000000000,sensor,grid,{v}",
    ),
    "InfluxDB 1, grouped by a tag": table(
        "name,tags,time,mean",
        *(f"power,phase=L{n},{{u}}000000000,{{{key}}}" for n, key in enumerate("abc", 1)),
        blocks=True,
    ),
    "InfluxDB 2, with a numbered phase": table(
        INFLUX + ",phase",
        *(f",,{n},{UTC},{{{key}}},power,em,{n}" for n, key in enumerate("abc")),
        *(f",,{n + 3},{UTC},{{v}},voltage,em,{n}" for n in range(3)),
        blocks=True,
    ),
    "InfluxDB 2, by measurement": table(
        INFLUX, f",,0,{UTC},{{v}},value,voltage", f",,1,{UTC},{{w}},value,power", blocks=True
    ),
    "Grafana, formatted for Excel": "sep=,\n" + table('"Time","Power"', ISO + ",{k:.3f} kW"),
    "Grafana, series to rows": table('"Time","Metric","Value"', ISO + ",Solar,{f} W", ISO + ",Grid,{w} W"),
    "Grafana, joined by time": table("Time,L1,L2,L3", "{u}000,{a},,", "{u}020,,{b},", "{u}040,,,{c}"),
    "Prometheus": table('"Time","power_watts{job=""meter""}"', "{u}000,{w}"),
    "Kibana": table('"@timestamp",power', '"{t:%b %d, %Y @ %H:%M:%S}.000",{w}'),
    "Shelly 3EM over MQTT": table(
        "time,topic,payload",
        *(f"{{u}},shellies/shellyem3-C45B/emeter/{n}/power,{{{key}}}" for n, key in enumerate("abc")),
        *(
            f"{{u}},shellies/shellyem3-C45B/emeter/0/{name},{{{key}}}"
            for name, key in [("total", "e"), ("pf", "k")]
        ),
    ),
    "Shelly Pro 3EM": table(
        "ts,id,a_current,a_act_power,b_act_power,c_act_power,total_current,total_act_power,total_aprt_power",
        "{u},0,{i},{a},{b},{c},{i},{w},{sun}",
    ),
    "Emporia, with a balance": table(
        "Time Bucket (America/Denver),Home-Mains_A (kWatts),Home-Mains_B (kWatts),Home-Mains_C (kWatts),"
        "Home-Other-Balance (kWatts)",
        "{t:%m/%d/%Y %H:%M:%S},{k},0.0,No CT,0.1",
    ),
    "IoTaWatt": table("Time, Main_1, Main_2, Voltage, Dryer", "{t:%Y-%m-%dT%H:%M:%S}, {a}, {a}, {v}, null"),
    "Tasmota": table(
        "Time,TotalStartTime,Total,Yesterday,Today,Period,Power,ApparentPower,Factor",
        "{t:%Y-%m-%dT%H:%M:%S},2024-01-02T10:00:00,{e:.3f},7.1,{k},1,{w},{sun},0.9",
    ),
    "Tasmota SML": table("Time,Total_in,Total_out,Power_curr", ISO + ",{e:.1f},0.0,{w}"),
    "DSMR-reader": table(
        "timestamp,electricity_delivered_1,electricity_returned_1,electricity_currently_delivered,"
        "electricity_currently_returned",
        UTC + ",4000.1,0,{k},0",
    ),
    "HomeWizard": table(
        "time,active_tariff,total_power_import_kwh,active_power_w,active_power_l1_w",
        ISO + ",{tariff},{e},{w},{a}",
    ),
    "Tibber": table("timestamp,power,accumulatedConsumption,powerProduction", ISO + ".000+01:00,{w},{e},0"),
    "Fronius": european(
        table("Datum und Uhrzeit;Leistung\n[dd_MM_yyyy HH:mm];[W]", "{t:%d_%m_%Y %H:%M:%S};{w}")
    ).encode("utf-16"),
    "a utility's portal": table(
        'Name,"Doe, J"\nAccount Number,1234567890\nService,1\n\n'
        "TYPE,DATE,START TIME,END TIME,DEMAND,UNITS,NOTES",
        "Electric usage,{t:%m/%d/%y},{t:%I:%M:%S %p},{t:%I:%M:%S %p},{k},kW,",
    ),
    "openHAB": table("time,item,value", ISO + ",Grid_Power,{w} W", ISO + ",Grid_Voltage,{v} V"),
    "FHEM": table("", "{t:%Y-%m-%d_%H:%M:%S} meter power: {w}", "{t:%Y-%m-%d_%H:%M:%S} meter voltage: {v}"),
    "Node-RED": table("time,watts", "{t:%a %b %d %Y %H:%M:%S} GMT+0100 (Central European Standard Time),{w}"),
    "a shell script": table("time;power", "{t:%a %b %d %H:%M:%S} UTC 2025;{w}"),
    "a PZEM for each phase": table(
        "millis,ch,V,I,P", *(f"{{up}},{n},{{v}},{{i}},{{{key}}}" for n, key in enumerate("abc", 1))
    ).replace(",ch,", ",phase,"),
    "emoncms in summer": table("", "{t:%d/%m/%Y %H:%M:%S} BST,{w}"),
    "a P1 logger": table("timestamp,power_delivered,power_returned", "{t:%y%m%d%H%M%S}S,{k},0.000"),
    "small numbers": table("time,use [kW],Garage [kW]", "{u},{k},2.54E-05"),
    "a tariff and a status": table("time,tariff,status,power", ISO + ",T{tariff},ok,{w}"),
    "a column of seconds": table("time,second,power", ISO + ",{t:%S},{w}"),
}
TOLD = {
    "Volkszaehler": (european(table("# source:;volkszaehler", "{u}000;{w};1")), {"mains": ("2",)}),
    "eGauge": (table('"Date & Time","Usage [kW]","Grid [kW]"', "{u},{k},-0.5"), {"mains": ("Usage",)}),
    "Pecan Street": (table("dataid,time,grid", "11,{u},{f}", "12,{u},{k}", blocks=True), {"mains": ("12",)}),
    "two houses' phases": (
        table("time,home,leg,power", "{u},Oak,L1,{a}", "{u},Oak,L2,{a}", "{u},Elm,L1,{b}", "{u},Elm,L2,{c}"),
        {"mains": ("Oak",)},
    ),
    "OBIS codes": (
        table("time,obis,value", "{u},1-0:1.8.0,{e}", "{u},1-0:16.7.0,{w}"),
        {"mains": ("1-0:16.7.0",)},
    ),
    "Brultech": (table("time,ch,watts", "{u},1,{w}", "{u}.5,2,{f}"), {"mains": ("ch=1",)}),
    "Sense": (
        table("DateTime,Device ID,Name,Avg Wattage", ISO + ",a1b,Pump,{f}", ISO + ",c2d,Flat,{w}"),
        {"mains": ("Flat",)},
    ),
    "plugs by address": (
        table("time,host,power", "{u},192.168.1.5,{w}", "{u},192.168.1.6,{w}"),
        {"mains": ("192.168.1.5",)},
    ),
    "odd times": (table("time,power", "{t:%Hh%Mm%Ss %d%m%Y},{w}"), {"time_format": "%Hh%Mm%Ss %d%m%Y"}),
}


@pytest.mark.parametrize("tool", READ)
def test_read_as_it_is(read, any_chunks, tool):
    assert_allclose(read(READ[tool]).mains[:COUNT], WATTS, rtol=1e-4)


@pytest.mark.parametrize("tool", TOLD)
def test_refused_with_the_option_that_reads_it(read, any_chunks, tool):
    contents, hints = TOLD[tool]
    with pytest.raises(InputError, match="--" + next(iter(hints)).replace("_", "-")):
        read(contents)
    assert_allclose(read(contents, **hints).mains, WATTS, rtol=1e-4)

import gzip
import re

import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from nilm_fpga.datasets.logs.read import read_log
from nilm_fpga.golden.errors import InputError

CLEAN = """time,mains,kettle
2024-05-20 10:00:00,230.5,0
2024-05-20 10:00:06,2030.25,1800
2024-05-20 10:00:12,998,0
2024-05-20 10:00:18,-1200,0
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
AS_SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("2030", "2.030").replace("1800", "1.800").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("2030.25", '"2,030.25"').replace("1800", '"1,800"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded capitals": CLEAN.upper().replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "titles": "sep=,\nMeter 7, hall\nExported,2024-05-21 09:00,\n\n" + CLEAN,
    "units row": f"{HEADER}\n,W,W\n{BODY}",
    "comment header": "# " + CLEAN,
    "empty rows": CLEAN.replace("0\n", "0\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "footer": CLEAN + "Total,2058.75,1800\n# end\n",
    "header again": CLEAN + CLEAN,
    "cut short": CLEAN + "2024-05-",
    "index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "latin-1": ("Zähler\n" + CLEAN).encode("latin-1"),
    "UTF-16": CLEAN.encode("utf-16"),
    "zero bytes": CLEAN.replace("998,0\n", "998,0\n2024-05-20 10:00:15,4\0\0\0"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_saved(read, form):
    log = read(AS_SAVED[form])
    assert_array_equal(log.mains, [230.5, 2030.25, 998, -1200])
    assert {key: list(values) for key, values in log.appliances.items()} == {"kettle": [0, 1800, 0, 0]}
    assert log.start == pd.Timestamp("2024-05-20 10:00")


def test_a_mark_that_only_groups_thousands(read):
    assert_array_equal(read(["time;power", "0;998", "6;1.002"]).mains, [998, 1002])
    assert_allclose(read(["time;power", "0;1,998", "6;1,002"]).mains, [1998, 1002], rtol=1e-6)
    assert_array_equal(read(["power", "230,5", "231", "99,25"], interval=6).mains, [230.5, 231, 99.25])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"", "empty"),
        (HEADER, "no row of readings"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (EUROPEAN.replace(";", ",").replace("998", "998,0").replace("1200", "1200,0"), "need semicolons"),
        ('time,power\n0,"1,234"\n6,"2,345"\n', "'1,234'.*decimal comma"),
        ("time,power\n0,100\n6,100\n12,1o0\n18,2o0\n24,3o0\n", "cannot read 3 cells.*1o0"),
        (",".join(["100"] * 2000), "1,000 columns"),
    ],
    ids=range(8),
)
def test_refusals(read, contents, message):
    with pytest.raises(InputError, match=message):
        read(contents)


def test_the_size_limit(read, monkeypatch, tmp_path):
    monkeypatch.setattr("nilm_fpga.datasets.logs.table.MAX_BYTES", 1000)
    for contents in (CLEAN * 20, gzip.compress(CLEAN.encode() * 20)):
        with pytest.raises(InputError, match="more than the limit"):
            read(contents)
    with pytest.raises(InputError, match="no such file"):
        read_log(tmp_path / "absent.csv")


def history(**entities):
    """Home Assistant's export, from each entity's states by seconds after noon."""
    noon = pd.Timestamp("2024-05-20 12:00")
    return ["entity_id,state,last_changed"] + [
        f"sensor.{entity},{state},{noon + pd.Timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.000Z"
        for entity, states in entities.items()
        for seconds, state in states.items()
    ]


def changing(begin, end, base: float = 300):
    return {seconds: base + seconds // 6 % 2 for seconds in range(begin, end, 6)}


def test_a_silent_plug_holds_but_a_silent_mains_is_a_gap(read, any_chunks):
    kettle = {-5000: 0, 600: 2000, 660: 1990, 662: 0, 900: "unavailable", 930: 0, 2400: "unknown"}
    log = read(
        history(
            door={0: "open"},
            house_power={-6: "unavailable"} | changing(0, 1200) | changing(1800, 3000),
            house_energy={0: 5.5},
            kettle_power=kettle,
            kettle_progress={0: 50},
        )
    )
    assert_array_equal(log.mains, [*[300, 301] * 100, *[nan] * 100, *[300, 301] * 100])
    expected = [*[0] * 100, *[2000] * 10, 995, *[0] * 89, *[nan] * 100, *[0] * 100, *[nan] * 100]
    assert_array_equal(log.appliances["kettle"], expected)
    assert list(log.appliances) == ["kettle", "kettle_progress"]


def test_export_holds_while_import_changes(read):
    imports = changing(0, 600, 1.5) | {600: 0}
    exports = {0: 0} | changing(600, 1200, 0.5)
    log = read(history(grid_import=imports, grid_export=exports, fridge_power={0: 90}))
    assert_array_equal(log.mains, [*[1500, 2500] * 50, *[-500, -1500] * 50])
    assert set(log.appliances["fridge"]) == {90}
    assert log.solar


def test_hourly_statistics_are_left_out(read):
    hourly = {-3600 * hours: 400.5 for hours in range(500, 0, -1)}
    log = read(history(power=hourly | changing(0, 60)))
    assert_array_equal(log.mains, [300, 301] * 5)
    assert "left out 500 readings" in log.notes[0]
    with pytest.raises(InputError, match="3600 s"):
        read(history(power=hourly))


def test_choosing_an_entity(read):
    lines = history(one_power=changing(0, 12), two_power=changing(0, 12, 500))
    with pytest.raises(InputError, match=r"'sensor.one_power', 'sensor.two_power'.*--mains"):
        read(lines)
    assert_array_equal(read(lines, mains=("two_power",)).mains, [500, 501])
    with pytest.raises(InputError, match="no times"):
        read([line.rsplit(",", 1)[0] for line in lines], interval=6)


def test_a_long_table_with_units(read):
    lines = [
        f"{1_700_000_000 + t},{cells}" for t in (0, 6) for cells in ("mains,2,kW", "mains,230,V", "tv,70,W")
    ]
    log = read(["ts,sensor,value,unit", *lines])
    assert (list(log.mains), list(log.appliances["tv"])) == ([2000, 2000], [70, 70])

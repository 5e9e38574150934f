import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nilm_fpga.datasets.logs.houses import read_houses
from nilm_fpga.datasets.logs.public import HouseName, identify
from nilm_fpga.datasets.logs.read import Hints, read_log
from nilm_fpga.golden.errors import InputError


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("redd/house_1.csv.gz", "redd/1"),
        ("REDD/low_freq/house_1", "redd/1"),
        ("refit/uk_30s/ukdale_house_2.csv.gz", "ukdale/2"),
        ("ukdale_6s/house_2_2013-06-15.csv.gz", "ukdale/2"),
        ("UK-DALE-2017/house_2/channel_1.dat", "ukdale/2"),
        ("CLEAN_REFIT_081116/CLEAN_House21.csv", "refit/21"),
        ("a/reddit/house_1.csv.gz", "house_1"),
        ("redd/mine.csv", "mine"),
        *((path, "redd/1") for path in ("redd/1.csv", "redd1.csv", "redd/h1.csv", "reddhouse1.csv")),
        ("ukdale2.csv", "ukdale/2"),
        ("ukdale/2/01.csv", "ukdale/2"),
        ("ukdale/low_freq/house_2.csv", "ukdale/2"),
        ("redd_and_ukdale/ukdale/house_2.csv", "ukdale/2"),
        ("redd_and_ukdale/mine.csv", "mine"),
        ("ukdale_6s/mine.csv", "mine"),
        ("redd/01-03-2024.csv", "01-03-2024"),
    ],
)
def test_a_public_house_is_known_by_its_path(path, name):
    assert identify(Path("/data", path)).name == name


@pytest.mark.parametrize("path", ["redd_and_ukdale/house_2.csv", "redd_ukdale/uk/2.csv"])
def test_a_path_that_names_two_sets_is_refused(path):
    with pytest.raises(InputError, match="names both redd and ukdale"):
        identify(Path("/data", path))


def test_namesakes_are_told_apart_by_their_paths(write):
    for name in ("h1/log.csv", "h2/log.csv", "h2/other.csv", "h3/log.csv", "h3/log.tsv"):
        write(["mains,tv", "100,5", "200,6"], name)
    logs = read_houses(write.folder, Hints(interval=6))
    assert [log.name for log in logs] == ["h1/log", "h2/log", "other", "h3/log.csv", "h3/log.tsv"]
    assert read_log(write.folder, Hints(interval=6, house="h2/log")).name == "h2/log"


def test_a_relative_path_is_enough(write, monkeypatch):
    monkeypatch.chdir(write(["aggregate,refrigerator,oven", "100,5,1", "200,6,1"], "redd/house_1.csv").parent)
    for log in (read_log(Path("house_1.csv"), appliances=True), *read_houses(Path())):
        assert (log.data_set, log.house, list(log.mains), list(log.appliances)) == (
            "redd",
            "1",
            [100, 200],
            ["fridge"],
        )


def test_refit_is_known_by_its_columns(write):
    header = "Time,Unix,Aggregate," + ",".join(f"Appliance{n}" for n in range(1, 10)) + ",Issues"
    rows = [f"2014-01-01 00:00:0{t},{1388534400 + t},900,1,2,4,8,16,32,64,128,256,0" for t in (0, 6)]
    log = read_log(write([header, *rows], "CLEAN_House3.csv"), appliances=True)
    watts = {key: values[0] for key, values in log.appliances.items()}
    assert watts == dict(fridge=6, tumble_dryer=8, dishwasher=16, washer=32, microwave=128, kettle=256)
    assert (log.name, log.solar) == ("refit/3", True)


@pytest.fixture
def channels(write):
    labels = ["mains", "mains", "washer_dryer", "washer_dryer", "oven", "refrigerator"]
    for house in (1, 2):
        write([f"{n} {label}" for n, label in enumerate(labels, 1)], f"moved/house_{house}/labels.dat")
        for n in range(1, 6):
            step = 1 if n < 3 else 3
            lines = [f"{1303100647 + t} {100 * n + house + t // 6}.00" for t in range(0, 12, step)]
            write(lines, f"moved/house_{house}/channel_{n}.dat")
    return write.folder / "moved"


def test_channel_folders(channels):
    seen = []
    log = read_log(channels, Hints(house="2"), appliances=True, progress=seen.append)
    assert (log.name, list(log.mains), log.interval) == ("redd/2", [304, 306], 1)
    assert {key: list(values) for key, values in log.appliances.items()} == {"washer": [704, 706]}
    assert log.notes == ("washer = 'channel_3.dat' + 'channel_4.dat'", "left out: '5 oven', '6 refrigerator'")
    assert seen == sorted(seen)
    assert list(read_log(channels / "house_1", Hints(mains=("1", "oven"))).mains) == [602, 604]
    with pytest.raises(InputError, match=r"'redd/1', 'redd/2'.*--house"):
        read_log(channels)
    with pytest.raises(InputError, match="--house '7' is none of"):
        read_log(channels, Hints(house="7"))


def test_a_house_that_is_not_kept_is_not_read(channels):
    (channels / "house_1/channel_2.dat").write_text("broken")
    assert [log.name for log in read_houses(channels, keep=lambda *house: house != ("redd", "1"))] == [
        "redd/2"
    ]
    with pytest.raises(InputError, match=r"house_1: channel_2\.dat: no row"):
        read_houses(channels)


def test_a_folder_of_a_users_files(write):
    for name in ("flat10.csv", "flat2.CSV", ".hidden.csv", "notes.txt"):
        write(["mains,tv", "100,5", "200,6"], name)
    logs = read_houses(write.folder, Hints(interval=6))
    assert [(log.name, list(log.appliances["tv"])) for log in logs] == [("flat2", [5, 6]), ("flat10", [5, 6])]


def test_every_measured_house_is_recognised(shared_data):
    asked = []
    assert read_houses(shared_data / "power", keep=lambda *house: asked.append(house)) == []
    assert {data_set for data_set, _ in asked} == {"redd", "ukdale", "refit"}
    assert (asked.count(("redd", "1")), asked.count(("ukdale", "2")), asked.count(("refit", "20"))) == (
        1,
        3,
        2,
    )


@pytest.mark.parametrize("name", ["redd/house_5.csv.gz", "ukdale_6s/house_1_2014-11-09.csv.gz"])
def test_measured_rows_6_s_apart_are_unchanged(shared_data, name):
    table = pd.read_csv(shared_data / "power" / name)
    log = read_log(shared_data / "power" / name, appliances=True)
    assert_allclose(log.mains, table["aggregate"], rtol=1e-6)
    assert_allclose(log.appliances["fridge"], table["fridge"], rtol=1e-6)


def test_measured_refit_bins(shared_data):
    path = shared_data / "power/refit/House_5.csv.gz"
    table = pd.read_csv(path).drop_duplicates(["Unix", "Aggregate"])
    means = table["Aggregate"].groupby((table["Unix"] - table["Unix"].min()) // 6).mean()
    assert_allclose(read_log(path).mains[means.index], means, rtol=1e-6)


def test_refit_columns_agree_with_the_sets_notes(shared_data):
    notes = (shared_data / "power/refit/appliance_map.yml").read_text()
    differing = set()
    for number, section in re.findall(r"House_(\d+)\.csv:\s+descriptions:((?:\s+- .*)+)", notes):
        house = HouseName("refit", number)
        for column, name in enumerate(re.findall(r"- (.*)", section)[1:], 1):
            if house.kind(f"Appliance{column}") != house.kind(name):
                differing.add((number, column, house.kind(f"Appliance{column}")))
    assert differing == {("5", 2, None), ("10", 2, None), ("12", 4, None), ("13", 5, None), ("17", 8, None)}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dsmr_reader_hour.csv", "3600 s.*60 s or less"),
        ("home_assistant_history.csv", "60 minutes.*60 s or less"),
        ("homewizard_p1_15min.csv", "900 s.*60 s or less"),
        ("shelly_3em_phaseA.csv", "600 s.*60 s or less"),
        ("redd", r"lacks its mains \(channel_1.dat and channel_2.dat\)"),
    ],
)
def test_measured_refusals(shared_data, name, message):
    with pytest.raises(InputError, match=message):
        read_log(shared_data / "as_saved" / name)


def test_measured_folder_and_nilmtk_file(shared_data):
    log = read_log(shared_data / "as_saved/ukdale", appliances=True)
    assert (log.name, len(log.appliances)) == ("ukdale/1", 5)
    assert log.start == pd.Timestamp(1360400347, unit="s", tz="UTC")
    assert_array_equal(log.mains[[0, 16, 17]], [336, 336, 347])
    log = read_log(shared_data / "as_saved/nilmtk_generated.h5")
    assert (len(log.mains), log.interval, np.isnan(log.mains).any()) == (1667, 1, False)

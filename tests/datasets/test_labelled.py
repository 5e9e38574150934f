import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from nilm_fpga.datasets.waveforms.appliances import APPLIANCES
from nilm_fpga.datasets.waveforms.labelled import Labelled, read_labelled_set
from nilm_fpga.datasets.waveforms.read import ReadOptions
from nilm_fpga.golden.errors import InputError

MANIFEST = """file,appliance,device,house,rate,columns,current_scale,mains
a.csv,Fan,desk fan,Büro,7680,"current,voltage",0.5,60
sub/b.csv,other,drill,shed,,,,50
"""


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, "a.csv", "sub/b.csv", "c.csv", "d.csv")

    def read(text):
        (tmp_path / "Manifest.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_labelled_set(tmp_path)

    return read


AS_SAVED = {
    "clean": MANIFEST,
    "Windows": "\ufeff" + MANIFEST.replace("\n", "\r\n").replace("/", "\\"),
    "semicolons and decimal commas": MANIFEST.replace(",", ";").replace("0.5", "0,5").replace("t;v", "t,v"),
    "tabs": MANIFEST.replace(",", "\t").replace("t\tv", "t,v"),
    "title and comments": "Our file and appliance list,,\n\n" + MANIFEST + "# c.csv,Fan\n",
    "empty rows and cells": MANIFEST.replace("\n", ",\n\n,,,\n"),
    "typed": MANIFEST.replace("file,appliance", "FILE , Appliance").replace("current_scale", "Current Scale"),
    "labels in other case": MANIFEST.replace("Fan", " FAN ").replace("other", "Other"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_manifests_as_users_save_them(read, tmp_path, form):
    assert read(AS_SAVED[form]) == [
        Labelled(
            "Fan", "desk fan", "Büro", "", tmp_path / "a.csv", ReadOptions(7680, "current,voltage", None, 0.5)
        ),
        Labelled("other", "drill", "shed", "", tmp_path / "sub/b.csv", ReadOptions()),
    ]


def test_defaults_and_spellings(read):
    records = read(
        "appliance,file,device,house\nKettle,a.csv\nkettle,c.csv,Old\nwashing  machine,d.csv,OLD,NA\n"
    )
    assert [(record.appliance, record.device, record.house) for record in records] == [
        ("Kettle", "a.csv", "a.csv"),
        ("Kettle", "Old", "Old"),
        ("Washing Machine", "Old", "NA"),
    ]


REFUSED = {
    "no header row names the columns file and appliance": "file,label\na.csv,Fan\n",
    "more than one column is named file": "file,file,appliance\n",
    "lists no recordings": "file,appliance\n",
    "line 3 has no appliance": "file,appliance\n\na.csv,\n",
    "line 2: no such file.*z.csv": "file,appliance\nz.csv,Fan\n",
    "line 2 has more cells": "file,appliance,columns\na.csv,Fan,current,voltage\n",
    "a quote is out of place": 'file,appliance\na.csv,"Fan\n',
    "line 2: rate: '30 kHz' is not a plain number": "file,appliance,rate\na.csv,Fan,30 kHz\n",
    "voltage_scale: '1,250' is ambiguous": "file;appliance;voltage_scale\na.csv;Fan;1,250\n",
    "line 2: --rate 7.68 is outside": "file,appliance,rate\na.csv,Fan,7.680\n",
    "is not text in UTF-8": MANIFEST.encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_manifests(read, message):
    with pytest.raises(InputError, match=f"Manifest.csv: .*{message}"):
        read(REFUSED[message])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c.csv,", " has no appliance"),
        ("z.csv,Fan", ": no such file"),
        ("sub/../a.csv,Fan", ": sub/../a.csv is already listed on line 2"),
        ("c.csv,Fan,,,x", " has more cells"),
        ('c.csv,"Fan', ": a quote is out of place"),
        ("c.csv,Fan,fast", ": rate: 'fast' is not"),
        ("c.csv,Fan,,z.csv", ": no such file"),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_is_used(read, caplog, tmp_path, row, message):
    first, last = read(f"file,appliance,rate,current_file\na.csv,Fan\n{row}\nd.csv,Fan,,sub/b.csv\n")
    assert (first.path.name, last.path.name) == ("a.csv", "d.csv")
    assert last.options.current_file == tmp_path / "sub/b.csv"
    (warning,) = caplog.messages
    assert f"Manifest.csv: line 3{message}" in warning


def test_what_is_no_set(tmp_path):
    with pytest.raises(InputError, match="neither a manifest"):
        read_labelled_set(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read_labelled_set(tmp_path / "absent")


def meta(appliance, collected):
    return {"appliance": {"type": appliance}, "location": "house1", "header": {"collection_time": collected}}


FIRST, SECOND = meta("Fan", "July, 2013"), meta("Fridge", "December, 2014")
RELEASES = {
    "first": {
        "meta1.json": [{"id": "1", "meta": {"type": "Fan", "location": "house1"}}],
        "meta2.json": [{"id": "1075", "meta": {"type": "Fridge", "location": "house1"}}],
    },
    "2017": {
        "meta_2014.json": [{"id": "1", "meta": FIRST}],
        "meta_2017.json": [{"id": 1075, "meta": SECOND}],
    },
    "2018": {"metadata_submetered.json": {"1075": SECOND, "1": FIRST}},
}


def write_plaid(folder, release):
    for name, metadata in RELEASES[release].items():
        (folder / name).write_text(json.dumps(metadata))
    touch(folder, "CSV/1.csv", "2017/deeper/1075.csv", "aggregated/1.csv", ".unfinished/1.csv")


@pytest.mark.parametrize("release", RELEASES)
def test_plaid_releases(tmp_path, release):
    write_plaid(tmp_path, release)
    wave = np.sin(2 * np.pi * np.arange(1000) / 500)
    np.savetxt(tmp_path / "CSV/1.csv", np.c_[2 * wave, 170 * wave], delimiter=",")
    records = read_labelled_set(tmp_path)
    assert [(record.path.name, record.appliance, record.house, record.group) for record in records] == [
        ("1.csv", "Fan", "plaid1-house1", "PLAID 1"),
        ("1075.csv", "Fridge", "plaid2-house1", "PLAID 2"),
    ]
    recording = records[0].read()
    assert recording.rate == 30_000
    assert (recording.voltage.max(), recording.current.max()) == pytest.approx((170, 2))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "meta_2017.json",
            json.dumps([{"id": 9, "meta": SECOND}]),
            r"1 of PLAID's 2 .* missing, first 9\.csv",
        ),
        ("meta_2017.json", '[{"id": 9}]', "not PLAID's metadata"),
        ("meta_2017.json", '[{"id', "damaged"),
        ("metadata_submetered.json", json.dumps({"1": SECOND}), "numbered apart"),
        ("1.csv", "", "could both be"),
    ],
)
def test_refused_plaid_folders(tmp_path, name, text, message):
    write_plaid(tmp_path, "2017")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_labelled_set(tmp_path)


def published(shared_data, folder, names, count):
    for name in names:
        (folder / name).symlink_to(shared_data / "plaid" / name)
    touch(folder, *(f"{number}.csv" for number in range(1, count + 1)))
    return read_labelled_set(folder)


def test_published_metadata_agrees_with_the_feature_table(shared_data, tmp_path):
    records = published(shared_data, tmp_path, ["meta_2014.json", "meta_2017.json"], 1793)
    table = pd.read_csv(shared_data / "plaid" / "features.csv")
    assert [(record.path.stem, record.group, record.house, record.appliance) for record in records] == [
        (str(row.id), f"PLAID {row.release}", row.house, row.appliance) for row in table.itertuples()
    ]
    assert len({record.house for record in records}) == 64
    assert tuple(sorted({record.appliance for record in records})) == APPLIANCES


def test_published_2018_metadata(shared_data, tmp_path):
    records = published(shared_data, tmp_path, ["metadata_submetered.json"], 1876)
    assert Counter(record.group for record in records) == {"PLAID 1": 1026, "PLAID 2": 718, "PLAID lab": 132}
    assert len({record.house for record in records if record.group != "PLAID lab"}) == 64


def test_a_folder_for_each_class_is_a_set_of_one_house(tmp_path):
    touch(
        tmp_path, "washing_machine/1.csv", "desk_lamp/old/1.WAV", "desk_lamp/old/day 2/2.csv.gz", "fan/a.cfg"
    )
    touch(tmp_path, "fan/a.dat", "fan/README.txt", "fan/._b.csv", "fan/photo.jpg", ".git/x.csv", "loose.csv")
    records = read_labelled_set(tmp_path)
    assert [(each.appliance, each.device, each.path.name) for each in records] == [
        ("desk_lamp", "desk_lamp/old", "1.WAV"),
        ("desk_lamp", "desk_lamp/old", "2.csv.gz"),
        ("Fan", "fan/a.cfg", "a.cfg"),
        ("Washing Machine", "washing_machine/1.csv", "1.csv"),
    ]
    assert {each.house for each in records} == {tmp_path.name}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["train/fan/1.csv", "train/desk_lamp/1.csv", "test/Fan/1.csv"], "test and train .* not classes"),
        (["home/1.csv", "home/Manifest.csv", "office/1.csv"], "home has a manifest of its own"),
    ],
)
def test_folders_of_whole_sets_are_not_taken_for_classes(files, message, tmp_path):
    touch(tmp_path, *files)
    with pytest.raises(InputError, match=message):
        read_labelled_set(tmp_path)


def test_a_device_may_be_named_as_a_class(tmp_path):
    touch(tmp_path, "cooling/fan/1.csv", "heating/heater/1.csv")
    assert [each.appliance for each in read_labelled_set(tmp_path)] == ["cooling", "heating"]

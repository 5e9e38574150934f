"""WAV, FLAC, HDF5, COMTRADE and pairs of files; scales that are missing; formats that are not read."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import h5py
import numpy as np
import pytest
import soundfile
from hdf5_files import save_hdf5

from nilm_fpga.datasets import contents
from nilm_fpga.datasets.waveforms.pieces import open_recording
from nilm_fpga.datasets.waveforms.read import ReadOptions, read_recording
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings

RATE = 8000
TIME = np.arange(800) / RATE
VOLTAGE = 325 * np.sin(2 * np.pi * 50 * TIME)
CURRENT = 4 * np.sin(2 * np.pi * 50 * TIME - 0.5)
BOTH = np.c_[VOLTAGE, CURRENT]
VOLTAGE_COUNTS, CURRENT_COUNTS = np.rint(BOTH / (0.02, 0.001)).astype(np.int16).T
SETTINGS = Settings()


def assert_right(path, *options, **named):
    """Both whole and in pieces."""
    recording = read_recording(path, ReadOptions(*options, **named))
    long = open_recording(path, ReadOptions(*options, **named), SETTINGS)
    streamed = np.hstack(list(long.pieces())).T * (SETTINGS.volts_per_code, SETTINGS.amperes_per_code)
    assert recording.rate == long.rate == pytest.approx(RATE)
    for found in (np.c_[recording.voltage, recording.current], streamed):
        assert (np.abs(found - BOTH).max(axis=0) < (0.05, 0.006)).all()


def assert_refused(path, message, *options, **named):
    for read in (read_recording, lambda *arguments: list(open_recording(*arguments, SETTINGS).pieces())):
        with pytest.raises(InputError, match=f"{path.name}: .*{message}"):
            read(path, ReadOptions(*options, **named))


def table(path, header, *columns):
    np.savetxt(path, np.transpose(columns), "%.9g", ",", header=header, comments="")
    return path


@pytest.mark.parametrize(
    ("form", "subtype", "counts"),
    [
        ("WAV", "PCM_16", 2**15),
        ("WAVEX", "PCM_24", 2**23),
        ("RF64", "PCM_32", 2**31),
        ("W64", "FLOAT", 1),
        ("FLAC", "PCM_16", 2**15),
        ("FLAC", "PCM_24", 2**23),
    ],
)
def test_a_scale_for_audio_is_of_one_count_or_of_full_scale(tmp_path, form, subtype, counts):
    soundfile.write(path := tmp_path / "no suffix", BOTH / (500, 50), RATE, subtype, format=form)
    assert_right(path, voltage_scale=500 / counts, current_scale=50 / counts)
    assert_right(path, voltage_scale=500, current_scale=50)
    assert_refused(path, "--voltage-scale and --current-scale")
    assert_refused(path, "counts; give --current-scale", voltage_scale=500)


def test_eight_bits_do_not_pass_for_volts(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", BOTH / (330, 50), RATE, "PCM_U8")
    assert_refused(path, "ADC counts")


def test_audio_channels_are_chosen_by_columns(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.c_[CURRENT, 0 * TIME, VOLTAGE], RATE, "FLOAT")
    assert_right(path, columns="current,-,voltage")


def test_audio_that_is_lossy_cut_or_too_long(tmp_path, monkeypatch):
    soundfile.write(path := tmp_path / "a.wav", BOTH / 500, RATE, "ULAW")
    assert_refused(path, "loses samples")
    soundfile.write(path := tmp_path / "a.flac", np.tile(BOTH, (20, 1)) / 500, RATE)
    whole = path.read_bytes()
    path.write_bytes(whole[:-500])
    assert_refused(path, "damaged|cut short", voltage_scale=500, current_scale=500)
    path.write_bytes(whole)
    monkeypatch.setattr(contents, "MAX_BYTES", len(whole))
    with pytest.raises(InputError, match="limit"):
        read_recording(path)


@pytest.mark.parametrize(
    ("kit", "scales"), [(1, (1033.64, 61.4835)), (2, (861.15, 60.2)), (3, (988.926, 60.9562))]
)
def test_whited_is_scaled_by_its_name(tmp_path, kit, scales):
    soundfile.write(path := tmp_path / f"Fan_35W_r6_MK{kit}_20151229103607.flac", BOTH / scales, RATE)
    assert_right(path)
    assert_right(path, None, None, *scales)
    assert read_recording(path, ReadOptions(current_scale=-1)).current == pytest.approx(-CURRENT, abs=0.005)


@pytest.mark.parametrize("folders", [("", ""), ("voltage 1", "current 1")])
def test_cooll_is_found_from_either_file(tmp_path, folders):
    paths = [
        tmp_path / folder / f"scenario{letter}1_2.flac" for folder, letter in zip(folders, "VC", strict=True)
    ]
    for path, wave in zip(paths, (VOLTAGE / 340, CURRENT / 4.5), strict=True):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, wave, RATE)
    assert_refused(paths[0], "ADC counts")
    (tmp_path / "scaleFactors.txt").write_text("1.5\t330\r\n")
    assert_refused(paths[0], "line 2 does not hold")
    (tmp_path / "scaleFactors.txt").write_text("1.5\t330\r\n  4.5e+00   3.4e+02\r\n")
    for path in paths:
        assert_right(path)
    paths[1].unlink()
    assert_refused(paths[0], "put scenarioC1_2.flac")


HDF5 = {
    "counts with their factors": (
        {"current1": CURRENT_COUNTS, "voltage": VOLTAGE_COUNTS},
        {"/": {"frequency": RATE}, "current1": {"calibration_factor": 0.001}, "voltage": {"scale": 0.02}},
    ),
    "floats that were scaled": ({"i": CURRENT, "v": VOLTAGE}, {"i": {"gain": 30, "Sample Rate": RATE}}),
    "units": (
        {"a": CURRENT * 1e3, "b": VOLTAGE, "t": TIME * 1e3},
        {"a": {"units": "mA"}, "b": {"unit": np.bytes_("V")}, "t": {"units": "ms"}},
    ),
    "a group for each": ({"current/data": CURRENT, "voltage/value": VOLTAGE, "fs/value": RATE}, {}),
    "named columns": ({"m": BOTH[:, ::-1]}, {"m": {"columns": ["current", "voltage"], "dt": 1 / RATE}}),
    "pandas": (
        {
            "df/axis1": np.arange(800),
            "df/block0_items": np.array([b"current", b"time", b"voltage"]),
            "df/block0_values": np.c_[CURRENT, TIME, VOLTAGE],
        },
        {},
    ),
    "a field of several": ({"m": np.array(list(zip(TIME, BOTH, strict=True)), "f8,2f8")}, {}),
}


@pytest.mark.parametrize("layout", HDF5)
def test_hdf5_layouts(tmp_path, layout):
    assert_right(save_hdf5(tmp_path / "a.hdf5", *HDF5[layout]))


def test_hdf5_with_several_sockets_lists_them(tmp_path):
    path = save_hdf5(tmp_path / "a.h5", {"current1": 0 * TIME, "current2": CURRENT, "voltage": VOLTAGE})
    assert_refused(path, "The file has 'current1', 'current2', 'voltage'$")
    assert_right(path, RATE, "-,current,voltage")


def test_hdf5_reads_no_other_file(tmp_path):
    other = save_hdf5(tmp_path / "other.h5", {"current": CURRENT})
    CURRENT.tofile(raw := tmp_path / "raw")
    with h5py.File(path := save_hdf5(tmp_path / "a.h5", {"voltage": VOLTAGE, "fs": RATE}), "a") as file:
        file["current1"] = h5py.ExternalLink(other, "current")
        file.create_dataset("current2", CURRENT.shape, float, external=str(raw))
    assert_refused(path, "one channel only")


@pytest.mark.parametrize("form", ["ASCII", "BINARY"])
def test_comtrade(tmp_path, form):
    (configuration := tmp_path / "A.CFG").write_text(
        "BENCH,1,1999\n2,2A,0D\n1,IA,A,,A,0.0001,0,0,-32767,32767,50,5,S\n"
        f"2,VA,A,,kV,0.00002,0,0,-32767,32767,1,1,P\n50\n1\n{RATE},800\n"
        f"01/03/2025,12:00:00.0\n01/03/2025,12:00:00.0\n{form}\n1\n"
    )
    assert_refused(configuration, "COMTRADE.*A.dat")
    columns = [np.arange(1, 801), np.rint(TIME * 1e6), CURRENT_COUNTS, VOLTAGE_COUNTS]
    for rows, check in ((700, lambda path: assert_refused(path, "cut short")), (800, assert_right)):
        data = table(tmp_path / "A.DAT", "", *(column[:rows] for column in columns))
        if form == "BINARY":
            np.rec.fromarrays(columns, "<u4,<u4,<i2,<i2")[:rows].tofile(data)
        check(configuration)
        check(data)


def settings_beside(path, wave, time=TIME):
    """As Tektronix's oscilloscopes save a channel."""
    notes = ["Record Length,800", "Sample Interval,1.25e-4", "Source,CH1", *[","] * (len(wave) - 3)]
    path.write_text("".join(f"{a},,{b},{c},\n" for a, b, c in zip(notes, time, wave, strict=False)))
    return path


def test_a_file_for_each_channel(tmp_path):
    first, second = settings_beside(tmp_path / "1.csv", VOLTAGE), settings_beside(tmp_path / "2.csv", CURRENT)
    assert_refused(first, "one channel only.*--current-file")
    assert_right(first, current_file=second)
    assert_refused(second, "files look swapped", current_file=first)
    assert_refused(first, "both channels", current_file=first)
    assert_refused(first, "3.csv: no such file", current_file=tmp_path / "3.csv")
    assert_refused(first, "holds 2 channels", current_file=table(second, "t,v,i", TIME, VOLTAGE, CURRENT))
    assert_refused(first, "file 700", current_file=settings_beside(second, CURRENT[:700]))
    assert_refused(first, "one capture", current_file=settings_beside(second, CURRENT, TIME + 0.001))


def test_a_time_column_for_each_channel(tmp_path, caplog):
    header = "X(CH1),CH1,X(CH2),CH2\nSecond,Volt,Second,Volt"
    assert_right(table(tmp_path / "a.csv", header, TIME, VOLTAGE, TIME, CURRENT))
    assert "'CH2 Volt' is taken as amperes" in caplog.text


UNSCALED = {
    "in mV.*--current-scale.*0.01": ("s,A (V),B (mV)", (1, 0), (0.01, 0), {}),
    "in V.*--current-scale.*10 for": ("time,voltage,clamp_V", (1, 0), (10, 0), {}),
    "in V,": ("time,CH1 (V),CH2 (V)", (1, 0), (1, 0), {}),
    "in mV,": ("time,voltage,current [mV]", (1, 0), (1, 0), {}),
    "'CH2 Volt'.* in V": ("Source,CH1,CH2\nSecond,Volt,Volt", (200, 0), (10, 0), {"voltage_scale": 200}),
    "voltage has an offset of 512 V.*ADC counts": ("t,v,i", (4 / 3, 512), (0.25, 512), {}),
    "current has an offset of 2048 A.*--current-scale": ("t,v,i", (1, 0), (0.01, 2048), {}),
    "holds ADC counts; give --current-scale": ("t,v,current_counts", (1, 0), (0.5, 0), {}),
}


@pytest.mark.parametrize("message", UNSCALED)
def test_a_missing_scale_is_refused_and_giving_it_mends_that(tmp_path, message):
    header, (volts, first), (amperes, second), given = UNSCALED[message]
    path = table(tmp_path / "a.csv", header, TIME, VOLTAGE / volts + first, CURRENT / amperes + second)
    assert_refused(path, message, **given)
    found = read_recording(path, ReadOptions(None, None, volts, amperes))
    assert found.current - found.current.mean() == pytest.approx(CURRENT, abs=1e-4)
    assert found.voltage.std() == pytest.approx(VOLTAGE.std())


def test_signed_counts_need_both_scales(tmp_path):
    path = table(tmp_path / "a.csv", "t,v,i", TIME, VOLTAGE_COUNTS, CURRENT_COUNTS)
    assert_refused(path, "whole ADC counts.*--current-scale", voltage_scale=0.02)
    assert_right(path, None, None, 0.02, 0.001)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("t,CH1,Power (W),x", "no current column"),
        ("t,Va (V),Vb (V),Ia (A)", "2 columns could be the voltage"),
    ],
)
def test_another_quantity_is_not_taken_for_the_current(tmp_path, header, message):
    assert_refused(table(tmp_path / "a.csv", header, TIME, VOLTAGE, CURRENT * 9, CURRENT), message)


def zipped(name):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, "time,voltage,current\n")
    return stream.getvalue()


NOISE = np.random.default_rng(0).bytes(2000)
FOREIGN = [
    ("a.xlsx", zipped("[Content_Types].xml"), "spreadsheet .xlsx"),
    ("a.csv", zipped("xl/workbook.xml"), "spreadsheet .xlsx"),
    ("a.zip", zipped("a.csv"), "zip archive"),
    ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + NOISE, "Excel"),
    ("a.tar.gz", gzip.compress(tarfile.TarInfo("a.csv").tobuf()), "tar archive"),
    ("a.csv.bz2", bz2.compress(b"1,2"), "bzip2"),
    ("a.csv.xz", lzma.compress(b"1,2"), "xz file"),
    ("a.tdms", b"TDSm" + NOISE, "TDMS"),
    ("a.parquet.gzip", b"PAR1" + NOISE, "Parquet"),
    ("a.pkl", pickle.dumps([1.0, 2.0]), "pickle"),
    ("a.csv", b"%PDF-1.7\n1 0 obj", "PDF"),
    ("a.png", b"\x89PNG\r\n\x1a\n" + NOISE, "picture"),
    ("a.wav", b"ID3\x03" + NOISE, "MP3"),
    ("a.wfm", b"\xa5\xa5\0\0" + NOISE, "oscilloscope's binary file .wfm"),
    ("a.bin", b"RG01\x10\x20\0\0" + NOISE, "Rigol"),
    ("a.bin", VOLTAGE.tobytes(), "binary file"),
]


@pytest.mark.parametrize(("name", "content", "message"), FOREIGN, ids=[row[2] for row in FOREIGN])
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    assert_refused(path, f"{message}.* not read")

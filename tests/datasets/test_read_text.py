import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nilm_fpga.datasets import contents
from nilm_fpga.datasets.delimited import chunks
from nilm_fpga.datasets.waveforms.read import ReadOptions, read_recording
from nilm_fpga.golden.errors import InputError

RATE = 5000
TIME = np.arange(200) / RATE
VOLTAGE = np.round(325 * np.sin(2 * np.pi * 50 * TIME + 1), 2)
CURRENT = np.round(2 * np.sin(2 * np.pi * 50 * TIME + 0.5), 4)
INDEX = np.arange(len(TIME))
WITH_RATE = ReadOptions(rate=RATE)


def rows(*columns, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def with_cell(values, row, cell):
    return [*values[:row], cell, *values[row + 1 :]]


BODY = rows(TIME, CURRENT, VOLTAGE)
CLEAN = "time,current,voltage\n" + BODY


@pytest.fixture
def read(tmp_path):
    def read(text, options=None):
        path = tmp_path / "lamp.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_recording(path, options or ReadOptions())

    return read


def assert_right(recording):
    assert recording.rate == pytest.approx(RATE, rel=1e-5)
    np.testing.assert_allclose(recording.voltage, VOLTAGE)
    np.testing.assert_allclose(recording.current, CURRENT)


AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '";"').replace(".", ",").replace(";", ",").replace("\n", '"\n"')[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "aligned": "  Time (s)  Current (A)  Voltage (V)\n" + BODY.replace(",", "   ").replace("\n", "\n "),
    "Windows": "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "leading separators": "," + CLEAN.replace("\n", "\n,"),
    "titles": 'Voltage, current of a 7" fan,,\nRate,5000\n2024\n\n' + CLEAN,
    "comments": "# bench 2\n# time, current, voltage\n" + BODY.replace("\n0.01,", "\n# on, at last\n0.01,"),
    "Latin-1 title": "25 °C\n".encode("latin-1") + CLEAN.encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": ("t (µs),i,v\n" + rows(INDEX * 200, CURRENT, VOLTAGE)).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "savetxt header": "# time,current,voltage\n" + BODY.replace(",", " "),
    "units in names": "t [µs],Current_mA,lineVoltage (kV)\n"
    + rows(INDEX * 200, CURRENT * 1e3, VOLTAGE / 1e3),
    "units row": "Time,Channel A,Channel B\n(ms),(mA),(V)\n\n" + rows(TIME * 1e3, CURRENT * 1e3, VOLTAGE),
    "settings below units": "Name,CH1,CH2\ns,mA,V\nRange,5,400\n" + rows(TIME, CURRENT * 1e3, VOLTAGE),
    "symbols": "I,U,t\n" + rows(CURRENT, VOLTAGE, TIME),
    "no header": rows(TIME, VOLTAGE, CURRENT),
    "unknown names": "Zeit,Spannung,Strom\n" + rows(TIME - 0.02, VOLTAGE, CURRENT),
    "text column": "time,note,current,voltage\n" + rows(TIME, ["on"] * 200, CURRENT, VOLTAGE),
    "pandas index": pd.DataFrame({"time": TIME, "current": CURRENT, "voltage": VOLTAGE}).to_csv(),
    "pandas numbering": pd.DataFrame(np.c_[TIME, VOLTAGE, CURRENT]).to_csv(),
    "dates": pd.DataFrame(
        {"i": CURRENT, "v": VOLTAGE}, pd.date_range("2024-03-01", periods=200, freq="200us")
    ).to_csv(),
    "one series a line": rows(
        *zip(["time", *TIME], ["current", *CURRENT], ["voltage", *VOLTAGE], strict=True)
    ),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_users_save_them(read, form):
    assert_right(read(AS_SAVED[form]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (rows(VOLTAGE, CURRENT), WITH_RATE),
        (rows(INDEX, VOLTAGE, CURRENT), WITH_RATE),
        (rows(TIME * 1e3, VOLTAGE, CURRENT), WITH_RATE),
        (CLEAN, WITH_RATE),
        (rows(CURRENT, INDEX, VOLTAGE), ReadOptions(RATE, "Current, -, voltage")),
        ("time,voltage,current\n" + BODY, ReadOptions(columns="time,current,voltage")),
        (rows(VOLTAGE / 200, -CURRENT / 10), ReadOptions(RATE, None, 200, -10)),
        ("V,I (mA)\n" + rows(VOLTAGE, CURRENT * 1e3), ReadOptions(RATE, current_scale=0.001)),
        ("V,I (mA)\n" + rows(VOLTAGE, CURRENT * -1e3), ReadOptions(RATE, current_scale=-1)),
    ],
    ids=range(9),
)
def test_options(read, text, options):
    assert_right(read(text, options))


@settings(max_examples=25)
@given(rate=st.sampled_from([4000, 250_000]) | st.integers(4000, 250_000), start=st.floats(-1, 100))
def test_rate_survives_times_rounded_to_a_microsecond(tmp_path_factory, rate, start):
    time = start + np.arange(rate // 25) / rate
    path = tmp_path_factory.mktemp("rate") / "lamp.csv"
    path.write_text(rows(time.round(6), (325 * np.sin(2 * np.pi * 50 * time)).round(), time * 0))
    found = read_recording(path).rate
    assert found == pytest.approx(rate, rel=1e-4)
    assert 4000 <= found <= 250_000


@pytest.mark.parametrize("cell", ["", "nan", "-inf", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("row", [0, 150])
def test_missing_values_are_located(read, cell, row):
    with pytest.raises(InputError, match=rf"lamp.csv: the voltage is .* line {row + 3} \('{cell},"):
        read("voltage,current\n\n" + rows(with_cell(VOLTAGE, row, cell), CURRENT), WITH_RATE)


def test_line_numbers_hold_across_chunks(read, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 600)
    text = CLEAN.replace("\n", "\n\n").replace(",", ";").replace(".", ",")
    assert_right(read(text))
    with pytest.raises(InputError, match=r"in 1 of 201 rows, first at line 403 "):
        read(text + "0,04;1.234;5\n")


REFUSED = {
    "rate is missing.*--rate": (rows(VOLTAGE, CURRENT), ReadOptions()),
    "no column gives times": ("time,v,i\n" + rows(INDEX, VOLTAGE, CURRENT), ReadOptions()),
    "--rate 5 is outside": (CLEAN, ReadOptions(rate=5)),
    "--rate nan is outside": (CLEAN, ReadOptions(rate=np.nan)),
    "--rate is 6000, but .* 5000 Hz": (CLEAN, ReadOptions(rate=6000)),
    "rate of 5 Hz.*ms.*--rate": (rows(TIME * 1e3, VOLTAGE, CURRENT), ReadOptions()),
    "rate of 5e.07 Hz": ("t (s),v,i\n" + rows(TIME / 1e4, VOLTAGE, CURRENT), ReadOptions()),
    "gap.* line 101 ": (rows(TIME + (INDEX >= 100) / RATE, VOLTAGE, CURRENT), ReadOptions()),
    "index has a gap": (rows(INDEX + (INDEX >= 100), VOLTAGE, CURRENT), WITH_RATE),
    "backwards at line 2 ": (rows(TIME[::-1], VOLTAGE, CURRENT), ReadOptions()),
    "repeats.*--columns": (rows(TIME.round(3), VOLTAGE, CURRENT), ReadOptions()),
    "current is empty.*line 10 ": (rows(VOLTAGE, with_cell(CURRENT, 9, "OVER")), WITH_RATE),
    "current is empty.*line 2 ": ("v,i\n" + rows(VOLTAGE, with_cell(CURRENT, 0, "OVER")), WITH_RATE),
    "swapped; give --columns time,current,voltage$": (BODY, ReadOptions()),
    "rms voltage is 4596 V.*--voltage-scale": (rows(VOLTAGE * 20, CURRENT * 100), WITH_RATE),
    "rms voltage is 1.149 V.*--voltage-scale": (rows(VOLTAGE / 200 + 120, CURRENT), WITH_RATE),
    "2 columns could be the voltage": ("v1,v2,i1\n" + rows(VOLTAGE, VOLTAGE, CURRENT), WITH_RATE),
    "no current column.*power": ("voltage,power\n" + rows(VOLTAGE, VOLTAGE * CURRENT), WITH_RATE),
    "no current column.*--columns": (rows(TIME, VOLTAGE), ReadOptions()),
    "does not match the 6 columns": (CLEAN.replace(".", ","), ReadOptions()),
    "must name voltage and current": (CLEAN, ReadOptions(columns="time,volts,amps")),
    "names 4 columns, but the file has 3": (CLEAN, ReadOptions(columns="time,-,voltage,current")),
    "given as current runs one way": (rows(TIME, VOLTAGE, CURRENT), ReadOptions(RATE, "current,voltage")),
    "--current-scale must be": (CLEAN, ReadOptions(current_scale=0)),
    "only 1 samples": ("1.5,2.5\n", WITH_RATE),
    "is empty": ("", WITH_RATE),
    "no row of readings": ("voltage,current\n", WITH_RATE),
    "two or more columns": (rows(VOLTAGE), WITH_RATE),
    "is not text in UTF-8": (CLEAN.encode("utf-16-le"), WITH_RATE),
    "cut short": (gzip.compress(CLEAN.encode())[:-50], WITH_RATE),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_file_and_cause(read, message):
    with pytest.raises(InputError, match=f"lamp.csv: .*{message}"):
        read(*REFUSED[message])


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_recording(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a file"):
        read_recording(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit(read, monkeypatch, pack):
    monkeypatch.setattr(contents, "MAX_BYTES", len(CLEAN))
    assert_right(read(pack(CLEAN.encode())))
    with pytest.raises(InputError, match="limit"):
        read(pack(CLEAN.encode() + b"\n"))


@settings(max_examples=150)
@given(
    junk=st.binary(max_size=200) | st.text('019.,;-e"# \t\r\nvi', max_size=200).map(str.encode),
    copies=st.sampled_from([1, 40]),
    suffix=st.sampled_from([".csv", ".csv", ".mat", ".npz"]),
)
def test_junk_gets_a_message(tmp_path_factory, junk, copies, suffix):
    path = tmp_path_factory.mktemp("junk") / f"junk{suffix}"
    path.write_bytes(junk * copies)
    with pytest.raises(InputError, match="junk"):
        read_recording(path)


@pytest.mark.parametrize(
    "header",
    [
        "CH1V,CH2V,t0 =-6.0e-02, tInc = 2.000000e-04,",
        "CH1,CH2,Start,Increment,\nVolt,Volt,-6.0e-02,2.000000e-04",
        "Sample Rate,1GSa/s\nSample Interval,CH1:0.0002\nvoltage,current",
        "Time interval   :,200.000uS\nvoltage,current",
        "#Sample rate: 5000Hz\n#Samples: 200\nvoltage,current",
        "Sampling rate (kHz),5\nvoltage,current",
        '"SampleRate","5,000"\nvoltage,current',
        "Delta_X,2.0E-4\nvoltage,current",
    ],
)
def test_a_rate_in_the_header(read, header):
    assert_right(read(f"{header}\n{rows(VOLTAGE, CURRENT)}"))


@pytest.mark.parametrize("lost", [1, 3, 6, 12])
@pytest.mark.parametrize("end", ["", "\0\0\0"])
def test_a_cut_last_line_costs_that_line_only(read, lost, end):
    text = "time,current,voltage\n" + rows(TIME, CURRENT, [f"{volts:.2f}" for volts in VOLTAGE])
    np.testing.assert_allclose(read(text[: -1 - lost] + end).voltage, VOLTAGE[:-1])
    assert_right(read(text[:-1]))

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from phase_houses import HERTZ, RATE, SPLIT, SUNNY, THREE, House

from nilm_fpga.datasets.waveforms import pieces
from nilm_fpga.datasets.waveforms.pieces import open_recording
from nilm_fpga.datasets.waveforms.read import ReadOptions
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.supply import Supply


def columns(supply):
    house = House(supply, 0.15).load([1], 900, on=0).load([len(supply.lags)], 400, lag=30, on=0)
    return (house.sun(600) if supply.solar else house).columns()


COLUMNS = columns(SUNNY)
V1, V2, V3, I1, I2, I3, PV = COLUMNS.values()
ALL = [V1, V2, V3, I1, I2, I3]


def opened(tmp_path, header, waves, supply=THREE, **options):
    np.savetxt(path := tmp_path / "house.csv", np.transpose(waves), "%.4f", ",", header=header, comments="")
    return open_recording(path, ReadOptions(RATE, **options), Settings(), supply)


def check(recording, expected):
    """Each is on its channel, and every other channel is 0."""
    codes, channels = np.hstack(np.concatenate(list(recording.pieces()), axis=1)), np.zeros((8, len(V1)))
    for name, channel in recording.installation.supply.channels.items():
        channels[channel] = expected[name] * (64 if channel < 4 else 256)
    assert np.abs(codes.T - channels).max() <= 1.1


@pytest.mark.parametrize(
    "names",
    [
        "voltage{n} current{n}",
        "V{n} I{n}",
        "U_L{n} I_L{n}",
        "UL{n}[V] IL{n}[A]",
        "V{a} I{a}",
        "U{a} I{a}",
        "U{A} I{A}",
        "V{a}n i_{a}",
        "VOLTAGE_{A} CURRENT_{A}",
        "V{n}N current{n}_A",
        "L{n}~(V) L{n}~(A)",
        "Phase~{A}~Voltage~(V) Phase~{A}~Current~(A)",
        "Voltage~({A}) Current~({A})",
        "U{r} I{r}",
    ],
)
def test_the_usual_labels_are_read_in_any_order(tmp_path, names):
    marks = [
        {"n": n, "a": a, "A": a.upper(), "r": r} for n, a, r in zip((1, 2, 3), "abc", "rst", strict=True)
    ]
    labels = [name.format(**each).replace("~", " ") for name in names.split() for each in marks]
    order = [4, 2, 0, 5, 3, 1]
    check(opened(tmp_path, ",".join(labels[at] for at in order), [ALL[at] for at in order]), COLUMNS)


@pytest.mark.parametrize(
    ("header", "waves", "options"),
    [
        ("Ua (kV),Ia (mA),Ib (mA),Ic (mA)", [V1 / 1e3, I1 * 1e3, I2 * 1e3, I3 * 1e3], {}),
        ("voltage,I1,I2,I3,In,P1 (W),U12", [V1, I1, I2, I3, I1 + I2 + I3, V1 * I1, V1 - V2], {}),
        ("V,I0,I1,I2,I3", [V1, I1 + I2 + I3, I1, I2, I3], {}),
        ("CH1 (V),CH2 (A),CH3 (A),CH4 (A)", [V1, I1, I2, I3], {}),
        ("", [V1, I1, I2, I3], {}),
        ("", [I3, V2, -I2, V1, I1], {"columns": "current3,-,-current2,voltage,current1"}),
        ("v,i1,i2,i3", [V1 / 2, I1 / 9, I2 / 9, I3 / 9], {"voltage_scale": 2, "current_scale": 9}),
    ],
)
def test_one_voltage_serves_every_phase(tmp_path, header, waves, options):
    recording = opened(tmp_path, header, waves, **options)
    assert recording.installation.supply == Supply.named("three-phase")
    assert (
        np.abs(np.concatenate(list(recording.pieces()), axis=1)[1, :, :3] / 256 - np.c_[I1, I2, I3]).max()
        < 0.005
    )


@pytest.mark.parametrize("label", ["solar", "PV (A)", "I_pv", "Solar current"])
def test_the_panels_current_is_found(tmp_path, label):
    check(opened(tmp_path, f"{label},V1,V2,V3,I1,I2,I3", [PV, *ALL], SUNNY), COLUMNS)


@pytest.mark.parametrize("name", ["single", "split-phase"])
def test_panels_feed_every_phase_of_a_smaller_supply(tmp_path, name):
    true = replace(Supply.named(name), solar=tuple(Supply.named(name).phases))
    waves = columns(true)
    assert (
        opened(tmp_path, ",".join(waves), [*waves.values()], Supply.named(name)).installation.supply == true
    )


def test_one_phase_without_panels_is_read_as_without_a_supply(tmp_path):
    recording = opened(tmp_path, "voltage1,current1", [V1, I1], Supply())
    assert recording.installation is None and next(recording.pieces())[0].ndim == 1


@pytest.mark.parametrize("lags", [(0, 120, 240), (0, 240, 120), (0, 180), (0, 120), (0, 0)])
def test_the_frequency_and_the_order_are_measured(tmp_path, lags):
    waves = columns(Supply(lags, True))
    found = opened(
        tmp_path, ",".join(waves), [*waves.values()], THREE if len(lags) == 3 else SPLIT
    ).installation
    assert (found.supply.lags, found.hertz) == (lags, pytest.approx(HERTZ, abs=0.02))


def test_other_formats_and_pieces_give_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_SAMPLES", 400)
    np.savez(tmp_path / "a.npz", voltage=[V1, V2, V3], current=np.c_[I1, I2, I3], fs=RATE)
    soundfile.write(tmp_path / "a.wav", np.c_[V1, I1, I2, I3], RATE, "DOUBLE")
    for name in ("a.npz", "a.wav"):
        check(recording := open_recording(tmp_path / name, ReadOptions(), Settings(), THREE), COLUMNS)
        assert max(len(voltage) for voltage, _ in recording.pieces()) == 100


def test_a_rate_above_the_polyphase_cores_is_divided(tmp_path):
    np.savez(tmp_path / "a.npz", rate=11 * RATE, **{name: each.repeat(11) for name, each in COLUMNS.items()})
    assert open_recording(tmp_path / "a.npz", ReadOptions(), Settings(), SUNNY).rate == 11 * RATE / 2


@pytest.mark.parametrize(
    ("header", "waves", "supply", "option", "cause"),
    [
        ("V1,V2,V3,I1,I2,I3", ALL, None, None, "several phases; give .*--supply"),
        ("VL1,VL2,VL3,IL1,IL2,IL3", ALL, Supply(), None, "several phases"),
        ("Ua,Ia,Ib", [V1, I1, I2], None, None, "several phases"),
        ("", ALL, None, None, "second voltage.*--supply"),
        ("", ALL, None, "voltage1,-,-,current1,current2", "--supply"),
        ("", ALL, THREE, None, "do not say which"),
        ("V1,V2,V3,I1,I2,I3", ALL, SPLIT, None, "3 voltage column.*split-phase"),
        ("V1,I1,I2", [V1, I1, I2], THREE, None, "2 current column"),
        ("V1,V2,I1,I2,I3", [V1, V2, I1, I2, I3], THREE, None, "2 voltage column"),
        ("V2,I1,I2,I3", [V2, I1, I2, I3], THREE, None, "1 voltage column"),
        ("V,I1,I2,I2", [V1, I1, I2, I3], THREE, None, "3 current column"),
        ("U12,U23,U31,I1,I2,I3", [(V1 - V2) / 2, *ALL[1:]], THREE, None, "to neutral"),
        ("V1,V2,V3,I1,I2,I3", [V1, V1, *ALL[2:]], THREE, None, "two are of one phase"),
        (
            "V1,V2,V3,I1,I2,I3",
            [V1, (V2 - V3) / 1.7, *ALL[2:]],
            THREE,
            None,
            "voltage2 lags voltage1 by (89|90)",
        ),
        ("V1,V2,V3,I1,I2,I3", [V1, V2, V3 / 100, *ALL[3:]], THREE, None, "voltage3.*rms voltage"),
        ("V1,V2,V3,I1,I2,I3,solar", [*ALL, PV], THREE, None, "--solar 1,2,3"),
        ("V1,V2,V3,I1,I2,I3", ALL, SUNNY, None, "no column is the panels'"),
        ("", ALL, THREE, "voltage,-,-,current1,current2,current2", "does not fit a three-phase"),
    ],
)
def test_what_is_in_doubt_is_refused_by_its_cause(tmp_path, header, waves, supply, option, cause):
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, header, waves, supply, columns=option)


def test_unnamed_currents_that_are_not_read_get_a_note(tmp_path):
    assert "2 more column" in opened(tmp_path, "", [V1, I1, I2, I3], None).notes[0]
    assert not opened(tmp_path, "", [V1, I1, V1 * I1], None).notes

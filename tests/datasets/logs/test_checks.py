"""Faults that would give a wrong total if the log were read on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nilm_fpga.golden.errors import InputError

START = 1_742_169_600  # a midnight
WATTS = np.round(300 + 2000 * (np.arange(300) % 100 > 80) + np.random.default_rng(0).uniform(0, 9, 300), 1)


def rows(values, start=START, header="time,power"):
    return [header, *(f"{start + 6 * n},{value}" for n, value in enumerate(values))]


def with_line(lines, number, line):
    return [*lines[: number - 1], line, *lines[number - 1 :]]


REFUSED = {
    "line 83 .*too many cells": rows(f"{watts:,.0f}" for watts in WATTS),
    "line 9 .*too many cells": with_line(rows(WATTS), 9, f"{START},30{START + 6},301"),
    "line 83 .*too many cells for 3": rows((f"{watts:,.0f}," for watts in WATTS), header="time,power,note"),
    "header changes at line 95": with_line(
        rows((f"{w},230" for w in WATTS), header="# time,power,voltage"), 95, "# time,voltage,power"
    ),
    "among '1.8.0', '16.7.0'": ["time,obis,value"]
    + [f"{START + 6 * n},{cells}" for n, w in enumerate(WATTS) for cells in (f"1.8.0,{n}", f"16.7.0,{w}")],
    "header changes at line 99": with_line(rows(WATTS), 99, "time,power (kW)"),
    "header changes at line 98": with_line(rows(WATTS), 98, "power,time"),
    "header changes at line 97": with_line(rows(WATTS), 97, ",kW"),
    "header changes at line 96": with_line(
        rows((f"{w},5" for w in WATTS), header="t,mains,7"), 96, "t,7,mains"
    ),
    "no power among 'voltage'": rows(["voltage,230", "voltage,231"], header="time,kind,value"),
    "among 'nr 1 power', 'nr 2 power'": ["time,nr,power"]
    + [f"{START + 3 * n},{n % 2 + 1},{watts}" for n, watts in enumerate(WATTS)],
    "time goes back at line 202": rows(WATTS[:200], 0) + rows(WATTS[200:], 0)[1:],
    "thousandfold at line 155": rows([*WATTS[:153], *WATTS[153:] / 1000]),
    "thousandfold at line 202.*mW": rows([*WATTS[:200], *WATTS[200:] * 1000]),
    "among 'addr 40 power', 'addr 41 power'": ["time,addr,power"]
    + [f"{START + 2 * n},{40 + n % 3},{watts}" for n, watts in enumerate(WATTS.repeat(3))],
    "thousandfold at line 92": rows([*WATTS[:90] / 1000, *WATTS[90:]], header="time,power (kW)"),
    "several values at one time, such as": rows(WATTS) + rows(WATTS / 3)[1:],
    "several values at one time.*set back": rows(WATTS) + rows(WATTS[::-1], START + 3)[1:],
    "several values at one time.*no column": ["time,power", *sorted(rows(WATTS)[1:] + rows(WATTS + 2)[1:])],
    "several values at one time.*export": ["time,power"]
    + [f"{START + 6 * n}.{part},{watts / part}" for n, watts in enumerate(WATTS) for part in (1, 2, 3)],
    "100 rows .*clock restarts": rows(WATTS[:200]) + rows(WATTS[200:], 0)[1:],
    "'total' only rises": rows(np.round(8123 + WATTS.cumsum() / 6e5, 1), header="time,total"),
    r"'Power \(W\)' only rises": rows(WATTS.cumsum() // 600, header="time,Power (W)"),
    "raw P1 telegrams": ["/XXX5", "0-0:1.0.0(250317120000W)", "1-0:1.7.0(00.511*kW)", "!"] * 9,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(read, any_chunks, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_a_changed_header_among_rows_without_times(read):
    with pytest.raises(InputError, match="header changes at line 4"):
        read(["mains,tv", "300,5", "310,5", "tv,mains", "5,320"], interval=6)


@pytest.mark.parametrize(
    ("scale", "code"),
    [(1, 65535), (1, -32768), (1, 9999), (1, -1), (1, 6553.5), (1000, 65.535), (1000, -999)],
)
def test_an_error_code_is_no_reading(read, scale, code):
    log = read(rows(np.where(np.arange(300) % 50 == 7, code, WATTS / scale)))
    assert_allclose(log.mains, np.where(np.arange(300) % 50 == 7, np.roll(WATTS, 1), WATTS), rtol=1e-6)
    assert log.notes[0] == f"{code} in 'power' is an error code and no reading; left out 6"


def test_a_reading_that_only_looks_like_a_code_is_kept(read):
    watts = np.random.default_rng(2).permutation([*range(-40, 40), *range(9990, 10010)])
    assert_array_equal(read(rows(watts)).mains, watts)


def test_ten_minutes_of_a_code_are_a_gap_of_ten_minutes(read):
    log = read([*["300"] * 500, *["-1"] * 600, *["400"] * 400], interval=1)
    assert np.isnan(log.mains).sum() == 100


def test_a_house_with_a_battery_is_in_one_unit(read):
    watts = [*WATTS, *np.random.default_rng(1).normal(0, 2, 300).round(1), *WATTS]
    assert_allclose(read(rows(watts)).mains, watts, rtol=1e-6)


def test_a_logger_faster_than_its_clock_is_one_series(read):
    log = read(["time,power", *(f"{START + n // 2},{300 + n % 2}" for n in range(300))])
    assert_array_equal(log.mains, [300.5] * 25)


def test_a_unit_that_the_log_states_may_change(read):
    cells = [f"{watts},W" if n < 99 else f"{watts / 1000},kW" for n, watts in enumerate(WATTS)]
    assert_allclose(read(rows(cells, header="time,power,unit")).mains, WATTS, rtol=1e-6)
    assert_array_equal(read(rows(["511", "2.62 K", "530"])).mains, [511, 2620, 530])


def test_an_unused_column_is_not_parsed_and_an_unused_clamp_is_noted(read):
    log = read(rows((f"{watts},100,No CT,1.2.3" for watts in WATTS), header="time,L1 W,L2 W,L3 W,voltage"))
    assert_allclose(log.mains, WATTS + 100, rtol=1e-6)
    assert log.notes[0] == "left out 'L3 W', which has no readings"


def test_a_rare_series_under_an_unknown_label_is_kept_apart(read):
    lines = rows((f"mains,{watts}" for watts in WATTS), header="time,wer,value")
    for n in (250, 170, 90, 40):
        lines.insert(n + 2, f"{START + 6 * n + 2},tv,70")
    log = read(lines)
    assert_allclose(log.mains, WATTS, rtol=1e-6)
    assert np.nanmax(log.appliances["tv"]) == 70


def test_phases_that_report_at_random_times_are_summed(read):
    rng = np.random.default_rng(3)
    times = START + rng.exponential(2, 900).cumsum()
    log = read(["time,x,power", *(f"{time:.3f},L{rng.integers(1, 4)},100" for time in times)])
    assert np.nanmin(log.mains) == np.nanmax(log.mains) == 300


def test_a_cut_last_line_is_left_out(read):
    assert_allclose(read("\n".join(rows(WATTS))[:-4]).mains, WATTS[:-1], rtol=1e-6)


def test_the_grid_follows_the_readings_and_not_the_gaps(read):
    later = START + 6 * 70_000_000
    lines = rows((f"{watts},{watts / 2}" for watts in WATTS), header="time,mains,tv")
    log = read(lines + [line.replace(line[:10], str(int(line[:10]) + later - START)) for line in lines[1:]])
    known = ~np.isnan(log.mains)
    assert len(log.mains) < 2000
    assert_allclose(log.mains[known], [*WATTS, *WATTS], rtol=1e-6)
    assert_allclose(log.appliances["tv"][known], log.mains[known] / 2)
    assert list(log.times()[known][[299, 300]]) == list(
        pd.to_datetime([START + 1794, later], unit="s", utc=True)
    )


@pytest.mark.parametrize("solar", [True, False])
def test_zeros_by_day_are_solar_panels_and_by_night_a_silent_meter(read, solar):
    hours = np.arange(14_400) / 600
    watts = np.maximum(300 + hours % 0.1 * 90 - 2000 * np.maximum(np.sin((hours - 6) / 12 * np.pi), 0), 0)
    log = read(rows(np.roll(watts, 0 if solar else 7200).round()))
    assert (log.solar, np.isnan(log.mains).any()) == (solar, not solar)


def test_a_label_may_mix_names_and_numbers(read):
    cells = (cell for watts in WATTS for cell in (f"mains,{watts}", f"12,{watts / 7}"))
    lines = ["time,circuit,power", *(f"{START + 3 * n},{cell}" for n, cell in enumerate(cells))]
    assert_allclose(read(lines).mains, WATTS, rtol=1e-6)


@pytest.mark.parametrize("code", [-32767, -9999.9, 9999.99, 99999.9])
def test_a_code_may_have_a_sign_or_decimals(read, code):
    assert_allclose(read(rows([*WATTS[:9], code, *WATTS[10:]])).mains, WATTS, atol=9)


@pytest.mark.parametrize("code", [8888, 32766, -8888, -127, -2])
def test_an_unlisted_code_is_found_from_the_data(read, code):
    log = read(rows(np.where(np.arange(300) % 50 == 7, code, WATTS)))
    assert_allclose(log.mains, WATTS, atol=9)
    assert log.notes == (f"{code} in 'power' is an error code and no reading; left out 6",)


@pytest.mark.parametrize(("load", "rest"), [(2047, WATTS), (7360, WATTS), (-500, WATTS), (8888, 300)])
def test_a_load_at_one_exact_value_is_kept(read, load, rest):
    watts = np.where(np.arange(300) % 50 < 9, load, rest)
    assert_allclose(read(rows(watts)).mains, watts, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "drawn", "fed"), [("x", "Import", "Export"), ("direction", "in", "out"), ("x", "import", "")]
)
def test_a_direction_signs_the_mains(read, any_chunks, name, drawn, fed):
    cells = (f"{drawn if n < 200 else fed},{watts},50" for n, watts in enumerate(WATTS))
    log = read(rows(cells, header=f"time,{name},mains,tv"))
    assert_allclose(log.mains, [*WATTS[:200], *WATTS[200:] * (-1 if fed else 1)], rtol=1e-6)
    assert set(log.appliances["tv"]) == {50}


@pytest.mark.parametrize(
    ("labels", "second", "factor"), [("012", 200, 1), ("312", 200, 1), ("123", 0.4 * WATTS, 2)]
)
def test_a_total_among_the_phases_counts_alone(read, labels, second, factor):
    steps = enumerate(zip(WATTS, WATTS - second, np.broadcast_to(second, 300), strict=True))
    lines = [f"{START + 6 * n},{labels[k]},{row[k]:.2f}" for n, row in steps for k in range(3)]
    assert_allclose(read(["time,phase,power", *lines]).mains, factor * WATTS, rtol=1e-4)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("power (MW)", [f"{w / 1e6:.7f}" for w in WATTS]),
        ("POWER_MW", WATTS * 1000),
        ("power (kW)", [f"{w} W" if w < 1000 else w / 1000 for w in WATTS]),
        ("power,unit", [f"{w},W" if n < 99 else f"{w * 1000},mW" for n, w in enumerate(WATTS)]),
    ],
)
def test_other_units_and_mixed_ones(read, header, cells):
    assert_allclose(read(rows(cells, header=f"time,{header}")).mains, WATTS, rtol=1e-6)

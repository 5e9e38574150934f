"""Levels and loads, on netlists that are small enough to count by eye."""

import pytest

from nilm_fpga.board.depth import Depth, depth_of
from nilm_fpga.board.mapped import Netlist


def cell(kind, outputs, parameters=None, **inputs):
    directions = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    values = {name: f"{value:b}" for name, value in (parameters or {}).items()}
    return {
        "type": kind,
        "port_directions": directions,
        "connections": inputs | outputs,
        "parameters": values,
    }


def flip_flop(d, q, enable="1"):
    return cell("FDRE", {"Q": [q]}, C=[1], CE=[enable], D=[d])


def lut(i, o):
    return cell("LUT1", {"O": [o]}, I0=[i])


def carry(number):
    sums, into = [10, "0", "0", "0"] if number == 0 else ["0"] * 4, 99 + number if number else "0"
    return cell("CARRY4", {"CO": [200, 201, 202, 100 + number]}, CI=[into], S=sums, DI=["0"] * 4)


def dsp(**registers):
    stages = {f"{stage}REG": registers.get(stage, 0) for stage in "ABCMP"}
    return cell("DSP48E1", {"P": [20]}, stages, A=[11], B=["0"], C=["0"], CLK=[1])


def measured(cells, wires=None, inputs=()):
    wires = {name: {"hide_name": 0, "bits": [net]} for name, net in (wires or {}).items()}
    components = {name.rpartition(".")[0] for name in wires} - {""}
    scopes = {name: {"type": "$scopeinfo", "attributes": {"module": name}} for name in components}
    named = {f"${number}": each for number, each in enumerate(cells)}
    return depth_of(Netlist({"cells": named | scopes, "netnames": wires}, {"netnames": wires}, inputs))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([lut(10, 11), cell("MUXF7", {"O": [12]}, I0=[11]), cell("INV", {"O": [20]}, I=[12])], 2),
        ([*map(carry, range(9)), lut(108, 20)], 2.5),
        ([lut(10, 11), cell("RAMB18E1", {"DOADO": [12]}, ADDRARDADDR=[11]), lut(12, 20)], 3),
        ([lut(10, 11), cell("SRL16E", {"Q": [20]}, D=[11], A0=["1"])], 1),
        ([lut(10, 11), cell("RAM32M", {"DOA": [20], "DOB": [21]}, ADDRA=[11], ADDRB=[10])], 2),
        ([lut(10, 11), cell("RAM32M", {"DOA": [21], "DOB": [20]}, ADDRA=[11], ADDRB=[10])], 1),
        ([lut(10, 11), dsp(M=1, P=1)], 1),
        ([lut(10, 11), dsp(M=1)], 2),
        ([lut(10, 11), dsp(P=1)], 5),
        ([lut(10, 11), dsp()], 7),
    ],
)
def test_each_kind_of_cell_has_its_cost(cells, levels):
    assert measured([flip_flop(20, 10), *cells]).levels == levels


def test_only_a_net_that_logic_drives_counts_as_wide_and_a_clock_is_no_load():
    enabled = [flip_flop(10, 30 + number, enable=11) for number in range(3)]
    cells = [flip_flop(2, 10), lut(10, 11), lut(2, 1), *enabled, flip_flop(10, 40)]
    assert measured(cells).logic_fanout == 3


def test_a_net_belongs_to_the_component_that_drives_it_however_deep_its_readers_lie():
    cells = [flip_flop(2, 10), lut(10, 11), lut(11, 12), flip_flop(12, 13), flip_flop(12, 14)]
    wires = {"link": 10, "a.o": 10, "b.mac.i": 10, "b.mac.copy": 10, "b.mac.o": 11, "c.x": 13, "c.y": 14}
    assert measured(cells, wires, ["b.mac/i"]) == Depth(2, 2, ["a", "b.mac", "c"], "c")

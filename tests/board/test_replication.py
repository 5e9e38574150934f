from collections import Counter

from nilm_fpga.board.replication import MOST_LOADS, replicate_registers


def flip_flop(data, reset, output):
    directions = {"DI": "input", "LSR": "input", "Q": "output"}
    connections = {"DI": [data], "LSR": [reset], "Q": [output]}
    return {"type": "TRELLIS_FF", "port_directions": directions, "connections": connections}


def test_every_load_gets_a_copy_of_the_register_that_it_had_and_no_copy_has_too_many():
    """Net 10 is a reset, which the copies of the data's register, net 11, load too."""
    cells = {"reset": flip_flop(1, "0", 10), "data": flip_flop(2, 10, 11)}
    cells |= {f"load{n}": flip_flop(11, 10, 100 + n) for n in range(100)}
    replicate_registers({"cells": cells, "netnames": {"all": {"bits": list(range(200))}}})

    nets = {cell["connections"]["Q"][0]: cell["connections"] for cell in cells.values()}
    assert len(nets) == len(cells) == 102 + 4 + 4
    for n in range(100):
        data, reset = (nets[nets[100 + n][pin][0]] for pin in ("DI", "LSR"))
        assert (data["DI"], nets[data["LSR"][0]]["DI"], reset["DI"]) == ([2], [1], [1])
    loads = Counter(net for each in nets.values() for net in each["DI"] + each["LSR"])
    assert max(loads.values()) == MOST_LOADS

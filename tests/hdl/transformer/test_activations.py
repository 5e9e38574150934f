import numpy as np
from transformer_units import Script, arrivals, built_in_or_loaded, check_pipe, with_gaps

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.hdl.transformer.activations import LookUp, narrow_to_bytes


def around(steps, distances):
    """Pairs of values near those multiples of 64, and at the ends of the 18 bits."""
    near = [64 * step + distance for step in steps for distance in distances]
    return np.reshape([WIDE.min, WIDE.max, *near], (-1, 2))


@with_gaps
def test_narrowing_rounds_half_up_and_saturates_at_127_either_way(gaps):
    values = around([-256, -129, -128, -127, -126, -1, 0, 1, 126, 127, 128, 256], [-33, -32, -1, 0, 31, 32])
    cycles = arrivals(len(values), gaps)
    check_pipe(narrow_to_bytes(2), cycles, values, cycles + latency.NARROW, operations.narrow(values))


@built_in_or_loaded
def test_a_look_up_reads_the_chosen_table_and_clamps_at_its_ends(loaded, gaps):
    tables, script = np.random.default_rng(0).integers(-128, 128, (2, 1024)), Script()
    content = tables.astype("i1").tobytes()
    pipe = LookUp(bytes(len(content)) if loaded else content, vectors=2)
    if loaded:
        script.load(pipe.load, content)
    values = around([-1024, -513, -512, -511, -200, 0, 1, 300, 511, 512, 513, 1024], [-1, 0, 63, 64])
    cycles = [arrivals(len(values), gaps, first=100 * table) for table in range(2)]
    for table in range(2):
        script.set(100 * table, pipe.table, table)
    expected = np.concatenate([operations.look_up(values, table) for table in tables])
    check_pipe(pipe, np.ravel(cycles), [*values] * 2, np.ravel(cycles) + latency.LOOK_UP, expected, script)

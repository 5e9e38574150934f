from streams import evaluate

from nilm_fpga.golden.plan.classifier.latency import DIFFER
from nilm_fpga.hdl.arith.compare import differ
from nilm_fpga.hdl.stream.pipeline import Pipeline


def test_a_difference_in_any_one_bit_is_seen():
    cases = [(0x5A5, 0x5A5 ^ change) for bit in range(11) for change in (0, 1 << bit)]
    got = evaluate(lambda m, a, b: differ(Pipeline(m), a, b, "differs"), cases, latency=DIFFER, a=11, b=11)
    assert got == [0, 1] * 11

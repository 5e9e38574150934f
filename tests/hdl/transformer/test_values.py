# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Module, Signal, signed
from transformer_units import Script

from nilm_fpga.golden.plan.transformer.latency import MERGE
from nilm_fpga.hdl.stream.ports import always_ready
from nilm_fpga.hdl.stream.values import array, copies, record
from nilm_fpga.hdl.transformer.values import beats, feed, merge


def test_feed_passes_beats_while_its_condition_holds():
    m, script, enabled = Module(), Script(), Signal()
    source, gated, ungated = (always_ready(8).create() for _ in range(3))
    feed(m, source, gated, when=enabled)
    feed(m, beats(source.valid, source.payload), ungated)
    script.send([0, 1, 3], source, [0x12, 0x34, 0x56])
    script.pulse([1, 2, 3], enabled)
    seen = script.run(m, gated, ungated, cycles=5, reset_after=2)
    assert seen == [{1: 0x34, 3: 0x56}, {0: 0x12, 1: 0x34, 3: 0x56}]


def test_merge_registers_the_beat_of_whichever_source_is_valid():
    m, script, sources = Module(), Script(), [always_ready(8).create() for _ in range(3)]
    merged, sent = merge(m, sources), {0: 2, 1: 0, 2: 1, 4: 1, 5: 2, 7: 0}
    for cycle, source in sent.items():
        script.send([cycle], sources[source], [200 + cycle])
    (seen,) = script.run(m, merged, cycles=10, reset_after=2)
    assert seen == {cycle + MERGE: 200 + cycle for cycle in sent}


@pytest.mark.parametrize(
    "payload",
    [Signal(16), copies(Signal(8), 2), copies(Signal(signed(8)), 3), record(low=Signal(signed(16)))],
    ids=["plain bits", "unsigned", "longer", "a struct"],
)
def test_another_layout_is_refused(payload):
    m, port, other = Module(), always_ready(array(signed(8), 2)).create(), beats(Signal(), payload)
    feed(m, merge(m, [beats(Signal(), copies(Signal(signed(8)), 2)), port]), port)
    with pytest.raises(ValueError, match="cannot join"):
        feed(m, other, port)
    with pytest.raises(ValueError, match="cannot join"):
        merge(m, [other, port])

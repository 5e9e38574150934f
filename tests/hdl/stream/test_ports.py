# amaranth: UnusedElaboratable=no
import re

import pytest
import streams
from amaranth import Cat, Module, signed
from amaranth.lib import data, stream

from nilm_fpga.hdl.stream.ports import Pipe, Stage, Stream, always_ready, chain, fires, has_room, join
from nilm_fpga.hdl.stream.skid import SkidBuffer
from nilm_fpga.hdl.stream.values import array


def struct(**fields):
    return data.StructLayout(fields)


def test_a_beat_needs_valid_and_ready_and_a_register_has_room_unless_it_is_stalled():
    port, cases = stream.Signature(1).create(), [(0, 0), (0, 1), (1, 0), (1, 1)]

    def build(m, valid, ready):
        m.d.comb += [port.valid.eq(valid), port.ready.eq(ready)]
        return 2 * fires(port) + has_room(port)

    assert streams.evaluate(build, cases, valid=1, ready=1) == [1, 1, 0, 3]


@pytest.mark.parametrize(
    ("sent", "expected", "regroup"),
    [
        (8, 8, False),
        (struct(a=signed(4), b=array(2, 2)), struct(a=signed(4), b=array(2, 2)), False),
        (array(signed(4), 1, 2), array(signed(4), 2, 1), False),
        (array(2, 2, 2), array(2, 4), True),
        (struct(a=4, b=4), array(4, 2), True),
    ],
)
def test_payloads_that_agree_are_joined(sent, expected, regroup):
    source, sink = always_ready(sent).create(), always_ready(expected).create()

    def build(m, payload, valid):
        join(m, source, sink, regroup=regroup)
        m.d.comb += [source.payload.eq(payload), source.valid.eq(valid)]
        return Cat(sink.payload, sink.valid)

    assert streams.evaluate(build, [(0x5A, 0), (0xC3, 1)], payload=8, valid=1) == [0x05A, 0x1C3]


@pytest.mark.parametrize(
    ("sent", "expected", "regroup", "message"),
    [
        (8, 9, False, "unsigned(8) to a sink of unsigned(9)"),
        (8, signed(8), False, "unsigned(8) to a sink of signed(8)"),
        (8, array(4, 2), False, "unsigned(8) to a sink of 2 × unsigned(4)"),
        (array(1, 2, 3), array(1, 3, 2), False, "2 × 3 × unsigned(1) to a sink of 3 × 2 × unsigned(1)"),
        (struct(a=1, b=1), struct(b=1, a=1), False, "{a: unsigned(1), b: unsigned(1)} to a sink of {b: "),
        (struct(a=array(4, 2)), struct(a=array(signed(4), 2)), False, "{a: 2 × unsigned(4)} to a sink of"),
        (array(4, 2), array(signed(4), 2), True, "2 × unsigned(4) to a sink of 2 × signed(4)"),
        (array(4, 2), array(2, 4), True, "2 × unsigned(4) to a sink of 4 × unsigned(2)"),
    ],
)
def test_payloads_that_differ_are_refused_by_name(sent, expected, regroup, message):
    with pytest.raises(ValueError, match=re.escape(f"cannot join a source of {message}")):
        join(Module(), always_ready(sent).create(), always_ready(expected).create(), regroup=regroup)


def test_a_source_that_cannot_wait_is_not_joined_to_a_sink_that_may_stall():
    with pytest.raises(ValueError, match="put a Buffer between"):
        join(Module(), always_ready(8).create(), stream.Signature(8).create())


@streams.paces
def test_a_chain_passes_beats_forwards_and_stalls_backwards(pace):
    class Two(Stage):
        def elaborate(self, platform):
            m = Module()
            join(m, chain(m, self.i, [("first", SkidBuffer(8)), ("second", SkidBuffer(8))]), self.o)
            return m

    assert streams.payloads(Two(8, 8), range(30), 30, pace, linger=20) == list(range(30))


def test_the_benches_refuse_a_port_whose_type_belies_its_signature():
    class Mistyped(Pipe):
        o: Stream

    with pytest.raises(AssertionError, match=r"Mistyped\.o"):
        streams.with_reset(Mistyped(1, 1))

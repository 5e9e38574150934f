# amaranth: UnusedElaboratable=no
import pytest
import streams
from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from nilm_fpga.hdl.bus.reader import MAX_OUTSTANDING, AxiReader
from nilm_fpga.hdl.export import to_verilog
from nilm_fpga.sim.icarus import run_cocotb

MESSAGES = [
    "too long",
    "not aligned",
    "crosses 4 KiB",
    "plain burst",
    "changed before",
    "too many",
    "wrong data",
]


class Faulty(wiring.Component):
    """A `fault` from 1 on plants the one that is to give that message."""

    def __init__(self):
        self.reader = AxiReader(beats=16)
        super().__init__({**self.reader.signature.members, "fault": wiring.In(3)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.reader = reader = self.reader
        for path, member, inner in reader.signature.flatten(reader):
            outer = getattr(self, path[0]) if len(path) == 1 else getattr(getattr(self, path[0]), path[1])
            m.d.comb += inner.eq(outer) if member.flow is wiring.In else outer.eq(inner)
        bus, address, waited = self.bus, reader.bus.araddr, Signal()
        m.d.sync += waited.eq(bus.arvalid & ~bus.arready)
        faults = [
            bus.arlen.eq(16),
            bus.araddr.eq(address | 4),
            bus.araddr.eq(address | 0xFF8),
            bus.arsize.eq(2),
            bus.araddr.eq(address ^ Mux(waited, 128, 0)),
            reader.bus.rlast.eq(1),
            reader.flush.eq(0),
        ]
        for number, fault in enumerate(faults, 1):
            with m.If(self.fault == number):
                m.d.comb += fault
        return m


def test_it_reads_within_the_ports_rules_and_each_planted_fault_is_found(tmp_path):
    (path := tmp_path / "reader.v").write_text(to_verilog(Faulty(), "reader"))
    sound, *faulty = run_cocotb(path, "reader_scenarios", only="reads", environment={}).values()
    assert sound is None
    for outcome, message in zip(faulty, MESSAGES, strict=True):
        assert message in outcome


@pytest.mark.parametrize("beats", [0, 3, 32])
def test_a_burst_that_could_cross_a_page_is_refused(beats):
    with pytest.raises(ValueError, match="power of two"):
        AxiReader(beats=beats)


def test_requests_come_every_third_cycle_up_to_the_limit_and_go_on_when_a_burst_is_answered():
    """The beats in cycles 30 to 32 do not end a burst: they are stalled, not last, and not valid."""
    driven = {
        "i.valid": 1,
        "bus.arready": 1,
        "bus.rvalid": streams.at(30, 31, 40),
        "bus.rlast": streams.at(30, 32, 40),
        "o.ready": lambda cycle: cycle != 30,
    }
    taken, asked = streams.trace(AxiReader(beats=2), driven, ["i.ready", "bus.arvalid"], 60)
    assert streams.high(taken) == [*range(1, 3 * MAX_OUTSTANDING, 3), 43]
    assert streams.high(asked) == [cycle + 1 for cycle in streams.high(taken)]


@pytest.mark.parametrize(("beats", "address"), [(1, 0x11F0), (2, 0x11E0), (16, 0x1100)])
def test_a_request_is_a_plain_aligned_burst(beats, address):
    wires = [f"bus.ar{name}" for name in ("valid", "addr", "len", "size", "burst", "cache", "prot", "id")]
    driven = {"base": 0x10FF, "i.payload": [0, 0xFF], "i.valid": [1, 1]}
    got = [values[-1] for values in streams.trace(AxiReader(beats=beats), driven, wires, 5)]
    assert got == [1, address, beats - 1, 3, 0b01, 0b0011, 0, 0]


@pytest.mark.parametrize(
    ("flush", "answers", "resumes"), [(1, [], 3), (2, [9], 13), (3, [9], 13), (6, [9], 13)]
)
def test_a_flush_drops_the_burst_that_is_outstanding_and_holds_back_new_requests_until_then(
    flush, answers, resumes
):
    answering = streams.at(*answers, 20)
    driven = {"i.valid": streams.at(1), "flush": streams.at(flush), "bus.arready": 1}
    driven |= {"bus.rvalid": answering, "bus.rlast": answering}
    ready, passed, taken = streams.trace(AxiReader(beats=1), driven, ["i.ready", "o.valid", "bus.rready"], 21)
    assert ready.index(1, flush) == resumes
    assert streams.high(passed) == [20]
    assert [taken[cycle] for cycle in (*answers, 20)] == [1] * len(answers) + [0]

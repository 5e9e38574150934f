# amaranth: UnusedElaboratable=no
import pytest
from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from nilm_fpga.hdl.bus.reader import AxiReader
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

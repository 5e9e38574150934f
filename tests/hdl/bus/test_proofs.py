"""Unbounded proofs, and for each kind a planted bug that the same proof finds."""

import inspect
from types import SimpleNamespace

import pytest
import streams
from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Assert, Assume

from nilm_fpga.golden.errors import ToolError
from nilm_fpga.golden.identity import Identity
from nilm_fpga.golden.registers import CALIBRATION, COMMON
from nilm_fpga.hdl.bus import gate, lite, loader, shell
from nilm_fpga.hdl.stream import fifo, frames, skid
from nilm_fpga.hdl.stream.ports import fires
from nilm_fpga.hdl.stream.values import bits
from nilm_fpga.hdl.stream.width import Split
from nilm_fpga.sim.formal import Proof, prove
from nilm_fpga.sim.rules import inputs, lite_slave_rules, past, stream_rules


def planted(module, right, wrong):
    """A copy of the module, with one piece of its source changed."""
    source, names = (
        inspect.getsource(module),
        {"__name__": module.__name__, "__package__": module.__package__},
    )
    assert source.count(right) == 1
    exec(source.replace(right, wrong), names)
    return SimpleNamespace(**names)


def around(component):
    m = Module()
    m.submodules.component = component
    return m


def prove_stream(stage, depth=6):
    stream_rules(m := around(stage), stage)
    return prove(m, inputs(stage), depth=depth)


def in_order(stage):
    """Beats that are numbered going in come out in that order. Also gives the number of those inside.

    A beat could lie wrong in a memory for as long as the sink stalls, so induction needs the stalls to end.
    """
    stream_rules(m := around(stage), stage)
    sent, received = Signal(3), Signal(3)
    m.d.sync += [sent.eq(sent + fires(stage.i)), received.eq(received + fires(stage.o))]
    m.d.comb += [
        Assume(stage.i.payload == sent),
        Assume(stage.o.ready | ~past(m, ~stage.o.ready)),
        Assert(~stage.o.valid | (stage.o.payload == received)),
    ]
    return m, (sent - received)[:3]


def prove_skid(skid):
    m, inside = in_order(stage := skid.SkidBuffer(3))
    m.d.comb += [Assert(inside == stage.o.valid + ~stage.i.ready), Assert(stage.o.valid | stage.i.ready)]
    return prove(m, inputs(stage), depth=6)


def prove_credits(fifo):
    """Whatever the source and the sink do. `Elastic` and `Buffer` hold the assertions."""
    return prove_stream(fifo.Elastic(streams.Delay(width=2, cycles=2), depth=4), depth=9)


def prove_elastic_order(fifo):
    m, inside = in_order(stage := fifo.Elastic(streams.Delay(width=3, cycles=1), depth=4))
    waited = Signal(3)  # by a beat that is inside, while none is offered
    m.d.sync += waited.eq(Mux(inside.any() & ~stage.o.valid, waited + 1, 0))
    m.d.comb += [Assert(inside == stage.level), Assert(waited < stage.latency)]
    return prove(m, inputs(stage), depth=12)


def prove_fix_length(frames):
    stage = frames.FixLength(4, beats=3)
    stream_rules(m := around(stage), stage)
    return prove(m, inputs(stage), depth=6)


def prove_gate(gate, whole_frames=True):
    stage = gate.InputGate(width=4, whole_frames=whole_frames)
    stream_rules(m := around(stage), stage)
    m.d.comb += [Assert(fires(stage.i) == fires(stage.o)), Assert(stage.open | ~past(m, stage.allow))]
    if whole_frames:
        in_frame = Signal()
        m.d.sync += in_frame.eq(Mux(fires(stage.o), ~stage.o.payload.last, in_frame))
        m.d.comb += [Assert(stage.open | ~in_frame), Assert(stage.owing | ~in_frame)]
    return prove(m, inputs(stage), depth=3)


def prove_slave(lite):
    """Beyond the protocol: a register holds, and reads as, the bytes last written to its own address."""
    file = lite.RegisterFile(COMMON + CALIBRATION, {})
    bus, register = file.bus, next(each for each in CALIBRATION if each.name == "no_load")
    lite_slave_rules(m := around(file), bus, patience=6)
    written, read = Signal(32), Signal()
    with m.If(bus.wvalid & bus.wready & (bus.awaddr >> 2 == register.address >> 2)):
        mask = Cat(strobe.replicate(8) for strobe in bus.wstrb)
        m.d.sync += written.eq(bus.wdata & mask | written & ~mask)
    m.d.sync += read.eq(bus.arvalid & bus.arready & (bus.araddr >> 2 == register.address >> 2))
    m.d.comb += [
        Assert(bits(file.ports.no_load) == written),
        Assert(~read | (bus.rdata == past(m, past(m, past(m, written))))),
    ]
    return prove(m, inputs(file), depth=9)


def prove_loading(loader, monkeypatch):
    """Whatever the bus and the resets do, a core never works on a part of a model, nor loses a result."""
    monkeypatch.setattr(shell, "ModelLoader", loader.ModelLoader)
    outer = shell.Shell(Identity("classifier", 0x1234, 1), width=1)
    m, status = around(outer), outer.loader
    core_reset, was_full = Signal(), Signal()
    m.d.sync += [core_reset.eq(outer.reset), was_full.eq(outer.load.full & ~core_reset)]
    mixed, stores = Signal(reset_less=True), outer.load.valid & ~outer.load.full
    with m.If(stores):
        m.d.sync += mixed.eq(1)
    with m.Elif(outer.load.full):
        m.d.sync += mixed.eq(0)
    # The core becomes busy only by taking input. Its reset comes a cycle late, and alone ends `full`.
    m.d.comb += [
        Assume(~outer.busy | past(m, (outer.busy | fires(outer.o)) & ~core_reset)),
        Assume(outer.load.full | ~was_full),
        Assume(~outer.load.full | was_full | mixed),
    ]
    working = outer.busy | outer.gate.open
    m.d.comb += [
        Assert(~(working & (mixed | outer.load.valid | status.rewind))),
        # These make it inductive.
        Assert(Mux(status.whole, ~(mixed | status.loading | status.rewind), ~working)),
        Assert(~(status.loading & status.draining)),
    ]
    return prove(m, inputs(outer), depth=20)


def test_split_keeps_the_handshake():
    assert prove_stream(Split(2, parts=3)) is Proof.PROVED


def test_a_skid_buffer_loses_no_beat():
    assert prove_skid(skid) is Proof.PROVED


def test_credits_keep_a_free_running_pipe_from_overflowing_its_buffer():
    assert prove_credits(fifo) is Proof.PROVED


def test_an_elastic_pipe_gives_every_beat_once_and_in_order():
    assert prove_elastic_order(fifo) is Proof.PROVED


def test_a_buffer_that_reads_the_wrong_place_is_found():
    faulty = planted(fifo, " read.addr.eq(pointers.read)", " read.addr.eq(pointers.read ^ 1)")
    assert prove_elastic_order(faulty) is Proof.REFUTED


def test_frames_of_a_fixed_length_keep_the_handshake():
    assert prove_fix_length(frames) is Proof.PROVED


@pytest.mark.parametrize("whole_frames", [False, True])
def test_the_gate_keeps_the_handshake_and_cuts_no_frame(whole_frames):
    assert prove_gate(gate, whole_frames) is Proof.PROVED


def test_the_slave_keeps_to_axi4_lite():
    assert prove_slave(lite) is Proof.PROVED


def test_no_result_comes_from_half_of_each_model(monkeypatch):
    assert prove_loading(loader, monkeypatch) is Proof.PROVED


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("fires(self.i), returned=fires(self.o)", "fires(self.i), returned=self.o.valid"),
        ("self.i.ready.eq(room.available)", "self.i.ready.eq(1)"),
        ("read.en.eq(has_room(self.o))", "read.en.eq(1)"),
    ],
    ids=["credit returned early", "beat without a credit", "offered beat replaced"],
)
def test_a_fault_in_the_credits_is_found(right, wrong):
    assert prove_credits(planted(fifo, right, wrong)) is Proof.REFUTED


def test_a_skid_buffer_that_forgets_its_catch_is_found():
    assert prove_skid(planted(skid, "Mux(empty, self.i.payload, caught)", "self.i.payload")) is Proof.REFUTED


def test_a_gate_that_withdraws_a_beat_is_found():
    faulty = planted(gate, "Mux(self.o.valid,", "Mux(fires(self.o),")
    assert prove_gate(faulty, whole_frames=False) is Proof.REFUTED


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("bus.wready | bus.bvalid & ~bus.bready", "bus.wready"),
        ("with m.If(bus.arready):", "with m.If(bus.arvalid):"),
        ("writes & strobe", "writes"),
    ],
    ids=["response lost", "data changed", "strobe ignored"],
)
def test_a_fault_in_the_slave_is_found(right, wrong):
    assert prove_slave(planted(lite, right, wrong)) is Proof.REFUTED


def test_a_load_that_does_not_drain_is_found(monkeypatch):
    faulty = planted(loader, "waiting & self.idle", "waiting")
    assert prove_loading(faulty, monkeypatch) is Proof.REFUTED


def test_a_fault_beyond_the_depth_is_not_proved_away():
    m, count = Module(), Signal(4)
    m.d.sync += count.eq(count + 1)
    m.d.comb += Assert(count != 12)
    assert prove(m, [], depth=4) is Proof.UNDECIDED


def test_assumptions_that_cannot_hold_prove_nothing():
    m, free = Module(), Signal()
    m.d.comb += [Assume(free), Assume(~free), Assert(past(m, free))]
    with pytest.raises(ToolError, match="unsatisfiable"):
        prove(m, [free], depth=2)

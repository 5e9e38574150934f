"""Finding the steps in a house's power, window by window."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In

from ...golden.frontend.settings import REGISTER_FORMATS
from ...golden.house.settings import (
    CALMING_SHIFT,
    CONDUCTANCE,
    LEAST_WAITED,
    MOST_WAITED,
    POWER,
    RAMP_SHIFT,
    SETTLED_SHIFT,
    VOLTAGE_SHIFT,
)
from ..arith.multiply import negated_if
from ..stream.pipeline import Pipeline
from ..stream.ports import Stage, Stream, fires, shape_of

LOAD = data.StructLayout({"power": shape_of(POWER), "conductance": shape_of(CONDUCTANCE)})
# The next windows are compared with the `previous` one, `this` one, or else the same as before.
VERDICT = data.StructLayout(
    {"step": signed(POWER.bits + 1), "onset": range(MOST_WAITED + 1), "previous": 1, "this": 1}
)


class FindSteps(Stage):
    """A load must stay on `i` until its verdict is out, and the verdict stays until the next.

    Latency: 4 cycles. `o` is valid for one, and does not wait.
    """

    least_step: Signal

    def __init__(self) -> None:
        super().__init__(LOAD, VERDICT, least_step=In(REGISTER_FORMATS["least_step"].bits))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, load, verdict = Pipeline(m), self.i.payload, self.o.payload
        reference: Stream = Signal(LOAD, reset_less=True)
        previous: Stream = Signal(LOAD, reset_less=True)
        seen, waited, unrest = Signal(2), Signal.like(verdict.onset), Signal(POWER.bits + 1)

        differences = (
            load.power - reference.power,
            load.power - previous.power,
            load.conductance - reference.conductance,
        )
        known = seen[1]  # the first window may hold the beginning of a step, with nothing before it
        step, moved, _ = held = [pipeline.register(each, "difference") for each in differences]
        distance, change, drift = (
            pipeline.register(negated_if(each[-1], each), "magnitude") for each in held
        )
        raised = pipeline.register(unrest + (self.least_step >> 1), "raised", shape=len(unrest))
        switched = (drift > reference.conductance >> VOLTAGE_SHIFT) | (load.power[-1] ^ reference.power[-1])
        far = pipeline.register(
            (distance > pipeline.register(self.least_step + unrest, "least")) & switched & known, "far"
        )
        restless = pipeline.register((change > raised + (distance >> SETTLED_SHIFT)) & known, "restless")
        large = (change > distance >> RAMP_SHIFT) & (change > self.least_step >> 2)
        ramp = pipeline.register((moved[-1] == step[-1]) & large, "ramp")

        judging = pipeline.valid(fires(self.i), cycles=3)
        waits = far & ((waited < LEAST_WAITED) | (restless | ramp) & (waited < MOST_WAITED))
        event, afresh = far & ~waits & ~ramp, ~waits & (waited.any() | ~known)
        m.d.comb += self.i.ready.eq(1)
        m.d.sync += self.o.valid.eq(judging)
        with m.If(judging):
            m.d.sync += [
                seen.eq(Cat(1, seen[0])),
                previous.eq(load),
                waited.eq(Mux(waits, waited + 1, 0)),
                verdict.eq(Cat(Mux(event, step, 0), Mux(event, waited, 0), ~waits & ~afresh, afresh)),
            ]
            with m.If(~waits):
                m.d.sync += reference.eq(Mux(afresh, load, previous))
            with m.If(~waits & ~event):
                m.d.sync += unrest.eq(Mux(restless, raised, unrest - (unrest >> CALMING_SHIFT)))
            with m.Elif(event & restless):
                m.d.sync += unrest.eq(change)
        return m

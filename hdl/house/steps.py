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
from ...golden.plan.classifier.latency import FIND_STEPS, REGISTER
from ..arith.multiply import negated_if
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import shape_of, signal_of

LOAD = data.StructLayout({"power": shape_of(POWER), "conductance": shape_of(CONDUCTANCE)})
# The next windows are compared with the `previous` one, `this` one, or else the same as before.
VERDICT = data.StructLayout(
    {"step": signed(POWER.bits + 1), "onset": range(MOST_WAITED + 1), "previous": 1, "this": 1}
)


class FindSteps(Pipe):
    """Finds events. An event is a change in power above `least_step` plus an adaptive noise margin.

    A load must stay on `i` until its verdict is out, and the verdict stays until the next. So each register
    below takes one step towards the verdict, and then holds its value for the steps that follow.

    Latency: `FIND_STEPS`. The next load may come once the verdict is out.
    """

    least_step: Signal
    latency = FIND_STEPS

    def __init__(self) -> None:
        super().__init__(LOAD, VERDICT, least_step=In(REGISTER_FORMATS["least_step"].bits))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, load, verdict = Pipeline(m), self.i.payload, self.o.payload
        reference = signal_of(LOAD, reset_less=True)
        previous = signal_of(LOAD, reset_less=True)
        seen, waited, margin = Signal(2), Signal.like(verdict.onset), Signal(POWER.bits + 1)
        known = seen[1]  # the first window may hold the beginning of a step, with nothing before it

        differences = (
            load.power - reference.power,
            load.power - previous.power,
            load.conductance - reference.conductance,
        )
        step, moved, _ = held = [pipeline.register(each, "difference") for each in differences]
        distance, change, drift = (
            pipeline.register(negated_if(each[-1], each), "magnitude") for each in held
        )
        least = pipeline.register(self.least_step + margin, "least")
        raised = pipeline.register(margin + (self.least_step >> 1), "raised", shape=len(margin))

        beyond = pipeline.register(distance > least, "beyond")
        switched = pipeline.register(drift > reference.conductance >> VOLTAGE_SHIFT, "switched")
        steep = pipeline.register(change > distance >> RAMP_SHIFT, "steep")
        large = pipeline.register(change > self.least_step >> 2, "large")
        settled = pipeline.register(raised + (distance >> SETTLED_SHIFT), "settled")

        far = pipeline.register(beyond & (switched | load.power[-1] ^ reference.power[-1]) & known, "far")
        restless = pipeline.register((change > settled) & known, "restless")
        ramp = pipeline.register((moved[-1] == step[-1]) & steep & large, "ramp")

        too_soon = (waited < LEAST_WAITED) | (restless | ramp) & (waited < MOST_WAITED)
        waits = pipeline.register(far & too_soon, "waits")
        event = pipeline.register(far & ~too_soon & ~ramp, "event")
        afresh = pipeline.register(waited.any() | ~known, "afresh")

        judging = pipeline.valid(self.i.valid, cycles=FIND_STEPS - REGISTER)
        m.d.sync += self.o.valid.eq(judging)
        with m.If(judging):
            m.d.sync += [
                seen.eq(Cat(1, seen[0])),
                previous.eq(load),
                waited.eq(Mux(waits, waited + 1, 0)),
                verdict.eq(
                    Cat(Mux(event, step, 0), Mux(event, waited, 0), ~waits & ~afresh, ~waits & afresh)
                ),
            ]
            with m.If(~waits):
                m.d.sync += reference.eq(Mux(afresh, load, previous))
            with m.If(~waits & ~event):
                m.d.sync += margin.eq(Mux(restless, raised, margin - (margin >> CALMING_SHIFT)))
            with m.Elif(event & restless):
                m.d.sync += margin.eq(change)
        return m

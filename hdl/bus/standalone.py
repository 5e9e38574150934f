"""The classifier with no processor: a Pmod AD1 in, a serial line out."""

import math
from dataclasses import dataclass

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from ...golden.errors import InputError
from ...golden.house.settings import Watch, registers_for
from ...golden.model import Model
from ...golden.packets import WORD_BYTES, Flags
from ...golden.plan.classifier.timing import classifier_schedule
from ...golden.plan.cnn.plan import Plan
from ..classifier.core import Classifier
from ..frontend.formats import packed_registers
from ..stream.ports import Counter, Stream, bits, fires, join
from ..stream.width import Split
from .adc import AdcAdapter
from .spi import AD1_PINS, PmodAd1
from .uart import BITS_A_BYTE, Transmit

# `beat` changes with each packet. The others hold until the next sample or packet.
LAMPS = data.StructLayout({"beat": 1, "no_converter": 1, "no_mains": 1, "clipped": 1})
GAP_BYTES = 4  # for at least as long as these would take, the line is idle before each packet

_BAUD_TOLERANCE = 0.02  # half of what a receiver bears; the other half is its own


@dataclass(frozen=True)
class Pace:
    """How the clock is divided for the converter and the line."""

    clock_hz: int
    sample_cycles: int
    bit_cycles: int

    @staticmethod
    def of(
        model: Model, plan: Plan, *, clock_hz: int, rate: float, baud: int, watching: bool = False
    ) -> "Pace":
        """The nearest to `rate` and `baud`. Refuses those at which a sample or a packet could be lost."""
        model.settings.registers(rate)  # refuses a rate that is out of range, before it divides
        pace = Pace(clock_hz, round(clock_hz / rate), round(clock_hz / baud) if baud > 0 else 0)
        if abs(pace.bit_cycles * baud / clock_hz - 1) > _BAUD_TOLERANCE:
            raise InputError(f"a clock of {clock_hz / 1e6:g} MHz cannot be divided down to {baud} baud")

        registers, timing = model.settings.registers(pace.rate), classifier_schedule(model, plan)
        if pace.sample_cycles < (spacing := timing.sample_spacing(registers)):
            raise InputError(
                f"the core needs {spacing} cycles a sample, and has {pace.sample_cycles}; "
                "choose a faster --profile or more --periods"
            )
        window_cycles = registers.periods * registers.shortest * pace.sample_cycles
        words = len(timing.house if watching else timing.blank)
        longest_bit = window_cycles // ((words * WORD_BYTES + GAP_BYTES) * BITS_A_BYTE)
        if pace.bit_cycles > longest_bit:
            raise InputError(
                f"{baud} baud cannot keep up with the packets; raise --periods, "
                f"or --baud to {math.ceil(clock_hz / longest_bit)} or more"
            )
        return pace

    @property
    def rate(self) -> float:
        return self.clock_hz / self.sample_cycles


class Standalone(wiring.Component):
    """Sends the packets of `Classifier` on `tx`, byte for byte.

    The core's registers are constants, from the model's settings and the rate that `pace` really gives.
    Latency to the first start bit: those of the converter, the adapter, `Split` and `Transmit`.
    """

    converter: Stream
    tx: Signal
    lamps: Stream

    def __init__(self, model: Model, plan: Plan, pace: Pace, watch: Watch | None = None) -> None:
        self._core, self._registers = Classifier(model, plan), registers_for(model.settings, pace.rate, watch)
        self._converter = PmodAd1(clock_hz=pace.clock_hz, sample_cycles=pace.sample_cycles)
        self._uart = Transmit(bit_cycles=pace.bit_cycles)
        super().__init__({"converter": Out(AD1_PINS), "tx": Out(1, init=1), "lamps": Out(LAMPS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.converter, m.submodules.uart = converter, uart = self._converter, self._uart
        m.submodules.adapter = adapter = AdcAdapter(self._core, packets=1)
        m.submodules.split = split = Split(width=8, parts=WORD_BYTES)
        wiring.connect(m, wiring.flipped(self.converter), converter.pins)
        wiring.connect(m, converter.o, adapter.i)
        join(m, split.o, uart.i)
        m.d.comb += [
            bits(adapter.registers).eq(packed_registers(self._registers)),
            bits(split.i.payload).eq(adapter.o.payload.data),
            split.i.valid.eq(adapter.o.valid),
            adapter.o.ready.eq(split.i.ready),
            self.tx.eq(uart.tx),
        ]

        in_packet, is_header = Signal(), Signal(reset_less=True)
        with m.If(fires(split.i)):
            m.d.sync += [is_header.eq(~in_packet), in_packet.eq(~adapter.o.payload.last)]
        byte = Counter(m, WORD_BYTES, fires(uart.i), name="byte")
        m.d.sync += self.lamps.no_converter.eq(converter.absent)
        with m.If(fires(uart.i) & is_header & (byte.value == 1)):  # the header's flags
            m.d.sync += [
                self.lamps.beat.eq(~self.lamps.beat),
                self.lamps.no_mains.eq((uart.i.payload & int(Flags.NO_MAINS)).any()),
                self.lamps.clipped.eq((uart.i.payload & int(Flags.CLIPPED)).any()),
            ]
        return m

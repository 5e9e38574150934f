"""The classifier with no processor: a Pmod AD1 in, a serial line out."""

import math
from dataclasses import dataclass

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.house.settings import Watch, registers_for
from ...golden.model import Model
from ...golden.packets import WORD_BYTES
from ...golden.plan.classifier.timing import classifier_schedule
from ...golden.plan.cnn.plan import Plan
from ...golden.seal import Speaker, seal_bytes
from ..classifier.core import Classifier
from ..frontend.formats import packed_registers
from ..house.tally import KeepTally
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Port, fires, join
from ..stream.values import View, bits
from .adc import AdcAdapter
from .seal import Seal
from .spi import AD1_PINS, PmodAd1
from .uart import BITS_A_BYTE, UartTransmitter

# `beat` toggles with each packet. `no_converter` follows the last sample, and the others the last packet.
LAMPS = data.StructLayout({"beat": 1, "no_converter": 1, "no_mains": 1, "clipped": 1})
GAP_BYTES = 4  # before each packet, the line is idle for at least the time of this many bytes

_BAUD_TOLERANCE = 0.02  # a receiver tolerates about 4 %, and half of that is left for its own clock


@dataclass(frozen=True)
class Pace:
    """The clock's frequency, and its dividers for the converter's sample rate and the serial line's bits."""

    clock_hz: int
    sample_cycles: int
    bit_cycles: int

    @staticmethod
    def of(
        model: Model, plan: Plan, *, clock_hz: int, rate: float, baud: int, watching: bool = False
    ) -> "Pace":
        """The dividers nearest to `rate` and `baud`. Refuses any that could lose a sample or a packet."""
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
        line_bytes = timing.packet_words(watching=watching) * WORD_BYTES + seal_bytes(watching=watching)
        # A tally is copied when its window ends, and must have left before the next one ends.
        spare_cycles = window_cycles - timing.busy * watching
        longest_bit = spare_cycles // ((line_bytes + GAP_BYTES) * BITS_A_BYTE)
        if longest_bit < 1:
            raise InputError(
                "the core leaves no time to send its packets; choose a faster --profile or more --periods"
            )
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
    """A whole meter: it reads a Pmod AD1 on `converter`, and sends the classifier's packets on the UART `tx`.

    `model` and `plan` build the `Classifier`, and `pace` divides the clock. The calibration registers are
    constants, from the model's settings and the sample rate that `pace` really gives. With `watch`, the
    design watches a whole house and also counts its energy. Each packet is followed by a seal with the id
    `board`. `lamps` drives status LEDs, laid out as `LAMPS`.

    Latency to the first start bit: the sum of those of `PmodAd1`, `AdcAdapter`, `Seal` and `UartTransmitter`.
    Throughput: one packet for each window.
    """

    converter: Port
    tx: Signal
    lamps: View

    def __init__(
        self, model: Model, plan: Plan, pace: Pace, watch: Watch | None = None, board: int = 0
    ) -> None:
        self._core, self._registers = Classifier(model, plan), registers_for(model.settings, pace.rate, watch)
        self._packet_words = classifier_schedule(model, plan).packet_words(watching=bool(watch))
        self.speaker = Speaker.of(board, model, self._registers)
        self._converter = PmodAd1(clock_hz=pace.clock_hz, sample_cycles=pace.sample_cycles)
        self._uart = UartTransmitter(bit_cycles=pace.bit_cycles)
        super().__init__({"converter": Out(AD1_PINS), "tx": Out(1, init=1), "lamps": Out(LAMPS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.converter, m.submodules.uart = converter, uart = self._converter, self._uart
        m.submodules.adapter = adapter = AdcAdapter(self._core, packets=1, words=self._packet_words)
        m.submodules.seal = seal = Seal(self.speaker)
        wiring.connect(m, wiring.flipped(self.converter), converter.pins)
        wiring.connect(m, converter.o, adapter.i)
        join(m, adapter.o, seal.i)
        join(m, seal.o, uart.i)
        admitted = self._core.admitted
        m.d.comb += [
            bits(adapter.registers).eq(packed_registers(self._registers)),
            self.tx.eq(uart.tx),
        ]
        if self.speaker.polarity:
            m.submodules.tally = tally = KeepTally()
            m.d.comb += [
                tally.i.valid.eq(admitted.valid),
                tally.i.payload.eq(admitted.payload.sample),
                seal.ended.eq(Pipeline(m).valid(admitted.valid & admitted.payload.marks.ends, cycles=1)),
                seal.tally.eq(tally.tally),
            ]

        byte = Counter(m, WORD_BYTES, fires(uart.i), name="byte")
        m.d.sync += self.lamps.no_converter.eq(converter.absent)
        with m.If(fires(uart.i) & seal.in_header & (byte.value == 1)):  # the header's flags
            m.d.sync += [
                self.lamps.beat.eq(~self.lamps.beat),
                self.lamps.no_mains.eq((uart.i.payload & int(Flags.NO_MAINS)).any()),
                self.lamps.clipped.eq((uart.i.payload & int(Flags.CLIPPED)).any()),
            ]
        return m

"""The classifier with no processor: a converter in, a serial line out."""

import math
from dataclasses import dataclass

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from ...golden.converter import AD1, AD7606, Ad7606Pace
from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.frontend.routes import CLAMPS
from ...golden.frontend.settings import Registers
from ...golden.house.settings import Watch
from ...golden.house.supply import Installation, core_registers
from ...golden.model import Model
from ...golden.packets import LANE_SHIFT, WORD_BYTES
from ...golden.plan.classifier.timing import classifier_schedule
from ...golden.plan.cnn.plan import Plan
from ...golden.seal import Speaker, seal_bytes
from ..classifier.core import Classifier
from ..frontend.formats import packed_registers
from ..stream.counter import Counter
from ..stream.ports import Port, fires, join
from ..stream.values import View, bits
from .ad7606 import AD7606_PINS, Ad7606
from .sealed import SealedCore
from .spi import AD1_PINS, PmodAd1
from .uart import BITS_A_BYTE, UartTransmitter

# `beat` toggles with each window. `no_converter` follows the last sample, and the others the last packet.
LAMPS = data.StructLayout({"beat": 1, "no_converter": 1, "no_mains": 1, "clipped": 1})
GAP_BYTES = 4  # before each window's packets, the line is idle for at least the time of this many bytes

_BAUD_TOLERANCE = 0.02  # a receiver tolerates about 4 %, and half of that is left for its own clock


def check_spacing(model: Model, plan: Plan, registers: Registers, sample_cycles: int) -> None:
    """Refuses samples that come faster than the core can take them."""
    if sample_cycles < (spacing := classifier_schedule(model, plan).sample_spacing(registers)):
        raise InputError(
            f"the core needs {spacing} cycles a sample, and has {sample_cycles}; "
            "choose a faster --profile or more --periods"
        )


@dataclass(frozen=True)
class Pace:
    """The clock's frequency, and its dividers for the converter's sample rate and the serial line's bits."""

    clock_hz: int
    sample_cycles: int
    bit_cycles: int

    @staticmethod
    def of(
        model: Model,
        plan: Plan,
        *,
        clock_hz: int,
        rate: float,
        baud: int,
        watching: bool = False,
        installation: Installation | None = None,
    ) -> "Pace":
        """The dividers nearest to `rate` and `baud`. Refuses any that could lose a sample or a packet."""
        # This refuses a rate that is out of range, before it divides.
        core_registers(model.settings, rate, None, installation)
        pace = Pace(clock_hz, round(clock_hz / rate), round(clock_hz / baud) if baud > 0 else 0)
        if abs(pace.bit_cycles * baud / clock_hz - 1) > _BAUD_TOLERANCE:
            raise InputError(f"a clock of {clock_hz / 1e6:g} MHz cannot be divided down to {baud} baud")

        registers = core_registers(model.settings, pace.rate, None, installation)
        check_spacing(model, plan, registers, pace.sample_cycles)
        timing, watching = classifier_schedule(model, plan), watching or bool(installation)
        window_cycles = registers.periods * registers.shortest * pace.sample_cycles
        frame_bytes = timing.packet_words(watching=watching) * WORD_BYTES
        frame_bytes += seal_bytes(watching=watching, polyphase=bool(installation))
        # The tallies are copied when their window ends, and must have left before the next one ends.
        spare_cycles = window_cycles - timing.busy_for(registers.lanes) * watching
        longest_bit = spare_cycles // ((registers.lanes * frame_bytes + GAP_BYTES) * BITS_A_BYTE)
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
    """A whole meter: it reads the converter `adc` on `converter`, and sends sealed packets on the UART `tx`.

    `model` and `plan` build the `Classifier`, and `pace` divides the clock. The calibration registers are
    constants, from the model's settings and the sample rate that `pace` really gives. With `watch`, the
    design watches a whole house and also counts its energy. Each seal has the id `board`. `lamps` drives
    status LEDs, laid out as `LAMPS`.

    With `installation`, which needs an AD7606, the core is the polyphase one. Without, it takes that
    converter's first voltage and first clamp.

    Latency to the first start bit: the sum of those of the converter, `SealedCore` and `UartTransmitter`.
    Throughput: one packet for each lane of each window.
    """

    converter: Port
    tx: Signal
    lamps: View

    def __init__(
        self,
        model: Model,
        plan: Plan,
        pace: Pace,
        watch: Watch | None = None,
        board: int = 0,
        *,
        adc: str = AD1,
        installation: Installation | None = None,
    ) -> None:
        if installation and adc != AD7606:
            raise InputError(f"--supply needs --adc {AD7606}: a Pmod AD1 has only two channels")
        self._pace, self._registers = pace, core_registers(model.settings, pace.rate, watch, installation)
        self.speaker = Speaker.of(
            board, model, self._registers, installation.supply if installation else None
        )
        words = classifier_schedule(model, plan).packet_words(watching=bool(self.speaker.polarity))
        core = Classifier(model, plan, polyphase=bool(installation))
        self._sealed = SealedCore(core, self.speaker, lanes=self._registers.lanes, words=words)
        self._converter = (
            Ad7606() if adc == AD7606 else PmodAd1(clock_hz=pace.clock_hz, sample_cycles=pace.sample_cycles)
        )
        self._uart = UartTransmitter(bit_cycles=pace.bit_cycles)
        pins = AD7606_PINS if adc == AD7606 else AD1_PINS
        super().__init__({"converter": Out(pins), "tx": Out(1, init=1), "lamps": Out(LAMPS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.converter, m.submodules.uart = converter, uart = self._converter, self._uart
        m.submodules.sealed = sealed = self._sealed
        wiring.connect(m, wiring.flipped(self.converter), converter.pins)
        codes = converter.o.payload
        if isinstance(converter, Ad7606):
            pace = Ad7606Pace.of(self._pace.clock_hz, self._pace.rate)
            m.d.comb += [
                converter.sample_cycles.eq(pace.sample_cycles),
                converter.sclk_cycles.eq(pace.sclk_cycles),
            ]
            codes = codes if self._registers.routing else Cat(codes[0], codes[CLAMPS])
        join(m, sealed.o, uart.i)
        m.d.comb += [
            sealed.i.valid.eq(converter.o.valid),
            bits(sealed.i.payload).eq(codes),
            sealed.absent.eq(converter.absent),
            bits(sealed.registers).eq(packed_registers(self._registers)),
            self.tx.eq(uart.tx),
        ]

        byte = Counter(m, WORD_BYTES, fires(uart.i), name="byte")
        m.d.sync += self.lamps.no_converter.eq(converter.absent)
        with m.If(fires(uart.i) & sealed.in_header & byte.first & (uart.i.payload[LANE_SHIFT:] == 0)):
            m.d.sync += self.lamps.beat.eq(~self.lamps.beat)
        with m.If(fires(uart.i) & sealed.in_header & (byte.value == 1)):  # the header's flags
            m.d.sync += [
                self.lamps.no_mains.eq((uart.i.payload & int(Flags.NO_MAINS)).any()),
                self.lamps.clipped.eq((uart.i.payload & int(Flags.CLIPPED)).any()),
            ]
        return m

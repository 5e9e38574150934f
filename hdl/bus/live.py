"""The classifier of a Zynq that samples the mains itself: an AD7606 in, AXI4-Lite registers out."""

from amaranth import Cat, Module, ResetInserter
from amaranth.lib import wiring

from ...golden import registers
from ...golden.frontend.routes import LANES
from ...golden.frontend.settings import Registers
from ...golden.house.supply import Supply
from ...golden.identity import CLASSIFIER, Identity
from ...golden.model import Model
from ...golden.packets import WORD_BYTES
from ...golden.plan.cnn.plan import Plan
from ...golden.seal import Speaker, seal_bytes
from ..classifier.core import Classifier
from ..frontend.formats import CHANNEL_CODES
from ..stream.ports import fires
from ..stream.values import bits
from .ad7606 import AD7606_PINS, Ad7606
from .axis import FlatTop, wires_of
from .backlog import Backlog
from .lite import AXI_LITE
from .sealed import SealedCore
from .shell import Shell

LIVE_TOP = "nilm_live"
PIN_PREFIX = "adc"
BACKLOG_WORDS = 16_384  # 16 block RAMs of 36 Kib


class LiveTop(FlatTop):
    """The exported top module of a live build: the polyphase core between its converter and a `Backlog`.

    `model` and `plan` build the core. `calibration` and `supply` give the registers their values after a
    reset, and the driver may replace them with those of any supply. The backlog holds `depth` words.

    - `aclk`, `aresetn` and `s_axil_*` are as on `AxiTop`. The registers also include `registers.LIVE`,
      through which the sealed packets are read. Nothing here writes to the processor's memory.
    - `adc_*` are the converter's pins. It is held in reset until the register `sampling` is set.

    A reset of the core, or the loading of a model, also clears the tallies and the backlog.

    Latency: the sum of those of `Ad7606`, `SealedCore` and `Backlog`. Throughput: the core's.
    """

    def __init__(
        self, model: Model, plan: Plan, calibration: Registers, supply: Supply, *, depth: int = BACKLOG_WORDS
    ) -> None:
        self._core = core = Classifier(model, plan, polyphase=True)
        speaker = Speaker.of(0, model, calibration, supply)
        self._converter, self._depth = Ad7606(), depth
        self._sealed = SealedCore(core, speaker, lanes=LANES, words=core.packet_words)
        frame_words = core.packet_words + seal_bytes(watching=True, polyphase=True) // WORD_BYTES
        self._backlog = Backlog(depth=depth, window_words=LANES * frame_words)
        shell = Shell(
            Identity.of(CLASSIFIER, model),
            width=CHANNEL_CODES.size,
            calibration=calibration,
            further={each: speaker.register_writes().get(each.address, 0) for each in registers.LIVE},
        )
        pins = wires_of(PIN_PREFIX, AD7606_PINS, self._converter.pins)
        super().__init__(shell, wires_of("s_axil", AXI_LITE, shell.bus) | pins)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._surround(m)
        shell, ports, converter = self._shell, self._shell.ports, self._converter
        m.submodules.converter = ResetInserter(~bits(ports.sampling))(converter)
        m.submodules.sealed, m.submodules.backlog = sealed, backlog = self._sealed, self._backlog
        wiring.connect(m, shell.load, sealed.load)
        m.d.comb += [
            converter.sample_cycles.eq(ports.sample_cycles),
            converter.sclk_cycles.eq(ports.sclk_cycles),
            bits(ports.no_converter).eq(converter.absent),
            # The shell's gate keeps samples from the core while a model is loaded.
            shell.i.valid.eq(converter.o.valid),
            shell.i.payload.data.eq(converter.o.payload),
            shell.o.ready.eq(1),
            sealed.i.valid.eq(shell.o.valid),
            bits(sealed.i.payload).eq(shell.o.payload.data),
            sealed.absent.eq(converter.absent),
            sealed.registers.eq(shell.calibration),
            sealed.identity.eq(Cat(getattr(ports, each.name) for each in registers.SPEAKER)),
            shell.busy.eq(self._core.busy),
            bits(ports.overruns).eq(sealed.overruns),
        ]
        m.d.comb += [  # the shell only counts the packets
            shell.packets_i.valid.eq(fires(sealed.packets)),
            shell.packets_i.payload.eq(sealed.packets.payload),
            shell.packets_o.ready.eq(1),
        ]
        m.d.comb += [
            sealed.o.ready.eq(1),
            backlog.i.valid.eq(sealed.o.valid),
            backlog.i.payload.eq(sealed.o.payload),
            backlog.in_header.eq(sealed.in_header),
            backlog.o.ready.eq(ports.next_word.taken),
            ports.next_word.word.eq(backlog.o.payload),
            bits(ports.buffer_words).eq(self._depth),
            bits(ports.waiting).eq(backlog.waiting),
            bits(ports.dropped).eq(backlog.dropped),
        ]
        return m

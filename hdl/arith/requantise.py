"""Requantisation: from a layer's wide accumulators back to narrow activations."""

from itertools import pairwise

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In

from ...golden.arith.requantise import CENTRED_BIAS_BITS, MULTIPLIER, SCALING_BYTES, SHIFTS
from ...golden.integers import Format
from ...golden.plan import latency
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import View, array, bits, select, shape_of
from .adder import add_to
from .multiply import multiply
from .parameter_ram import LOAD, LoadPort, ParameterRam
from .saturate import limited, overflows

SCALING = data.StructLayout(
    {"multiplier": shape_of(MULTIPLIER), "shift": range(len(SHIFTS)), "bias": CENTRED_BIAS_BITS}
)


class Requantise(Pipe):
    """saturate((sum + bias) × multiplier >> shift), with a bias, multiplier and shift for each channel.

    A beat has `lanes` channels of `vectors` pixels, and successive beats go through the channels in order and
    then start again. The sums have the format `source`. Each sum + bias must fit the format `biased`, and
    `result` is the format to which they saturate.

    `scaling` holds the channels' parameters, as `golden.arith.requantise.scaling_records` packs them, and the
    port `load` replaces them. With `serial`, a bit-serial multiplier takes the place of the DSPs, and each
    beat must stay valid for 16 cycles, one for each bit of the multiplier.

    Latency: `latency.requantise` from a beat's first cycle. Throughput: one beat a cycle, or one in 16 if
    serial.
    """

    load: LoadPort

    def __init__(
        self,
        scaling: bytes,
        *,
        source: Format,
        biased: Format,
        result: Format,
        lanes: int,
        vectors: int,
        serial: bool = False,
    ) -> None:
        self._biased, self._result, self._serial = biased, result, serial
        groups = len(scaling) // SCALING_BYTES // lanes
        self._store = ParameterRam(
            scaling, banks=lanes, word_bytes=SCALING_BYTES, latency=latency.parameter_read(groups)
        )
        self.latency = latency.requantise(groups, serial=serial)
        super().__init__(
            array(shape_of(source), lanes, vectors), array(shape_of(result), lanes, vectors), load=In(LOAD)
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.store = store = self._store
        wiring.connect(m, wiring.flipped(self.load), store.load)
        pipeline, width = Pipeline(m), self._biased.bits
        bit = Counter(m, MULTIPLIER.bits if self._serial else 1, self.i.valid, name="bit")
        # The multiplier's bit is chosen as the bias is added, so a serial product needs both a cycle later.
        index = pipeline.flip_flops(bit.value, "index", store.latency)
        first = pipeline.flip_flops(bit.first, "first", store.latency + latency.BIAS + 1)
        to_product = latency.BIAS + (latency.SHIFT_AND_ADD if self._serial else latency.MULTIPLY)
        results = []
        for word, sums in zip(store.words, self.i.payload, strict=True):
            scaling = View(SCALING, word)
            factor = select(list(scaling.multiplier), index) if self._serial else scaling.multiplier
            factor = pipeline.register(factor, "multiplier")
            shift = pipeline.flip_flops(scaling.shift, "shift", to_product)
            for value in sums:
                # Cutting the bias to this width may wrap it. That is harmless, because the total fits.
                total = (
                    pipeline.register(value, "sum", cycles=store.latency) + scaling.bias[:width].as_signed()
                )
                biased = pipeline.register(total, "biased", shape=signed(width))
                if self._serial:
                    product = _shift_and_add(m, pipeline, biased, factor, first)
                else:
                    product = multiply(pipeline, biased, factor)
                results.append(shift_and_saturate(pipeline, product, shift, self._result))
        last_cycle = MULTIPLIER.bits - 1 if self._serial else 0
        m.d.comb += [
            store.address.eq(Counter(m, store.depth, bit.wraps, name="group").value),
            self.o.valid.eq(pipeline.valid(bit.wraps, cycles=self.latency - last_cycle)),
            bits(self.o.payload).eq(Cat(results)),
        ]
        return m


def shift_and_saturate(pipeline: Pipeline, product: Value, shift: Value, result: Format) -> Value:
    """`product` >> SHIFTS[`shift`], saturated to `result`, after `latency.SHIFT_AND_SATURATE` cycles."""
    width = result.bits - 1
    sign = product[-1]
    extended = Cat(product, sign.replicate(max(SHIFTS) + width))
    kept = select([extended[at : at + width] for at in SHIFTS], shift)
    # The high bits are cut into one run for each shift. A shift drops its own run and those above.
    runs = [product[low + width :][: max(high - low, 0)] for low, high in pairwise([*SHIFTS, len(product)])]
    overflowed = Cat((shift <= n) & overflows(run, sign=sign) for n, run in enumerate(runs) if len(run))
    kept, overflowed, sign = (pipeline.register(value, "shifted") for value in (kept, overflowed, sign))
    return pipeline.register(limited(kept, sign=sign, overflow=overflowed.any()), "saturated")


def _shift_and_add(m: Module, pipeline: Pipeline, value: Value, bit: Value, first: Value) -> Value:
    """`value` × a multiplier that comes on `bit`, lowest bit first. `first` follows that bit by a cycle."""
    addend = pipeline.register(Mux(bit, value, 0), "addend")
    product = Signal(signed(len(value) + MULTIPLIER.bits), reset_less=True)
    high = Mux(first, 0, product[MULTIPLIER.bits :].as_signed())
    m.d.sync += product.eq(Cat(product[1 : MULTIPLIER.bits], add_to(addend, high, width=len(value) + 1)))
    return product

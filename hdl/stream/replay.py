"""Pipes that store a block of values, and then read it out in another order and at their own rate."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In

from ...golden.plan.classifier.latency import FETCH_VALUE, PLAYBACK, SCRIPT
from ...golden.plan.latency import RAM
from .counter import Counter
from .memory import Ram, ReadPort
from .pipeline import Pipeline
from .ports import AlwaysReadyStream, Pipe
from .values import View, array, bits


class Playback(NamedTuple):
    """`beat` counts the beats, `begins` is high in the first cycle of each, and `running` throughout."""

    beat: Counter
    begins: Value
    running: Value


def play(m: Module, start: Value, *, beats: int, pace: int = 1) -> Playback:
    """Counts `beats` beats of `pace` cycles each, from the cycle after `start`."""
    running = Signal(name="playing")
    cycle = Counter(m, pace, running, name="cycle")
    beat = Counter(m, beats, cycle.wraps, name="beat")
    m.d.sync += running.eq(start | running & ~beat.wraps)
    return Playback(beat, running & cycle.first, running)


def record(m: Module, source: AlwaysReadyStream, *, count: int, name: str) -> tuple[ReadPort, Counter]:
    """Writes `source` to a block RAM, wrapping after `count` beats. Returns the read port and the count."""
    m.submodules[name] = block = Ram(width=len(bits(source.payload)), depth=count, block=True)
    place = Counter(m, count, source.valid, name="recorded")
    m.d.comb += [
        block.write.en.eq(source.valid),
        block.write.addr.eq(place.value),
        block.write.data.eq(source.payload),
    ]
    return block.read, place


def look_up(m: Module, layout: data.StructLayout, rows: Sequence[Any], index: Value, *, name: str) -> Any:
    """A ROM: `rows[index]` as `layout`, `RAM` cycles later. It is in block RAM, because LUTs are scarcer."""
    words = [layout.const(row).as_bits() for row in rows]
    m.submodules[name] = table = Ram(width=layout.size, depth=len(words), init=words, block=True)
    m.d.comb += table.read.addr.eq(index)
    return layout(table.read.data)


class Repeat(Pipe):
    """Stores a block of `count` values of `shape`, then sends `beats` beats that cycle through them in order.

    `count` must be a power of two. The next block may come once all the beats have left. Until then, a
    `readable` block can be read again: `o.payload`, though not valid, shows the value that was at `address`
    `RAM` cycles earlier.

    Latency: `latency`, at least `PLAYBACK`, from the last value in. Throughput: one beat in `pace` cycles.
    """

    address: Signal

    def __init__(
        self,
        shape: Any,
        *,
        count: int,
        beats: int,
        pace: int = 1,
        latency: int = PLAYBACK,
        readable: bool = False,
    ) -> None:
        if count & count - 1:
            raise ValueError(f"the count must be a power of two, not {count}")
        self._count, self._beats, self._pace, self.latency = count, beats, pace, latency
        self._readable = readable
        super().__init__(shape, shape, address=In(range(count) if readable else 0))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        read, recorded = record(m, self.i, count=self._count, name="block")
        start = pipeline.valid(recorded.wraps, cycles=self.latency - PLAYBACK)
        playback = play(m, start, beats=self._beats, pace=self._pace)
        place = playback.beat.value
        m.d.comb += [
            read.addr.eq(Mux(playback.running, place, self.address) if self._readable else place),
            bits(self.o.payload).eq(read.data),
            self.o.valid.eq(pipeline.valid(playback.begins, cycles=RAM)),
        ]
        return m


class OperandSequencer(Pipe):
    """Feeds a shared arithmetic unit from a fixed microprogram: one operand and its control bits a line.

    It stores one input value of `shape` for each name in `streamed`, and then sends one beat for each of
    `lines`. A line is the name of an operand and its control bits, which leave in the field `tag`, laid out
    as that parameter. The operand is a stored value, or one of those named in `held`. Those are read from the
    array on the port `held`, which must not change until the last beat has left.

    Beats are `pace` cycles apart. A tag appears `FETCH_VALUE` cycles before its beat and lasts for `pace`
    cycles, which saves a delay line for it.

    Latency: `SCRIPT` from the last value in. The next values may come once the last beat has left.
    """

    held: View
    latency = SCRIPT

    def __init__(
        self,
        shape: Any,
        *,
        streamed: Sequence[str],
        held: Sequence[str],
        tag: data.StructLayout,
        lines: Sequence[tuple[str, Mapping[str, Any]]],
        pace: int,
    ) -> None:
        if pace <= FETCH_VALUE:
            raise ValueError(f"at a pace of {pace}, a tag would be gone before its value comes")
        self._count, self._pace = len(streamed), pace
        self._line = data.StructLayout({"index": range(max(len(streamed), len(held))), "held": 1, "tag": tag})
        self._lines = [
            {"index": (held if name in held else streamed).index(name), "held": name in held, "tag": rest}
            for name, rest in lines
        ]
        super().__init__(
            shape, data.StructLayout({"value": shape, "tag": tag}), held=In(array(shape, len(held)))
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        read, recorded = record(m, self.i, count=self._count, name="block")
        playback = play(m, recorded.wraps, beats=len(self._lines), pace=self._pace)
        line = look_up(m, self._line, self._lines, playback.beat.value, name="lines")
        value = Mux(line.held, pipeline.select(list(self.held), line.index, "held", cycles=RAM), read.data)
        m.d.comb += [
            read.addr.eq(line.index),
            self.o.payload.value.eq(pipeline.register(value, "value")),
            self.o.payload.tag.eq(line.tag),
            self.o.valid.eq(pipeline.valid(playback.begins, cycles=RAM + FETCH_VALUE)),
        ]
        return m

"""What the drivers of all the cores share: identity, loading, frames and packets, and recovery."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, Generic, TypeVar

from ...golden import registers
from ...golden.errors import InputError
from ...golden.identity import CORES, Identity, loaded_bytes
from ...golden.packets import WORD_BYTES
from ...golden.registers import Register
from .transport import BoardError, RegisterTransport, Transport, wait_until

Loaded = TypeVar("Loaded")
Packet = TypeVar("Packet")

_WRAP = 2**registers.WORD.bits
_CLOCK_TRIES = 5


class CoreRegisters(Generic[Loaded]):
    """What can be done through a core's registers alone. Making one leaves the core as it is.

    A call that sees no progress for `timeout` seconds raises `BoardError`.
    """

    kind: ClassVar[str]  # of the models that this driver is for

    def __init__(self, transport: RegisterTransport, *, timeout: float = 1.0) -> None:
        self._transport, self._timeout = transport, timeout
        self._model: Loaded | None = None
        self.identity = self._identify()

    def status(self) -> dict[str, int]:
        return registers.STATUS.unpack(self._read(registers.STATUS))

    def counters(self) -> dict[str, int]:
        """They wrap at 2³², and `reset` leaves them alone."""
        return {counter.name: self._read(counter) for counter in registers.COUNTERS}

    def measure_clock(self, seconds: float = 0.1) -> float:
        """The core's clock in hertz, from its cycle counter."""
        if not 0 < seconds <= 10:
            raise InputError("measure for more than 0 and at most 10 seconds, before the counter wraps")
        start, first = self._timed_cycles()
        while self._transport.now() < start + seconds:
            self._read(registers.CYCLES)
        end, last = self._timed_cycles()
        return (last - first) % _WRAP / (end - start)

    def reset(self) -> None:
        """Drops all that is under way. The model and the calibration stay."""
        # The core is silent while the transport resets, or a stale word would lead the next packet.
        self._transport.write(registers.CONTROL.address, registers.CONTROL.pack(reset=1))
        self.status()  # a write may be posted, but a read follows it to the core
        self._reset_streams()
        self._transport.write(registers.CONTROL.address, registers.CONTROL.pack(reset=0))

    def _reset_streams(self) -> None:
        """Drops what the transport holds, if the core has streams."""

    def _check_shape(self, model: Loaded) -> None:
        identity = Identity.of(self.identity.core, model, streamed=self.identity.image_bytes > 0)
        if identity != self.identity:
            raise InputError(
                f"the model has shape id {identity.shape:08x} and the core {self.identity.shape:08x}; "
                "build a bitstream for this model"
            )

    def _load(self, model: Loaded, when_idle: Callable[[], None] = lambda: None) -> None:
        self._check_shape(model)
        identity = self.identity
        content = loaded_bytes(identity.core, model, streamed=identity.image_bytes > 0)
        with self._recovering():
            self._transport.write(registers.LOAD_START.address, identity.shape)
            self._wait_for("loading", "the core to finish its results and take a model")
            self._model = None
            when_idle()
            for (word,) in struct.iter_unpack("<I", content + bytes(-len(content) % WORD_BYTES)):
                self._transport.write(registers.LOAD_DATA.address, word)
            self._wait_for("whole", "the core to hold the whole model")
        self._model = model

    def _identify(self) -> Identity:
        if (magic := self._read(registers.IDENTITY)) != registers.MAGIC:
            raise BoardError(f"no nilm-fpga core answers: its identity reads {magic:#010x}")
        version = registers.VERSION.unpack(self._read(registers.VERSION))
        core = {spec.number: name for name, spec in CORES.items()}.get(version["core"])
        if not core or version["interface"] != registers.INTERFACE_VERSION:
            raise BoardError("the core is from another release of nilm-fpga; use the driver built with it")
        if CORES[core].kind != self.kind:
            raise InputError(f"this is a {core} core, which {type(self).__name__} does not drive")
        return Identity(
            core, *map(self._read, (registers.SHAPE_ID, registers.MODEL_BYTES, registers.WEIGHTS_BYTES))
        )

    def _read(self, register: Register) -> int:
        return self._transport.read(register.address)

    def _loaded(self) -> Loaded:
        if self._model is None:
            raise InputError("load a model first")
        return self._model

    def _wait_for(self, flag: str, what: str) -> None:
        def is_set() -> int:
            if (status := self.status())["refused"]:
                raise BoardError("the core refused the model's shape id")
            return status[flag]

        wait_until(is_set, self._transport.now, self._timeout, what)

    def _timed_cycles(self) -> tuple[float, int]:
        """The quickest of a few reads, as the operating system may interrupt any one."""
        tries = []
        for _ in range(_CLOCK_TRIES):
            before, cycles, after = self._transport.now(), self._read(registers.CYCLES), self._transport.now()
            tries.append((after - before, (before + after) / 2, cycles))
        return min(tries)[1:]

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except BaseException:  # an interrupt from the keyboard, too
            self.reset()
            raise


class Device(CoreRegisters[Loaded]):
    """A core with streams. Resets it; `load` a model next, as the core itself knows no names.

    Whatever cuts a call short, the core and the transport are reset, so the next call works. It is for one
    thread at a time.
    """

    def __init__(self, transport: Transport, *, timeout: float = 1.0) -> None:
        super().__init__(transport, timeout=timeout)
        self._streams = transport
        self._beat_bytes = registers.VERSION.unpack(self._read(registers.VERSION))["beat_bytes"]
        self.reset()

    def _reset_streams(self) -> None:
        self._streams.reset()

    def _exchange(self, frame: bytes, decode: Callable[[bytes], Iterator[Packet]]) -> list[Packet]:
        if not frame or len(frame) % self._beat_bytes:
            raise InputError(f"a frame is one or more beats of {self._beat_bytes}, not {len(frame)} bytes")
        if not self.status()["whole"]:
            raise BoardError("a load was cut short, so the core holds no whole model; load one")
        frames, earlier = self._read(registers.FRAMES), self._read(registers.RESULTS)
        packets: list[bytes] = []

        def finished() -> bool:
            # In this order: once the frame is in and the core is idle, the count of results is final.
            return (
                self._read(registers.FRAMES) != frames
                and not self.status()["busy"]
                and (self._read(registers.RESULTS) - earlier) % _WRAP == len(packets)
            )

        def received() -> bool:
            packet = self._streams.receive()
            packets.extend([packet] if packet else [])
            return bool(packet)

        with self._recovering():
            self._streams.send(frame)
            while not finished():
                wait_until(lambda: received() or finished(), self._transport.now, self._timeout, "a result")
            return [result for packet in packets for result in decode(packet)]

"""A Zynq board under PYNQ."""

import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from ...golden.errors import InputError, ToolError
from ...golden.identity import CLASSIFIER
from ...golden.packets import WORD_BYTES
from .addresses import SPAN, addresses
from .clock import timed_mhz
from .core import Core
from .device import CoreRegisters, Device
from .disaggregator import DisaggregatorCore
from .dma import Dma, contiguous, fill
from .drivers import driver_for
from .live import LiveCore
from .loaded import is_loaded, note_loaded
from .transport import BoardError

_CLOCK_TOLERANCE = 1.01  # of its measurement


class PynqRegisters:
    def __init__(self, pynq: Any, core: str) -> None:
        self._registers = pynq.MMIO(addresses(core).registers, SPAN)

    def read(self, address: int) -> int:
        return int(self._registers.read(address))

    def write(self, address: int, word: int) -> None:
        self._registers.write(address, int(word))  # PYNQ refuses NumPy's integers

    def read_repeatedly(self, address: int, count: int) -> bytes:
        # NumPy reads once for each index, in C. A call of `read` for each word would burden the processor.
        return self._registers.array[np.full(count, address // WORD_BYTES, np.intp)].astype("<u4").tobytes()

    def now(self) -> float:
        return time.perf_counter()


class PynqTransport(PynqRegisters):
    def __init__(self, pynq: Any, core: str) -> None:
        super().__init__(pynq, core)
        self.dma = Dma(pynq.MMIO(addresses(core).dma, SPAN), pynq.allocate, driver_for(core).packet_bytes)
        self._allocate = pynq.allocate
        self._image: Any = None

    def send(self, frame: bytes) -> None:
        self.dma.send(frame)

    def receive(self) -> bytes | None:
        return self.dma.receive()

    def reset(self) -> None:
        self.dma.reset()

    def place(self, image: bytes) -> int:
        if self._image is None:  # all the models of one core have images of one size
            self._image = contiguous(self._allocate, len(image))
        fill(self._image, image)
        return int(self._image.device_address)


class Board:
    """Programs the FPGA. Use it in a `with` block, so that no DMA outlives its buffers.

    `timed_mhz` is the clock for which the bitstream was timed. The fabric is never left running faster.

    With `reuse`, a bitstream that an earlier `Board` with `reuse` loaded is not downloaded again, so a live
    core runs on. `downloaded` says which it was. Until it is closed, no other `Board` opens that bitstream.
    """

    def __init__(self, bitstream: Path | str, *, reuse: bool = False) -> None:
        bitstream = Path(bitstream).resolve()
        for path in (bitstream, bitstream.with_suffix(".hwh")):
            if not path.is_file():
                raise InputError(f"{path} is missing; `nilm-fpga build` writes it once Vivado has run")
        self.timed_mhz = timed_mhz(bitstream.with_suffix(".hwh"))
        try:
            self._pynq: Any = import_module("pynq")
        except ImportError:
            raise ToolError(
                "PYNQ is missing; run this on the board, as root, in PYNQ's environment"
            ) from None
        if not hasattr(getattr(self._pynq, "pl_server", None), "global_state"):
            version = getattr(self._pynq, "__version__", "2")
            raise ToolError(f"PYNQ {version} is too old; put PYNQ 3.0 or later on the board's card")
        with ExitStack() as held:
            _lock(held, bitstream.with_suffix(".hwh"))
            self.downloaded = not (reuse and is_loaded(self._pynq, bitstream))
            self._overlay = self._open_overlay(bitstream)
            if reuse and self.downloaded:
                note_loaded(self._pynq, bitstream)
            self._lock = held.pop_all() if reuse else ExitStack()
        self._transports: list[PynqTransport] = []
        self._cores: dict[str, Device[Any]] = {}

    @overload
    def core(self, name: Literal["classifier", "cnn"]) -> Core: ...
    @overload
    def core(self, name: Literal["disaggregator"]) -> DisaggregatorCore: ...
    @overload
    def core(self, name: str) -> Device[Any]: ...
    def core(self, name: str) -> Device[Any]:
        if name not in self._cores:
            if self._is_live() and name == CLASSIFIER:
                raise InputError(
                    "this bitstream's classifier is live, and takes samples only from its converter"
                )
            if not self._answers(addresses(name).dma):
                raise InputError(f"this bitstream has no {name} core; build it with `--core {name}`")
            self._transports.append(PynqTransport(self._pynq, name))
            core = driver_for(name).device(self._transports[-1])
            self._limit_clock(core)
            self._cores[name] = core
        return self._cores[name]

    def live(self) -> LiveCore:
        """The classifier of a live build, which is left running as it is."""
        if not self._is_live():
            raise InputError("this bitstream has no converter; build it with `--live`")
        core = LiveCore(PynqRegisters(self._pynq, CLASSIFIER), self.timed_mhz * 1e6)
        # The timed clock is exact, and is the same at each start. A measurement is used only if it must be.
        if (hertz := self._limit_clock(core)) * _CLOCK_TOLERANCE < core.clock_hz:
            core.clock_hz = float(f"{hertz:.3g}")
        return core

    def close(self) -> None:
        """A live core goes on sampling."""
        self._cores.clear()
        with self._lock:
            while self._transports:
                self._transports.pop().dma.stop()

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_overlay(self, bitstream: Path) -> Any:
        try:
            if self.downloaded:
                # PYNQ 3.0 would otherwise describe a new bitstream by the last one that had its path.
                self._pynq.pl_server.global_state.clear_global_state()
            return self._pynq.Overlay(str(bitstream), download=self.downloaded)
        except (RuntimeError, ValueError, SyntaxError) as error:  # the last is for XML
            raise BoardError(
                f"PYNQ cannot load {bitstream} ({error}); run this as root in PYNQ's environment, "
                "with a whole copy of the folder"
            ) from error

    def _answers(self, address: int) -> bool:
        """An access to an address where nothing answers can hang the processor."""
        return any(entry.get("phys_addr") == address for entry in self._overlay.ip_dict.values())

    def _is_live(self) -> bool:
        place = addresses(CLASSIFIER)
        return self._answers(place.registers) and not self._answers(place.dma)

    def _limit_clock(self, core: CoreRegisters[Any]) -> float:
        """Gives the clock in hertz. PYNQ sets its dividers, but their PLL runs as the boot image left it."""
        timed_hertz = self.timed_mhz * 1e6
        if (hertz := core.measure_clock()) <= timed_hertz * _CLOCK_TOLERANCE:
            return hertz
        # PYNQ's megahertz assume a 50 MHz crystal, so only their ratios can be trusted.
        self._pynq.Clocks.fclk0_mhz *= timed_hertz / hertz
        if (hertz := core.measure_clock()) > timed_hertz * _CLOCK_TOLERANCE:
            raise BoardError(
                f"the fabric runs at {hertz / 1e6:.1f} MHz and the design is timed for {self.timed_mhz:g}; "
                "lower `pynq.Clocks.fclk0_mhz` and ask for the core again"
            )
        core.reset()
        return hertz


def _lock(held: ExitStack, path: Path) -> None:
    """Two readers would each get some of a live core's words. The lock ends with its process."""
    import fcntl  # Windows lacks it, and `build` imports this module

    try:
        fcntl.flock(held.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BoardError(
            "another program is using this bitstream; if it is the service, stop that first"
        ) from None

"""A Zynq board under PYNQ."""

import time
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, overload

from ...golden.errors import InputError, ToolError
from .addresses import SPAN, addresses
from .clock import timed_mhz
from .core import Core
from .device import Device
from .disaggregator import DisaggregatorCore
from .dma import Dma, contiguous, fill
from .drivers import driver_for
from .transport import BoardError

_CLOCK_TOLERANCE = 1.01  # of its measurement


class PynqTransport:
    def __init__(self, pynq: Any, core: str) -> None:
        place = addresses(core)
        self._registers = pynq.MMIO(place.registers, SPAN)
        self.dma = Dma(pynq.MMIO(place.dma, SPAN), pynq.allocate, driver_for(core).packet_bytes)
        self._allocate = pynq.allocate
        self._image: Any = None

    def read(self, address: int) -> int:
        return int(self._registers.read(address))

    def write(self, address: int, word: int) -> None:
        self._registers.write(address, int(word))  # PYNQ refuses NumPy's integers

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

    def now(self) -> float:
        return time.perf_counter()


class Board:
    """Programs the FPGA. Use it in a `with` block, so that no DMA outlives its buffers.

    `timed_mhz` is the clock for which the bitstream was timed. The fabric is never left running faster.
    """

    def __init__(self, bitstream: Path | str) -> None:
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
        try:
            # PYNQ 3.0 would otherwise describe a new bitstream by the last one that had its path.
            self._pynq.pl_server.global_state.clear_global_state()
            self._overlay = self._pynq.Overlay(str(bitstream))
        except (RuntimeError, ValueError, SyntaxError) as error:  # the last is for XML
            raise BoardError(
                f"PYNQ cannot load {bitstream} ({error}); run this as root in PYNQ's environment, "
                "with a whole copy of the folder"
            ) from error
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
            # An access to an address where nothing answers can hang the processor.
            present = {entry.get("phys_addr") for entry in self._overlay.ip_dict.values()}
            if addresses(name).dma not in present:
                raise InputError(f"this bitstream has no {name} core; build it with `--core {name}`")
            self._transports.append(PynqTransport(self._pynq, name))
            core = driver_for(name).device(self._transports[-1])
            self._limit_clock(core)
            self._cores[name] = core
        return self._cores[name]

    def close(self) -> None:
        self._cores.clear()
        while self._transports:
            self._transports.pop().dma.stop()

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _limit_clock(self, core: Device[Any]) -> None:
        """PYNQ sets the clock's dividers, but their PLL runs as the boot image left it."""
        timed_hertz = self.timed_mhz * 1e6
        if (hertz := core.measure_clock()) <= timed_hertz * _CLOCK_TOLERANCE:
            return
        # PYNQ's megahertz assume a 50 MHz crystal, so only their ratios can be trusted.
        self._pynq.Clocks.fclk0_mhz *= timed_hertz / hertz
        if (hertz := core.measure_clock()) > timed_hertz * _CLOCK_TOLERANCE:
            raise BoardError(
                f"the fabric runs at {hertz / 1e6:.1f} MHz and the design is timed for {self.timed_mhz:g}; "
                "lower `pynq.Clocks.fclk0_mhz` and ask for the core again"
            )
        core.reset()

"""A live build's Verilog between a model of its converter and the driver, in simulated time."""

import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import cast

import numpy as np
from amaranth import ClockSignal, Instance, Module, Signal
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..golden import registers
from ..golden.errors import ToolError
from ..golden.integers import Integers
from ..golden.packets import WORD_BYTES
from ..hdl.bus.ad7606 import AD7606_PINS
from ..hdl.bus.lite import AXI_LITE
from ..hdl.bus.live import LIVE_TOP, PIN_PREFIX
from ..hdl.stream.ports import Port
from ..hdl.stream.values import bits
from ..hdl.yosys import quick_to_read
from .ad7606 import Ad7606Chip, Ad7606Violation
from .cxxrtl import compiled

_DRIVER = Path(__file__).with_name("live_driver.cc")
_READ, _WRITE, _IDLE = range(3)
_COMMAND, _STATE = struct.Struct("=3I"), struct.Struct("=QII")
_WIRE_NS = 90  # there and back
_LOOK_S = 0.05  # that pass whenever the driver finds the buffer empty


class LiveSimulation:
    """The driver's transport to `verilog`, the exported top of a live build. Use it in a `with` block.

    The converter is given `codes`, the voltages and the currents each shaped (sample, CLAMPS), at `rate` from
    its first conversion on. `faults` has an `Ad7606Fault` for each sample. After the last, sampling is
    stopped, and `ended` is set once every packet has been read: pass that to `LiveCore.frames`.

    Every cycle is simulated, so a slow `clock_hz` is quick; `rate` should divide it. Time passes only within
    calls, so a reader that pauses loses nothing unless it calls `idle`.
    """

    def __init__(
        self,
        verilog: str,
        codes: tuple[Integers, Integers],
        *,
        rate: float,
        clock_hz: int,
        faults: Integers | None = None,
    ) -> None:
        bench = rtlil.convert(_LiveBench(clock_hz), name="bench", emit_src=False)
        program = compiled({"bench.il": bench, "live.v": quick_to_read(verilog)}, _DRIVER)
        self.clock_hz, self.ended, self.violations = clock_hz, Event(), Ad7606Violation(0)
        self._cycle, self._sampled = 0, False
        with ExitStack() as held:
            folder = Path(held.enter_context(TemporaryDirectory()))
            words = np.c_[codes].astype("<i2", order="C").view("<u4")
            samples = np.c_[words, np.zeros(len(words), int) if faults is None else faults]
            samples.astype(np.uint32).tofile(folder / "samples")
            command = [program, str(clock_hz / rate), str(registers.SAMPLING.address)]
            pipes = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._process = held.enter_context(pipes)
            self._held = held.pop_all()

    def read(self, address: int) -> int:
        word = self._word(address)
        if address == registers.WAITING.address and not word:
            # A packet may be between the core and the buffer, but not for a whole look.
            is_over = (
                self._sampled and not registers.STATUS.unpack(self._word(registers.STATUS.address))["busy"]
            )
            self.idle(_LOOK_S)
            if not (word := self._word(address)) and is_over:
                self.ended.set()
        return word

    def write(self, address: int, word: int) -> None:
        self._ask(_WRITE, address, word)

    def read_repeatedly(self, address: int, count: int) -> bytes:
        return self._ask(_READ, address, count)

    def now(self) -> float:
        return self._cycle / self.clock_hz

    def idle(self, seconds: float) -> None:
        """Lets the core run while the processor does nothing."""
        self._ask(_IDLE, 0, round(seconds * self.clock_hz))

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> "LiveSimulation":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _word(self, address: int) -> int:
        return int.from_bytes(self.read_repeatedly(address, 1), "little")

    def _ask(self, command: int, address: int, value: int) -> bytes:
        commands, answers = self._process.stdin, self._process.stdout
        assert commands and answers
        commands.write(_COMMAND.pack(command, address, value))
        commands.flush()
        length = WORD_BYTES * value * (command == _READ)
        if len(answer := answers.read(length + _STATE.size)) < length + _STATE.size:
            raise ToolError(f"the simulation failed with status {self._process.wait()}")
        self._cycle, self._sampled, violations = _STATE.unpack_from(answer, length)
        self.violations = Ad7606Violation(violations)
        return answer[:length]


class _LiveBench(wiring.Component):
    """The exported module, wired to its converter and to a bus master that makes one access at a time."""

    def __init__(self, clock_hz: int) -> None:
        self._chip = chip = Ad7606Chip(clock_hz=clock_hz, wire_ns=_WIRE_NS)
        self._bus = bus = cast(Port, AXI_LITE.create())
        self._aresetn, self._reading, self._writing = Signal(), Signal(), Signal()
        self._inputs = {
            **{"aresetn": self._aresetn, "reading": self._reading, "writing": self._writing},
            **{
                "address": bus.araddr,
                "wdata": bus.wdata,
                "codes": bits(chip.i.payload),
                "faults": chip.faults,
            },
        }
        self._outputs = {
            **{"taken": bus.arready | bus.wready, "answered": bus.rvalid | bus.bvalid, "rdata": bus.rdata},
            **{"converting": chip.pins.convst, "violations": chip.violations},
        }
        flows = ((In, self._inputs), (Out, self._outputs))
        super().__init__({name: flow(len(each)) for flow, ports in flows for name, each in ports.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.chip, bus = self._chip, self._bus
        ports = {"i_aclk": ClockSignal(), "i_aresetn": self._aresetn}
        for prefix, signature, port in (
            ("s_axil", AXI_LITE, bus),
            (PIN_PREFIX, AD7606_PINS, self._chip.pins),
        ):
            for name, member in signature.members.items():
                ports[f"{'i' if member.flow is In else 'o'}_{prefix}_{name}"] = getattr(port, name)
        m.submodules.design = Instance(LIVE_TOP, **ports)
        m.d.comb += [
            *(inner.eq(getattr(self, name)) for name, inner in self._inputs.items()),
            # A gate keeps Yosys from merging a port with a register of the design.
            *(getattr(self, name).eq(inner | 0) for name, inner in self._outputs.items()),
            *(each.eq(self._writing) for each in (bus.awvalid, bus.wvalid)),
            *(each.eq(-1) for each in (bus.wstrb, bus.bready, bus.rready)),
            bus.arvalid.eq(self._reading),
            bus.awaddr.eq(bus.araddr),
        ]
        return m

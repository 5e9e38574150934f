"""A core behind the port names that Vivado and cocotbext-axi recognise."""

from typing import Any

from amaranth import ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import Registers
from ...golden.identity import Identity
from ..stream.ports import join
from .lite import AXI_LITE
from .reader import AXI_READ, AxiReader
from .shell import Shell

Wires = dict[str, tuple[Any, Any]]  # for each port's name, its flow and the signal behind it


def wires_of(prefix: str, signature: wiring.Signature, port: Any) -> Wires:
    return {f"{prefix}_{name}": (each.flow, getattr(port, name)) for name, each in signature.members.items()}


class FlatTop(wiring.Component):
    """What every exported top has: a clock, a reset, a `shell`, and a flat port for each of `wires`."""

    aclk: Signal
    aresetn: Signal

    def __init__(self, shell: Shell, wires: Wires) -> None:
        self._shell, self._wires = shell, wires
        ports = {name: flow(len(inner)) for name, (flow, inner) in wires.items()}
        super().__init__({"aclk": In(1), "aresetn": In(1), **ports})

    def _surround(self, m: Module) -> Signal:
        """Adds the domains `bus` and `sync`, the shell and the ports. Gives the core's reset."""
        # One clock, two resets: the bus goes on answering while the core is reset. Each reaches thousands of
        # flip-flops, so it comes from a register, which Vivado can replicate.
        bus_reset, core_reset = (
            Signal(init=1, reset_less=True, name=f"{name}_reset") for name in ("bus", "core")
        )
        m.d.bus += [bus_reset.eq(~self.aresetn), core_reset.eq(~self.aresetn | self._shell.reset)]
        for domain, reset in {"bus": bus_reset, "sync": core_reset}.items():
            m.domains += ClockDomain(domain)
            m.d.comb += [ClockSignal(domain).eq(self.aclk), ResetSignal(domain).eq(reset)]
        m.submodules.shell = DomainRenamer("bus")(self._shell)
        for name, (flow, signal) in self._wires.items():
            port = getattr(self, name)
            m.d.comb += signal.eq(port) if flow is In else port.eq(signal)
            if flow is Out and name.endswith(("valid", "ready")):
                with m.If(bus_reset):  # in this cycle the handshakes do not yet show the reset
                    m.d.comb += port.eq(0)
        return core_reset

    def elaborate(self, platform: object) -> Module:
        raise NotImplementedError


class AxiTop(FlatTop):
    """The exported top module: `core` and its `Shell`, with flat AXI4-Stream and AXI4-Lite ports.

    `core` has the ports `i`, `o`, `load` and `busy`. `identity` is what the registers report about it.

    - `aclk` is the only clock. `aresetn` is a synchronous reset, active low. It passes through a register, so
      the input opens two cycles after it.
    - `s_axis_*` is the input, `m_axis_*` carries the packets, and `s_axil_*` reaches the registers.
    - With `calibration`, the core also has the port `registers`, and those are its values after a reset.
    - With `reader`, the core also has `requests` and `fetched`, and reads its weights through `m_axi_*`.

    Latency and throughput: the core's.
    """

    def __init__(
        self,
        core: Any,
        identity: Identity,
        *,
        calibration: Registers | None = None,
        reader: AxiReader | None = None,
    ) -> None:
        self._core, self._calibrated, self._reader = core, calibration is not None, reader
        shell = Shell(identity, width=len(core.i.payload.data), calibration=calibration)
        wires: Wires = {}
        streams = (("s_axis", shell.i, In, Out), ("m_axis", shell.packets_o, Out, In))
        for prefix, port, forward, backward in streams:
            wires |= {
                f"{prefix}_tdata": (forward, port.payload.data),
                f"{prefix}_tlast": (forward, port.payload.last),
                f"{prefix}_tvalid": (forward, port.valid),
                f"{prefix}_tready": (backward, port.ready),
            }
        wires |= wires_of("s_axil", AXI_LITE, shell.bus)
        if reader is not None:
            wires |= wires_of("m_axi", AXI_READ, reader.bus)
        super().__init__(shell, wires)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        shell, core_reset = self._shell, self._surround(m)
        join(m, shell.o, core.i)
        join(m, core.o, shell.packets_i)
        with m.If(core_reset):
            m.d.comb += shell.packets_i.valid.eq(0)
        wiring.connect(m, shell.load, core.load)
        m.d.comb += shell.busy.eq(core.busy)
        if self._calibrated:
            m.d.comb += core.registers.eq(shell.calibration)
        if (reader := self._reader) is not None:
            # The reader is not reset with the core, because it must take the bursts that are outstanding.
            m.submodules.reader = DomainRenamer("bus")(reader)
            m.d.comb += [reader.base.eq(shell.weights_address), reader.flush.eq(core_reset)]
            join(m, core.requests, reader.i)
            join(m, reader.o, core.fetched)
        return m

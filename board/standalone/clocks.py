"""The `sync` domain, from each family's PLL. It is held in reset until the PLL locks."""

from fractions import Fraction

from amaranth import ClockDomain, ClockSignal, DomainRenamer, Instance, Module, Signal, Value
from amaranth.lib.cdc import FFSynchronizer, ResetSynchronizer
from amaranth.lib.wiring import Component, In, Out

from ..clocks import Clocks
from ..ecp5 import TARGET_MHZ

# One default for every board: routed timing proves it on the slowest fabric, and one simulation serves all.
CLOCK_HZ = TARGET_MHZ * 1_000_000

# Both PLLs make each multiple of this exactly, so the converter's rate and the baud rate are known exactly.
_STEP_MHZ = 12.5
ECP5_CLOCKS = Clocks(tuple(_STEP_MHZ * steps for steps in range(2, 11)), default=TARGET_MHZ, aim=100)
XC7_CLOCKS = Clocks(tuple(_STEP_MHZ * steps for steps in range(2, 21)), default=TARGET_MHZ, aim=200)

_ECP5_REFERENCE_MHZ, _ECP5_OSCILLATOR_MHZ = 25, 600  # the oscillator may run at 400 to 800
_XC7_REFERENCE_MHZ, _XC7_OSCILLATOR_MHZ = 125, (800, 1600)  # in the slowest grade
_XC7_LOCK_CYCLES = 2**17  # 1 ms of the reference, in which the PLL has long locked
_PLL_RESET_CYCLES = 8


class RestartPll(Component):
    """Resets a PLL whenever it is not locked, and then gives it `patience` cycles to lock.

    A 7-series PLL must be reset after it loses its lock. This runs on the reference, so if that has stopped,
    the reset comes once it is back. `locked` may be of any domain, and `reset` is a flip-flop.
    """

    locked: Signal
    reset: Signal

    def __init__(self, patience: int) -> None:
        self._patience = patience
        super().__init__({"locked": In(1), "reset": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        locked, waited = Signal(), Signal(range(self._patience))
        m.submodules.locked = FFSynchronizer(self.locked, locked)
        m.d.sync += [waited.eq(waited + 1), self.reset.eq(0)]
        with m.If(waited == self._patience - 1):
            m.d.sync += waited.eq(0)
        with m.FSM():
            with m.State("RESETTING"):
                m.d.sync += self.reset.eq(1)
                with m.If(waited == _PLL_RESET_CYCLES - 1):
                    m.next = "WAITING"
            with m.State("WAITING"):
                with m.If(locked):
                    m.next = "LOCKED"
                with m.Elif(waited == self._patience - 1):
                    m.next = "RESETTING"
            with m.State("LOCKED"):
                m.d.sync += waited.eq(0)
                with m.If(~locked):
                    m.next = "RESETTING"
        return m


def ecp5_clock(m: Module, reference: Value, mhz: float) -> None:
    """Drives `sync` from an ECP5 PLL that uses its own output as feedback, with `ecppll`'s loop filter."""
    ratio, output_divisor = Fraction(mhz) / _ECP5_REFERENCE_MHZ, round(_ECP5_OSCILLATOR_MHZ / mhz)
    m.submodules.pll = Instance(
        "EHXPLLL",
        a_FREQUENCY_PIN_CLKI=str(_ECP5_REFERENCE_MHZ),
        a_FREQUENCY_PIN_CLKOP=f"{mhz:g}",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_CLKI_DIV=ratio.denominator,
        p_CLKFB_DIV=ratio.numerator,
        p_CLKOP_DIV=output_divisor,
        p_CLKOP_CPHASE=output_divisor // 2,
        p_CLKOP_ENABLE="ENABLED",
        p_FEEDBK_PATH="CLKOP",
        i_CLKI=reference,
        i_CLKFB=ClockSignal(),
        i_RST=0,
        i_STDBY=0,
        o_CLKOP=ClockSignal(),
        o_LOCK=_domain(m),
    )


def xc7_clock(m: Module, reference: Value, mhz: float) -> None:
    """Drives `sync` from a 7-series PLL. Its reference comes from the Ethernet chip, and may stop."""
    feedback, unbuffered, locked = Signal(), Signal(), _domain(m)
    m.domains.reference = ClockDomain(reset_less=True, local=True)
    m.submodules.restart = restart = DomainRenamer("reference")(RestartPll(_XC7_LOCK_CYCLES))
    m.d.comb += [ClockSignal("reference").eq(reference), restart.locked.eq(locked)]
    input_divisor, multiplier, output_divisor = xc7_ratios(mhz)
    m.submodules.pll = Instance(
        "PLLE2_BASE",
        p_CLKIN1_PERIOD=1000 / _XC7_REFERENCE_MHZ,
        p_DIVCLK_DIVIDE=input_divisor,
        p_CLKFBOUT_MULT=multiplier,
        p_CLKOUT0_DIVIDE=output_divisor,
        i_CLKIN1=reference,
        i_CLKFBIN=feedback,
        i_RST=restart.reset,
        i_PWRDWN=0,
        o_CLKFBOUT=feedback,
        o_CLKOUT0=unbuffered,
        o_LOCKED=locked,
    )
    m.submodules.clock_buffer = Instance("BUFG", i_I=unbuffered, o_O=ClockSignal())


def xc7_ratios(mhz: float) -> tuple[int, int, int]:
    """The input's divisor, the multiplier and the output's divisor. A small first one gives least jitter."""
    least, most = _XC7_OSCILLATOR_MHZ
    for input_divisor in (1, 2, 5):
        for multiplier in range(2, 65):
            oscillator = _XC7_REFERENCE_MHZ * multiplier / input_divisor
            if least < oscillator < most and oscillator % mhz == 0:
                return input_divisor, multiplier, round(oscillator / mhz)
    raise ValueError(f"the PLL cannot make {mhz} MHz")


def _domain(m: Module) -> Signal:
    """Returns the signal that the PLL drives when it has locked."""
    locked = Signal()
    m.domains.sync = ClockDomain()
    # Vivado may copy the last stage, so the one before it must have settled already.
    m.submodules.reset = ResetSynchronizer(~locked, stages=3)
    return locked

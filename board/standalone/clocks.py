"""The `sync` domain, from each family's PLL. It is held in reset until the PLL locks."""

from fractions import Fraction

from amaranth import ClockDomain, ClockSignal, Instance, Module, Signal, Value
from amaranth.lib.cdc import ResetSynchronizer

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


def ecp5_clock(m: Module, reference: Value, mhz: float) -> None:
    """The output is fed back. The loop filter's values are those of `ecppll`."""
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
    feedback, unbuffered = Signal(), Signal()
    input_divisor, multiplier, output_divisor = xc7_ratios(mhz)
    m.submodules.pll = Instance(
        "PLLE2_BASE",
        p_CLKIN1_PERIOD=1000 / _XC7_REFERENCE_MHZ,
        p_DIVCLK_DIVIDE=input_divisor,
        p_CLKFBOUT_MULT=multiplier,
        p_CLKOUT0_DIVIDE=output_divisor,
        i_CLKIN1=reference,
        i_CLKFBIN=feedback,
        i_RST=0,
        i_PWRDWN=0,
        o_CLKFBOUT=feedback,
        o_CLKOUT0=unbuffered,
        o_LOCKED=_domain(m),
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
    m.submodules.reset = ResetSynchronizer(~locked)
    return locked

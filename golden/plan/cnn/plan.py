"""How a network is laid onto hardware. Results never depend on the plan; time and area do."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd

from ...cnn.layers import Conv, Dense, Layer, Linear, MapShape, MaxPool
from ...cnn.network import Network, ShapedLayer
from ...errors import InputError
from .geometry import Folding, Pacing, Sweep, Unroll, divisors


@dataclass(frozen=True)
class Plan:
    pixels: int  # in a beat of the input stream
    layers: Mapping[str, Unroll]  # for each linear layer
    folded_exponential: bool = False  # on one DSP in place of five


@dataclass(frozen=True, eq=False)
class PlannedLayer:
    """One layer under a plan."""

    layer: Layer
    source: MapShape
    result: MapShape
    arriving: int  # pixels in a beat from the stage before
    pixels: int  # in a beat as this stage works on it
    sweep: Sweep | None
    folding: Folding | None

    @property
    def leaving(self) -> int:
        """Pixels in a beat of the result."""
        return self.sweep.windows if self.sweep else self.pixels

    @property
    def scans(self) -> bool:
        return bool(self.folding and self.folding.unroll.scan)

    @property
    def pacing(self) -> Pacing:
        """A dense layer's window is one pixel, and a scan stores each pixel at once."""
        sweep = self.sweep if self.sweep and not self.scans else Sweep(self.source.size, 1, 1, self.pixels)
        cycles = self.folding.cycles if self.folding and not self.scans else 1
        return Pacing(sweep, self.arriving // self.pixels, cycles)


def serial_plan(network: Network) -> Plan:
    """One multiplier a layer."""
    return Plan(1, {layer.name: Unroll() for layer in network.layers if isinstance(layer, Linear)})


def stages(network: Network, plan: Plan) -> list[PlannedLayer]:
    """Raises `InputError` where the plan does not fit the network."""
    names = [layer.name for layer in network.layers if isinstance(layer, Linear)]
    if sorted(plan.layers) != sorted(names):
        raise InputError(f"the plan must unroll exactly these layers: {', '.join(names)}")
    if type(plan.pixels) is not int:
        raise InputError(f"pixels must be a whole number, not {plan.pixels!r}")
    if plan.pixels not in divisors(network.source.size):
        raise InputError(
            f"pixels a beat must divide the image's {network.source.size}, and {plan.pixels} does not"
        )
    if type(plan.folded_exponential) is not bool:
        raise InputError("folded_exponential must be true or false")
    laid: list[PlannedLayer] = []
    for step in network.steps:
        try:
            laid.append(
                lay(step, laid[-1].leaving if laid else plan.pixels, plan.layers.get(step.layer.name))
            )
        except InputError as error:
            raise InputError(f"the plan for {step.layer.name}: {error}") from None
    return laid


def lay(step: ShapedLayer, arriving: int, unroll: Unroll | None) -> PlannedLayer:
    layer, source, result = step
    pixels = unroll.pixels if unroll else arriving
    if pixels not in pixel_choices(step, arriving):
        raise InputError(f"pixels must be one of {pixel_choices(step, arriving)}, not {pixels}")
    sweep = (
        Sweep(source.size, layer.kernel, layer.stride, pixels) if isinstance(layer, Conv | MaxPool) else None
    )
    if sweep and gcd(pixels, sweep.stride) > sweep.kernel:  # synthesis would prune what makes them
        raise InputError(f"its stride skips the same places in each beat of {pixels} pixels; give it fewer")
    folding = None
    if unroll and unroll.scan and not (sweep and pixels == 1):
        raise InputError("only a convolution that takes one pixel at a time can scan")
    if unroll and sweep:
        length = sweep.kernel**2 * source.channels
        beat_terms = source.channels if unroll.scan else length
        folding = Folding(unroll, source.format, result.channels, length, beat_terms, 1, sweep.windows)
    elif unroll:
        length = source.channels
        folding = Folding(unroll, source.format, result.channels, length, length, source.size**2, 1)
    return PlannedLayer(layer, source, result, arriving, pixels, sweep, folding)


def pixel_choices(step: ShapedLayer, arriving: int) -> list[int]:
    return [1] if isinstance(step.layer, Dense) else divisors(arriving)

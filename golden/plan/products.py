"""How the products of one dot product are spread over DSPs and LUTs."""

from dataclasses import dataclass

from ..arith.requantise import WEIGHT_LIMIT
from ..integers import Format

PACKED_LANE_BITS = 17  # the bits that the low product gets where two share a DSP48E1
WIDE_BITS, NARROW_BITS = 25, 18  # the widths of a DSP48E1's signed inputs
LUT_GROUP = 6  # products that one chain of LUT adders sums
LUT_ROWS = 2  # adders of that chain between two registers


@dataclass(frozen=True)
class Products:
    """How one beat of a dot product is built: its first `dsp_terms` terms in DSPs, and `lut_terms` in LUTs.

    DSPs sum their products in short cascades, and LUTs in adder chains. Those partial sums are the leaves of
    a pipelined adder tree. `operand` is the format of the values that the weights multiply.
    """

    operand: Format
    dsp_terms: int
    lut_terms: int

    @property
    def cascade(self) -> int:
        """The length of a cascade: at most 4, and so short that the low sum never reaches the high one."""
        return min(self.dsp_terms, 4, (1 << PACKED_LANE_BITS - 1) // (self.operand.magnitude * WEIGHT_LIMIT))

    @property
    def cascades(self) -> list[range]:
        return _runs(0, self.dsp_terms, self.cascade or 1)

    @property
    def chains(self) -> list[range]:
        return _runs(self.dsp_terms, self.dsp_terms + self.lut_terms, LUT_GROUP)

    @property
    def leaf_delay(self) -> int:
        """The latency of the slowest cascade or chain. The others start late, so that all end together."""
        chain = 3 + -(-min(self.lut_terms, LUT_GROUP) // LUT_ROWS) if self.lut_terms else 0
        return max(2 + self.cascade, chain)

    @property
    def delay(self) -> int:
        """The latency from the operands to the root of the adder tree."""
        return self.leaf_delay + (len(self.cascades) + len(self.chains) - 1).bit_length()


def _runs(start: int, stop: int, length: int) -> list[range]:
    return [range(first, min(first + length, stop)) for first in range(start, stop, length)]

"""How the products of one dot product are spread over DSPs and LUTs."""

from dataclasses import dataclass

from ..arith.requantise import WEIGHT_LIMIT
from ..integers import Format

PACKED_LANE_BITS = 17  # of the low product, where two share a DSP48E1
WIDE_BITS, NARROW_BITS = 25, 18  # of a DSP48E1's signed inputs
LUT_GROUP = 6  # products that one chain of LUT adders sums
LUT_ROWS = 2  # adders of that chain between two registers


@dataclass(frozen=True)
class Products:
    """The first terms go to cascades of DSPs, and the rest to chains in LUTs. A tree adds up those leaves."""

    operand: Format
    dsp_terms: int
    lut_terms: int

    @property
    def cascade(self) -> int:
        """Products that DSPs sum among themselves before the low lane could spill into the high one."""
        return min(self.dsp_terms, 4, (1 << PACKED_LANE_BITS - 1) // (self.operand.magnitude * WEIGHT_LIMIT))

    @property
    def cascades(self) -> list[range]:
        return _runs(0, self.dsp_terms, self.cascade or 1)

    @property
    def chains(self) -> list[range]:
        return _runs(self.dsp_terms, self.dsp_terms + self.lut_terms, LUT_GROUP)

    @property
    def leaf_delay(self) -> int:
        """Of the slowest leaf. The others start late."""
        chain = 3 + -(-min(self.lut_terms, LUT_GROUP) // LUT_ROWS) if self.lut_terms else 0
        return max(2 + self.cascade, chain)

    @property
    def delay(self) -> int:
        return self.leaf_delay + (len(self.cascades) + len(self.chains) - 1).bit_length()


def _runs(start: int, stop: int, length: int) -> list[range]:
    return [range(first, min(first + length, stop)) for first in range(start, stop, length)]

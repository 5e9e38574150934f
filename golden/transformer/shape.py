"""The sizes of a BERT4NILM."""

from dataclasses import asdict, dataclass
from math import gcd

from ..errors import InputError

TAPS = 5  # of the embedding convolution
MAX_APPLIANCES = 16
_MAX_TILE_SIZE = 16
_LIMITS = {"window": 1024, "width": 512, "heads": 16, "depth": 12, "hidden": 2048, "decoder": 512}


@dataclass(frozen=True)
class Shape:
    """The hyperparameters that set the tensors' sizes. The defaults are the paper's."""

    window: int = 480  # readings
    width: int = 256
    heads: int = 2
    depth: int = 2
    hidden: int = 1024  # the inner size of the feed-forward layers
    decoder: int = 128  # values for each reading, before the last layer

    def __post_init__(self) -> None:
        for name, size in asdict(self).items():
            if type(size) is not int or not 1 <= size <= _LIMITS[name]:
                raise InputError(f"a transformer's {name} lies in 1…{_LIMITS[name]}, and is not {size!r}")
        if self.window % 2 or self.width % self.heads:
            raise InputError("a transformer's window must be even, and its heads must divide its width")

    @property
    def tokens(self) -> int:
        return self.window // 2

    @property
    def head_width(self) -> int:
        return self.width // self.heads


def tile_size(shape: Shape) -> int:
    """The side of the square tiles in which matrices are stored, and the terms that hardware sums in a cycle.

    It depends on the shape alone, so the order of the weights is the same in every plan.
    """
    return gcd(_MAX_TILE_SIZE, shape.tokens, shape.head_width, shape.hidden, shape.decoder)

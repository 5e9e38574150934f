"""Tying a CNN's weights so that it gives the same logits for an image and for that image turned by 180°.

Turning a plug round turns the V-I image so. Let each convolution's weights read the same backwards, along
all of their axes at once. Then turning its input, and reversing the order of the channels, does the same to
its result. ReLU and pooling keep that property if no row is left over, as in the paper's network. A last
layer whose rows also read the same backwards cannot tell the two results apart. Tied weights are rounded
alike and integer sums are exact, so the integer logits are equal bit for bit.

Each function takes a chain of layers' parameters: each layer's weight, and then its bias.
"""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor


@torch.no_grad()
def tie(parameters: Iterable[Tensor]) -> None:
    """Sets each parameter to the mean of itself and its mirror image."""
    for parameter, mirrored in _with_mirror_images(parameters):
        parameter.add_(mirrored).div_(2)


def are_tied(parameters: Iterable[Tensor]) -> bool:
    return all(torch.equal(*pair) for pair in _with_mirror_images(parameters))


def _with_mirror_images(parameters: Iterable[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    *hidden, last_weight, _ = parameters
    for parameter in hidden:
        yield parameter, parameter.flip(tuple(range(parameter.ndim)))
    yield last_weight, last_weight.flip(tuple(range(1, last_weight.ndim)))  # the classes keep their order

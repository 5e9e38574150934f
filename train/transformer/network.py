"""BERT4NILM in torch."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...golden.transformer.shape import TAPS, Shape


class Norm(nn.LayerNorm):
    """The paper's LayerNorm divides by the sample deviation, and torch's by the population's."""

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-12)

    @property
    def gain(self) -> Tensor:
        """On values of unit population deviation."""
        return self.weight * math.sqrt(1 - 1 / len(self.weight))

    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(input, self.normalized_shape, self.gain, self.bias, self.eps)


class Block(nn.Module):
    """Eq. 2–4."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key, self.value, self.merge = (nn.Linear(shape.width, shape.width) for _ in range(4))
        self.expand, self.reduce = nn.Linear(shape.width, shape.hidden), nn.Linear(shape.hidden, shape.width)
        self.norm1, self.norm2 = Norm(shape.width), Norm(shape.width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            layer(tokens).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        context = _attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = self.norm1(tokens + self.dropout(self.merge(context)))
        hidden = functional.gelu(self.expand(tokens), approximate="tanh")
        return self.norm2(tokens + self.dropout(self.reduce(hidden)))


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16:  # there torch's own takes twice as long
        return torch.softmax(query * query.shape[-1] ** -0.5 @ key.mT, -1) @ value
    return functional.scaled_dot_product_attention(query, key, value)


class Bert(nn.Module):
    """Takes standardised (window, reading), and gives (window, output, reading)."""

    def __init__(self, shape: Shape, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embed = nn.Conv1d(1, shape.width, TAPS, padding=TAPS // 2, padding_mode="replicate")
        self.positions = nn.Parameter(torch.zeros(shape.tokens, shape.width))
        self.norm = Norm(shape.width)
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.Sequential(*(Block(shape, dropout) for _ in range(shape.depth)))
        self.upsample = nn.ConvTranspose1d(shape.width, shape.width, kernel_size=4, stride=2, padding=1)
        self.decode, self.output = nn.Linear(shape.width, shape.decoder), nn.Linear(shape.decoder, outputs)

    @property
    def stack(self) -> list[Block]:
        return [block for block in self.blocks if isinstance(block, Block)]

    def forward(self, readings: Tensor) -> Tensor:
        edged = functional.pad(readings[:, None], (TAPS // 2, TAPS // 2), mode="replicate")[:, 0]
        with torch.autocast(
            readings.device.type, enabled=False
        ):  # small steps on a large load need every bit
            features = functional.linear(edged.unfold(1, TAPS, 1), self.embed.weight[:, 0], self.embed.bias)
        even, odd = features.unflatten(1, (-1, 2)).unbind(2)
        pooled = torch.sqrt(even * even + odd * odd + 1e-20)  # the root has no gradient at 0
        tokens = self.blocks(self.dropout(self.norm(pooled + self.positions)))

        decoded = (
            functional.linear(paired(tokens), *self.folded()).unflatten(-1, (2, -1)).flatten(1, 2)[:, 1:-1]
        )
        return self.output(torch.tanh(decoded)).transpose(1, 2)

    def folded(self) -> tuple[Tensor, Tensor]:
        """`upsample` and `decode` as one layer, since nothing lies between them.

        It takes tokens t − 1 and t, and gives the values of readings 2t − 1 and 2t.
        """
        assert self.upsample.bias is not None
        taps = torch.einsum("do,iok->kdi", self.decode.weight, self.upsample.weight)
        weight = torch.cat([torch.cat([taps[2], taps[0]], 1), torch.cat([taps[3], taps[1]], 1)])
        return weight, self.decode(self.upsample.bias).repeat(2)


def paired(tokens: Tensor) -> Tensor:
    padded = functional.pad(tokens, (0, 0, 1, 1))
    return torch.cat([padded[:, :-1], padded[:, 1:]], -1)

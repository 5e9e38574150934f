"""A trained BERT4NILM in the form that ONNX Runtime runs best."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .network import Bert, Block, Norm, paired


class ExportedBert(nn.Module):
    """Computes what `network` does, with all that is constant worked out in advance.

    Queries, keys and values come from one product. With `fused`, that and the attention after it are exported
    as ONNX Runtime's own `Attention` operator.
    """

    def __init__(self, network: Bert, *, fused: bool) -> None:
        super().__init__()
        self.embed, self.positions, self.norm = network.embed, network.positions, _plain(network.norm)
        self.blocks = nn.Sequential(*(_Block(block, fused) for block in network.stack))
        self.decode, self.output = _linear(*network.folded()), network.output

    def forward(self, readings: Tensor) -> Tensor:
        squares = self.embed(readings[:, None]).square().transpose(1, 2)
        pooled = (squares[:, ::2] + squares[:, 1::2]).sqrt()
        tokens = self.blocks(self.norm(pooled + self.positions))
        decoded = self.decode(paired(tokens)).reshape(1, -1, self.output.in_features)[:, 1:-1]
        return self.output(torch.tanh(decoded)).transpose(1, 2)


class _Block(nn.Module):
    def __init__(self, block: Block, fused: bool) -> None:
        super().__init__()
        layers = (block.query, block.key, block.value)
        self.weight = nn.Parameter(torch.cat([layer.weight for layer in layers]).T.detach().contiguous())
        self.bias = nn.Parameter(torch.cat([layer.bias for layer in layers]).detach())
        self.heads, self.attend = block.heads, _FusedAttention.apply if fused else _attention
        self.merge, self.expand, self.reduce = block.merge, block.expand, block.reduce
        self.norm1, self.norm2 = _plain(block.norm1), _plain(block.norm2)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.norm1(tokens + self.merge(self.attend(tokens, self.weight, self.bias, self.heads)))
        return self.norm2(tokens + self.reduce(functional.gelu(self.expand(tokens), approximate="tanh")))


def _attention(tokens: Tensor, weight: Tensor, bias: Tensor, heads: int) -> Tensor:
    _, count, width = map(int, tokens.shape)
    query, key, value = (tokens @ weight + bias).reshape(count, 3, heads, -1).permute(1, 2, 0, 3)
    shares = torch.softmax(query @ key.transpose(1, 2) * (width // heads) ** -0.5, -1)
    return (shares @ value).transpose(0, 1).reshape(1, count, width)


class _FusedAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tokens: Tensor, weight: Tensor, bias: Tensor, heads: int) -> Tensor:
        return _attention(tokens, weight, bias, heads)

    @staticmethod
    def symbolic(graph: Any, tokens: Any, weight: Any, bias: Any, heads: int) -> Any:
        return graph.op("com.microsoft::Attention", tokens, weight, bias, num_heads_i=heads).setType(
            tokens.type()
        )


def _plain(norm: Norm) -> nn.LayerNorm:
    plain = nn.LayerNorm(len(norm.weight), norm.eps)
    plain.load_state_dict({"weight": norm.gain, "bias": norm.bias})
    return plain


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer

"""A checkpoint in the format of BERT4NILM's authors, and the paper's equations worked out on it directly."""

import torch
from torch.nn import functional


def random_checkpoint(tokens=16, width=16, decoder=8, depth=2):
    generator, linear = (
        torch.Generator().manual_seed(0),
        {"linear1": (decoder, width), "linear2": (1, decoder)},
    )
    norms = ["layer_norm"]
    for block in (f"transformer_blocks.{n}" for n in range(depth)):
        linear |= {
            f"{block}.attention.{name}": (width, width)
            for name in (*(f"linear_layers.{n}" for n in range(3)), "output_linear")
        }
        linear |= {
            f"{block}.feed_forward.w_1": (4 * width, width),
            f"{block}.feed_forward.w_2": (width, 4 * width),
        }
        norms += [f"{block}.{side}_sublayer.layer_norm" for side in ("input", "output")]

    def draw(*shape):
        return torch.randn(shape, generator=generator, dtype=torch.float64) / shape[-1] ** 0.5

    state = {"position.pe.weight": draw(tokens, width)}
    for name, shape in (linear | {"conv": (width, 1, 5), "deconv": (width, width, 4)}).items():
        state |= {
            f"{name}.weight": draw(*shape) / (4 if name in ("deconv", "linear2") else 1),
            f"{name}.bias": draw(shape[0]) / 4,
        }
    for name in norms:
        state |= {f"{name}.weight": 1 + draw(width), f"{name}.bias": draw(width)}
    state["linear2.bias"].fill_(0.2)
    return state


def forward(state, readings):
    def layer(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    def norm(name, x):
        gain, offset = layer(name)
        return gain * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6) + offset

    x = functional.conv1d(functional.pad(readings[:, None], (2, 2), mode="replicate"), *layer("conv"))
    x = norm("layer_norm", torch.hypot(x[..., ::2], x[..., 1::2]).mT + state["position.pe.weight"])
    for block in sorted({name[:20] for name in state if name.startswith("transformer_blocks")}):
        q, k, v = (
            functional.linear(x, *layer(f"{block}.attention.linear_layers.{n}")).chunk(2, -1)
            for n in range(3)
        )
        heads = [torch.softmax(q[h] @ k[h].mT / q[h].shape[-1] ** 0.5, -1) @ v[h] for h in range(2)]
        x = x + functional.linear(torch.cat(heads, -1), *layer(f"{block}.attention.output_linear"))
        x = norm(f"{block}.input_sublayer.layer_norm", x)
        hidden = functional.gelu(
            functional.linear(x, *layer(f"{block}.feed_forward.w_1")), approximate="tanh"
        )
        x = norm(
            f"{block}.output_sublayer.layer_norm",
            x + functional.linear(hidden, *layer(f"{block}.feed_forward.w_2")),
        )
    x = functional.conv_transpose1d(x.mT, *layer("deconv"), stride=2, padding=1).mT
    return functional.linear(functional.linear(x, *layer("linear1")).tanh(), *layer("linear2"))[..., 0]

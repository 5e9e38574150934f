"""Where training runs, and how it is made quick there."""

from collections.abc import Callable

import torch


def device() -> torch.device:
    """A GPU if there is one. An NVIDIA one may round the operands of float32 products to 10 bits."""
    torch.backends.cuda.matmul.allow_tf32 = True
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_bfloat16() -> bool:
    """Whether `device` has instructions for it. Without them it is far slower than float32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device().type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def compiled(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """It runs as it is on a machine that lacks the compiler which torch needs."""
    from torch._dynamo import config  # it takes seconds to load

    config.suppress_errors = True
    return torch.compile(function)

"""Reading a checkpoint in the format of BERT4NILM's authors: a bare `state_dict`."""

import pickle
import re
from pathlib import Path

import torch
from torch import Tensor

from ...golden.container import MAX_BYTES
from ...golden.errors import InputError
from ...golden.transformer.shape import Shape
from .network import Bert

_NAMES = {
    r"^module\.": "",  # saved from DataParallel
    r"^conv\.": "embed.",
    r"^position\.pe\.weight": "positions",
    r"^layer_norm": "norm",
    r"^deconv": "upsample",
    r"^linear1": "decode",
    r"^linear2": "output",
    r"^transformer_blocks": "blocks",
    r"attention\.linear_layers\.0": "query",
    r"attention\.linear_layers\.1": "key",
    r"attention\.linear_layers\.2": "value",
    r"attention\.output_linear": "merge",
    r"feed_forward\.w_1": "expand",
    r"feed_forward\.w_2": "reduce",
    r"input_sublayer\.layer_norm": "norm1",
    r"output_sublayer\.layer_norm": "norm2",
}


def read_checkpoint(path: Path) -> dict[str, Tensor] | None:
    """Its tensors under our names, or None if it is no such checkpoint. No code in it runs."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (ValueError, RuntimeError, OSError, EOFError, LookupError, pickle.UnpicklingError):
        return None
    if isinstance(saved, dict):  # training scripts often save the weights beside other things
        saved = saved.get("model_state_dict", saved.get("state_dict", saved))
    if not isinstance(saved, dict) or not all(isinstance(each, Tensor) for each in saved.values()):
        return None
    tensors = {_renamed(str(name)): tensor for name, tensor in saved.items()}
    return tensors if "positions" in tensors else None


def authors_network(tensors: dict[str, Tensor], heads: int) -> Bert:
    """Every size but `heads` shows in the tensors."""
    try:
        tokens, width = tensors["positions"].shape
        outputs, decoder = tensors["output.weight"].shape
        depth = sum(name.endswith(".query.weight") for name in tensors)
        shape = Shape(2 * tokens, width, heads, depth, len(tensors["blocks.0.expand.weight"]), decoder)
        network = Bert(shape, outputs)
        network.load_state_dict(tensors)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"its tensors are not those of a BERT4NILM: {' '.join(str(error).split())}"
        ) from error
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError("it has a weight that is not a number")
    return network


def _renamed(name: str) -> str:
    for theirs, ours in _NAMES.items():
        name = re.sub(theirs, ours, name)
    return name

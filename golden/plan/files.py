"""Reading plan files, which are JSON."""

import json
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError

PROFILE_NAMES = ("small", "balanced", "fast")
DEFAULT_PROFILE = "balanced"
# What `verilog` writes beside the plan.
DESCRIPTION_KEYS = (
    *("classes", "appliances", "shape_id", "predicted_cycles", "interval_cycles", "settings", "registers"),
)
_MAX_BYTES = 2**20

AnyPlan = TypeVar("AnyPlan")


def read_plan(path: Path, build: Callable[[Any], AnyPlan]) -> AnyPlan:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise InputError(
            f"{path} is neither a profile ({', '.join(PROFILE_NAMES)}) nor a plan file of up to 1 MiB"
        )
    try:
        return build(json.loads(path.read_bytes(), object_pairs_hook=_unique, parse_float=_number))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a plan file, which is JSON ({error})") from None


def members(content: Any, kind: type, ignored: Collection[str] = ()) -> dict[str, Any]:
    """The fields of the dataclass `kind` that `content` gives."""
    known = [field.name for field in fields(kind)]
    if not isinstance(content, dict):
        raise InputError(f"expected an object with some of {', '.join(known)}")
    if unknown := sorted(content.keys() - {*known, *ignored}):
        raise InputError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return {key: value for key, value in content.items() if key in known}


def _number(text: str) -> int | float:
    """JSON has one kind of number, and some writers give every one a point."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Letter case does not matter, as every layer's name is in lower case."""
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key.lower() in content:
            raise InputError(f"{key!r} is given twice")
        content[key.lower()] = value
    return content

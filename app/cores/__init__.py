"""A module for each core in `golden.identity.CORES`, named after it.

Each has a `BACKEND`, which implements `protocol.Backend`. Commands reach a core only through that
protocol, so none of them asks which core it has.
"""

from importlib import import_module
from typing import Any

from ...golden.identity import core_spec
from .protocol import Backend


def backend_for(core: str) -> type[Backend[Any, Any]]:
    """Only the module of the core that is asked for is imported. A core that is not declared is refused."""
    core_spec(core)
    return import_module(f"{__name__}.{core}").BACKEND

"""The optional dependencies."""

from importlib.util import find_spec

from ...golden.errors import ToolError


def require(package: str = "torch", *, extra: str = "train") -> None:
    if find_spec(package) is None:
        raise ToolError(f'this needs {package}: run `pip install ".[{extra}]"` in a clone of nilm-fpga')

"""The optional dependencies. Each is asked for at the moment that it is needed, by the name of its extra."""

from importlib.util import find_spec

from .errors import ToolError


def require(package: str = "torch", *, extra: str = "train", purpose: str = "this") -> None:
    if find_spec(package) is None:
        raise ToolError(f'{purpose} needs {package}: run `pip install ".[{extra}]"` in a clone of nilm-fpga')

"""Every component is explained by its docstring, and has a test of its own."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MAIN_PORTS = {"i", "o"}


def components(source):
    """The classes that elaborate to a circuit."""
    for node in ast.parse(source).body:
        methods = [each for each in getattr(node, "body", []) if isinstance(each, ast.FunctionDef)]
        if isinstance(node, ast.ClassDef) and any(
            each.name == "elaborate" and not isinstance(each.body[-1], ast.Raise) for each in methods
        ):
            yield node


def is_port(node):
    return any(isinstance(each, ast.Name) and each.id in ("In", "Out") for each in ast.walk(node))


def unexplained(component):
    """The parameters and side ports that its docstring does not name in backticks."""
    names = set()
    for method in component.body:
        if isinstance(method, ast.FunctionDef) and method.name == "__init__":
            names |= {each.arg for each in (*method.args.args[1:], *method.args.kwonlyargs)}
            for node in ast.walk(method):
                if isinstance(node, ast.keyword) and node.arg and is_port(node.value):
                    names.add(node.arg)
                elif isinstance(node, ast.Dict):
                    ports = (key for key, value in zip(node.keys, node.values, strict=True) if is_port(value))
                    names |= {key.value for key in ports if isinstance(key, ast.Constant)}
        elif isinstance(method, ast.AnnAssign) and is_port(method.annotation):
            names.add(method.target.id)
    quoted = " ".join(re.findall(r"`([^`]+)`", ast.get_docstring(component) or ""))
    return names - MAIN_PORTS - set(re.findall(r"\w+", quoted))


def used_names(source):
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


MODULES = [path for path in sorted(ROOT.glob("hdl/*/*.py")) if any(components(path.read_text("utf-8")))]
modules = pytest.mark.parametrize("path", MODULES, ids=lambda path: f"{path.parent.name}/{path.stem}")


def test_a_parameter_or_side_port_that_is_not_named_is_found():
    source = '''
class Gain(Pipe):
    """Multiplies by `factor`, in bits."""
    def __init__(self, factor, *, bits):
        super().__init__(bits, bits, clear=In(1), **{"o": Out(1), "busy": Out(1).array(2)})
    def elaborate(self, platform):
        return Module()
'''
    assert [unexplained(each) for each in components(source)] == [{"bits", "clear", "busy"}]


@modules
def test_the_docstring_names_every_parameter_and_side_port(path):
    for component in components(path.read_text("utf-8")):
        assert ast.get_docstring(component), component.name
        assert not unexplained(component), component.name


@modules
def test_each_component_is_built_by_its_modules_own_tests(path):
    own = ROOT / "tests/hdl" / path.parent.name / f"test_{path.name}"
    names = {each.name for each in components(path.read_text("utf-8"))}
    assert not names - used_names(own.read_text("utf-8"))

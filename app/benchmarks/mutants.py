"""Small faults that can be planted in the RTL's source, as in mutation testing."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_OTHER_OPERATOR: dict[type[ast.AST], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
}
_OTHER_COMPARISON: dict[type[ast.AST], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
_OTHER_NAME = {"any": "all", "all": "any", "as_signed": "as_unsigned", "first": "last", "last": "first"}
# These say how much room a value gets. More room is no fault, so they are left alone.
_SIZING_CALLS = {"Signal", "Shape", "signed", "unsigned", "range", "In", "Out", "array"}
_SIZING_KEYWORDS = ("bits", "width", "depth", "shape", "most")


@dataclass(frozen=True)
class Mutant:
    """The module `path`, relative to hdl/, in which `before` on `line` has become `after`."""

    path: Path
    line: int
    before: str
    after: str
    statement: str  # the text of that line
    source: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"hdl/{self.path.as_posix()}:{self.line}: `{self.before}` became `{self.after}`"


def drawn(rtl: Path, seed: int) -> list[Mutant]:
    """Every mutant of the subfolders of `rtl`, in a random order.

    The order comes from a hash of each one's text, so an edit elsewhere does not draw other mutants.
    """

    def rank(mutant: Mutant) -> bytes:
        text = (seed, mutant.path.as_posix(), mutant.statement, mutant.before, mutant.after)
        return hashlib.sha256(repr(text).encode()).digest()

    modules = sorted(rtl.glob("*/*.py"))
    return sorted(
        (each for path in modules for each in mutants(path.relative_to(rtl), path.read_bytes())), key=rank
    )


def mutants(path: Path, source: bytes) -> Iterator[Mutant]:
    lines = source.splitlines(keepends=True)
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef) and _describes_logic(function):
            for node in _expressions(function.body):
                assert node.end_lineno is not None and node.end_col_offset is not None
                head = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
                tail = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
                statement = lines[node.lineno - 1].decode().strip()
                for after in map(ast.unparse, _faults(node)):
                    changed = head + f"({after})".encode() + tail
                    yield Mutant(path, node.lineno, ast.unparse(node), after, statement, changed)


def _describes_logic(function: ast.FunctionDef) -> bool:
    """A constructor only declares ports, unless it is given the module `m` to add logic to."""
    return function.name != "__init__" or any(each.arg == "m" for each in function.args.args)


def _expressions(nodes: list[ast.stmt] | list[ast.AST]) -> Iterator[ast.expr]:
    """Those under `nodes` that shape the circuit's behaviour."""
    for node in nodes:
        match node:
            case ast.FunctionDef() | ast.Raise() | ast.Assert() | ast.JoinedStr():
                continue
            case ast.If(test=ast.Compare(comparators=[ast.Constant("formal")])):
                continue
            case ast.Call(func=ast.Name(name)) if name in _SIZING_CALLS:
                yield from _expressions([each.value for each in node.keywords if each.arg == "init"])
                continue
            case ast.keyword(arg=str(name)) if name.endswith(_SIZING_KEYWORDS):
                continue
            case ast.AnnAssign(value=value):
                yield from _expressions([value] if value else [])
                continue
            case ast.expr():
                yield node
            case _:
                pass
        yield from _expressions(list(ast.iter_child_nodes(node)))


def _faults(node: ast.expr) -> Iterator[ast.expr]:
    """What a slip of the pen could make of `node`."""
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _OTHER_OPERATOR:
            yield ast.BinOp(left, _OTHER_OPERATOR[type(operator)](), right)
            if isinstance(operator, ast.BitAnd | ast.BitOr):  # a forgotten condition
                yield from (left, right)
        case ast.Compare(left, [comparison], right) if type(comparison) in _OTHER_COMPARISON:
            yield ast.Compare(left, [_OTHER_COMPARISON[type(comparison)]()], right)
        case ast.UnaryOp(ast.Invert() | ast.USub(), operand):
            yield operand
        case ast.Constant(int(value)) if not isinstance(value, bool):
            yield ast.Constant(value - 1 if value else 1)
        case ast.Attribute(value, name, ast.Load()) if name in _OTHER_NAME:
            yield ast.Attribute(value, _OTHER_NAME[name])
        case ast.Call(ast.Name("Mux"), [choice, chosen, otherwise]):
            yield ast.Call(node.func, [choice, otherwise, chosen], [])
        case ast.Call(ast.Name("saturated"), [value, *_]):
            yield value
        case ast.Call(ast.Attribute(attr="eq"), [_]):  # a forgotten assignment
            yield ast.List([])
        case _:
            pass

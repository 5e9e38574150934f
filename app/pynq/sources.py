"""Collects the source of one module of this package, with every module of the package that it needs."""

import ast
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path


def sources_of(first: str) -> dict[str, bytes]:
    """The source of the module `first`, of its parent packages and of all that they import, by file path."""
    top = first.partition(".")[0]
    sources, waiting, seen = {f"{top}/__init__.py": b""}, [first], {top}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if not (spec := find_spec(name)) or not spec.origin:
            continue  # it names something within a package's __init__
        source = Path(spec.origin).read_bytes()
        sources[name.replace(".", "/") + ("/__init__.py" if spec.parent == name else ".py")] = source
        waiting += [name.rpartition(".")[0], *_relative_imports(source, spec.parent or top)]
    return dict(sorted(sources.items()))


def _relative_imports(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield (base := resolve_name("." * node.level + (node.module or ""), package))
            if (spec := find_spec(base)) and spec.submodule_search_locations:
                yield from (f"{base}.{alias.name}" for alias in node.names)

"""Running the tools that pip installs as WebAssembly."""

import logging
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ..golden.errors import ToolError
from ..golden.progress import progress

log = logging.getLogger(__name__)


def run_tool(package: str, tool: str, folder: Path, *arguments: str) -> None:
    """`arguments` may name only files in `folder`, by relative paths."""
    name, command = tool.replace("_", "-"), [*_command(package, tool), *arguments]
    with progress(f"running {name}"):
        _compile_once(package, tool)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        output = (done.stderr or done.stdout).strip()[-500:]
        raise ToolError(f"{name} failed with status {done.returncode}: {output}")


@cache
def _compile_once(package: str, tool: str) -> None:
    """A tool's first run rewrites its cache in place, which kills any other run that has mapped that file."""
    log.info("running %s; its first run on a machine takes a minute or two longer, to compile itself", tool)
    with FileLock(_cache() / f"{tool}.lock"):
        subprocess.run([*_command(package, tool), "--version"], capture_output=True)


def has_run_before(package: str) -> bool:
    """Whether the tool has compiled itself on this machine, which takes it a minute or two."""
    return (_cache() / package).is_dir()


def _cache() -> Path:
    return Path(os.environ.get("YOWASP_CACHE_DIR") or user_cache_path("YoWASP", appauthor=False))


def _command(package: str, tool: str) -> list[str]:
    return [sys.executable, "-c", f"import sys, {package}; sys.exit({package}.run_{tool}(sys.argv[1:]))"]

"""Copies the pure-Python packages that the live meter needs, since a board may have no internet."""

from importlib.metadata import distribution

from packaging.specifiers import SpecifierSet

from ...golden.errors import ToolError

BOARD_PYTHON = "3.10"
PACKAGES = ("bottle", "filelock", "paho-mqtt", "threadpoolctl", "waitress")


def package_files() -> dict[str, bytes]:
    """Each one's source and its metadata, which holds its licence, by their paths in `site-packages`."""
    files = {}
    for package in map(distribution, PACKAGES):
        if BOARD_PYTHON not in SpecifierSet(",".join(package.metadata.get_all("Requires-Python") or [])):
            raise ToolError(
                f"{package.name} {package.version} does not run on the board's Python {BOARD_PYTHON}; "
                f'install one that does: pip install "{package.name}<{package.version}"'
            )
        if not package.files:
            raise ToolError(f"the installed {package.name} does not list its files; install it with pip")
        for path in package.files:
            is_metadata = path.parts[0].endswith(".dist-info") and path.name not in ("RECORD", "INSTALLER")
            if path.parts[0] != ".." and (path.suffix == ".py" or is_metadata):
                files[path.as_posix()] = bytes(path.read_binary())
    return files

import itertools

import pytest

from nilm_fpga.datasets.logs.read import Hints, read_log


@pytest.fixture
def write(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("logs"), itertools.count()

    def write(contents, name=None):
        path = folder / (name or f"log{next(numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        contents = "\n".join([*contents, ""]) if isinstance(contents, list) else contents
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    write.folder = folder
    return write


@pytest.fixture
def read(write):
    """Reads lines or bytes as a file, with its appliances. Keywords are hints."""
    return lambda contents, **hints: read_log(write(contents), Hints(**hints), appliances=True)


@pytest.fixture(params=[False, True], ids=["whole", "chunked"])
def any_chunks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("nilm_fpga.datasets.delimited.chunks.CHUNK_CELLS", 2222)

import os
import signal
import stat
import subprocess
import sys

import pytest

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.files import replacing, write_files


def test_nothing_is_written_if_anything_would_be_overwritten(tmp_path):
    (tmp_path / "mine").write_bytes(b"edited")
    contents = {tmp_path / "sub" / "new": b"a", tmp_path / "mine": b"b"}
    with pytest.raises(InputError, match="--force"):
        write_files(contents, overwrite=False)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("mine", b"edited")]
    write_files(contents, overwrite=True)
    write_files(contents, overwrite=False)  # the same again loses nothing
    assert {path: path.read_bytes() for path in contents} == contents


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as partial:
        partial.write_bytes(b"ne")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_file_in_the_way_of_a_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a writable folder"):
        write_files({tmp_path / "file" / "below": b""}, overwrite=True)


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o775])
def test_a_replaced_file_keeps_its_permissions_and_is_private_until_then(tmp_path, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)
    with replacing(path) as partial:
        partial.write_bytes(b"new")
        assert stat.S_IMODE(partial.stat().st_mode) == 0o600
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (mode, b"new")


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    write_files({tmp_path / "new": b""}, overwrite=False)
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to("elsewhere/file")
    for content in (b"first", b"second"):
        write_files({link: content}, overwrite=True)
        assert (link.is_symlink(), (tmp_path / "elsewhere/file").read_bytes()) == (True, content)
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="round in a loop"):
        write_files({loop: b""}, overwrite=True)


def test_a_pipe_is_written_to_and_stays(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_files({pipe: b"rows"}, overwrite=True)
        assert (reader.read(), pipe.is_fifo()) == (b"rows", True)


def test_the_next_write_removes_what_a_killed_writer_left_and_nothing_else(tmp_path):
    writer = """
import os, pathlib, signal
from nilm_fpga.golden.files import replacing
with replacing(pathlib.Path("lost")) as partial:
    partial.write_bytes(b"half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", writer], cwd=tmp_path).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    (tmp_path / ".mine.partial").write_bytes(b"a user's")
    old, fresh = (tmp_path / f".{digit * 32}.partial" for digit in "01")  # of another host
    for path in (old, fresh):
        path.touch()
    os.utime(old, (0, 0))
    with replacing(tmp_path / "slow") as partial:
        partial.write_bytes(b"under way")
        write_files({tmp_path / "quick": b""}, overwrite=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == [fresh.name, ".mine.partial", "quick", "slow"]

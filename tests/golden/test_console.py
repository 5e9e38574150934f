import io
import sys

import numpy as np
import pytest

from nilm_fpga.golden.console import reporting_failures


def fail_as_torch():
    raise RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes")


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: np.empty(1 << 58), "out of memory"),
        (fail_as_torch, "out of memory"),
        (lambda: "caf\udce9.csv".encode(), r"'caf\udce9.csv' cannot be written in utf-8"),
    ],
)
def test_one_message_and_status_2(capsys, work, message):
    with pytest.raises(SystemExit, match="2"), reporting_failures():
        work()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {message}")


def test_a_fault_of_the_program_keeps_its_traceback():
    with pytest.raises(KeyError), reporting_failures():
        raise KeyError


def test_a_name_that_the_console_lacks_is_escaped(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "cp1252"))
    with reporting_failures():
        print("Büro 冷", flush=True)
    assert shown.getvalue() == b"B\xfcro \\u51b7\n"

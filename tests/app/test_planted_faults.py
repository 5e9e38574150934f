import subprocess
from pathlib import Path

import pytest

from nilm_fpga.app.benchmarks import faults
from nilm_fpga.app.benchmarks.faults import Outcome
from nilm_fpga.app.benchmarks.mutants import Mutant, drawn, mutants
from nilm_fpga.golden.errors import ToolError

SOURCE = '''
class Gate:
    def __init__(self, width):
        self.width = width + 1

    def elaborate(self, platform):
        """× is two bytes, and so tries the columns."""
        count = Signal(self.width + 1, name="×", init=3)
        m.d.sync += count.eq(~a & b)
        if platform == "formal":
            m.d.comb += Assert(count < 4)
'''.encode()


def test_faults_go_into_logic_and_not_into_widths_or_proofs():
    found = list(mutants(Path("gate.py"), SOURCE))
    assert {(each.line, each.before, each.after) for each in found} == {
        (8, "3", "2"),
        (9, "count.eq(~a & b)", "[]"),
        *((9, "~a & b", after) for after in ("~a | b", "~a", "b")),
        (9, "~a", "a"),
    }
    assert found[0].source == SOURCE.replace(b"init=3", b"init=(2)")


def test_the_seed_alone_sets_the_order_whatever_else_is_edited(tmp_path):
    def order(seed):
        return [each.after for each in drawn(tmp_path, seed) if each.path.stem == "gate"]

    (tmp_path / "bus").mkdir()
    (tmp_path / "bus/gate.py").write_bytes(SOURCE)
    first = order(0)
    (tmp_path / "bus/gate.py").write_bytes(b"# A comment.\n" + SOURCE)
    (tmp_path / "bus/other.py").write_bytes(SOURCE)
    assert order(0) == first != order(1)


@pytest.mark.parametrize(
    ("body", "outcome"),
    [("return 1", Outcome.MISSED), ("return 2", Outcome.CAUGHT), ("return 1 // 0", Outcome.UNBUILT)],
)
def test_only_a_failing_test_catches_a_fault(tmp_path, monkeypatch, body, outcome):
    source = "def one():\n    return 1\n"
    files = {
        "hdl/__init__.py": "",
        "hdl/toy/one.py": source,
        "tests/sim/README": "",
        "tests/hdl/test_proofs.py": "def test_a_fault_is_found(): assert False",
        "tests/hdl/toy/test_one.py": "from nilm_fpga.hdl.toy.one import one\ndef test(): assert one() == 1",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(faults, "CHECKOUT", tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    mutant = Mutant(Path("toy/one.py"), 2, "", "", "", f"def one():\n    {body}\n".encode())
    assert faults.tried_on(mutant) is outcome
    assert (tmp_path / "hdl/toy/one.py").read_text() == source


def test_mutants_that_do_not_build_are_replaced_and_those_missed_are_named(monkeypatch):
    found = list(mutants(Path("gate.py"), SOURCE))
    outcomes = dict(zip(found, [Outcome.UNBUILT, Outcome.MISSED, *[Outcome.CAUGHT] * 4], strict=True))
    monkeypatch.setattr(faults, "drawn", lambda *_: found)
    monkeypatch.setattr(faults, "run_tests", lambda mutant, _: outcomes.get(mutant, Outcome.MISSED))
    planted, caught = faults.figures(1, count=4)
    assert (planted.value, caught.value, caught.note, caught.met) == (4, 75, str(found[1]), False)


def test_tests_that_run_out_of_time_catch_nothing(tmp_path, monkeypatch):
    def overdue(command, **_):
        raise subprocess.TimeoutExpired(command, 1)

    (tmp_path / "hdl").mkdir()
    (tmp_path / "hdl/__init__.py").touch()
    monkeypatch.setattr(faults, "CHECKOUT", tmp_path)
    monkeypatch.setattr(subprocess, "run", overdue)
    assert faults.tried_on(next(mutants(Path("gate.py"), SOURCE))) is Outcome.MISSED
    with pytest.raises(ToolError, match="take over"):
        list(faults.figures(1))


def test_tests_that_fail_anyway_catch_nothing(monkeypatch):
    monkeypatch.setattr(faults, "run_tests", lambda *_: Outcome.CAUGHT)
    with pytest.raises(ToolError, match="no fault planted"):
        list(faults.figures(1))

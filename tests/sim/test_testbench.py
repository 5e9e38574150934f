import re
import shutil
import subprocess
from dataclasses import replace

import faults
import networks
import pytest

from nilm_fpga.app.design import Design
from nilm_fpga.app.hardware import verilog
from nilm_fpga.golden.identity import Identity
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.bus.axis import AxiTop
from nilm_fpga.hdl.cnn.core import Cnn
from nilm_fpga.hdl.export import to_verilog

NETWORK = networks.build(4, [("conv", 2, 2, 2, True)], 2)


def icarus(folder, standard="2005"):
    sources = list(folder.rglob("*.v"))
    subprocess.run(["iverilog", f"-g{standard}", "-o", "tb.vvp", *sources], cwd=folder, check=True)
    done = subprocess.run(["vvp", "tb.vvp"], cwd=folder, capture_output=True, text=True, timeout=600)
    return done.returncode, done.stdout


def reset_once(folder):
    """Shortens the bench's reset to one cycle."""
    (bench,) = (folder / "tb").glob("*_tb.v")
    text, count = re.subn(r"repeat \(4\)", "repeat (1)", bench.read_text())
    assert count == 1
    bench.write_text(text)


@pytest.mark.full_size
def test_the_shipped_core_passes(tmp_path):
    verilog(Design.of("cnn"), tmp_path)
    assert icarus(tmp_path) == (0, "PASS: 6 packets\n")


def test_every_kind_of_hardware_passes_as_verilog_and_as_systemverilog(tmp_path):
    verilog(Design("cnn", networks.model(networks.tiny(), seed=1), networks.VARIED_PLAN), tmp_path)
    assert not re.search(r"\\\S+\[\d+\]", (tmp_path / "nilm_cnn.v").read_text()), (
        "Yosys may stop on such a name"
    )
    reset_once(tmp_path)
    assert icarus(tmp_path, "2005") == icarus(tmp_path, "2012") == (0, "PASS: 6 packets\n")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    verilog(Design("cnn", networks.model(NETWORK, seed=1), resolve_plan(NETWORK)), folder)
    assert icarus(folder) == (0, "PASS: 6 packets\n")
    return folder


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (
            lambda plan: Cnn(faults.wrong_weight(NETWORK, "conv1", (1, 0, 1, 0)), plan),
            "the golden model gives",
        ),
        (lambda plan: faults.Late(NETWORK, plan), "the timing model gives"),
    ],
)
def test_a_planted_fault_fails(exported, tmp_path, faulty, message):
    shutil.copytree(exported / "tb", tmp_path / "tb")
    top = AxiTop(faulty(resolve_plan(NETWORK)), Identity.of("cnn", networks.model(NETWORK)))
    (tmp_path / "nilm_cnn.v").write_text(to_verilog(top, "nilm_cnn"))
    status, output = icarus(tmp_path)
    assert status != 0
    assert message in output
    assert "PASS" not in output


@pytest.mark.full_size
def test_the_classifier_works_from_reset_with_the_settings_that_it_was_exported_with(tmp_path):
    model = networks.model(NETWORK, seed=1)
    settings = replace(model.settings, periods=3, amperes_per_code=0.001, current_lead_s=1e-4)
    verilog(
        Design("classifier", replace(model, settings=settings), resolve_plan(NETWORK)), tmp_path, rate=5000
    )
    reset_once(tmp_path)
    assert icarus(tmp_path, "2012") == (0, "PASS: 2 packets\n")

"""Running cocotb tests on exported Verilog, under Icarus."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from cocotb_tools.runner import get_runner

from ..golden.errors import ToolError


def run_cocotb(
    verilog: Path, module: str, *, only: str, environment: Mapping[str, str]
) -> dict[str, str | None]:
    """Runs the tests of `module` that match the pattern `only`, and gives each one's failure, or None.

    The file is named after its top module. The simulator's own files go beside it.
    """
    if not shutil.which("iverilog"):
        raise ToolError("Icarus Verilog is missing; `make test` installs it")
    runner, folder = get_runner("icarus"), verilog.parent / "icarus"
    log, results = folder / "log.txt", folder / "results.xml"
    # As SystemVerilog, which is cocotb's default, Icarus leaves an `always @*` undefined until it is woken.
    runner.build(
        sources=[verilog],
        hdl_toplevel=verilog.stem,
        build_args=["-g2005"],
        build_dir=folder,
        timescale=("1ns", "1ns"),
    )
    try:
        runner.test(
            module,
            verilog.stem,
            test_filter=only,
            # By default cocotb has pytest rewrite every module that the tests import, which takes seconds.
            extra_env={"COCOTB_REWRITE_ASSERTION_FILES": f"{module}.py", **environment},
            results_xml=str(results),
            log_file=log,
        )
    except SystemExit:  # how it reports a failed test under pytest
        if not results.is_file():
            raise ToolError(f"the simulation failed: {log.read_text('utf-8')[-2000:]}") from None
    outcomes: dict[str, str | None] = {}
    for case in ElementTree.parse(results).iter("testcase"):
        fault = next((each for each in case if each.tag in ("failure", "error")), None)
        outcomes[case.attrib["name"]] = (
            None if fault is None else f"{fault.attrib} {fault.text or ''}; see {log}"
        )
    return outcomes

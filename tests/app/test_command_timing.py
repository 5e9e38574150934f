import shlex

import pytest
from typer.main import get_command

from nilm_fpga.app.benchmarks import commands
from nilm_fpga.app.cli import cli
from nilm_fpga.golden.errors import ToolError


def test_every_command_is_timed_with_options_that_it_has():
    known = get_command(cli).commands
    cases = [shlex.split(case) for case in commands.CASES.values() if case != "--help"]
    assert known.keys() - {case[0] for case in cases} == {"benchmark", "download", "flash"}
    for name, *words in cases:
        command = known[name].commands[words[0]] if name == "devices" else known[name]
        options = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= options


def test_the_memory_is_the_commands_own_and_a_failure_is_no_figure(tmp_path):
    ballast = b"x" * 200_000_000
    assert 10 < commands.measured(["--help"], tmp_path).peak_megabytes < len(ballast) / 1e6
    with pytest.raises(ToolError, match=r"absent\.csv"):
        commands.measured(["classify", "absent.csv"], tmp_path)

import io
import sys
from threading import Event

import pytest

from nilm_fpga.app.support import progress as showing
from nilm_fpga.golden import progress as reporting
from nilm_fpga.golden.progress import counted, progress


def test_plain_lines_come_only_for_long_work_and_ever_less_often(monkeypatch, capsys):
    now = 0
    display = showing.PlainLines(lambda: now)
    monkeypatch.setattr(reporting, "displays", [display])
    with progress("training"):
        for now in counted(range(3601), "steps"):  # noqa: B007 (the clock reads it)
            display.refresh()
    now += 1000
    display.refresh()
    written = capsys.readouterr()
    lines = written.err.splitlines()
    assert lines[:2] == ["[0:04] training; steps 0%", "[0:08] training; steps 0%"]
    assert lines[-2:] == ["[58:26] training; steps 97%", "[59:26] training; steps 99%"]
    assert (written.out, len(lines) < 120) == ("", True)


def test_work_that_fails_is_no_longer_shown(monkeypatch, capsys):
    display = showing.PlainLines(iter([0, 100]).__next__)
    monkeypatch.setattr(reporting, "displays", [display])
    with pytest.raises(ZeroDivisionError), progress("outer"):
        [1 / number for number in counted([1, 0], "inner")]
    display.refresh()
    assert capsys.readouterr().err == ""


class Watched(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.half_done = is_terminal, Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "50%" in text:
            self.half_done.set()
        return super().write(text)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_work_that_blocks_is_shown_meanwhile_and_results_stay_on_standard_output(
    monkeypatch, capsys, is_terminal
):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(showing, "_QUIET_S", 0)
    monkeypatch.setattr(sys, "stderr", errors := Watched(is_terminal))
    with showing.showing_progress(), progress("[bold]kettle.csv", 2) as activity:
        activity.advance()
        print("a result")
        assert errors.half_done.wait(timeout=60)
    assert "[bold]kettle.csv" in errors.getvalue()
    assert ("\x1b" in errors.getvalue()) == is_terminal
    assert (capsys.readouterr().out, reporting.displays) == ("a result\n", [])

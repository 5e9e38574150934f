"""A fourth core goes through every hardware command, once it has an entry in `CORES` and in `DRIVERS`.

All else in the first half of this file stands for the new files that a real core would bring.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from nilm_fpga.app.classification import classify
from nilm_fpga.app.cores import backend_for
from nilm_fpga.app.cores.protocol import Backend, BoardExample, Export
from nilm_fpga.app.design import Design
from nilm_fpga.board.driver.device import Device
from nilm_fpga.board.driver.drivers import DRIVERS, Driver
from nilm_fpga.board.driver.trials import Trial
from nilm_fpga.golden.cnn.network import INPUT, OUTPUT
from nilm_fpga.golden.container import packed, unpacked
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.identity import CORES, CoreSpec, Identity
from nilm_fpga.golden.plan.area import Area, Cost
from nilm_fpga.golden.plan.files import DESCRIPTION_KEYS, PROFILE_NAMES, members, read_plan
from nilm_fpga.hdl.arith.parameter_ram import LOAD
from nilm_fpga.hdl.bus.axis import AxiTop
from nilm_fpga.hdl.stream.frames import framed
from nilm_fpga.hdl.stream.ports import Stage, has_room
from nilm_fpga.sim import expected


@dataclass(frozen=True)
class ToyModel:
    offset: int

    def file(self):
        return packed("toy", {}, {"offset": np.array([self.offset], np.int32)})


@dataclass(frozen=True)
class ToyPlan:
    stages: int


class Toy(Stage):
    """Adds a loadable offset to each word, in a pipeline whose stages stall together."""

    def __init__(self, model, plan):
        self.model, self.plan = model, plan
        super().__init__(framed(32), framed(32), load=In(LOAD), busy=Out(1))
        self.taps = {INPUT: self.i, OUTPUT: self.o}

    def elaborate(self, platform):
        m, offset = Module(), Signal(8, init=self.model.offset)
        with m.If(self.load.valid):
            m.d.sync += [offset.eq(self.load.data), self.load.full.eq(1)]
        word, valid = self.i.payload.data + offset, Signal(self.plan.stages)
        with m.If(has_room(self.o)):
            m.d.sync += valid.eq(valid << 1 | self.i.valid)
            for _ in range(self.plan.stages):
                word, earlier = Signal(32), word
                m.d.sync += word.eq(earlier)
        m.d.comb += [self.o.payload.data.eq(word), self.o.payload.last.eq(1), self.o.valid.eq(valid[-1])]
        m.d.comb += [self.i.ready.eq(has_room(self.o)), self.busy.eq(valid.any())]
        return m


class ToyRuns:
    def __init__(self, model, plan):
        self.model, self.plan, self.latency = model, plan, plan.stages + 1

    def core(self):
        return Toy(self.model, self.plan)

    def runs(self, inputs):
        def frames(added, delay):
            return [
                expected.Beats(
                    n, expected.framed(np.array([word + added])), expected.FRAMED_WORD, np.array([n + delay])
                )
                for n, word in enumerate(inputs)
            ]

        taps = {INPUT: frames(0, 0), OUTPUT: frames(self.model.offset, self.plan.stages)}
        beats, cycles = np.array([[word, 1] for word in inputs], np.uint32), np.arange(len(inputs))
        yield expected.Run(beats, cycles, 0, taps, len(inputs), list(cycles), 1)


class ToyBackend(Backend):
    name, source, frame_bytes, worth_compiling = "toy", "list of numbers", 4, 1000

    @staticmethod
    def load(path):
        return unpacked(path, "toy", lambda _, tensors: ToyModel(int(tensors["offset"][0])))

    @staticmethod
    def resolve_plan(model, profile):
        if isinstance(profile, ToyPlan):
            return profile
        if profile in (None, *PROFILE_NAMES):
            return ToyPlan(1)
        return read_plan(Path(profile), lambda given: ToyPlan(**members(given, ToyPlan, DESCRIPTION_KEYS)))

    def cost(self):
        return Cost(self.plan.stages + 1, 1, Area(lut=120 / self.plan.stages))

    def choose_plan(self, budget):
        rivals = [ToyBackend(self.model, ToyPlan(stages)) for stages in range(1, 5)]
        best = min(rivals, key=lambda each: budget.overrun(each.cost()))
        return best.plan, best.cost()

    def axi_top(self, rate):
        return AxiTop(Toy(self.model, self.plan), self.identity)

    def export(self, rate):
        return Export({"classes": ["sum"]}, {"interval_cycles": 1}, [10, 20, 30])

    def board_example(self, rate, models):
        return BoardExample(self.model.file(), {"numbers.txt": b"10"}, 10 + self.model.offset)

    def runs(self):
        return ToyRuns(self.model, self.plan)

    def read_inputs(self, sources, options):
        return [int(word) for path in sources for word in path.read_text().split()]


TOY = "--core", "toy", "--model", "model"


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "nilm_fpga.app.cores.toy", SimpleNamespace(BACKEND=ToyBackend))
    spec = CoreSpec(4, "toy", ToyModel, outline=lambda _: [], parameters=lambda model: bytes([model.offset]))
    monkeypatch.setitem(CORES, "toy", spec)
    trial = Trial("--numbers", "to add to", "numbers.txt", Path.read_text, lambda *_: ({}, None))
    monkeypatch.setitem(DRIVERS, "toy", Driver(Device, 4, trial))
    (tmp_path / "model").write_bytes(ToyModel(7).file())
    (tmp_path / "numbers").write_text("1 500 70000")


def test_a_new_core_is_planned_verified_and_exported(run, toy):
    status, planned, _ = run("plan", *TOY, "--lut", 40, "-o", "plan", "--json")
    assert (status, planned["plan"], planned["latency_cycles"]) == (0, {"stages": 3}, 4)

    status, result, _ = run("verify", "numbers", *TOY, "--profile", "plan", "--json")
    assert (status, result["values"], result["mismatches"], result["latency_cycles"]) == (0, 6, 0, 4)
    assert run("verify", "numbers", *TOY, "--profile", "plan", "--stalls")[0] == 0

    assert run("verilog", *TOY, "--profile", "plan", "-o", "out")[0] == 0
    assert Design.of("toy", model=Path("model"), profile="out/nilm_toy.json").plan == ToyPlan(3)
    assert "NILM_CORE_TOY" in Path("out/nilm_registers.h").read_text()
    subprocess.run(["iverilog", "-o", "bench", "out/nilm_toy.v", "out/tb/nilm_toy_tb.v"], check=True)
    assert "PASS" in subprocess.check_output(["vvp", "bench"], text=True, timeout=60)


def test_a_fault_in_a_new_core_is_found(run, toy, monkeypatch):
    monkeypatch.setattr(ToyRuns, "core", lambda self: Toy(ToyModel(8), self.plan))
    status, result, _ = run("verify", "numbers", *TOY, "--json")
    assert (status, result["mismatches"], result["first"]["stage"]) == (1, 3, OUTPUT)


def test_a_new_core_gets_its_place_in_a_project_and_in_the_folder_for_pynq(run, toy, monkeypatch):
    build = "build", "--board", "pynq-z2", "--no-run", *TOY
    assert run(*build, "-o", "out")[0] == 0
    assert "registers 0x43c30000" in Path("out/vivado/settings.tcl").read_text()
    assert "module nilm_toy" in Path("out/vivado/rtl/nilm_toy.v").read_text()
    assert json.loads(Path("out/pynq/expected.json").read_text()) == {"toy": 17}
    assert Path("out/pynq/toy.safetensors").read_bytes() == Path("model").read_bytes()

    monkeypatch.delitem(DRIVERS, "toy")
    status, _, err = run(*build, "-o", "other")
    assert (status, Path("other").exists()) == (2, False)
    assert "has no driver" in err


@pytest.mark.parametrize("option", ["--periods=5", "--rate=8000", "--windows=2", "--unit=W", "--monitor"])
def test_a_new_core_takes_no_other_cores_options(run, toy, option):
    status, _, err = run("verify", "numbers", *TOY, option)
    assert (status, err) == (2, f"error: {option.split('=')[0]} does not apply to a toy\n")


@pytest.mark.parametrize("command", ["verilog -o out", "synth", "plan --dsp 1 -o out", "verify numbers"])
def test_a_core_that_is_not_declared_is_refused_though_it_has_a_module(run, toy, monkeypatch, command):
    monkeypatch.delitem(CORES, "toy")
    status, _, err = run(*command.split(), *TOY)
    assert (status, err) == (2, "error: the core is one of cnn, classifier, disaggregator, not 'toy'\n")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Design("gpu", ToyModel(7), ToyPlan(1)), "the core is one of"),
        (lambda: Design.of("protocol"), "the core is one of"),
        (lambda: Design.of("cnn", model=ToyModel(7)), "needs a classifier's model"),
        (lambda: Identity.of("disaggregator", ToyModel(7)), "needs a disaggregator's model"),
        (lambda: Design.of("toy", model=ToyModel(7), periods=5), "`periods` does not apply"),
        (lambda: classify(Path(), Design.of("toy", model=ToyModel(7))), "needs a classifier's model"),
    ],
)
def test_no_core_or_model_is_taken_for_another(toy, call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_each_declared_core_has_its_own_number_a_backend_and_a_driver():
    assert len({spec.number for spec in CORES.values()}) == len(CORES)
    assert [backend_for(name).name for name in CORES] == list(CORES)
    assert {name: driver.device.kind for name, driver in DRIVERS.items()} == {
        name: spec.kind for name, spec in CORES.items()
    }

from dataclasses import replace

import networks
import numpy as np
from amaranth.sim import Simulator
from waves import codes

from nilm_fpga.golden.classifier.classifier import analyse
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.packets import Flags, read_packets
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.bus.adc import AdcAdapter
from nilm_fpga.hdl.classifier.core import Classifier
from nilm_fpga.hdl.frontend.formats import packed_registers

MODEL = networks.model(networks.build(4, [], 2))


def run(voltage, current, registers, reading, cycles):
    """One sample a cycle. Returns the packets, and the counts of dropped packets and of overruns."""
    adapter, words, counts = AdcAdapter(Classifier(MODEL, resolve_plan(MODEL.network))), [], []

    async def drive(ctx):
        ctx.set(adapter.registers.as_value(), packed_registers(registers))
        for cycle in range(cycles):
            ctx.set(adapter.i.valid, cycle < len(voltage))
            if cycle < len(voltage):
                ctx.set(adapter.i.payload, {"voltage": int(voltage[cycle]), "current": int(current[cycle])})
            ctx.set(adapter.o.ready, reading(cycle))
            _, _, valid, payload = await ctx.tick().sample(adapter.o.valid, adapter.o.payload)
            words.extend([payload.data] * (valid and reading(cycle)))
        counts.extend([ctx.get(adapter.dropped), ctx.get(adapter.overruns)])

    simulator = Simulator(adapter)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    simulator.run()
    return list(read_packets(np.array(words, "<u4").tobytes())), *counts


def test_a_blocked_reader_loses_whole_packets_which_are_counted_and_the_next_is_right():
    registers = Settings(periods=1).registers(4000)  # no mains is reported every 380 samples
    voltage, current = (np.concatenate([np.zeros(1920, int), wave]) for wave in codes(4000, periods=1.7))
    packets, dropped, overruns = run(
        voltage, current, registers, lambda cycle: not 500 < cycle < 2500, 13_000
    )
    assert [(packet.sequence, packet.flags) for packet in packets[:-1]] == [
        (n, Flags.NO_MAINS) for n in range(3)
    ]
    *_, window = windows(voltage, current, registers)
    assert packets[-1] == analyse(MODEL, window, registers).result(sequence=5)
    assert (dropped, overruns) == (2, 0)


def test_samples_that_come_too_fast_are_counted():
    registers = replace(Settings().registers(4000), watchdog=4)  # a packet takes four times that
    packets, dropped, overruns = run(np.zeros(200), np.zeros(200), registers, lambda cycle: True, 400)
    assert (dropped, len(packets)) == (0, (200 - overruns - 1) // 4)
    assert overruns > 100

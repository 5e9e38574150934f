from front_end_beats import code_beats, live, marked_beats
from timeline import Timeline, gaps, spaced
from waves import measured_codes

from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.frontend.marking import MarkSamples


@gaps
def test_a_measured_recording_after_a_reset_in_mid_window(shared_data, gap):
    codes, rate = measured_codes(shared_data, 700)
    registers = Settings(periods=2, current_lead_s=-3e-4).registers(rate)
    stage, beats, expected = MarkSamples(), code_beats(*codes), marked_beats(*codes, registers)
    timeline = Timeline(stage)
    timeline.set(0, stage.registers.as_value(), packed_registers(registers))
    timeline.send(stage.i, range(250), beats[:250])
    timeline.reset(250)
    timeline.send(stage.i, cycles := spaced(251, len(beats), gap=gap), beats)
    seen = timeline.watch(stage.o, since=251)
    timeline.run(2 * stage.latency)
    assert live(seen) == list(zip(cycles[-len(expected) :] + stage.latency, expected, strict=True))
    assert sum(beat["marks"]["closes"] for beat in expected) == 2

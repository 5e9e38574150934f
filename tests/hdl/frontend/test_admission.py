import numpy as np
from timeline import Timeline

from nilm_fpga.hdl.frontend.admission import JOBS, AdmitSamples
from nilm_fpga.hdl.frontend.formats import MARKED


def test_a_sample_waits_only_while_a_job_that_it_would_start_is_running():
    stage, rng = AdmitSamples(), np.random.default_rng(0)
    timeline, running, expected = Timeline(stage), set(), []
    for cycle in range(400):
        beat, valid = MARKED.from_bits(int.from_bytes(rng.bytes(9)) % 2**MARKED.size), rng.random() < 0.7
        marks = {"boundary": beat.crossing.boundary, "period": beat.marks.period, "result": beat.marks.ends}
        starts = {job for job, mark in marks.items() if mark}
        finished = {job: int(rng.random() < 0.2) for job in JOBS.members}
        timeline.set(cycle, stage.i.payload, beat)
        timeline.set(cycle, stage.i.valid, valid)
        timeline.set(cycle, stage.finished, finished)
        timeline.expect(cycle, stage.i.ready, not starts & running)

        taken = valid and not starts & running
        running = {job for job in running if not finished[job]} | (starts if taken else set())
        if cycle % 50 == 49:
            timeline.reset(cycle)
            running = set()
        elif taken:
            expected.append((cycle + stage.latency, beat.as_bits()))
    seen = timeline.record(stage.o.valid, stage.o.payload.as_value())
    timeline.set(400, stage.i.valid, 0)
    timeline.run(5)
    assert seen == expected

import json
from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, TINY, random_transformer

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan, resolve_plan
from nilm_fpga.golden.plan.transformer.program import Program

RNG = np.random.default_rng(0)


def test_a_plan_file_may_be_in_any_letter_case_and_hold_a_description(tmp_path):
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"Vectors": 2, "LANES": 2, "streamed": False, "shape_id": 1}))
    assert resolve_plan(random_transformer(RNG), path) == TransformerPlan(2, 2, streamed=False)
    path.write_text('{"vectors": 2}')
    with pytest.raises(InputError, match="needs `vectors`, `lanes` and `streamed`"):
        resolve_plan(random_transformer(RNG), path)


@pytest.mark.parametrize(
    ("shape", "plan", "message"),
    [
        (TINY, TransformerPlan(4, 2, False), "must divide the 6 tokens"),
        (TINY, TransformerPlan(0, 2, False), "must divide the 6 tokens"),
        (TINY, TransformerPlan(1, 4, False), "power of two from 2 to 2"),
        (TINY, TransformerPlan(1.0, 2, False), "whole numbers"),
        (TINY, TransformerPlan(1, 2, True), "streamed weights need"),
        (replace(TINY, hidden=5), TransformerPlan(1, 2, False), "even numbers"),
        (STREAMABLE, TransformerPlan(8, 8, True), "cannot keep up"),
    ],
)
def test_an_impossible_plan_is_refused(shape, plan, message):
    with pytest.raises(InputError, match=message):
        Program(random_transformer(RNG, shape), plan)

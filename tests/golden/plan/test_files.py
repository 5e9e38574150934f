from pathlib import Path

from nilm_fpga.golden.plan.files import read_plan


def test_whole_numbers_may_have_a_point(tmp_path: Path) -> None:
    (path := tmp_path / "plan.json").write_text('{"vectors": 3.0, "lanes": 4.5}')
    assert repr(read_plan(path, dict)) == "{'vectors': 3, 'lanes': 4.5}"

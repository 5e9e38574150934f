import subprocess
from pathlib import Path

import pytest

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.header import HEADER_NAME, c_header, markdown_table
from nilm_fpga.golden.registers import (
    ADDRESS_BITS,
    CALIBRATION,
    COMMON,
    LIVE,
    ROUTING,
    STATUS,
    STREAMING,
    VERSION,
)

PROGRAM = f"""
#include <stdio.h>
#include "{HEADER_NAME}"
#include "{HEADER_NAME}"
int main(void) {{
    printf("%x %x %x %u %x %x %x %x %u %u", NILM_MAGIC, NILM_STATUS, NILM_STATUS_WHOLE_MASK,
           NILM_VERSION_CORE_SHIFT, NILM_LOG_PACE, NILM_LOG_PACE_MASK, NILM_FLAG_NO_MAINS,
           NILM_WEIGHTS_ADDRESS, NILM_PERIOD_BYTES, NILM_MAX_CLASSIFIER_PACKET_BYTES);
    return 0;
}}
"""


def test_each_register_is_a_word_of_its_own():
    places = [register.address for register in COMMON + STREAMING + CALIBRATION + ROUTING + LIVE]
    assert len(set(places)) == len(places)
    assert set(places) <= set(range(0, 2**ADDRESS_BITS, 4))
    assert all(sum(field.format.bits for field in each.fields) <= 32 for each in COMMON + CALIBRATION)


def test_fields_are_packed_from_bit_0_and_signs_are_extended():
    assert VERSION.pack(interface=3, core=2, beat_bytes=5) == 0x050203
    assert [name for name, value in STATUS.unpack(0b10010).items() if value] == ["whole", "refused"]
    assert CALIBRATION[11].pack(log_pace=-2) == 0xFFFF_FFFE
    assert CALIBRATION[11].unpack(0xFFFF_FFFE) == {"log_pace": -2}
    with pytest.raises(InputError, match="core = 256"):
        VERSION.pack(interface=0, core=256)


@pytest.mark.parametrize("registers", [COMMON, STREAMING, CALIBRATION], ids=len)
def test_the_manual_has_the_generated_table(registers):
    manual = (Path(__file__).parents[2] / "docs" / "verilog.md").read_text("utf-8")
    assert f"\n\n{markdown_table(registers)}\n" in manual


def test_the_header_is_plain_c(tmp_path):
    (tmp_path / HEADER_NAME).write_text(c_header(), "ascii")
    (tmp_path / "main.c").write_text(PROGRAM)
    strict = ["-std=c89", "-pedantic", "-Wall", "-Werror"]
    subprocess.run(["cc", *strict, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert (
        subprocess.check_output([tmp_path / "main"], text=True)
        == "4e494c4d 14 2 8 12c ffffff 10 40 1032 1648"
    )

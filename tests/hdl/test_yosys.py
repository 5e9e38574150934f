from nilm_fpga.hdl.yosys import quick_to_read


def block(words):
    return (
        "  initial begin\n"
        + "".join(f"    rom[{at}] = 8'h{at % 256:02x};\n" for at in range(words))
        + "  end\n"
    )


def test_only_a_long_initial_block_is_split_and_every_word_stays():
    lines = quick_to_read(block(3) + block(9000) + "endmodule\n").removeprefix(block(3)).splitlines()
    assert lines == [*(f"  initial rom[{at}] = 8'h{at % 256:02x};" for at in range(9000)), "endmodule"]

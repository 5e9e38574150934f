# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from streams import simulate, trace

from nilm_fpga.hdl.bus.uart import UartTransmitter
from nilm_fpga.sim.serial import receive


def line(message, bit_cycles, pause=0):
    uart, levels = UartTransmitter(bit_cycles=bit_cycles), []

    async def drive(ctx):
        async def tick():
            _, _, ready, level = await ctx.tick().sample(uart.i.ready, uart.tx)
            levels.append(level)
            return ready

        for byte in message:
            ctx.set(uart.i.payload, byte)
            ctx.set(uart.i.valid, 1)
            for _ in range(10 * bit_cycles):
                if await tick():
                    break
            ctx.set(uart.i.valid, 0)
            for _ in range(pause):
                await tick()
        for _ in range(12 * bit_cycles):
            await tick()

    simulate(uart, drive)
    return levels


@pytest.mark.parametrize("bit_cycles", [1, 2, 5])
def test_bytes_go_back_to_back_with_the_lowest_bit_first(bit_cycles):
    frames = [int(bit) for bit in "0 10000010 1  0 01111111 1  11".replace(" ", "")]
    assert line(b"\x41\xfe", bit_cycles) == [1, *np.repeat(frames, bit_cycles)]


@pytest.mark.parametrize(("pause", "error"), [(0, -0.04), (0, 0.04), (37, 0)])
def test_a_receiver_whose_clock_is_a_little_off_reads_every_byte(pause, error):
    message = bytes(range(0, 256, 5))
    edges = np.flatnonzero(np.diff(line(message, 3, pause)))
    assert receive(edges / 3 * (1 + error))[0] == message
    assert receive(edges / 3 * 1.2)[0] != message


def test_a_reset_in_mid_byte_leaves_the_line_idle_and_the_next_byte_is_right():
    driven = {"i.valid": lambda cycle: cycle in (0, 7), "i.payload": lambda cycle: 0x0F * (cycle == 7)}
    levels = trace(UartTransmitter(bit_cycles=1), driven, "tx", 20, resets=[3])
    assert "".join(map(str, levels)) == "1 000 1111 0 11110000 1 11".replace(" ", "")


def test_a_bit_of_no_length_is_refused():
    with pytest.raises(ValueError, match="at least one cycle"):
        UartTransmitter(bit_cycles=0)

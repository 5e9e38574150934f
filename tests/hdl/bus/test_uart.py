import numpy as np
import pytest
from amaranth.sim import Simulator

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

    simulator = Simulator(uart)
    simulator.add_clock(1e-8)
    simulator.add_testbench(drive)
    simulator.run()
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

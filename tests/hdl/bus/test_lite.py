import random

import pytest
import streams
from amaranth import Value
from buses import LiteMaster

from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.registers import WORD, Access, Field, Register
from nilm_fpga.hdl.bus.lite import RegisterFile


def register(address, name, access, *formats):
    return Register(address, name, access, tuple(Field(f"f{n}", each, "") for n, each in enumerate(formats)))


# Their addresses differ in one bit each, and they are too many to be merged by one LUT.
PLAIN = [register(4 << bit, f"plain{bit}", Access.READ_WRITE, WORD) for bit in range(10)]
NARROW = register(0x00C, "narrow", Access.READ_WRITE, Format(11, False))
SIGNED = register(0xFFC, "signed", Access.READ_WRITE, Format(4, False), Format(9, False), Format(7, True))
STATUS = register(0x000, "status", Access.READ, Format(4, True), Format(28, False))
COMMAND = register(0x084, "command", Access.WRITE, WORD)
REGISTERS, UNUSED = [*PLAIN, NARROW, SIGNED, STATUS, COMMAND], [0x014, 0x880, 0xF7C]


def as_read(each, word):
    return each.pack(**each.unpack(word))


def test_random_accesses_agree_with_a_plain_model():
    rng, init = random.Random(0), {PLAIN[3].address: 0x8765_4321, SIGNED.address: 0xFFF8_0001}
    file = RegisterFile(REGISTERS, init)
    writable = {each.address: each for each in [*PLAIN, NARROW, SIGNED]}
    addresses = [each.address for each in REGISTERS] + UNUSED

    async def bench(ctx):
        master, words = LiteMaster(ctx, file.bus), dict.fromkeys(addresses, 0) | init | {0: 0x1234_567F}
        ctx.set(Value.cast(file.ports.status), words[0])
        for _ in range(3):
            assert {address: await master.read(address + rng.randrange(4)) for address in addresses} == words
            for address in rng.sample(addresses, len(addresses)):
                word, strobes = rng.getrandbits(32), rng.randrange(1, 16)
                await master.write(address, word, strobes)
                if each := writable.get(address):
                    mask = sum(0xFF << 8 * lane for lane in range(4) if strobes >> lane & 1)
                    words[address] = as_read(each, word & mask | words[address] & ~mask)
                    assert ctx.get(getattr(file.ports, each.name)) == each.unpack(words[address])

    streams.simulate(file, bench)


def test_a_command_shows_its_strobed_bytes_and_then_its_word():
    file, seen = RegisterFile(REGISTERS, {}), []

    async def bench(ctx):
        async def tick():
            *_, command = await ctx.tick().sample(file.ports.command)
            seen.extend([command.byte] * command.byte_valid + [command.word] * command.word_valid)

        master = LiteMaster(ctx, file.bus, tick=tick)
        await master.write(COMMAND.address, 0x44332211)
        await master.write(COMMAND.address + 0x400, 0x55555555)
        await master.write(COMMAND.address, 0xDDCCBBAA, strobes=0b1010)

    streams.simulate(file, bench)
    assert seen == [0x11, 0x22, 0x33, 0x44, 0x44332211, 0xBB, 0xDD, 0xDDCCBBAA]


@pytest.mark.parametrize(("requests", "response", "period"), [(["aw", "w"], "b", 7), (["ar"], "r", 5)])
def test_a_master_that_always_asks_is_served_at_the_stated_rate_and_waits_for_its_responses(
    requests, response, period
):
    """The third response is held up for ten cycles, and a reset cuts the fifth request short."""
    stalled, reset = range(3 * period - 1, 3 * period + 9), 4 * period + 12
    driven = {f"bus.{each}valid": 1 for each in requests} | {
        f"bus.{response}ready": lambda cycle: cycle not in stalled
    }
    watched = [f"bus.{response}valid", *(f"bus.{each}ready" for each in requests)]
    answered, *taken = streams.trace(
        RegisterFile(REGISTERS, {}), driven, watched, reset + period + 1, resets=[reset]
    )
    ends = [period - 1, 2 * period - 1, 3 * period - 1, 4 * period + 9, reset + period]
    assert [streams.high(each) for each in taken] == [[end - 1 for end in ends]] * len(requests)
    assert streams.high(answered) == sorted({*ends, *stalled, stalled.stop})


def test_read_data_stays_while_it_waits_though_the_register_and_the_address_change():
    driven = {
        "bus.arvalid": [1] * 4,
        "bus.araddr": [0] * 4 + [4] * 8,
        "ports.status.f1": lambda cycle: 5 + (cycle > 3),
    }
    assert streams.trace(RegisterFile(REGISTERS, {}), driven, "bus.rdata", 12)[4:] == [0x50] * 8

import pytest
import streams
from buses import LiteMaster

from nilm_fpga.golden import registers
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.identity import Identity
from nilm_fpga.hdl.bus.shell import Shell
from nilm_fpga.hdl.frontend.formats import packed_registers

SHAPE = 0x1234_5678


class Rig:
    """A shell with a master on its bus. The test plays the source, the core and the sink."""

    def __init__(self, core="cnn", image_bytes=0, calibration=None):
        self.shell = Shell(Identity(core, SHAPE, 99, image_bytes), width=16, calibration=calibration)
        self.loaded, self.resets = [], 0

    def run(self, scenario):
        async def bench(ctx):
            self.ctx, self.master = ctx, LiteMaster(ctx, self.shell.bus, tick=self.tick)
            await self.tick()
            await scenario(self)

        streams.simulate(streams.with_reset(self.shell)[0], bench)

    async def tick(self, driven=None):
        streams.drive(self.ctx, self.shell, driven or {}, 0)
        self.loaded += [self.get("load.data")] * self.get("load.valid")
        self.resets += self.get("reset")
        await self.ctx.tick()

    def get(self, name):
        return self.ctx.get(streams.port(self.shell, name))

    async def read(self, register):
        return await self.master.read(register.address)

    async def write(self, register, word):
        await self.master.write(register.address, word)

    async def status(self):
        return {
            name for name, bit in registers.STATUS.unpack(await self.read(registers.STATUS)).items() if bit
        }

    async def packet_word(self, data, last):
        """Offers it for a stalled cycle and a taken one, and then leaves it for a cycle that is not valid."""
        for valid, ready in ((1, 0), (1, 1), (0, 1)):
            word = {"data": data, "last": last}
            await self.tick({"packets_i.payload": word, "packets_i.valid": valid, "packets_o.ready": ready})
            assert [
                self.get(name) for name in ("packets_o.payload", "packets_o.valid", "packets_i.ready")
            ] == [word, valid, ready]


def scenario(**options):
    """Makes a test of a coroutine that is given a `Rig`."""
    return lambda coroutine: lambda: Rig(**options).run(coroutine)


@scenario()
async def test_it_says_what_core_it_holds(rig):
    assert [await rig.read(each) for each in registers.COMMON[:4]] == [registers.MAGIC, 0x02_01_01, SHAPE, 99]
    assert await rig.status() == {"whole"}
    await rig.write(registers.WEIGHTS_ADDRESS, 128)
    assert [await rig.read(each) for each in registers.STREAMING] == [0, 0]


@scenario(core="classifier", calibration=Settings().registers(10_000))
async def test_the_calibration_starts_as_given_and_follows_its_registers(rig):
    assert rig.get("calibration").as_bits() == packed_registers(Settings().registers(10_000))
    other = Settings(5, volts_per_code=2, current_lead_s=-1e-3).registers(44_100)
    for address, word in registers.register_writes(other).items():
        await rig.master.write(address, word)
    assert rig.get("calibration").as_bits() == packed_registers(other)


@scenario(core="disaggregator", image_bytes=1)
async def test_a_new_weights_address_waits_until_the_core_is_idle(rig):
    assert await rig.read(registers.WEIGHTS_BYTES) == 1
    await rig.tick({"busy": 1})
    await rig.write(registers.WEIGHTS_ADDRESS, 0x8000_0080)
    assert rig.get("weights_address") == 0
    await rig.tick({"busy": 0})
    assert rig.get("weights_address") == 0x8000_0080


@scenario()
async def test_the_counters_count_beats_that_are_taken_and_faults_in_headers(rig):
    for valid, ready, last in [(1, 1, 0), (1, 0, 1), (1, 1, 1), (0, 1, 1), (1, 1, 1), (0, 0, 0)]:
        beat = {"data": 0xBEEF, "last": last}
        await rig.tick({"i.valid": valid, "o.ready": ready, "i.payload": beat, "busy": ready})
        assert [rig.get(name) for name in ("o.valid", "i.ready", "o.payload")] == [valid, ready, beat]
    for flag in [0, *Flags]:
        for word, last in ((0xFFFF_00FF | flag << 8, 0), (0xFFFF_FFFF, 0), (0xFFFF_FFFF, 1)):
            await rig.packet_word(word, last)
    assert [await rig.read(each) for each in registers.COUNTERS[1:]] == [4, 2, 9, 5]


def test_the_cycle_counter_counts_every_cycle():
    driven = {"bus.araddr": registers.CYCLES.address, "bus.arvalid": 1, "bus.rready": 1}
    valid, data = streams.trace(Rig().shell, driven, ["bus.rvalid", "bus.rdata"], 15)
    assert [data[cycle] for cycle in streams.high(valid)] == [0, 5, 10]


@scenario()
async def test_the_reset_bit_closes_the_input_ends_a_load_and_forgets_a_packet_under_way(rig):
    await rig.packet_word(0, last=0)
    await rig.tick({"busy": 1, "o.ready": 1})
    await rig.write(registers.LOAD_START, SHAPE)
    await rig.write(registers.CONTROL, 1)
    assert await rig.status() == {"busy", "whole"}
    assert (rig.get("reset"), rig.get("i.ready")) == (1, 0)
    await rig.write(registers.CONTROL, 0)
    await rig.packet_word(Flags.CLIPPED << 8, last=0)
    assert (rig.get("reset"), rig.get("i.ready"), await rig.read(registers.ERRORS)) == (0, 1, 1)


@pytest.mark.parametrize(("core", "waits_for_frame"), [("cnn", True), ("classifier", False)])
def test_a_load_waits_for_the_work_under_way(core, waits_for_frame):
    async def load(rig):
        await rig.write(registers.LOAD_START, SHAPE + 1)
        assert await rig.status() == {"whole", "refused"}
        await rig.tick({"i.valid": 1, "o.ready": 1})
        await rig.tick({"i.valid": 0, "busy": not waits_for_frame})
        await rig.write(registers.LOAD_START, SHAPE)
        await rig.write(registers.LOAD_DATA, 0xFFFF_FFFF)
        assert await rig.status() - {"busy"} == {"whole", "draining"}
        assert rig.get("i.ready") == waits_for_frame
        await rig.tick({"i.valid": 1, "i.payload.last": 1, "busy": 1})
        assert (await rig.status(), rig.get("i.ready"), rig.resets) == ({"whole", "draining", "busy"}, 0, 0)

        await rig.tick({"busy": 0})
        await rig.status()
        await rig.write(registers.LOAD_DATA, 0x04030201)
        assert (await rig.status(), rig.loaded, rig.resets) == ({"loading"}, [1, 2, 3, 4], 1)
        await rig.tick({"load.full": 1})
        assert (await rig.status(), rig.get("i.ready")) == ({"whole"}, 1)

    Rig(core).run(load)

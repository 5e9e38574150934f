from amaranth import Signal
from amaranth.sim import Simulator
from buses import HollowCore, LiteMaster
from streams import drive, port

from nilm_fpga.golden import registers
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.identity import Identity
from nilm_fpga.hdl.bus.axis import AxiTop
from nilm_fpga.hdl.bus.reader import AxiReader
from nilm_fpga.hdl.frontend.formats import packed_registers

SHAPE, CALIBRATION = 0x1234, Settings().registers(8000)


class CountingCore(HollowCore):
    """`age` counts the cycles since its reset."""

    def __init__(self):
        super().__init__()
        self.age = Signal(16)

    def elaborate(self, platform):
        m = super().elaborate(platform)
        m.d.sync += self.age.eq(self.age + 1)
        return m


def run(scenario, **options):
    """Gives `scenario` a master, `get` and `tick`, straight after a reset of one cycle."""
    core = CountingCore()
    top = AxiTop(core, Identity("disaggregator", SHAPE, 4, 256 * ("reader" in options)), **options)
    top.core = core

    async def bench(ctx):
        def get(*names):
            return [ctx.get(port(top, name)) for name in names]

        async def tick(driven=None):
            drive(ctx, top, driven or {}, 0)
            ctx.set(top.aclk, 1)
            ctx.set(top.aclk, 0)

        await tick({"aresetn": 0})
        ctx.set(top.aresetn, 1)
        await scenario(LiteMaster(ctx, top, prefix="s_axil_", tick=tick), get, tick)

    simulator = Simulator(top)
    simulator.add_testbench(bench)
    simulator.run()


def test_both_streams_pass_and_a_reset_silences_them_at_once_and_opens_the_input_two_cycles_later():
    async def scenario(master, get, tick):
        sent = {"s_axis_tdata": 0xABCD_0123, "s_axis_tlast": 1, "core.o.payload": {"data": 77, "last": 1}}
        handshakes = ["s_axis_tready", "core.i.valid", "m_axis_tvalid"]
        await tick(sent | {"s_axis_tvalid": 1, "core.i.ready": 1, "core.o.valid": 1, "m_axis_tready": 1})
        for _ in range(2):
            assert get(*handshakes, "core.age") == [0, 0, 1, 0]
            await tick()
            assert get(*handshakes, "core.age", "core.o.ready") == [1, 1, 1, 1, 1]
            assert get("core.i.payload", "m_axis_tdata", "m_axis_tlast") == [
                {"data": 0xABCD_0123, "last": 1},
                77,
                1,
            ]
            await tick({"aresetn": 0})
            assert get("s_axis_tready", "m_axis_tvalid") == [0, 0]
            await tick({"aresetn": 1})

    run(scenario)


def test_the_core_is_in_reset_at_power_up():
    top, ages = AxiTop(core := CountingCore(), Identity("cnn", SHAPE, 4)), []

    async def bench(ctx):
        drive(ctx, top, {"aresetn": 1}, 0)
        for level in (1, 0, 1):
            ctx.set(top.aclk, level)
            ages.append(ctx.get(core.age))

    simulator = Simulator(top)
    simulator.add_testbench(bench)
    simulator.run()
    assert ages == [0, 0, 1]


def test_the_registers_answer_while_the_core_is_held_in_reset_and_reach_its_side_ports():
    async def scenario(master, get, tick):
        await tick({"core.o.valid": 1, "core.busy": 1})
        assert get("core.registers")[0].as_bits() == packed_registers(CALIBRATION)
        await master.write(registers.CONTROL.address, 1)
        assert await master.read(registers.STATUS.address) == registers.STATUS.pack(
            busy=1, whole=1, draining=0, loading=0, refused=0
        )
        assert get("core.age", "m_axis_tvalid") == [0, 0]

        await master.write(registers.CONTROL.address, 0)
        await master.write(registers.LOAD_START.address, SHAPE)
        for _ in range(5):
            await tick({"core.busy": 0, "core.load.full": 1})
        assert registers.STATUS.unpack(await master.read(registers.STATUS.address))["whole"]

    run(scenario, calibration=CALIBRATION)


def test_the_reader_reads_from_the_weights_address_and_drops_what_a_reset_core_asked_for():
    async def scenario(master, get, tick):
        await tick()
        await master.write(registers.WEIGHTS_ADDRESS.address, 0x1000)
        await tick()
        await tick({"core.requests.valid": 1, "core.requests.payload": 0x80})
        assert get("m_axi_arvalid", "m_axi_araddr") == [1, 0x1080]
        await tick({"core.requests.valid": 0, "m_axi_arready": 1, "m_axi_rvalid": 1, "m_axi_rdata": 55})
        assert get("core.fetched.valid", "core.fetched.payload.data", "m_axi_rready") == [1, 55, 0]
        for level in (1, 0):
            await master.write(registers.CONTROL.address, level)
        await tick()
        assert get("core.fetched.valid", "m_axi_rready") == [0, 1]

    run(scenario, reader=AxiReader(beats=16))

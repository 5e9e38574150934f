import streams

from nilm_fpga.hdl.stream.compose import Chain, Map, Parallel

BENCH = {"stays": 0, "linger": 10}


def adding(amount, cycles):
    return Map(8, 8, lambda pipeline, x: pipeline.register(x + amount, "sum", cycles=cycles), cycles=cycles)


@streams.gaps
def test_a_map_applies_its_function_after_its_cycles(pace):
    got = streams.run(adding(3, cycles=2), range(9), 9, pace, before_reset=[50] * 3, **BENCH)
    assert [value for _, value in got] == list(range(3, 12))
    assert pace != (1, 1) or got[0][0] == 2


@streams.gaps
def test_a_chain_applies_its_pipes_in_order(pace):
    doubling = Map(8, 9, lambda pipeline, x: pipeline.register(2 * x, "twice"), cycles=1)
    pipe = Chain(add=adding(3, cycles=2), double=doubling)
    got = streams.run(pipe, range(9), 9, pace, before_reset=[50] * 3, **BENCH)
    assert [value for _, value in got] == [2 * (x + 3) for x in range(9)]
    assert pace != (1, 1) or got[0][0] == pipe.latency == 3


@streams.gaps
def test_parallel_pipes_each_take_their_own_element(pace):
    pipe, beats = Parallel([adding(1, cycles=2), adding(100, cycles=2)]), [[x, 2 * x] for x in range(9)]
    got = streams.run(pipe, beats, 9, pace, before_reset=beats, **BENCH)
    assert [values for _, values in got] == [[x + 1, y + 100] for x, y in beats]
    assert pace != (1, 1) or got[0][0] == pipe.latency == 2

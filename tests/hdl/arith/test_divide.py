import streams

from nilm_fpga.hdl.arith.divide import Divide


@streams.gaps
def test_every_small_division(pace):
    stage = Divide(divisor_bits=3, quotient_bits=4)
    cases = [(dividend, divisor) for divisor in (1, 2, 5, 7) for dividend in range(divisor << 4)]
    beats = [{"dividend": dividend, "divisor": divisor} for dividend, divisor in cases]
    options = {"before_reset": beats[-2:], "spacing": stage.latency, "stays": 0, "linger": 20}
    got = streams.run(stage, beats, len(beats), pace, **options)
    assert [quotient for _, quotient in got] == [dividend // divisor for dividend, divisor in cases]
    assert pace != (1, 1) or got[0][0] == stage.latency


def test_the_quotient_stays_until_the_next_division():
    stage = Divide(divisor_bits=3, quotient_bits=4)
    driven = {"i.valid": streams.at(0, 11), "i.payload": [{"dividend": 68, "divisor": 5}]}
    assert set(streams.trace(stage, driven, "o.payload", 12)[stage.latency :]) == {13}

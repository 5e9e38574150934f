import streams

from nilm_fpga.hdl.arith.products import SumOfProducts

FIRST, SECOND = 2**39, 2**4


def terms(*factors):
    return [
        {"first": first, "second": second, "subtract": number % 2, "last": number == len(factors) - 1}
        for number, (first, second) in enumerate(factors)
    ]


@streams.gaps
def test_differences_of_products_at_the_limits(pace):
    firsts = ((-FIRST, FIRST - 1), (FIRST - 1, 0), (-3, 77))
    cases = [(a, b, c, d) for a, c in firsts for b in (-SECOND, SECOND - 1, 0) for d in (-SECOND, 5)]
    beats = [term for a, b, c, d in cases for term in terms((a, b), (c, d))]
    stage = SumOfProducts(first_bits=40, second_bits=5, sum_bits=46)
    options = {"before_reset": beats[:3], "spacing": stage.latency, "stays": 0, "linger": 20}
    got = streams.payloads(stage, beats, len(cases), pace, **options)
    assert got == [a * b - c * d for a, b, c, d in cases]


def test_a_term_may_come_as_the_last_bit_of_the_one_before_is_added():
    stage = SumOfProducts(first_bits=40, second_bits=5, sum_bits=47)
    got = streams.run(stage, terms((FIRST - 1, -7), (-FIRST, -SECOND), (-1, 15)), 1, spacing=5, linger=20)
    assert got == [(2 * 5 + stage.latency, (FIRST - 1) * -7 - FIRST * SECOND - 15)]


def test_a_sum_of_one_term_stays_until_the_next_begins():
    stage = SumOfProducts(first_bits=40, second_bits=5, sum_bits=46)
    driven = {"i.valid": streams.at(0, 20), "i.payload": terms((FIRST - 1, -7))}
    valid, total = streams.trace(stage, driven, ["o.valid", "o.payload"], 21)
    assert (streams.high(valid), set(total[stage.latency :])) == ([stage.latency], {(FIRST - 1) * -7})

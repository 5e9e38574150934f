import numpy as np
import pytest
import streams

from nilm_fpga.hdl.cnn.admit import AdmitImages

CYCLES = 150


def expected_run(offers, beats, interval, capacity, lifetime):
    """For each cycle: `ready`, `busy`, and `finished`, which comes `lifetime` cycles after a last beat."""
    rows, taken, ends = [], 0, []
    for cycle, offer in enumerate(offers):
        in_flight = sum(cycle <= end + lifetime for end in ends)
        ready = in_flight < capacity and (not ends or cycle > ends[-1] + interval - beats)
        rows.append((ready, in_flight > 0, cycle - lifetime in ends))
        if offer and ready:
            taken += 1
            ends += [cycle] * (taken % beats == 0)
    return map(list, zip(*rows, strict=True))


@pytest.mark.parametrize("offer_chance", [1, 0.5])
@pytest.mark.parametrize("lifetime", [2, 25])
@pytest.mark.parametrize(("beats", "interval", "capacity"), [(3, 3, 2), (3, 4, 1), (4, 9, 2), (1, 3, 3)])
def test_images_are_spaced_and_wait_for_a_free_place(beats, interval, capacity, lifetime, offer_chance):
    offers = (np.random.default_rng(0).random(CYCLES) < offer_chance).tolist()
    ready, busy, finished = expected_run(offers, beats, interval, capacity, lifetime)
    admit = AdmitImages(8, beats=beats, interval=interval, capacity=capacity)
    driven = {"i.valid": offers, "i.payload": range(CYCLES), "finished": finished}
    *flags, valid, payload = streams.trace(admit, driven, ["i.ready", "busy", "o.valid", "o.payload"], CYCLES)
    assert flags == [ready, busy]
    taken = streams.high(np.logical_and(offers, ready)[: -admit.latency])
    assert streams.high(valid) == [cycle + admit.latency for cycle in taken]
    assert [payload[cycle] for cycle in streams.high(valid)] == taken


@pytest.mark.parametrize("reset", [1, 3, 8, 20])
def test_a_reset_in_an_image_a_rest_or_a_wait_starts_afresh(reset):
    admit, watched = AdmitImages(8, beats=3, interval=7, capacity=2), ["i.ready", "busy", "o.valid"]
    fresh = streams.trace(admit, {"i.valid": 1}, watched, 20)
    again = streams.trace(admit, {"i.valid": 1}, watched, reset + 21, resets=[reset])
    assert [signal[reset + 1 :] for signal in again] == fresh

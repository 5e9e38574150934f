"""The payloads that pass between the front end's stages, worked out from the golden model."""

from dataclasses import replace

import numpy as np

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.alignment import align
from nilm_fpga.golden.frontend.framing import boundaries, slope
from nilm_fpga.golden.frontend.settings import CODE, SAMPLE_BITS, TIME_BITS, Settings
from nilm_fpga.golden.frontend.windows import MainsWindow, windows

# The cycles of a period's values, channel by channel, with the idle beat between the channels.
CHANNEL_BEATS = np.delete(np.arange(257), 128)


def registers_with(**changes):
    return replace(Settings().registers(4000), **changes)


def square_wave(lengths):
    """Codes whose periods have exactly these numbers of samples, for a framing filter with a `box` of 3."""
    halves = [half for length in lengths for half in (length // 2, length - length // 2)]
    return np.repeat([CODE.min, *[CODE.max, CODE.min] * len(lengths), CODE.max], [8, *halves, 8])


def code_beats(voltage, current):
    words = (voltage & 0xFFFF | (current & 0xFFFF) << CODE.bits).tolist()
    return [{"data": word, "last": int(n == len(words))} for n, word in enumerate(words, 1)]


def point_beats(voltage, current):
    return [{"voltage": int(v), "current": int(i)} for v, i in zip(voltage, current, strict=True)]


def aligned_beats(voltage, current, registers):
    """Only the live samples."""
    aligned = align(voltage, current, registers)
    return [
        point | {"clipped": int(aligned.clipped[n]), "live": 1, "last": int(n == len(aligned.voltage) - 1)}
        for n, point in enumerate(point_beats(aligned.voltage, aligned.current))
    ]


def crossed_beats(voltage, current, registers):
    aligned = align(voltage, current, registers).voltage
    marked = set(-(-boundaries(aligned, registers) >> TIME_BITS))
    filled = len(aligned) >= 2 * registers.box
    magnitudes = np.abs(slope(aligned >> SAMPLE_BITS, registers.box)) if filled else 0 * aligned
    return [
        {"sample": sample, "crossing": {"boundary": int(n in marked), "magnitude": int(magnitudes[n])}}
        for n, sample in enumerate(aligned_beats(voltage, current, registers))
    ]


def marked_beats(voltage, current, registers):
    beats = crossed_beats(voltage, current, registers)
    skipped = len(voltage) - len(beats)
    results = {each.last_sample - skipped: each for each in windows(voltage, current, registers)}
    began = opened = None
    for n, beat in enumerate(beats):
        boundary, result = beat["crossing"]["boundary"], results.get(n)
        period = boundary and began is not None and registers.shortest <= n - began <= registers.longest
        marks = {
            "period": period,
            "first": period and began == opened,
            "closes": isinstance(result, MainsWindow),
            "opens": boundary and (not period or (result and result.flags != Flags.SHORT_FRAME)),
            "ends": result,
            "no_mains": result and result.flags == Flags.NO_MAINS,
        }
        beat["marks"] = {name: int(bool(mark)) for name, mark in marks.items()}
        began = n if boundary else None if result else began
        opened = n if marks["opens"] else opened
    return beats


def live(seen):
    """Of the (cycle, marked sample) that were `seen`. The mark `first` counts only beside `period`."""
    for _, beat in seen:
        beat["marks"]["first"] &= beat["marks"]["period"]
    return [(cycle, beat) for cycle, beat in seen if beat["sample"]["live"]]

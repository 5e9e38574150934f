"""WAV and FLAC files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import soundfile

from ...golden.errors import InputError
from ..delimited.numbers import MAX_COLUMNS
from .stored import Stored, decoding
from .table import Column

_EXPECTED = "a WAV or FLAC file"
_WHOLE_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_FLOAT_BITS = {"FLOAT": 32, "DOUBLE": 64}
_LEAST_FULL_SCALE_VOLTS = 100  # no count is so large, and no mains fits a smaller full scale


@contextmanager
def open_audio(
    stream: BinaryIO, full_scales: Sequence[float], voltage_scale: float | None
) -> Iterator[Stored]:
    """`full_scales` are the channels' volts or amperes, where they are known.

    The file's unit is one count, or its full scale where `voltage_scale` can only be meant for that.
    """
    with decoding(_EXPECTED):
        sound = soundfile.SoundFile(stream, "r")
    with sound:
        if not (bits := (_WHOLE_BITS | _FLOAT_BITS).get(sound.subtype)):
            raise InputError(f"is coded as {sound.subtype_info}, which loses samples; record it as PCM")
        if not sound.frames or sound.channels > MAX_COLUMNS:
            raise InputError(f"holds no samples, or over {MAX_COLUMNS} channels")
        per_full_scale = abs(voltage_scale or 0) >= _LEAST_FULL_SCALE_VOLTS
        counts = 1 if per_full_scale or sound.subtype in _FLOAT_BITS else 1 << bits - 1
        # Floats that need no scale for the voltage are volts and amperes already.
        unit = " (counts)" if sound.subtype in _WHOLE_BITS or abs(voltage_scale or 1) != 1 else ""
        known = len(full_scales) == sound.channels
        gains = [full_scales[channel] / counts if known else None for channel in range(sound.channels)]

        def columns(start: int, stop: int) -> list[Column]:
            rows = min(stop, sound.frames) - start
            with decoding(_EXPECTED):
                if sound.tell() != start:
                    sound.seek(start)
                samples = sound.read(rows, "float64", always_2d=True)
            if len(samples) < rows:
                raise InputError(f"is cut short at sample {start + len(samples):,} of {sound.frames:,}")
            return [
                Column(f"channel {number}{unit}", np.multiply(values, counts, order="C"), gain)
                for number, (values, gain) in enumerate(zip(samples.T, gains, strict=True), 1)
            ]

        size = sound.frames * sound.channels * bits // 8
        yield Stored(columns, [sound.frames] * sound.channels, size, float(sound.samplerate))

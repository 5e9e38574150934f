"""Running the `classifier` core on a recording of any length, for its packets alone."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..golden.cnn.network import OUTPUT
from ..golden.errors import InputError
from ..golden.frontend.settings import Registers
from ..golden.integers import Integers
from ..golden.packets import Result, read_packets
from ..hdl.frontend.formats import packed_registers
from .bench import Bench, Stimulus
from .classifier import input_beats
from .verify import ENGINES, Runs

MAX_SAMPLES = 2**28  # two and a half hours at 30 kHz; the simulators count cycles in 32 bits


def listen(
    runs: Runs, engine: str, pieces: Iterable[tuple[Integers, Integers]], registers: Registers
) -> Iterator[Result]:
    """Gives the core's result packets. The samples are offered as fast as the core takes them.

    They are spooled to a temporary file, so a long recording needs little memory.
    """
    core = runs.core()
    core.taps = {OUTPUT: core.o}
    with TemporaryDirectory() as scratch:
        path, count = Path(scratch, "beats"), 0
        with path.open("wb") as file:
            for voltage, current in pieces:
                if (count := count + len(voltage)) > MAX_SAMPLES:
                    raise InputError(
                        f"RTL is simulated on at most {MAX_SAMPLES:,} samples; use --engine golden"
                    )
                input_beats(voltage, current, last=False).tofile(file)
        beats, always = np.memmap(path, "<u4", "r+").reshape(count, -1), np.ones(1, np.bool_)
        beats[-1, -1] = 1  # `last`
        stimulus = Stimulus(
            registers=packed_registers(registers),
            load=b"",
            beats=beats,
            earliest=np.broadcast_to(np.uint32(0), count),
            offers=always,
            accepts=always,
            outputs=0,
            linger=3 * runs.latency,  # for the results that are under way behind the last sample
            limit=2**32 - 1,
        )
        words = ENGINES[engine](Bench(core))(stimulus)[OUTPUT].words[:, 0]
        del beats, stimulus  # Windows does not delete a file that is mapped
    return read_packets(words.tobytes())

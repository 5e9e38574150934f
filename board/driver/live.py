"""The classifier of a live build, which samples the mains by itself and keeps its packets in a buffer."""

import time
from collections.abc import Generator, Iterator
from pathlib import Path
from threading import Event

from ...golden import registers
from ...golden.converter import Ad7606Pace
from ...golden.errors import InputError
from ...golden.identity import CLASSIFIER
from ...golden.model import Model, load_model
from ...golden.packets import CLASSIFIER_LAYOUTS, LANE_SHIFT, WORD_BYTES, body_bytes, packet_words
from ...golden.seal import Frame, Speaker, seal_bytes
from ..frames import read_frames
from .device import CoreRegisters
from .meter_setup import MeterSetup
from .transport import BoardError, LiveTransport

_POLL_S = 0.05
_LONGEST_SILENCE_S = 10  # packets come even with no mains and no converter, at least once a second
_MODEL_NUMBER = registers.SPEAKER[2]
_SEAL_WORDS = seal_bytes(watching=True, polyphase=True) // WORD_BYTES


class LiveCore(CoreRegisters[Model]):
    """Attaching disturbs nothing: the core goes on sampling, whatever becomes of this process.

    `clock_hz` is the core's clock. Call `start`, and then read `frames`. It is for one thread at a time.
    """

    kind = CLASSIFIER

    def __init__(self, transport: LiveTransport, clock_hz: float, *, timeout: float = 1.0) -> None:
        super().__init__(transport, timeout=timeout)
        if not self._read(registers.BUFFER_WORDS):
            raise InputError("this classifier core has no converter; make the bitstream with `build --live`")
        self._buffer, self.clock_hz = transport, clock_hz
        self._speaker: Speaker | None = None

    def start(self, model: Model | Path | str, setup: MeterSetup) -> bool:
        """Has the core sample with this model and setup. Returns whether it already did.

        If so, nothing is written: the tallies run on, and the packets that wait are kept. If not, both start
        afresh. Bad input is refused before the core is touched.
        """
        model = load_model(Path(model)) if isinstance(model, Path | str) else model
        self._check_shape(model)
        pace = Ad7606Pace.of(self.clock_hz, setup.rate)
        calibration = setup.registers(model.settings, pace.rate)
        speaker = Speaker.of(setup.board, model, calibration, setup.installation.supply)
        words = registers.register_writes(calibration) | speaker.register_writes()
        words[registers.SAMPLE_CYCLES.address] = registers.SAMPLE_CYCLES.pack(
            sample_cycles=pace.sample_cycles
        )
        words[registers.SCLK_CYCLES.address] = registers.SCLK_CYCLES.pack(sclk_cycles=pace.sclk_cycles)
        is_running = self._is_sampling() and all(self._transport.read(at) == words[at] for at in words)
        if not is_running:
            self._restart(model, words)
        self._speaker = speaker
        return is_running

    def stop(self) -> None:
        """Ends the sampling. The next `start` begins afresh."""
        self._transport.write(registers.SAMPLING.address, 0)

    def frames(self, stop: Event) -> Generator[Frame, None, None]:
        """Gives each frame, the oldest first, until `stop` is set and the window under way is complete.

        A frame is taken from the buffer only when it is asked for, so the rest wait for the next reader. If
        an earlier reader was killed, the rest of its frame is skipped, and the first may be of any lane.
        """
        if not self._speaker:
            raise InputError("start the core first")
        yield from read_frames(self._chunks(self._speaker, stop))

    def counters(self) -> dict[str, int]:
        """Also `dropped` and `overruns`, which count from the last fresh start."""
        return super().counters() | {each.name: self._read(each) for each in registers.LOSSES}

    def status(self) -> dict[str, int]:
        """Also `sampling`, `no_converter`, and the words that are `waiting`."""
        further = (registers.SAMPLING, registers.NO_CONVERTER, registers.WAITING)
        return super().status() | {each.name: self._read(each) for each in further}

    def _is_sampling(self) -> bool:
        status = self.status()
        return bool(status["sampling"] and status["whole"] and not self._read(registers.CONTROL))

    def _restart(self, model: Model, words: dict[int, int]) -> None:
        """`sampling` is cleared first and set last, so a process that is killed here is never resumed."""
        self.stop()
        self.reset()  # ends a load that such a process began
        if not self.status()["whole"] or self._read(_MODEL_NUMBER) != words[_MODEL_NUMBER.address]:
            # Until the new model is whole, the register must not name the old one.
            self._transport.write(_MODEL_NUMBER.address, 0)
            self._load(model)
        for address, word in words.items():
            self._transport.write(address, word)
        self.reset()
        self._transport.write(registers.SAMPLING.address, 1)

    def _chunks(self, speaker: Speaker, stop: Event) -> Iterator[bytes]:
        """Reads word by word up to a packet's header, and then the rest of its frame at once."""
        lanes = speaker.supply.lanes if speaker.supply else 1
        frames = {}  # for each header without its flags: the words after it, and whether a lane follows
        for kind, period in CLASSIFIER_LAYOUTS:
            length = body_bytes(kind, speaker.classes, period=period)
            for lane in range(lanes):
                header = bytes([kind | lane << LANE_SHIFT]) + length.to_bytes(2, "little")
                frames[header] = packet_words(length) - 1 + _SEAL_WORDS, lane < lanes - 1

        due, in_window, heard = 0, False, self._transport.now()
        while due or in_window or not stop.is_set():
            now = self._transport.now()  # before the look, so that a pause of this process is no silence
            if count := min(self._read(registers.WAITING), due or 1):
                chunk = self._buffer.read_repeatedly(registers.NEXT_WORD.address, count)
                if due:
                    due -= count
                else:
                    due, in_window = frames.get(chunk[:1] + chunk[2:], (0, False))
                yield chunk
                heard = self._transport.now()
            elif now - heard > _LONGEST_SILENCE_S:
                self.stop()
                raise BoardError(
                    f"the core has sent nothing for {_LONGEST_SILENCE_S} s, so something else has stopped it "
                    "or replaced the bitstream; start it again"
                )
            elif due or in_window:
                time.sleep(_POLL_S / 10)
            else:
                stop.wait(_POLL_S)

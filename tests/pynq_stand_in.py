"""Stands in for `pynq`, with models of the AXI DMA's registers, of the cache, and of a core.

Its bitstream is JSON: `cores` maps each name to the model files that the core recognises by their bytes,
the first of which it was built with. `pll_mhz` and `crystal_mhz` are the board's, and
`streamed` makes a disaggregator look for its weights in memory.
"""

import json
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from nilm_fpga.board.driver.addresses import addresses
from nilm_fpga.golden import registers
from nilm_fpga.golden.classifier.classifier import analyse, blank_result
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import Registers
from nilm_fpga.golden.frontend.windows import Blank, windows
from nilm_fpga.golden.identity import CORES, Identity, loaded_bytes
from nilm_fpga.golden.model import load_model
from nilm_fpga.golden.packets import Disaggregation, Result
from nilm_fpga.golden.transformer.model import load_disaggregator
from nilm_fpga.golden.transformer.parameters import weight_image

memory = {}  # each buffer's bytes as the DMA sees them, by address
devices = {}
described = {}  # PYNQ 3.0 remembers a bitstream's blocks by its path
pl_server = SimpleNamespace(global_state=SimpleNamespace(clear_global_state=described.clear))


class Buffer(np.ndarray):
    def flush(self):
        memory[self.device_address][:] = self.tobytes()

    def invalidate(self):
        self[:] = np.frombuffer(memory[self.device_address], np.uint8)


def allocate(shape, dtype):
    buffer = np.zeros(shape, dtype).view(Buffer)
    buffer.device_address = 0x1000_0000 + 0x10_0000 * len(memory)
    memory[buffer.device_address] = bytearray(buffer.nbytes)
    return buffer


class _Clocks:
    """As in PYNQ, its megahertz are true only with a 50 MHz crystal, and it takes the nearest divider."""

    pll_mhz, crystal_mhz, divider = 1000, 50, 10

    @property
    def fclk0_mhz(self):
        return self.pll_mhz * 50 / self.crystal_mhz / self.divider

    @fclk0_mhz.setter
    def fclk0_mhz(self, mhz):
        self.divider = round(self.fclk0_mhz * self.divider / mhz)


Clocks = _Clocks()


class Core:
    def __init__(self, name, paths, streamed):
        load = load_disaggregator if name == "disaggregator" else load_model
        self.name, self.models, self.streamed = name, [load(Path(path)) for path in paths], streamed
        self.model, self.identity = self.models[0], Identity.of(name, self.models[0], streamed=streamed)
        self.words, self.loaded = {}, None
        self.beats = deque()  # (word, tlast)
        self.frames = self.results = self.sequence = 0
        self.deaf = False

    def read(self, address):
        status = dict.fromkeys(("draining", "refused"), 0)
        status |= {"busy": bool(self.beats), "whole": bool(self.model), "loading": self.loaded is not None}
        version = {"interface": registers.INTERFACE_VERSION, "core": CORES[self.name].number}
        version["beat_bytes"] = {"cnn": 1, "classifier": 4, "disaggregator": 2}[self.name]
        words = {
            registers.IDENTITY: registers.MAGIC,
            registers.VERSION: registers.VERSION.pack(**version),
            registers.SHAPE_ID: self.identity.shape,
            registers.MODEL_BYTES: self.identity.model_bytes,
            registers.WEIGHTS_BYTES: self.identity.image_bytes,
            registers.STATUS: registers.STATUS.pack(**status),
            registers.CYCLES: int(time.perf_counter() * 1e6 * Clocks.pll_mhz / Clocks.divider) % 2**32,
            registers.FRAMES: self.frames,
            registers.RESULTS: self.results,
        }
        return self.words.get(address, {each.address: word for each, word in words.items()}.get(address, 0))

    def write(self, address, word):
        if address == registers.LOAD_START.address:
            assert word == self.identity.shape
            self.model, self.loaded, self.sequence = None, b"", 0
        elif address == registers.LOAD_DATA.address:
            self.loaded += word.to_bytes(4, "little")
            if len(self.loaded) >= self.identity.model_bytes:
                known = {
                    loaded_bytes(self.name, model, streamed=self.streamed): model for model in self.models
                }
                self.model, self.loaded = known[self.loaded[: self.identity.model_bytes]], None
        else:
            self.words[address] = word
        if self.words.get(registers.CONTROL.address):
            self.beats, self.loaded, self.sequence = deque(), None, 0

    def take(self, frame):
        self.frames = (self.frames + 1) % 2**32
        for result in self._results(frame):
            words = result.words().tolist()
            self.beats.extend((word, n == len(words)) for n, word in enumerate(words, 1))
            self.sequence += 1

    def give(self):
        self.results = (self.results + self.beats[0][1]) % 2**32
        return self.beats.popleft()

    def _results(self, frame):
        if self.name == "disaggregator":
            network, image = self.model.network, memory.get(self.words.get(registers.WEIGHTS_ADDRESS.address))
            flags = Flags.NO_WEIGHTS if self.streamed and image != weight_image(network) else Flags(0)
            yield Disaggregation(self.sequence, flags, network(np.frombuffer(frame, "<i2")[None])[0])
            return
        if self.name == "cnn":
            (winner,), (probabilities,), _ = self.model.network(np.frombuffer(frame, np.uint8)[None])
            yield Result(self.sequence, Flags(0), winner, tuple(probabilities))
            return
        values = {
            each.name: each.unpack(self.words[each.address])[each.name] for each in registers.CALIBRATION
        }
        calibration, codes = Registers(**values), np.frombuffer(frame, "<i2").astype(np.int64)
        for found in windows(codes[::2], codes[1::2], calibration):
            if isinstance(found, Blank):
                yield blank_result(self.model, found, self.sequence)
            else:
                yield analyse(self.model, found, calibration).result(self.sequence)


class Dma:
    """Simple mode. One beat moves for each access, so a driver that does not wait sees half a packet."""

    def __init__(self, core):
        self.core = core
        self._reset()
        self.resetting = 0

    def _reset(self):
        self.send, self.receive = (
            SimpleNamespace(running=False, idle=False, active=False, errors=0, address=0, length=0)
            for _ in range(2)
        )
        self.early, self.received, self.resetting = deque(), b"", 2

    def read(self, offset):
        self._step()
        channel = self.receive if offset >= 0x30 else self.send
        return {
            0x00: channel.running | bool(self.resetting) << 2,
            0x04: (not channel.running) | channel.idle << 1 | channel.errors,
            0x28: channel.length,
        }[offset % 0x30]

    def write(self, offset, word):
        channel, offset = self.receive if offset >= 0x30 else self.send, offset % 0x30
        if self.resetting:
            pass
        elif offset == 0x00 and word & 4:
            self._reset()
        elif offset == 0x00:
            channel.running = bool(word & 1)
        elif offset == 0x18:
            channel.address = word
        elif channel.running:
            assert offset == 0x28 and not channel.active and 0 < word <= len(memory[channel.address])
            channel.length, channel.active, channel.idle = word, True, False
        self._step()

    def _step(self):
        self.resetting = max(self.resetting - 1, 0)
        send, receive = self.send, self.receive
        if send.active and not (self.core.deaf or send.errors):
            self.core.take(bytes(memory[send.address][: send.length]))
            send.active, send.idle = False, True
        if self.core.beats and len(self.early) < 4:  # armed or not
            self.early.append(self.core.give())
        if receive.active and self.early:
            word, last = self.early.popleft()
            self.received += word.to_bytes(4, "little")
            assert len(self.received) <= receive.length
            if last:
                memory[receive.address][: len(self.received)] = self.received
                receive.length, receive.active, receive.idle = len(self.received), False, True
                self.received = b""


class Overlay:
    def __init__(self, bitstream):
        fabric = json.loads(Path(bitstream).read_bytes())
        Clocks.pll_mhz, Clocks.crystal_mhz = fabric.get("pll_mhz", 1000), fabric.get("crystal_mhz", 50)
        Clocks.divider = 10
        devices.clear()
        for name, paths in fabric["cores"].items():
            place, core = addresses(name), Core(name, paths, fabric.get("streamed", False))
            devices.update({place.registers: core, place.dma: Dma(core)})
        found = {f"{name}_dma": {"phys_addr": addresses(name).dma} for name in fabric["cores"]}
        self.ip_dict = described.setdefault(bitstream, found)


class MMIO:
    def __init__(self, base, length):
        self.read, self._device = devices[base].read, devices[base]

    def write(self, offset, data):
        assert type(data) is int and 0 <= data < 2**32
        self._device.write(offset, data)

"""Cores with a planted fault."""

from dataclasses import replace

from amaranth import Module

from nilm_fpga.hdl.cnn.core import Cnn
from nilm_fpga.hdl.stream.ports import Stage, chain, join
from nilm_fpga.hdl.stream.skid import SkidBuffer


def wrong_weight(network, name, index):
    def spoil(layer):
        weight = layer.weight.copy()
        weight[index] = 127 if weight[index] < 0 else -127
        return replace(layer, weight=weight)

    return replace(
        network, layers=tuple(spoil(layer) if layer.name == name else layer for layer in network.layers)
    )


class Late(Stage):
    """The right packets, one cycle late."""

    def __init__(self, network, plan):
        self.core = Cnn(network, plan)
        super().__init__(self.core.i.payload.shape(), self.core.o.payload.shape())
        self.busy = self.core.busy
        self.load, self.taps = self.core.load, {**self.core.taps, "packet": self.o}

    def elaborate(self, platform):
        m = Module()
        join(
            m, chain(m, self.i, [("core", self.core), ("delay", SkidBuffer(self.o.payload.shape()))]), self.o
        )
        return m

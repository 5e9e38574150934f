"""Made-up loads with shapes of their own, and houses of them as a watching core would report them."""

import numpy as np

from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.devices.tracker import DeviceTracker
from nilm_fpga.datasets.replayed.packets import find_steps

WINDOW_S = 0.4
ANGLE = 2 * np.pi * np.arange(128) / 128
SINE = np.sqrt(2) * np.sin(ANGLE)

# Each shape draws one watt from one volt.
RESISTOR = SINE
MOTOR = SINE - 0.8 * np.sqrt(2) * np.cos(ANGLE) + 0.1 * np.sin(3 * ANGLE)
PUMP = SINE - 0.35 * np.sqrt(2) * np.cos(ANGLE) + 0.08 * np.sin(5 * ANGLE)
DRUM = SINE - 0.2 * np.sqrt(2) * np.cos(ANGLE) - 0.3 * np.sin(3 * ANGLE)
MAGNETRON = SINE + 0.4 * np.cos(3 * ANGLE) + 0.15 * np.sin(5 * ANGLE)
RECTIFIER = SINE - 1.2 * np.sin(3 * ANGLE) + np.sin(5 * ANGLE) - 0.7 * np.sin(7 * ANGLE)


def signature(watts, shape=RESISTOR, volts=230):
    return Signature.of(volts * SINE, shape * watts / volts, negative=watts < 0)


class Scene:
    """A house over some seconds, on a base load of 300 W."""

    def __init__(self, seconds, *, base=300):
        self.times = (np.arange(round(seconds / WINDOW_S)) + 1) * WINDOW_S
        self.volts, self.loads = np.full(len(self.times), 230.0), []
        self.run(RECTIFIER, base, 0, seconds + 1)

    def run(self, shape, watts, on_s, off_s, *, ends_at=None):
        """It sags or rises evenly to `ends_at` watts. Gives its joules."""
        share = np.clip((self.times - on_s) / WINDOW_S, 0, 1) - np.clip((self.times - off_s) / WINDOW_S, 0, 1)
        return self.draw(shape, share * np.interp(self.times, [on_s, off_s], [watts, ends_at or watts]))

    def draw(self, shape, watts):
        self.loads.append((signature(1, shape).powers, watts))
        return watts.sum() * WINDOW_S

    def play(self, tracker=None, *, lose=lambda time_s: False, classes=lambda step: "unknown"):
        """Through the golden step detector. Gives each event's device id, and each device's joules."""
        self.tracker = tracker = tracker or DeviceTracker()
        powers = sum(np.outer(watts, shape) for shape, watts in self.loads)
        steps = {each.settled: each for each in find_steps(self.volts, powers[:, 0])}
        steps = {window: each for window, each in steps.items() if not lose(self.times[window])}
        moving = {window - back for window in steps for back in range(7)}
        self.events, joules, booked_s = [], {}, 0.0
        for window, time_s in enumerate(self.times.tolist()):
            if step := steps.get(window):
                change = Signature(self.volts[window], powers[window] - powers[step.reference])
                began_s = self.times[step.onset] - WINDOW_S / 2
                self.events.append(tracker.switch(began_s, time_s, change, classes(change)))
            elif window not in moving and tracker.wants(time_s, powers[window, 0]):
                tracker.observe(time_s, Signature(self.volts[window], powers[window]))
            if window not in moving and (window % 5 == 0 or window == len(self.times) - 1):
                for device, each in tracker.joules(booked_s, time_s).items():
                    joules[device] = joules.get(device, 0) + each
                booked_s = time_s
        totals = {}
        for device_id, each in joules.items():
            present = (device := tracker.devices.find(device_id)) and device.id
            totals[present] = totals.get(present, 0) + each
        found = (each.device and tracker.devices.find(each.device.id) for each in self.events)
        return [device and device.id for device in found], totals

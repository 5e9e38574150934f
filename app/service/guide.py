"""`calibrate`: leads the meter's owner through the measurements."""

import re
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from ...golden.errors import InputError
from ...golden.house.supply import Installation
from ...golden.seal import Frame
from ..monitoring.lanes import window_frames
from .calibration import KettleTrial, Survey, TrustedReading, on_its_mains, with_kettle, with_panels

_WINDOWS, _MOST_WINDOWS = 5, 40  # in a survey, and to wait for that many in a row without an event
_RANGES = {"volts": (80, 280), "watts": (200, 50_000)}


@dataclass(frozen=True)
class Guide:
    listen: Callable[[Installation], Generator[Frame, None, None]]  # starts the core afresh with it
    ask: Callable[[str], str] = input
    say: Callable[[str], None] = print

    def calibrate(self, installation: Installation) -> Installation:
        """Gives the calibrated installation. A measurement that fails can be made again."""
        self.say("You need a kettle or another plain heater, and a plug-in meter that you trust.")
        self.say("Keep the rest of the house quiet, and any solar panels off.")
        for _ in range(2):  # the voltages' angles mean something only once the frequency is right
            installation = on_its_mains(installation, self._survey(installation))
        installation = with_kettle(installation, self._kettle_trials(installation))
        while installation.supply.solar and (
            watts := self._number(
                "Switch the panels on. What does their inverter show (Enter to skip)", "watts"
            )
        ):
            try:
                installation = with_panels(installation, self._survey(installation), watts)
                break
            except InputError as error:
                self.say(f"Not taken: {error}.")
        for name, sensor in installation.sensors.items():
            unit = "V" if name.startswith("voltage") else "A"
            self.say(f"{name}: {sensor.per_code:.6g} {unit} a code, leading by {sensor.lead_s * 1e6:.0f} µs")
        return installation

    def _kettle_trials(self, installation: Installation) -> dict[KettleTrial, TrustedReading]:
        done: dict[int, tuple[KettleTrial, TrustedReading]] = {}
        while left := [str(phase) for phase in installation.supply.phases if phase not in done]:
            where = f" on phase {' or '.join(left)}" * (len(installation.supply.phases) > 1)
            question = f"Plug the kettle in{where}, through that meter, and leave it off. Press Enter"
            if self.ask(question + ", or type `skip`" * bool(done) + ": ").strip().lower() == "skip" and done:
                break
            try:
                before = self._survey(installation)
                self.ask("Switch the kettle on, and press Enter: ")
                trial = KettleTrial.of(installation.supply, before, self._survey(installation))
            except InputError as error:
                self.say(f"Not taken: {error}.")
                continue
            done[trial.phase] = trial, TrustedReading(self._reading("volts"), self._reading("watts"))
            self.say(f"That was phase {trial.phase}. Switch the kettle off.")
        return dict(done.values())

    def _survey(self, installation: Installation) -> Survey:
        """An event's packets hold only its step, so the windows must be clear of one."""
        steady = []
        with closing(self.listen(installation)) as frames:
            for window in islice(window_frames(frames), _MOST_WINDOWS):
                packets = [frame.result for frame in window if frame]
                house = packets[0].house
                steady = [] if None in window or (house and house.onset) else [*steady, packets]
                if len(steady) == _WINDOWS:
                    return Survey.of(steady)
        raise InputError("the house does not stay steady for two seconds")

    def _reading(self, unit: str) -> float:
        while not (value := self._number("What does your meter show", unit)):
            pass
        return value

    def _number(self, question: str, unit: str) -> float | None:
        """Asks until the answer is empty, or a number that makes sense."""
        least, most = _RANGES[unit]
        while answer := self.ask(f"{question}, in {unit}? ").strip():
            typed = re.fullmatch(rf"(\d+(?:[.,]\d+)?) *(k?)(?:{unit[0]}|{unit})?", answer, re.IGNORECASE)
            value = float(typed[1].replace(",", ".")) * (1000 if typed[2] else 1) if typed else 0
            if least <= value <= most:
                return value
            self.say(f"Type a number from {least} to {most}, with no mark between the thousands.")
        return None

"""`meter.json`: how a live meter is installed and calibrated."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...golden.errors import InputError
from ...golden.files import json_bytes, replacing_durably
from ...golden.frontend.settings import Registers, Settings
from ...golden.house.settings import Watch
from ...golden.house.supply import Installation, Sensor, Supply
from ...golden.seal import board_name

SETUP_NAME = "meter.json"

_VERSION = 1
_KEYS = ("version", "board_id", "supply", "sensors", "hertz", "rate", "step_watts")


@dataclass(frozen=True, eq=False)
class MeterSetup:
    """All that the driver writes to a live core besides the model. Refuses what no core could be set to."""

    board: int  # the id in each seal
    installation: Installation
    rate: float  # samples a second; the core takes the nearest that divides its clock
    step_watts: float = Watch.step_watts

    def __post_init__(self) -> None:
        self.registers(Settings(), self.rate)

    def registers(self, settings: Settings, rate: float) -> Registers:
        """For a model's `settings`, at the `rate` that the core really has."""
        return self.installation.registers(settings, rate, Watch(self.step_watts))


def setup_bytes(setup: MeterSetup) -> bytes:
    installation = setup.installation
    sensors = {name: asdict(installation.sensors[name]) for name in installation.supply.channels}
    values = (board_name(setup.board), asdict(installation.supply), sensors, installation.hertz)
    return json_bytes(dict(zip(_KEYS, (_VERSION, *values, setup.rate, setup.step_watts), strict=True)))


def save_setup(setup: MeterSetup, path: Path) -> None:
    """Replaces the file. A power cut leaves either the old one or the new."""
    try:
        with replacing_durably(path) as file:
            file.write(setup_bytes(setup))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def load_setup(path: Path) -> MeterSetup:
    try:
        return _setup(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def _setup(content: Any) -> MeterSetup:
    if isinstance(content, dict) and content.get("version", _VERSION) != _VERSION:
        raise InputError(f"its version is {content['version']!r}, and this driver reads only {_VERSION}")
    _, board, supply, sensors, hertz, rate, step_watts = _entries(content, "the file", *_KEYS)
    if not (isinstance(board, str) and re.fullmatch("[0-9a-fA-F]{16}", board)):
        raise InputError(f"`board_id` must be 16 hexadecimal digits, not {board!r}")
    supply, fitted = _supply(supply), {}
    for name, sensor in zip(supply.channels, _entries(sensors, "`sensors`", *supply.channels), strict=True):
        per_code, lead_s = _entries(sensor, f"`{name}`", "per_code", "lead_s")
        fitted[name] = Sensor(_number(per_code, f"{name}.per_code"), _number(lead_s, f"{name}.lead_s"))
    installation = Installation(supply, fitted, _number(hertz, "hertz"))
    return MeterSetup(int(board, 16), installation, _number(rate, "rate"), _number(step_watts, "step_watts"))


def _supply(content: Any) -> Supply:
    lags, own_voltages, solar = _entries(content, "`supply`", "lags", "own_voltages", "solar")
    for name, values in (("lags", lags), ("solar", solar)):
        if not isinstance(values, list) or any(type(each) is not int for each in values):
            raise InputError(f"`{name}` must be a list of whole numbers, not {values!r}")
    if not isinstance(own_voltages, bool):
        raise InputError(f"`own_voltages` must be true or false, not {own_voltages!r}")
    return Supply(tuple(lags), own_voltages, tuple(solar))


def _entries(content: Any, subject: str, *keys: str) -> list[Any]:
    """The values of exactly these keys, so that a misspelt one is never passed over."""
    if not isinstance(content, dict) or content.keys() != set(keys):
        found = f"has {', '.join(content) or 'none'}" if isinstance(content, dict) else "is no JSON object"
        raise InputError(f"{subject} needs the keys {', '.join(keys)}, but {found}")
    return [content[key] for key in keys]


def _number(value: Any, name: str) -> float:
    if type(value) not in (int, float) or not abs(value) < 2**64:
        raise InputError(f"`{name}` must be a number, not {value!r}")
    return value

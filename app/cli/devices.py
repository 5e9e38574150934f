"""The commands that show and edit the devices which a home has learnt."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..monitoring.broker import DEFAULT_NAME, check_meter_name
from . import options
from .output import print_devices, print_json

if TYPE_CHECKING:
    from ..monitoring.summary import DeviceSummary

cli = Typer(
    help="Show, name and teach the devices that the monitor has learnt. It may be running.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

StateFile = Annotated[
    Path | None, Option("--state", help="The monitor's state file. By default, that of `monitor --mqtt`.")
]
MeterName = Annotated[
    str | None, Option("--mqtt-name", help="In place of --state, the name that the monitor publishes under.")
]
DeviceId = Annotated[int, Argument(metavar="ID", help="A device's number, as `devices list` shows it.")]
DeviceName = Annotated[str, Argument(metavar="NAME", help="Up to 64 characters, and not just a number.")]


@cli.command("list")
def list_(state: StateFile = None, mqtt_name: MeterName = None, json: options.Json = False) -> None:
    """List the devices, each with its id and its energy."""
    from ..monitoring.editing import list_devices

    devices = list_devices(_state(state, mqtt_name))
    if json:
        print_json({"devices": [asdict(each) for each in devices]})
    elif devices:
        print_devices(devices, "kWh", 1)
    else:
        print("No device has been learnt yet.")


@cli.command()
def name(
    device_id: DeviceId,
    name: DeviceName,
    state: StateFile = None,
    mqtt_name: MeterName = None,
    json: options.Json = False,
) -> None:
    """Name or rename a device. From now on its energy counts under that name."""
    from ..monitoring.editing import name_device

    device = name_device(_state(state, mqtt_name), device_id, name)
    _print(device, f"device {device.id} is now called {device.name}", json=json)


@cli.command()
def merge(
    first: DeviceId,
    second: DeviceId,
    state: StateFile = None,
    mqtt_name: MeterName = None,
    json: options.Json = False,
) -> None:
    """Make two devices one. The first keeps its id and name, unless only the second has a name."""
    from ..monitoring.editing import merge_devices

    device = merge_devices(_state(state, mqtt_name), first, second)
    _print(device, f"devices {first} and {second} are now device {device.id}: {device.title}", json=json)


@cli.command()
def forget(
    device_id: DeviceId, state: StateFile = None, mqtt_name: MeterName = None, json: options.Json = False
) -> None:
    """Forget a device. Its energy stays in the totals."""
    from ..monitoring.editing import forget_device

    device = forget_device(_state(state, mqtt_name), device_id)
    _print(device, f"forgot device {device.id}: {device.title}", json=json)


@cli.command()
def teach(
    name: DeviceName,
    files: Annotated[
        list[Path],
        Argument(help="Recordings of the appliance alone, or of a house in which only it switches."),
    ],
    state: StateFile = None,
    mqtt_name: MeterName = None,
    rate: options.Rate = None,
    columns: options.Columns = None,
    voltage_scale: options.VoltageScale = None,
    current_scale: options.CurrentScale = None,
    current_file: options.CurrentFile = None,
    periods: options.Periods = None,
    current_lead_us: options.CurrentLead = None,
    no_load_watts: options.NoLoadWatts = None,
    amperes_per_code: options.AmperesPerCode = None,
    model: options.Model = None,
    json: options.Json = False,
) -> None:
    """Learn a named device from recordings. This makes the state file if there is none."""
    from ...datasets.waveforms.read import ReadOptions
    from ..design import Design
    from ..monitoring.teaching import teach_device

    design = Design.of(
        model=model,
        profile=None,
        periods=periods,
        current_lead_s=options.seconds(current_lead_us),
        no_load_watts=no_load_watts,
        amperes_per_code=amperes_per_code,
    )
    reading = ReadOptions(rate, columns, voltage_scale, current_scale, current_file)
    device = teach_device(path := _state(state, mqtt_name), name, files, design, options=reading)
    _print(device, f"{device.name}, {device.watts:,.0f} W, is device {device.id} in {path}", json=json)


def _state(state: Path | None, meter_name: str | None) -> Path:
    from ..monitoring.state import default_path

    if state:
        options.not_for("command with --state", mqtt_name=meter_name)
        return state
    check_meter_name(meter_name := DEFAULT_NAME if meter_name is None else meter_name)
    return default_path(meter_name)


def _print(device: "DeviceSummary", sentence: str, *, json: bool) -> None:
    if json:
        print_json(asdict(device))
    else:
        print(sentence)

"""A set of devices as plain JSON data, and back."""

from dataclasses import fields
from typing import Any

import numpy as np

from ...golden.errors import InputError
from .clusters import MEMORY, Cluster, Role
from .device import MOST_CLASSES, MOST_CLUSTERS, MOST_FORMER_IDS, Company, Counts, Habits, LearntDevice
from .device_set import MOST_NAMED, MOST_UNNAMED, DeviceSet, folded, is_name
from .signature import FEATURES, Floats
from .usage import StageUsage

_MOMENTS = ("mean", "variance", "covariance")
_HISTOGRAMS = ("lengths", "pulses", "pauses")
_LARGEST_MOMENT, _LARGEST_MEAN = 200, 20  # they are of logarithms and of shares
_LARGEST_NUMBER = 2**53
_DIGITS, _COUNT_DECIMALS = 6, 3


def to_data(devices: DeviceSet) -> dict[str, Any]:
    """Its size is bounded, since the devices and all that each holds are."""
    return {
        "next_id": devices.next_id,
        "watched_s": float(devices.watched_s),
        "recent_s": float(devices.recent_s),
        "devices": [_device_data(each) for each in devices],
    }


def from_data(data: Any) -> DeviceSet:
    """Raises `InputError`, which is a `ValueError`, unless `to_data` could have given this."""
    try:
        next_id = _number(data["next_id"], int, least=1)
        devices = [_device(each) for each in _sized(data["devices"], list, MOST_NAMED + MOST_UNNAMED)]
        ids = [number for each in devices for number in (each.id, *each.former_ids)]
        names = [folded(each.name) for each in devices if each.name]
        _require(len(set(ids)) == len(ids) and max(ids, default=0) < next_id, "an id is used twice")
        _require(len(set(names)) == len(names), "a name is used twice")
        _require(all(set(each.company) <= set(ids) for each in devices), "a companion is missing")
        return DeviceSet(
            devices, next_id, _number(data["watched_s"], float), _number(data["recent_s"], float)
        )
    except (KeyError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"the stored devices are damaged: {reason}") from None


def _device_data(device: LearntDevice) -> dict[str, Any]:
    return {
        "id": device.id,
        "name": device.name,
        "former_ids": list(device.former_ids),
        "classes": {appliance: float(weight) for appliance, weight in device.classes.items()},
        "clusters": [_cluster_data(each) for each in device.clusters],
        "habits": _counts_data(device.habits),
        "company": {str(other): _counts_data(counts) for other, counts in device.company.items()},
    }


def _cluster_data(cluster: Cluster) -> dict[str, Any]:
    moments = {name: _rounded(getattr(cluster, name)) for name in _MOMENTS}
    usage = {name: _rounded(getattr(cluster.usage, name).round(_COUNT_DECIMALS)) for name in _HISTOGRAMS}
    usage = {
        **usage,
        "recent": float(cluster.usage.recent),
        "rejoins": float(cluster.usage.rejoins),
        "rushes": float(cluster.usage.rushes),
        "sag": float(cluster.usage.sag),
    }
    return {"role": cluster.role.value, "count": cluster.count, **moments, "usage": usage}


def _rounded(values: Floats) -> list[float]:
    return [float(f"{each:.{_DIGITS}g}") for each in values]


def _counts_data(counts: Habits | Company) -> dict[str, Any]:
    return {each.name: type(each.default)(getattr(counts, each.name)) for each in fields(counts)}


def _device(data: Any) -> LearntDevice:
    name, classes = data["name"], _sized(data["classes"], dict, MOST_CLASSES)
    _require(name is None or (isinstance(name, str) and is_name(name)), "a name is not valid")
    _require(bool(data["clusters"]), "a device has no signature")
    company = _sized(data["company"], dict, MOST_NAMED + MOST_UNNAMED)
    return LearntDevice(
        _number(data["id"], int, least=1),
        name,
        [_cluster(each) for each in _sized(data["clusters"], list, MOST_CLUSTERS)],
        {str(appliance): _number(weight, float) for appliance, weight in classes.items()},
        [_number(each, int, least=1) for each in _sized(data["former_ids"], list, MOST_FORMER_IDS)],
        _counts(Habits, data["habits"]),
        {int(other): _counts(Company, counts) for other, counts in company.items()},
    )


def _cluster(data: Any) -> Cluster:
    mean, variance, covariance = moments = np.array(
        [[_number(each, float, least=-_LARGEST_MOMENT) for each in data[name]] for name in _MOMENTS]
    )
    valid = len(mean) == FEATURES + 1 and moments.max() <= _LARGEST_MOMENT and variance.min() >= 0
    valid = valid and np.abs(mean).max() <= _LARGEST_MEAN
    _require(bool(valid), "a signature is not valid")
    role, usage = Role(data["role"]), _usage(data["usage"])
    return Cluster(
        min(_number(data["count"], float, least=1), MEMORY), mean, variance, covariance, role, usage
    )


def _usage(data: Any) -> StageUsage:
    lengths, pulses, pauses = (_array(data[name], len(getattr(StageUsage(), name))) for name in _HISTOGRAMS)
    return StageUsage(
        lengths,
        pulses,
        pauses,
        _number(data["recent"], float),
        _number(data["rejoins"], float),
        _number(data["rushes"], float),
        min(_number(data["sag"], float, least=-1), 1),
    )


def _array(values: Any, length: int) -> Floats:
    _require(isinstance(values, list) and len(values) == length, f"expected a list of {length}")
    return np.array([_number(each, float) for each in values])


def _counts(kind: type[Counts], data: Any) -> Counts:
    return kind(**{each.name: _number(data[each.name], type(each.default)) for each in fields(kind)})


def _number(value: Any, kind: type, least: float = 0) -> Any:
    _require(type(value) in (int, kind) and least <= value <= _LARGEST_NUMBER, "a number is not valid")
    return kind(value)


def _sized(value: Any, kind: type, most: int) -> Any:
    _require(isinstance(value, kind) and len(value) <= most, f"expected a {kind.__name__} of at most {most}")
    return value


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)

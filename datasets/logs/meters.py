"""Sources that keep each numbered meter apart: a house's folder, and a NILMTK building."""

from collections.abc import Callable, Mapping, Sequence

from ...golden.errors import InputError
from .assemble import Channel
from .mains import listed
from .series import Progress

Reader = Callable[[int, Progress], Channel]


def named_meters(given: Sequence[str], names: Mapping[int, Sequence[str]]) -> list[int]:
    """By its number or any of its names. Messages show the first."""
    found = []
    for wanted in given:
        if not (numbers := [n for n in names if wanted.casefold() in (str(n), *names[n])]):
            raise InputError(f"--mains {wanted!r} is none of {listed([each[0] for each in names.values()])}")
        found += numbers
    return list(dict.fromkeys(found))


def read_meters(sizes: dict[int, int], read: Reader, progress: Progress) -> dict[int, Channel]:
    """Each in turn, with its share of the progress."""
    found, done, total = {}, 0, max(sum(sizes.values()), 1)
    report = progress or (lambda fraction: None)
    for number, size in sizes.items():
        found[number] = read(number, lambda part, done=done, size=size: report((done + part * size) / total))
        done += size
    return found

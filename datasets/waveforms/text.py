"""CSV and other text files: the columns' labels, and the sample rate where the header states it."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import BinaryIO

from ...golden.errors import InputError
from ..delimited.cells import split
from ..delimited.numbers import read_numbers
from .labels import named_role
from .table import Column, Table

# As Rigol, Tektronix, Siglent, Owon, Yokogawa, LabVIEW and Digilent name the step and the rate.
_STEP = r"t ?inc|(x|time)? ?increment|(sampl(e|ing)|time) ?(interval|period|step)|hresolution|delta ?[xt]|dt"
_RATE = r"sampl(e|ing) ?(rate|freq(uency)?)|fs"
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_UNIT = r"(?:([kKMGmuμn]?)(?i:hz|sa?/s|sps|samples/s|s|sec|seconds))"
_NUMBER = r"(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)"


def read_text(stream: BinaryIO, whole: Callable[[], bytes], *, needs_names: bool) -> Iterator[Table]:
    rates = []
    for numbers in read_numbers(stream, whole, named_role):
        layout = numbers.layout
        if needs_names and len(set(map(named_role, re.split("[,']", layout.misfit)[1:-2])) - {None}) > 1:
            raise InputError(f"{layout.misfit}, or else name the columns with --columns")
        rates = rates or [_stated_rate(numbers.preamble, layout.separator)]
        columns, epoch = map(Column, layout.names, numbers.values.T), datetime(1970, 1, 1)
        yield Table(list(columns), numbers.locate, rates[0], epoch=epoch if numbers.zoneless else None)


def _stated_rate(preamble: list[str], separator: str) -> float | None:
    """A step comes first: an oscilloscope may save fewer samples than its rate took."""
    rows = [split(line.lstrip("#%/ "), separator) for line in preamble]
    beside = [" ".join(row) for row in rows]
    under = [
        f"{name} {cell}" for upper, lower in pairwise(rows) for name, cell in zip(upper, lower, strict=False)
    ]
    for names, power in ((_STEP, -1), (_RATE, 1)):
        setting = rf"\b(?i:{names})\b ?(?:[(\[]?{_UNIT}[)\]]?)?[\s:=]*(?:CH\d:)?\+?{_NUMBER} ?{_UNIT}?"
        for line in beside + under:
            if match := re.search(setting, line.replace("_", " ")):
                before, number, after = match.groups()[-3:]
                if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) and not (before or after):
                    number = number.replace(",", "")
                if value := float(number.replace(",", ".")) * _PREFIXES[before or after or ""]:
                    return value**power
    return None

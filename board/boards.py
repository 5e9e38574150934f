"""The boards that `build` knows."""

from dataclasses import dataclass
from typing import NamedTuple

from ..golden.errors import InputError
from .parts import LFE5U_85F, PARTS, XC7Z010, XC7Z020, Part


@dataclass(frozen=True)
class BoardFiles:
    """What tells Vivado how a board's processing system is wired: its memory, crystal and pins."""

    package: str  # with the speed grade, as it follows the part's name in Vivado
    pattern: str  # vendors and revisions differ between the places that supply them
    source: str
    in_store_since: str | None = "2020.2"  # the first Vivado that can download them itself, if any can


class Pmod(NamedTuple):
    """The connector on which a live build has its converter."""

    label: str
    pins: str  # of the package, for the connector's 1 to 4 and 7 to 10


@dataclass(frozen=True)
class BoardSpec:
    name: str
    part: Part
    files: BoardFiles | None  # None where there is no processor
    pmod: Pmod | None = None


_DIGILENT = "https://github.com/Digilent/vivado-boards (in new/board_files)"
_TUL = "https://github.com/Xilinx/XilinxBoardStore/tree/2022.1 (in boards/TUL)"
_PYNQ_Z1 = "https://github.com/cathalmccabe/pynq-z1_board_files (in pynq-z1.zip)"

# From Digilent's and Avnet's master constraint files, and from those of PYNQ's base designs.
_JA = Pmod("JA", "Y18 Y19 Y16 Y17 U18 U19 W18 W19")
_ZYBO_JE = Pmod("JE", "V12 W16 J15 H15 V13 U17 T17 Y17")
_ZEDBOARD_JA = Pmod("JA", "Y11 AA11 Y10 AA9 AB11 AB10 AB9 AA8")

BOARDS = {
    board.name: board
    for board in (
        BoardSpec("pynq-z1", XC7Z020, BoardFiles("clg400-1", "*:pynq-z1:part0:*", _PYNQ_Z1, None), _JA),
        BoardSpec("pynq-z2", XC7Z020, BoardFiles("clg400-1", "*:pynq-z2:part0:*", _TUL, "2022.1"), _JA),
        BoardSpec("arty-z7-20", XC7Z020, BoardFiles("clg400-1", "*:arty-z7-20:part0:*", _DIGILENT), _JA),
        BoardSpec("zybo-z7-20", XC7Z020, BoardFiles("clg400-1", "*:zybo-z7-20:part0:*", _DIGILENT), _ZYBO_JE),
        # Avnet's older files call it `zed`.
        BoardSpec("zedboard", XC7Z020, BoardFiles("clg484-1", "*:zed*:part0:*", _DIGILENT), _ZEDBOARD_JA),
        BoardSpec("cora-z7-10", XC7Z010, BoardFiles("clg400-1", "*:cora-z7-10:part0:*", _DIGILENT), _JA),
        BoardSpec("ulx3s-85f", LFE5U_85F, None),
    )
}


def find_part(name: str) -> Part:
    """By a board's name, or a part's in any common form: xc7z020, XC7Z020CLG400-1, 7020."""
    if name.lower() in BOARDS:
        return BOARDS[name.lower()].part
    for part in PARTS.values():
        if name.lower().startswith((part.name, part.name.removeprefix("xc"), part.name.replace("xc7z", "7"))):
            return part
    raise InputError(f"the part is one of {', '.join(PARTS)}, or a board that `build` knows, not {name!r}")


def find_board(name: str) -> BoardSpec:
    if name.lower() not in BOARDS:
        raise InputError(f"the board is one of {', '.join(BOARDS)}, not {name!r}")
    return BOARDS[name.lower()]

"""The boards that `build` knows."""

from dataclasses import dataclass

from ..golden.errors import InputError
from .parts import LFE5U_85F, PARTS, XC7Z010, XC7Z020, Part


@dataclass(frozen=True)
class BoardFiles:
    """What tells Vivado how a board's processing system is wired: its memory, crystal and pins."""

    package: str  # with the speed grade, as it follows the part's name in Vivado
    pattern: str  # vendors and revisions differ between the places that supply them
    source: str
    in_store_since: str | None = "2020.2"  # the first Vivado that can download them itself, if any can


@dataclass(frozen=True)
class BoardSpec:
    name: str
    part: Part
    files: BoardFiles | None  # None where there is no processor


_DIGILENT = "https://github.com/Digilent/vivado-boards (in new/board_files)"
_TUL = "https://github.com/Xilinx/XilinxBoardStore/tree/2022.1 (in boards/TUL)"
_PYNQ_Z1 = "https://github.com/cathalmccabe/pynq-z1_board_files (in pynq-z1.zip)"

BOARDS = {
    board.name: board
    for board in (
        BoardSpec("pynq-z1", XC7Z020, BoardFiles("clg400-1", "*:pynq-z1:part0:*", _PYNQ_Z1, None)),
        BoardSpec("pynq-z2", XC7Z020, BoardFiles("clg400-1", "*:pynq-z2:part0:*", _TUL, "2022.1")),
        BoardSpec("arty-z7-20", XC7Z020, BoardFiles("clg400-1", "*:arty-z7-20:part0:*", _DIGILENT)),
        BoardSpec("zybo-z7-20", XC7Z020, BoardFiles("clg400-1", "*:zybo-z7-20:part0:*", _DIGILENT)),
        # Avnet's older files call it `zed`.
        BoardSpec("zedboard", XC7Z020, BoardFiles("clg484-1", "*:zed*:part0:*", _DIGILENT)),
        BoardSpec("cora-z7-10", XC7Z010, BoardFiles("clg400-1", "*:cora-z7-10:part0:*", _DIGILENT)),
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

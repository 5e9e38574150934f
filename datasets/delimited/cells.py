"""From bytes to lines, and from lines to cells."""

import csv
import io
import re
import unicodedata
from typing import BinaryIO

from ...golden.errors import InputError

# In order of preference: a comma beside any of the first three is likely a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", " ")
# A spreadsheet's #N/A or #DIV/0! is a missing value, which must not vanish as a comment would.
COMMENT = r"#(?!N/A|[A-Z/0]+[!?])"
_MISSING = re.compile(
    r"|[+-]?(nan|inf|infinity)|#?n/?a|null|none|unavailable|unknown|#[a-z/0]+[!?]", re.IGNORECASE
)
NOT_TEXT = "is not UTF-8 text; save it as CSV in UTF-8"


def open_text(contents: bytes | BinaryIO, *, errors: str) -> io.TextIOWrapper:
    stream = io.BytesIO(contents) if isinstance(contents, bytes) else contents
    if b"\0" in stream.read(4096):
        raise InputError(NOT_TEXT)
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, unquoted and stripped. A space stands for any run of white space."""
    if separator == " ":
        line = " ".join(line.split())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"is not a table ({error})") from error


def plain(text: str) -> str:
    """With typeset minus signs, full-width digits and fixed spaces in their ASCII forms."""
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def is_blank(line: str) -> bool:
    return re.search(r'[^\s;|,"]', line) is None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_numbering(cells: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1, 2 and so on."""
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and filled == [str(index) for index in range(len(filled))]


def is_comment(line: str) -> bool:
    return re.match(COMMENT, line) is not None

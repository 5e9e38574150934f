"""From bytes to lines, and from lines to cells."""

import csv
import io
import re
import unicodedata
from typing import BinaryIO

from charset_normalizer import from_bytes

from ...golden.errors import InputError

# A spreadsheet's #N/A or #DIV/0! is a missing value, which must not vanish as a comment would.
COMMENT = r"#(?!N/A|[A-Z/0]+[!?])"
_MISSING = r"(?i)|[+-]?(nan|inf|infinity)|#?n/?a|null|none|unavailable|unknown|#[a-z/0]+[!?]"
is_comment, is_missing = re.compile(COMMENT).match, re.compile(_MISSING).fullmatch
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_text(contents: bytes | BinaryIO) -> io.TextIOWrapper:
    """A stream's first 64 KiB tell its encoding. Times and numbers are ASCII, so later ones are safe."""
    stream = io.BytesIO(contents) if isinstance(contents, bytes) else contents
    stream.seek(0)
    # The opening must not end within a character.
    opening = contents if isinstance(contents, bytes) else stream.read(1 << 16).rstrip(bytes(range(128, 256)))
    found = from_bytes(opening, steps=1, chunk_size=64, threshold=10, cp_isolation=_ENCODINGS).best()
    if found is None or re.search(r"[\x01-\x08]|^\0?(.\0){4}", str(found)[:1024]):
        raise InputError("is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV")
    stream.seek(0)
    return io.TextIOWrapper(stream, found.encoding.replace("utf_8", "utf_8_sig"), errors="replace")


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
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")

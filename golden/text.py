"""Which characters a name that a user gives may hold."""

import unicodedata

# Persian and Indic spelling need the two zero-width joiners. Emoji need one of them, and some flags the tags.
_JOINERS = dict.fromkeys([0x200C, 0x200D, *range(0xE0020, 0xE0080)])


def without_joiners(text: str) -> str:
    """The characters that take up room, by which two names are told apart."""
    return text.translate(_JOINERS)


def is_printable(text: str) -> bool:
    """Whether it shows something, and has nothing that could steer a terminal or reorder a line.

    Unlike `str.isprintable`, it takes joiners, and characters that are newer than this Python. A name that
    was given on one computer must be readable on another.
    """
    visible = without_joiners(text)
    return bool(visible) and all(each.isprintable() or unicodedata.category(each) == "Cn" for each in visible)

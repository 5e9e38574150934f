"""Tables of any length. The first lines tell the layout, and pandas reads the rest in chunks."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TextIO

import pandas as pd

from ...golden.errors import InputError
from .cells import COMMENT, plain
from .layout import HEAD_LINES, TextLayout

MAX_BYTES = 16 << 30
CHUNK_CELLS = 1 << 22  # at most, even if every line is empty; and twice the characters of a chunk
LINE_CHARACTERS = 1 << 16


class Chunk(NamedTuple):
    cells: pd.DataFrame  # a row for each line, under its index in the text
    text: str
    line: int  # the number of the text's first line in the file

    def locate(self, row: int) -> str:
        index = int(self.cells.index[row])
        text = next(islice(io.StringIO(self.text), index, None), "")
        return f"line {self.line + index} ({text.strip()[:80]!r})"


def read_head(text: TextIO) -> list[str]:
    return list(map(plain, islice(iter(partial(text.readline, LINE_CHARACTERS), ""), HEAD_LINES)))


def read_blocks(text: TextIO, head: list[str], start: int, width: int) -> Iterator[tuple[int, str]]:
    """Whole lines from `head[start]` on, under the number of the first."""
    opening, line, most = "".join(head[start:]), start + 1, CHUNK_CELLS // width
    while block := opening + text.read(CHUNK_CELLS // 2):
        rest = text.readline(LINE_CHARACTERS)
        block, opening = plain(block + rest), ""
        count = block.count("\n")
        if len(rest) == LINE_CHARACTERS and not rest.endswith("\n"):
            raise InputError(f"line {line + count} has over {LINE_CHARACTERS:,} characters; mend it")
        block = block if block.endswith("\n") else _without_cut_line(block)
        if count <= most:
            yield line, block
        else:
            lines = io.StringIO(block)
            yield from ((line + at, "".join(islice(lines, most))) for at in range(0, count + 1, most))
        line += count


def _without_cut_line(block: str) -> str:
    """A last line is cut if it has fewer cells than any before it, or fewer digits at its end."""
    *before, last = block.rsplit("\n", 21)[-21:]

    def shape(line: str) -> tuple[int, bool, int]:
        cells = ["", *re.findall(r"[^\s,;|]+", line.partition("\0")[0])]
        return len(cells), "." in cells[-1], len(cells[-1].rpartition(".")[2].lstrip("-+"))

    shapes = [shape(line) for line in before if line.strip()]
    return block.removesuffix(last) if len(shapes) >= 10 and shape(last) < min(shapes) else block


def parse(
    line: int, block: str, layout: TextLayout, columns: set[int], texts: Sequence[int] = (), mark: str = "."
) -> Chunk:
    """`texts` stay strings. Other `columns` are numbers if every cell is one, with that decimal `mark`."""
    # This header sets the width, whatever the block begins with. It has room for one cell too many.
    text = layout.separator.join(map(str, range(len(layout.names) + 1))) + "\n" + block
    if "#" in block:
        text = re.sub(rf"\n{COMMENT}[^\n]*", "\n", text)
    try:
        cells = pd.read_csv(
            # pandas ends a cell at a zero byte, which would leave a plausible number where the rest is lost.
            io.BytesIO(text.replace("\0", "?").encode()),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=mark,
            usecols=sorted({*columns, *texts}),
            dtype={str(column): object for column in texts},
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,  # so that rows keep their line numbers
            keep_default_na=False,
            na_values={str(column): [""] for column in columns if column not in texts},
            low_memory=False,
        )
    except ValueError as error:
        raise InputError(f"the table from line {line} on is malformed ({error})") from error
    cells.columns = [int(name) for name in cells.columns]
    return Chunk(cells, block, line)

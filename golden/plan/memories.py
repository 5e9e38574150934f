"""How a memory maps to block RAM or LUT RAM. The RTL is built from this layout, and the planners count it.

Vivado rounds the depth of an inferred block RAM up to a power of two (AMD's AR 61995), and Yosys does not. So
a memory is cut into pieces that are each a power of two deep. Where the two tools would still differ, the
larger figure counts.
"""

LUT_MEMORY_DEPTH = 64  # parameters that need more words go to block RAM

_HALF_BLOCK_DEPTHS = {1: 16384, 2: 8192, 4: 4096, 9: 2048, 18: 1024, 36: 512}  # of a RAMB18, by its width
_HALF_BLOCK_WIDTHS = {depth: width for width, depth in _HALF_BLOCK_DEPTHS.items()}
_BLOCK_WIDTHS = {2 * depth: width for depth, width in _HALF_BLOCK_WIDTHS.items()} | {512: 72}  # of a RAMB36
_BYTE_LANE_BITS = 9  # that one write enable of a block RAM covers
_MOST_PIECES = 4  # one LUT chooses among them
_BLOCK_WORTH_LUTS = 130  # a memory that needs more LUTs than this for each BRAM36 goes to block RAM


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def block_pieces(width: int, depth: int, *, by_byte: bool = False) -> list[int]:
    """The depths, deepest first, of the pieces that hold `depth` words in the fewest blocks.

    A memory that is written `by_byte` needs a write enable for each byte of a word.
    """
    layouts, whole = [], []
    while depth and len(whole) < _MOST_PIECES:
        layouts.append([*whole, power_of_two(depth)])
        whole.append(1 << depth.bit_length() - 1)
        depth -= whole[-1]
    return min(layouts, key=lambda pieces: sum(_blocks(width, piece, by_byte) for piece in pieces))


def blocks(width: int, depth: int, *, by_byte: bool = False) -> float:
    """The number of BRAM36 that the memory takes when it is cut into `block_pieces`."""
    pieces = block_pieces(width, depth, by_byte=by_byte)
    return sum(_blocks(width, piece, by_byte) for piece in pieces)


def memory_luts(width: int, depth: int) -> int:
    """The LUTs of a LUT RAM. Four hold 32 × 6 bits or 64 × 3 bits, and a deeper RAM adds a multiplexer."""
    if depth <= 32:
        return 4 * -(-width // 6)
    rows = -(-depth // 64)
    return 4 * -(-width // 3) * rows + multiplexer_luts(width, rows)


def multiplexer_luts(width: int, choices: int) -> int:
    return width * -(-(choices - 1) // 3)


def suits_block_ram(width: int, depth: int) -> bool:
    return memory_luts(width, depth) > _BLOCK_WORTH_LUTS * blocks(width, depth)


def vivado_bram36(width: int, depth: int) -> float:
    """Vivado sets blocks of the whole rounded depth side by side, even where wider ones would be fewer.

    That needs no multiplexer. AMD describes it in UG906, under RAMB utilisation, and in UG912, under
    RAM_DECOMP.
    """
    rounded, deepest = max(power_of_two(depth), min(_BLOCK_WIDTHS)), max(_BLOCK_WIDTHS)
    if rounded > deepest:
        return width * rounded // deepest
    whole, rest = divmod(width, _BLOCK_WIDTHS[rounded])
    return whole + (0.5 if rest <= _HALF_BLOCK_WIDTHS.get(rounded, 0) else 1) * (rest > 0)


def _blocks(width: int, depth: int, by_byte: bool) -> float:
    return max(_yosys_half_blocks(width, depth, by_byte) / 2, vivado_bram36(width, depth))


def _yosys_half_blocks(width: int, depth: int, by_byte: bool) -> int:
    if by_byte:
        lanes = width // 8
        shapes = _HALF_BLOCK_DEPTHS.items()
        return min(
            (-(-lanes * _BYTE_LANE_BITS // wide) if wide >= _BYTE_LANE_BITS else lanes * 8 // wide)
            * -(-depth // deep)
            for wide, deep in shapes
        )
    return min(-(-width // wide) * -(-depth // deep) for wide, deep in _HALF_BLOCK_DEPTHS.items())

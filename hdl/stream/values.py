"""Layouts, casts and multiplexers: small combinational helpers on Amaranth values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from amaranth import Cat, Const, Mux, Shape, Signal, Value
from amaranth.lib import data

from ...golden.integers import Format


class View(data.View):
    """A value read as a struct or an array. A type checker cannot know its fields, so here it allows any."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __iter__(self) -> Iterator[Any]: ...


def signal_of(layout: data.Layout, **options: Any) -> View:
    """A new `Signal` with that `layout`, typed so that its fields can be named."""
    return cast(View, Signal(layout, src_loc_at=1, **options))


def shape_of(number_format: Format) -> Shape:
    return Shape(number_format.bits, number_format.signed)


def array(element: Any, *lengths: int) -> Any:
    """An array layout that is indexed in the order of `lengths`. The last index runs fastest, from bit 0."""
    for length in reversed(lengths):
        element = data.ArrayLayout(element, length)
    return element


def bits(value: Any) -> Value:
    """`value` as plain bits. Drive a wide payload through this: field by field, Icarus is much slower."""
    return Value.cast(value)


def record(**fields: Any) -> View:
    """The `fields` as one struct, the first in the lowest bits. Each keeps its own shape."""
    layout = data.StructLayout({name: value.shape() for name, value in fields.items()})
    return View(layout, Cat(fields.values()))


def copies(value: Any, count: int) -> View:
    """An array of `count` elements that are all `value`."""
    return View(array(value.shape(), count), bits(value).replicate(count))


def widened(value: Any, width: int) -> Value:
    """The low `width` bits of `value`, which is sign-extended if it is signed and else zero-extended."""
    return (bits(value) | Const(0, Shape(width, signed=True)))[:width]


def select(choices: Sequence[Any], index: Value) -> Value:
    """`choices[index]`, by a multiplexer tree. An index past the end gives some choice, which saves logic."""
    values = [bits(choice) for choice in choices]
    for bit in range(len(index)):
        pairs = [Mux(index[bit], odd, even) for even, odd in zip(values[::2], values[1::2], strict=False)]
        values = [*pairs, *values[2 * len(pairs) :]]
    return values[0]


def among(value: Value, members: Iterable[int]) -> Value:
    """Whether `value` is one of `members`, by a look-up table."""
    return Const(sum(1 << member for member in members), 1 << len(value)).bit_select(value, 1)

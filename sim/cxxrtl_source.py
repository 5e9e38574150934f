"""Rewriting the C++ that Yosys generates, so that it compiles in about half the time and does the same."""

import re

_CELLS_A_PART = 20
_ZERO = r"\{(?:(?:0x)?0+u,?)+\}"
_ZEROED_SIGNAL = re.compile(rf"^\t\w+ = (?:wire|value)<\d+>{_ZERO};\n", re.MULTILINE)
_ZEROED_MEMORY = re.compile(
    rf"^\tstatic const value<\d+> mem_init_\d+\[\d+\] \{{\n(?:\t\t(?:value<\d+>{_ZERO}, ?)+\n)+\t\}};\n"
    r"\tstd::copy.*\n",
    re.MULTILINE,
)
_COMMIT = re.compile(r"if \((?!memory_)(\w+)\.commit\(observer\)\) changed = true;")


def quick_to_compile(source: str) -> str:
    """Cuts the function that evaluates the design into many, as its compile time grows with its square.

    It also drops the initial values that are zero, which every CXXRTL signal and memory has anyway.
    """

    def cut(function: re.Match[str]) -> str:
        declarations, *cells = re.split(r"(?m)^(?=\t// (?:cell|connection|memory))", function[0])
        parts = ("".join(cells[at : at + _CELLS_A_PART]) for at in range(0, len(cells), _CELLS_A_PART))
        return declarations + "".join(f"\tapart([&] {{\n{part}\t}});\n" for part in parts)

    def without_zeros(function: re.Match[str]) -> str:
        return _ZEROED_MEMORY.sub("", _ZEROED_SIGNAL.sub("", function[0]))

    source = re.sub(r"(?ms)^void p_bench::reset\(\) \{\n.*?^\}", without_zeros, source)
    return re.sub(r"(?ms)^bool p_bench::eval\(.*?(?=^\treturn converged;)", cut, source)


def for_rising_edges_only(source: str) -> str:
    """Drops two branches for each register: the test for a clock edge, and that for a changed value.

    This suits only a driver that evaluates once a cycle, at the rising edge, and ignores `commit`'s result.
    """
    return _COMMIT.sub(r"\1.curr = \1.next;", source.replace("if (posedge_p_clk) {", "{"))

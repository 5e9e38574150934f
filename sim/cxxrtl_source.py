"""Rewriting the C++ that Yosys generates, so that it compiles in about half the time and does the same."""

import re

_CELLS_A_PART = 20
_ZEROED_SIGNAL = re.compile(r"^\t\w+ = (?:wire|value)<\d+>\{(?:(?:0x)?0+u,?)+\};\n", re.MULTILINE)
_MEMORY_CONTENTS = re.compile(
    r"^\tstatic const (?P<type>value<\d+>) (?P<name>\w+)\[(?P<depth>\d+)\] \{\n(?P<rows>[^;]*)\t\};\n"
    r"\tstd::copy\(.*, (?P<target>&.*)\);\n",
    re.MULTILINE,
)
_COMMIT = re.compile(r"if \((?!memory_)(\w+)\.commit\(observer\)\) changed = true;")


def quick_to_compile(source: str) -> str:
    """Cuts up the functions that evaluate the design, since compile time grows with their size squared.

    It also drops the initial values that are zero, which every CXXRTL signal has anyway, and gives each
    memory its contents as plain words instead of as thousands of objects.
    """

    def cut(function: re.Match[str]) -> str:
        declarations, *cells = re.split(r"(?m)^(?=\t// (?:cell|connection|memory))", function[0])
        parts = ("".join(cells[at : at + _CELLS_A_PART]) for at in range(0, len(cells), _CELLS_A_PART))
        return declarations + "".join(f"\tapart([&] {{\n{part}\t}});\n" for part in parts)

    def plain_reset(function: re.Match[str]) -> str:
        return _MEMORY_CONTENTS.sub(_as_words, _ZEROED_SIGNAL.sub("", function[0]))

    source = re.sub(r"(?ms)^void p_bench::reset\(\) \{\n.*?^\}", plain_reset, source)
    source = re.sub(r"(?ms)^void p_bench::debug_eval\(\) \{\n.*?(?=^\})", cut, source)
    return re.sub(r"(?ms)^bool p_bench::eval\(.*?(?=^\treturn converged;)", cut, source)


def _as_words(memory: re.Match[str]) -> str:
    name, words = memory["name"], ",".join(re.findall(r"0x[0-9a-f]+u", memory["rows"]))
    return (
        f"\tstatic const chunk_t {name}[] = {{{words}}};\n"
        f"\tstatic_assert(sizeof {name} == sizeof({memory['type']}[{memory['depth']}]));\n"
        f"\tstd::memcpy(static_cast<void *>({memory['target']}), {name}, sizeof {name});\n"
    )


def for_rising_edges_only(source: str) -> str:
    """Drops two branches for each register: the test for a clock edge, and that for a changed value.

    This suits only a driver that evaluates once a cycle, at the rising edge, and ignores `commit`'s result.
    """
    return _COMMIT.sub(r"\1.curr = \1.next;", source.replace("if (posedge_p_clk) {", "{"))

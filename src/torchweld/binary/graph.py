"""What each function of a file calls and points at, starting from its initialisers."""

import bisect
import re
from typing import Literal, NamedTuple, Protocol

from torchweld.binary.instructions import BY_MACHINE, InstructionSet
from torchweld.binary.layout import Layout, Reference

# A function or a datum: its section and where in that it starts.
Node = tuple[int, int]


class Edge(NamedTuple):
    # "address" is a function that is pointed at and not called here.
    kind: Literal["call", "address", "data"]
    # The raw symbol name, where there is one.
    name: str
    # None when another file defines it.
    node: Node | None


class Initialiser(NamedTuple):
    node: Node
    # It has a priority, so it runs before those that have none, whatever the link order.
    is_early: bool = False


class Graph(Protocol):
    instructions: InstructionSet

    def initialisers(self) -> list[Initialiser]: ...

    def edges(self, node: Node) -> list[Edge]: ...

    def name(self, node: Node) -> str: ...

    def content(self, node: Node) -> bytes:
        """A function's code, or the first bytes of a datum."""
        ...


LONGEST_DATUM = 4096
_INITIALISERS = re.compile(r"\.init_array(\.\d+)?|\.ctors(\.\d+)?|\.CRT\$XC([A-Z])(.*)")
# On Arm, these only say where code or data starts.
_MAPPING = re.compile(r"\$[xd](\..*)?")


class ObjectGraph:
    def __init__(self, layout: Layout) -> None:
        self._layout, self.instructions = layout, BY_MACHINE[layout.machine]
        self._names: dict[Node, str] = {}
        self._starts: dict[int, list[int]] = {}
        self._contents: dict[int, bytes] = {}
        self._references: dict[int, list[Reference]] = {}
        # What other files can call.
        self.functions: dict[str, Node] = {}
        for symbol in layout.symbols:
            if symbol.section < 0 or not symbol.name or _MAPPING.fullmatch(symbol.name):
                continue
            section, node = layout.sections[symbol.section], (symbol.section, symbol.value)
            if symbol.is_function or (not section.is_code and symbol.name != section.name):
                self._names.setdefault(node, symbol.name)
                self._starts.setdefault(symbol.section, [0]).append(symbol.value)
                if symbol.is_function and symbol.is_global:
                    self.functions[symbol.name] = node
        for starts in self._starts.values():
            starts.sort()

    def initialisers(self) -> list[Initialiser]:
        found = []
        for index, section in enumerate(self._layout.sections):
            if named := _INITIALISERS.fullmatch(section.name):
                is_early = bool(named[1] or named[2]) or (named[3] or "U") < "U"
                edges = (self._edge(each, False) for each in self._layout.references(index))
                found += [Initialiser(edge.node, is_early) for edge in edges if edge.node]
        return found

    def name(self, node: Node) -> str:
        return self._names.get(node, "")

    def content(self, node: Node) -> bytes:
        section, start = node
        is_code = self._layout.sections[section].is_code
        return self._bytes(section)[start : self._end(node) if is_code else start + LONGEST_DATUM]

    def edges(self, node: Node) -> list[Edge]:
        section, start = node
        if section not in self._references:
            self._references[section] = sorted(self._layout.references(section))
        table, content = self._references[section], self._bytes(section)
        first, last = (bisect.bisect_left(table, (at,)) for at in (start, self._end(node)))
        references = table[first:last]
        if not self._layout.sections[section].is_code:
            return [self._edge(each, False) for each in references[: LONGEST_DATUM // 8]]
        edges = [self._edge(e, self.instructions.is_call(content, e.offset)) for e in references]
        if len(self._starts.get(section, ())) > 2:
            # The assembler leaves no relocation for a local function in the same section.
            relocated = {each.offset for each in references}
            for at, target, jumps in self.instructions.targets(self.content(node), start):
                if (section, target) in self._names and at not in relocated:
                    name = self._names[section, target]
                    edges.append(Edge("call" if jumps else "address", name, (section, target)))
        return edges

    def _bytes(self, section: int) -> bytes:
        if section not in self._contents:
            self._contents[section] = self._layout.content(section)
        return self._contents[section]

    def _end(self, node: Node) -> int:
        starts = self._starts.get(node[0], [])
        index = bisect.bisect_right(starts, node[1])
        return starts[index] if index < len(starts) else self._layout.sections[node[0]].size

    def _edge(self, reference: Reference, is_call: bool) -> Edge:
        symbol = reference.symbol
        if symbol.section < 0:
            return Edge("call" if is_call else "address", symbol.name, None)
        at = max(symbol.value + reference.addend, 0)
        section = self._layout.sections[symbol.section]
        if not section.is_code:
            is_named = symbol.name not in ("", section.name)
            name = symbol.name if is_named else self.name((symbol.section, at))
            return Edge("data", name, (symbol.section, at))
        starts = self._starts.get(symbol.section, [0])
        node = symbol.section, starts[bisect.bisect_right(starts, at) - 1]
        return Edge("call" if is_call else "address", self.name(node), node)

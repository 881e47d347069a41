"""Which custom classes a static initialiser defines and which it needs, read from its code.

A definition is a call of `torch::detail::class_base`'s constructor. A use is a lookup of the C++
type, or a schema that names the class. Only code that the initialiser runs counts: a kernel that
it merely registers runs much later.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchweld.binary import files, literals, names
from torchweld.binary.graph import Edge, Graph, Node
from torchweld.binary.instructions import InstructionSet

# A file without any of these neither defines nor uses a class itself.
DEFINITION_MARK = b"class_base"
MARKS = (DEFINITION_MARK, b"getCustomClassType", b"__torch__.torch.", b".torch.classes.")

DEFINES = re.compile(r"_ZN5torch6detail10class_baseC|\?\?0class_base@detail@torch@@")
SCHEMA_CLASS = re.compile(rb"__torch__\.torch\.classes\.(\w+)\.(\w+)")
# Functions that torch calls at once when it is handed their address: the body of a TORCH_LIBRARY
# block, and those that give it the types of a kernel's arguments.
_CALLED_BACK = re.compile(
    r"RN(5torch|S\w?_)7LibraryE(\.[\w.]+)?$|YAXAEAVLibrary@(torch@@|\d@)@Z$"
    r"|^(_ZN3c10\d+|\?\?\$)get(Fake)?TypePtrCopy"
)
_TYPE_INFO = ("_ZTI", "??_R0")
_POINTER_TYPE = ("_ZTIN3c1013intrusive_ptrI", "??_R0?AV?$intrusive_ptr@")
_NOT_A_TABLE = ("_ZTV", "_ZTT", "_ZGV", "??_7", "??_R", *_TYPE_INFO)

Place = tuple[Graph, Node]


@dataclass
class Effects:
    # C++ types.
    defines: set[str] = field(default_factory=set)
    uses: set[str] = field(default_factory=set)
    # (namespace, class) pairs from schemas.
    names: set[tuple[bytes, bytes]] = field(default_factory=set)
    # The names that classes are given are among the literals, or else spelt out in the code.
    strings: set[bytes] = field(default_factory=set)
    code: list[tuple[bytes, InstructionSet]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.defines or self.uses or self.names)

    def add(self, other: "Effects") -> None:
        self.defines |= other.defines
        self.uses |= other.uses
        self.names |= other.names
        self.strings |= other.strings
        self.code += other.code


class Need(NamedTuple):
    user: int
    class_name: str
    through_schema: bool
    # Any one of these must run first.
    definers: tuple[int, ...]


def is_called_back(graph: Graph, edge: Edge) -> bool:
    return _CALLED_BACK.search(edge.name) is not None


class Tracer:
    """Follows calls. `elsewhere` finds a function that a file does not define itself."""

    def __init__(
        self,
        elsewhere: Callable[[str], Place | None] = lambda name: None,
        is_called_back: Callable[[Graph, Edge], bool] = is_called_back,
    ) -> None:
        self._elsewhere, self._is_called_back = elsewhere, is_called_back
        self._steps: dict[Place, tuple[Effects, list[Edge]]] = {}

    def effects(self, starts: Iterable[Place]) -> Effects:
        total = Effects()
        for place in self._callers(starts):
            total.add(self._steps[place][0])
        return total

    def with_effects(self, starts: Iterable[Place]) -> set[Place]:
        """Those functions, among all that `starts` reach, that define or use some class."""
        callers = self._callers(starts)
        queue = [place for place in callers if self._steps[place][0]]
        found = set(queue)
        for place in queue:
            queue += (each for each in callers[place] - found)
            found |= callers[place]
        return found

    def _callers(self, starts: Iterable[Place]) -> dict[Place, set[Place]]:
        callers: dict[Place, set[Place]] = {place: set() for place in starts}
        queue = list(callers)
        for place in queue:
            if place not in self._steps:
                self._steps[place] = _step(*place, self._is_called_back)
            for edge in self._steps[place][1]:
                if callee := (place[0], edge.node) if edge.node else self._elsewhere(edge.name):
                    if callee not in callers:
                        queue.append(callee)
                    callers.setdefault(callee, set()).add(place)
        return callers


def _step(
    graph: Graph, node: Node, is_called_back: Callable[[Graph, Edge], bool]
) -> tuple[Effects, list[Edge]]:
    """What one function does itself, and the functions that run because it does."""
    edges = graph.edges(node)
    tables = {e.node for e in edges if e.kind == "data" and not e.name.startswith(_NOT_A_TABLE)}
    for table in filter(None, tables):
        edges = edges + graph.edges(table)
    effects, runs = Effects(code=[(graph.content(node), graph.instructions)]), []
    defines = any(DEFINES.search(edge.name) for edge in edges)
    looks_up = not defines and any("getCustomClassType" in edge.name for edge in edges)
    for edge in edges:
        if edge.kind == "call" or (edge.kind == "address" and is_called_back(graph, edge)):
            runs.append(edge)
        if "getCustomClassType" in edge.name or (looks_up and edge.name.startswith(_POINTER_TYPE)):
            effects.uses.update(_class_in(edge.name, graph))
        elif defines and edge.name.startswith(_TYPE_INFO) and "tagged_capsule" in edge.name:
            effects.defines.update(_class_in(edge.name, graph))
        elif edge.kind == "data" and edge.node:
            effects.strings.add(graph.content(edge.node).partition(b"\0")[0])
    for text in effects.strings:
        for reading in _readings(text) if b"classes." in text else ():
            effects.names.update(SCHEMA_CLASS.findall(reading))
    return effects, runs


def _readings(text: bytes) -> list[bytes]:
    """g++ keeps a string in pieces of 16 bytes, and the last one overlaps the one before."""
    return [text] + [
        text[:cut] + text[cut + overlap :]
        for cut in range(16, len(text), 16)
        for overlap in range(1, 16)
        if text[cut - overlap : cut] == text[cut : cut + overlap]
    ]


def _class_in(symbol: str, graph: Graph) -> list[str]:
    name = _held_type(symbol)
    if "anonymous namespace" in name:
        # The same name in another file is another type.
        name += f"\0{id(graph)}"
    return [name] if name else []


@functools.lru_cache(maxsize=4096)
def _held_type(symbol: str) -> str:
    """T, from a name that holds intrusive_ptr<T, ...> or tagged_capsule<T>."""
    text = names.readable(symbol)
    start = re.search(r"(?:intrusive_ptr|tagged_capsule)<", text)
    depth = 0
    for mark in re.compile(r"[<>,]").finditer(text, start.end()) if start else ():
        if start and not depth and mark[0] != "<":
            return text[start.end() : mark.start()].strip()
        depth += {"<": 1, ">": -1, ",": 0}[mark[0]]
    return ""


def needs(units: Sequence[Effects], given: Effects) -> list[Need]:
    """What each unit needs of the others. `given` has run before all of them."""
    by_type: dict[str, list[int]] = {}
    definers = [(index, each) for index, each in enumerate([*units, given]) if each.defines]
    for index, effects in definers:
        for name in effects.defines:
            by_type.setdefault(name, []).append(index)
    named = {name for each in units for name in each.names}
    by_name = {name: _definers_of(name, definers) for name in named}
    found: list[Need] = []
    for user, effects in enumerate(units):
        wanted = [(n.partition("\0")[0], False, by_type.get(n, [])) for n in sorted(effects.uses)]
        wanted += [(files.as_text(b".".join(n)), True, by_name[n]) for n in sorted(effects.names)]
        found += (
            Need(user, name, through_schema, tuple(indexes))
            for name, through_schema, indexes in wanted
            if indexes and user not in indexes and len(units) not in indexes
        )
    return found


def _definers_of(name: tuple[bytes, bytes], definers: list[tuple[int, Effects]]) -> list[int]:
    """By the surest sign that any definer shows."""
    namespace, short = name

    def has(effects: Effects, text: bytes) -> bool:
        spelt = (literals.spelt_in_code(code, text, isa) for code, isa in effects.code)
        return text in effects.strings or any(spelt)

    def is_type(effects: Effects) -> bool:
        types = (re.sub(r"[<\0].*", "", each).rpartition("::")[2] for each in effects.defines)
        return files.as_text(short) in types

    def has_part(effects: Effects) -> bool:
        # "Conv" + to_string(2) + "dPackedParamsBase", or the first 16 bytes of a longer name.
        long = (each for each in effects.strings if len(each) >= 8)
        return any(short.endswith(each) or short[:16] == each[:16] for each in long)

    signs: tuple[Callable[[Effects], bool], ...] = (
        lambda each: short in each.strings,
        lambda each: is_type(each) or has(each, short),
        has_part,
    )
    in_namespace = [(index, each) for index, each in definers if has(each, namespace)]
    for sign in signs:
        if found := [index for index, each in in_namespace if sign(each)]:
            return found
    return []

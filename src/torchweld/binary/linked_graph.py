"""The calls and references of a linked file, which has no relocations and may have no names."""

import bisect
import re
from collections.abc import Iterator

from torchweld.binary import files
from torchweld.binary.graph import LONGEST_DATUM, Edge, Initialiser, Node
from torchweld.binary.memory import Memory, through_thunks

_CODE, _DATA = 0, 1
_LONGEST_TABLE = 128
_LONGEST_LEAF = 256
_MSVC_TYPE = re.compile(rb"\.(\?A[UV][!-~]+)\0")
_ITANIUM_TYPE = re.compile(rb"\*?(N3c10\w+)\0")


class LinkedGraph:
    def __init__(self, memory: Memory) -> None:
        self._memory, self.instructions = memory, memory.instructions
        self._starts = sorted(memory.functions)
        self._edges: dict[int, list[Edge]] = {}
        # Data that code read so far points at. Nothing else says where a table ends.
        self._data_starts: set[int] = set()

    def initialisers(self) -> list[Initialiser]:
        return [Initialiser((_CODE, each)) for each in self._memory.initialisers]

    def name(self, node: Node) -> str:
        return self._memory.names.get(node[1], "")

    def content(self, node: Node) -> bytes:
        kind, address = node
        if kind == _DATA:
            return self._memory.read(address, LONGEST_DATUM)
        if end := self._memory.functions.get(address):
            return self._memory.read(address, end - address)
        return self._memory.read(address, _LONGEST_LEAF).partition(b"\xcc")[0]

    def edges(self, node: Node) -> list[Edge]:
        kind, address = node
        if kind == _DATA:
            return list(self._table(address))
        if address not in self._edges:
            found = self.instructions.targets(self.content(node), address)
            targets = {(to, jumps) for _, to, jumps in found}
            edges = (self._edge(target, jumps) for target, jumps in sorted(targets))
            self._edges[address] = list(filter(None, edges))
        return self._edges[address]

    def _table(self, start: int) -> Iterator[Edge]:
        for address in range(start, start + 8 * _LONGEST_TABLE, 8):
            if address != start and (address in self._data_starts or address in self._memory.names):
                return
            target = self._memory.pointer(address)
            edge = self._function(target, False) if isinstance(target, int) else None
            if edge is None:
                return
            yield edge

    def _edge(self, target: int, jumps: bool) -> Edge | None:
        memory = self._memory
        region = memory.region(target)
        if region is None:
            return None
        if region.is_code:
            return self._function(target, jumps)
        if name := self._type_name(target):
            return Edge("data", name, None)
        pointee = memory.slots.get(target)
        if isinstance(pointee, str):
            return Edge("call" if jumps else "address", pointee, None)
        if pointee is not None and jumps:
            return self._function(pointee, True)
        if pointee is not None and (name := self._type_name(pointee)):
            return Edge("data", name, None)
        if jumps:
            return None
        self._data_starts.add(target)
        return Edge("data", memory.names.get(target, ""), (_DATA, target))

    def _function(self, address: int, jumps: bool) -> Edge | None:
        region = self._memory.region(address)
        if region is None or not region.is_code:
            return None
        is_named = address in self._memory.names
        target = address if is_named else through_thunks(self._memory, address)
        if isinstance(target, str):
            return Edge("call" if jumps else "address", target, None)
        if target not in self._memory.functions and not self._is_leaf(target):
            return None
        return Edge("call" if jumps else "address", self.name((_CODE, target)), (_CODE, target))

    def _is_leaf(self, address: int) -> bool:
        """On Windows, a function that needs no stack has no unwind record."""
        before = bisect.bisect_right(self._starts, address) - 1
        is_free = before < 0 or self._memory.functions[self._starts[before]] <= address
        return is_free and address % 16 == 0 and self._memory.read(address - 1, 1) == b"\xcc"

    def _type_name(self, address: int) -> str:
        """The symbol of the type_info at an address, made from the name that it holds."""
        if described := _MSVC_TYPE.match(self._memory.read(address + 16, 1024)):
            return f"??_R0{files.as_text(described[1])}@8"
        name = self._memory.slots.get(address + 8)
        described = (
            _ITANIUM_TYPE.match(self._memory.read(name, 1024)) if isinstance(name, int) else None
        )
        return f"_ZTI{files.as_text(described[1])}" if described else ""

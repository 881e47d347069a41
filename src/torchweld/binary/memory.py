"""A linked file as it would lie in memory: its functions, pointers and initialisers."""

import re
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from torchweld.binary import elf, files
from torchweld.binary.files import Data, part
from torchweld.binary.instructions import BY_MACHINE, InstructionSet

_LONGEST_THUNK = 20


class Region(NamedTuple):
    address: int
    size: int
    offset: int
    is_code: bool


@dataclass
class Memory:
    data: Data
    regions: list[Region]
    instructions: InstructionSet
    # Subtracted from a pointer that is stored in the file.
    base: int = 0
    # Where each function starts and ends, from the tables that exceptions use.
    functions: dict[int, int] = field(default_factory=dict)
    # Few or none in a stripped file.
    names: dict[int, str] = field(default_factory=dict)
    # What the loader writes at an address: the name of an import, or an address in this file.
    slots: dict[int, str | int] = field(default_factory=dict)
    # In the order in which they run.
    initialisers: list[int] = field(default_factory=list)

    def region(self, address: int) -> Region | None:
        return next((e for e in self.regions if 0 <= address - e.address < e.size), None)

    def read(self, address: int, size: int) -> bytes:
        """Cut short at the end of its section."""
        if (region := self.region(address)) is None:
            return b""
        start = region.offset + address - region.address
        return self.data[start : min(start + size, region.offset + region.size)]

    def pointer(self, address: int) -> str | int:
        if address in self.slots:
            return self.slots[address]
        return int.from_bytes(self.read(address, 8), "little") - self.base


def of_elf(data: Data) -> Memory:
    layout, headers = elf.ElfLayout(data), elf.section_headers(data)
    loaded = [each for each in headers if each.flags & 2 and each.type != elf.SHT_NOBITS]
    regions = [Region(e.address, e.size, e.offset, bool(e.flags & 4)) for e in loaded]
    memory = Memory(data, regions, BY_MACHINE[layout.machine])
    by_name = {each.name: headers[index] for index, each in enumerate(layout.sections)}

    def content(header: elf.SectionHeader) -> bytes:
        return part(data, header.offset, header.size)

    dynamic: list[str | int] = []
    for table in (each for each in headers if each.type in (elf.SHT_DYNSYM, elf.SHT_SYMTAB)):
        text = content(headers[table.link])
        for at, info, _, section, value, size in elf.SYMBOL.iter_unpack(content(table)):
            name = files.string(text, at)
            if table.type == elf.SHT_DYNSYM:
                dynamic.append(value if section else name)
            if section and info & 15 in (1, 2):
                memory.names.setdefault(value, name)
            if section and size and info & 15 == 2:
                memory.functions[value] = value + size
    for table in (each for each in loaded if each.type == elf.SHT_RELA):
        for address, _, index, addend in struct.iter_unpack("<QIIq", content(table)):
            target = dynamic[index] if index else 0
            memory.slots[address] = target + addend if isinstance(target, int) else target
    frames = by_name.get(".eh_frame_hdr")
    if frames and content(frames)[:4] == b"\1\x1b\3\x3b":
        for start, entry in struct.iter_unpack("<ii", content(frames)[12:]):
            size = int.from_bytes(memory.read(frames.address + entry + 12, 4), "little")
            memory.functions.setdefault(frames.address + start, frames.address + start + size)
    if array := by_name.get(".init_array"):
        _add_initialisers(memory, array.address, array.address + len(content(array)))
    return memory


def of_pe(data: Data, memory: Memory, unwind: bytes) -> Memory:
    """Complete what the headers gave, from the table of `unwind` records."""
    first = 0
    for start, end, details in struct.iter_unpack("<III", unwind[: len(unwind) // 12 * 12]):
        continues = memory.read(details, 1) >= b"\x20" and memory.functions.get(first) == start
        first = first if continues else start
        memory.functions[first] = end
    # The C runtime hands its table to _initterm: lea rdx, END; lea rcx, START; call.
    for region in (each for each in memory.regions if each.is_code):
        code = part(data, region.offset, region.size)
        for match in re.finditer(rb"(?s)\x48\x8d\x15(.{4})\x48\x8d\x0d(.{4})\xe8(.{4})", code):
            end, start, callee = (
                region.address + match.end(group) + struct.unpack("<i", match[group])[0]
                for group in (1, 2, 3)
            )
            if through_thunks(memory, callee) == "_initterm":
                _add_initialisers(memory, start, min(end, start + len(data)))
                return memory
    return memory


def _add_initialisers(memory: Memory, start: int, end: int) -> None:
    for target in map(memory.pointer, range(start, end, 8)):
        target = through_thunks(memory, target) if isinstance(target, int) else target
        if isinstance(target, int) and target in memory.functions:
            memory.initialisers.append(target)


def through_thunks(memory: Memory, address: int) -> str | int:
    """Where a call ends up, past PLT entries and the linker's jumps."""
    target: str | int = address
    for _ in range(3):
        if isinstance(target, str):
            break
        if not (thunk := memory.instructions.thunk(memory.read(target, _LONGEST_THUNK), target)):
            break
        target = memory.pointer(thunk[0]) if thunk[1] else thunk[0]
    return target

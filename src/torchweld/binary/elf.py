"""ELF headers and object files."""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchweld.binary.files import Data, part, string
from torchweld.binary.layout import ABSOLUTE, COMMON, UNDEFINED, Reference, Section, Symbol

SYMBOL = struct.Struct("<IBBHQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_MACHINES = {3: "x86", 62: "x86_64", 183: "arm64", 40: "arm", 21: "ppc64", 22: "s390", 243: "riscv"}

SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 2, 4, 8, 11, 18
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
_FUNCTION_TYPES = (2, 10)
_STT_FUNC, _STV_HIDDEN = 2, 2
_EXTENDED = 0xFFFF
# PC32 and PLT32 count from the end of their four bytes.
_PC_RELATIVE = (2, 4)


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def machine(data: Data) -> str:
    code = int.from_bytes(part(data, 18, 2), "big" if data[5] == 2 else "little")
    return _MACHINES.get(code, f"machine {code}")


def is_readable(data: Data) -> bool:
    """Only 64-bit little-endian files are read past their header."""
    return part(data, 4, 2) == b"\2\1"


def section_headers(data: Data) -> list[SectionHeader]:
    offset, count = struct.unpack_from("<Q12xH", data, 40)
    if not offset:
        return []
    count = count or SectionHeader(*_SECTION.unpack_from(data, offset)).size
    table = part(data, offset, count * _SECTION.size)
    return list(map(SectionHeader._make, _SECTION.iter_unpack(table)))


class ElfLayout:
    def __init__(self, data: Data) -> None:
        self._data = data
        self.machine = machine(data)
        self._headers = headers = section_headers(data) if is_readable(data) else []
        self._relocations = {each.info: each for each in headers if each.type == SHT_RELA}
        self._by_type = {each.type: each for each in headers}
        table = self._by_type.get(SHT_SYMTAB)
        self._table = self._bytes(table) if table else b""
        self._names = self._bytes(headers[table.link]) if table else b""

    @property
    def is_link_time_code(self) -> bool:
        return b"__gnu_lto_slim\0" in self._names

    def undefined_names(self) -> list[str]:
        rows = struct.iter_unpack("<I2xH16x", self._table)
        return [string(self._names, name) for name, section in rows if name and not section]

    def content(self, section: int) -> bytes:
        return part(self._data, self.sections[section].offset, self.sections[section].size)

    def references(self, section: int) -> Iterator[Reference]:
        if table := self._relocations.get(section):
            code = self.sections[section].is_code
            for offset, kind, index, addend in struct.iter_unpack("<QIIq", self._bytes(table)):
                shift = 4 if code and kind in _PC_RELATIVE else 0
                yield Reference(offset, self.symbols[index], addend + shift)

    def _bytes(self, header: SectionHeader) -> bytes:
        return part(self._data, header.offset, header.size)

    @functools.cached_property
    def sections(self) -> Sequence[Section]:
        if not self._headers:
            return []
        (index,) = struct.unpack_from("<H", self._data, 62)
        names = self._bytes(self._headers[self._headers[0].link if index == _EXTENDED else index])
        return [
            Section(
                string(names, each.name),
                each.offset,
                0 if each.type in (0, SHT_NOBITS) else each.size,
                bool(each.flags & 4),
                bool(each.flags & 1),
            )
            for each in self._headers
        ]

    @functools.cached_property
    def symbols(self) -> Sequence[Symbol]:
        by_type, names = self._by_type, self._names
        extended = self._bytes(by_type[SHT_SYMTAB_SHNDX]) if SHT_SYMTAB_SHNDX in by_type else b""
        symbols: list[Symbol] = []
        for name, info, _, section, value, _ in SYMBOL.iter_unpack(self._table):
            if section == _EXTENDED:
                (section,) = struct.unpack_from("<I", extended, 4 * len(symbols))
            elif not section or section >= 0xFF00:
                section = {0: UNDEFINED, 0xFFF2: COMMON}.get(section, ABSOLUTE)
            binding = info >> 4
            symbols.append(
                Symbol(
                    string(names, name),
                    section,
                    value,
                    binding != STB_LOCAL,
                    info & 15 in _FUNCTION_TYPES,
                    binding > STB_GLOBAL,
                )
            )
        return symbols


def with_weak_hidden_functions(content: bytes) -> bytes:
    """Of an object. The linker would keep all that a library exports, used or not."""
    data = bytearray(content)
    table = next(each for each in section_headers(content) if each.type == SHT_SYMTAB)
    for at in range(table.offset, table.offset + table.size, SYMBOL.size):
        name, info, visibility, section, value, size = SYMBOL.unpack_from(data, at)
        binding, kind = divmod(info, 16)
        if section and binding in (STB_GLOBAL, STB_WEAK):
            visibility = _STV_HIDDEN if kind == _STT_FUNC else visibility
            # Weak, since one link may get several such objects.
            info = STB_WEAK << 4 | kind
            SYMBOL.pack_into(data, at, name, info, visibility, section, value, size)
    return bytes(data)

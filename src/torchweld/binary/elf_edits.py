"""Change which symbols an ELF file offers to a linker, in place and without moving a byte."""

import struct
from collections.abc import Container, Iterator

from torchweld.binary import elf, files
from torchweld.binary.elf import SYMBOL

_SHT_VERDEF, _SHT_VERSYM = 0x6FFFFFFD, 0x6FFFFFFF
_NOT_DEFAULT = 0x8000
_STT_FUNC, _STT_IFUNC, _STV_HIDDEN = 2, 10, 2


def limit_versions(library: bytes, allowed: Container[str]) -> tuple[bytes, set[str]]:
    """A shared library in which no link can choose another version, and what is left to choose."""
    headers, edited = elf.section_headers(library), bytearray(library)
    by_type = {each.type: each for each in headers}
    definitions, names = by_type[_SHT_VERDEF], {}
    at, text = definitions.offset, headers[definitions.link].offset
    for _ in range(definitions.info):
        index, first, step = struct.unpack_from("<4xH6xII", library, at)
        names[index] = files.string(
            library, text + struct.unpack_from("<I", library, at + first)[0]
        )
        at += step
    offered = set()
    for number, (_, name, _, _) in enumerate(_symbols(library, elf.SHT_DYNSYM)):
        at = by_type[_SHT_VERSYM].offset + 2 * number
        (index,) = struct.unpack_from("<H", library, at)
        if names.get(index, "") in allowed:
            offered.add(name)
        elif index > 1 and index in names:
            struct.pack_into("<H", edited, at, index | _NOT_DEFAULT)
    return bytes(edited), offered


def keep_private(unit: bytes, imported: Container[str]) -> bytes:
    """An object that takes `imported` from elsewhere, even for its own use, and exports nothing."""
    edited = bytearray(unit)
    for at, name, info, section in _symbols(unit, elf.SHT_SYMTAB):
        if not section or info >> 4 == elf.STB_LOCAL:
            continue
        if name in imported:
            kind = _STT_FUNC if info & 15 == _STT_IFUNC else info & 15
            struct.pack_into("<BBHQQ", edited, at + 4, elf.STB_GLOBAL << 4 | kind, 0, 0, 0, 0)
        else:
            # A "unique" symbol is for the loader, which never sees a hidden one.
            binding = min(info >> 4, elf.STB_WEAK)
            struct.pack_into("<BB", edited, at + 4, binding << 4 | info & 15, _STV_HIDDEN)
    return bytes(edited)


def _symbols(data: bytes, kind: int) -> Iterator[tuple[int, str, int, int]]:
    """The place, name, binding with type, and section of each."""
    headers = elf.section_headers(data)
    for table in (each for each in headers if each.type == kind):
        for at in range(table.offset, table.offset + table.size, SYMBOL.size):
            name, info, _, section, _, _ = SYMBOL.unpack_from(data, at)
            yield at, files.string(data, headers[table.link].offset + name), info, section

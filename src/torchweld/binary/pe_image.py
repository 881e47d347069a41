"""Windows programs and DLLs."""

import bisect
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchweld.binary import coff, files
from torchweld.binary.files import Data, part
from torchweld.binary.image import Exports, Image
from torchweld.binary.instructions import BY_MACHINE
from torchweld.binary.memory import Memory, Region, of_pe
from torchweld.target.platform import Platform

_EXPORTS, _IMPORTS, _UNWIND, _DELAY_IMPORTS = 0, 1, 3, 13
_IS_DLL = 0x2000


class _Section(NamedTuple):
    name: bytes
    address: int
    size: int
    offset: int
    is_code: bool


class _PeExports(Exports):
    """The table of names is sorted, so that the loader can bisect it."""

    def __init__(self, text: bytes, base: int, names: tuple[int, ...], ordinals: range) -> None:
        self._text, self._base = text, base
        self._names, self._ordinals = names, ordinals

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        if name.startswith("#") and name[1:].isdecimal():
            return int(name[1:]) in self._ordinals
        wanted = files.as_bytes(name)
        index = bisect.bisect_left(self._names, wanted, key=self._name)
        return index < len(self._names) and self._name(self._names[index]) == wanted

    def __iter__(self) -> Iterator[str]:
        return (files.as_text(self._name(address)) for address in self._names)

    def _name(self, address: int) -> bytes:
        start = address - self._base
        return self._text[start : self._text.find(b"\0", start)]


class PeImage(Image):
    platform = Platform.WINDOWS

    def __init__(self, path: Path, data: Data) -> None:
        self.path = path
        (start,) = struct.unpack_from("<I", data, 0x3C)
        if part(data, start, 4) != b"PE\0\0":
            raise ValueError("it has no PE header")
        machine, count, size, flags = struct.unpack_from("<HH12xHH", data, start + 4)
        self.machine, self.is_executable = coff.machine_name(machine), not flags & _IS_DLL
        optional = part(data, start + 24, size)
        self.linker_version = optional[2], optional[3]
        self._word = struct.Struct("<Q" if optional[:2] == b"\x0b\x02" else "<I")
        directories = optional[112 if self._word.size == 8 else 96 :].ljust(128, b"\0")
        fields = struct.unpack_from("<32I", directories)
        self._directories, self._sizes = fields[::2], fields[1::2]
        self._base = int.from_bytes(optional[24:32], "little")
        # Where the loader writes the address of each import.
        self._slots: dict[int, str | int] = {}
        table = part(data, start + 24 + size, count * coff.SECTION.size)
        self._sections = [
            _Section(name.rstrip(b"\0"), address, stored, offset, bool(traits & 0x20))
            for name, _, address, stored, offset, *_, traits in coff.SECTION.iter_unpack(table)
        ]
        part(data, max((each.offset + each.size for each in self._sections), default=0), 0)
        self._read_imports(data)
        if self._directories[_EXPORTS]:
            self.exports = self._read_exports(data)

    def constants(self) -> bytes:
        return self._content([each for each in self._sections if each.name == b".rdata"])

    def code(self) -> bytes:
        return self._content([each for each in self._sections if each.is_code])

    def memory(self, data: Data) -> Memory:
        regions = [Region(*each[1:]) for each in self._sections]
        memory = Memory(data, regions, BY_MACHINE[self.machine], self._base, slots=self._slots)
        return of_pe(data, memory, memory.read(self._directories[_UNWIND], self._sizes[_UNWIND]))

    def _content(self, sections: list[_Section]) -> bytes:
        with files.mapped(self.path) as data:
            return b"".join(data[each.offset : each.offset + each.size] for each in sections)

    def _offset(self, address: int) -> int:
        for section in self._sections:
            if 0 <= address - section.address < section.size:
                return section.offset + address - section.address
        raise ValueError(f"no section holds the address {address:#x}")

    def _rows(self, data: Data, address: int, row: struct.Struct) -> Iterator[tuple[int, ...]]:
        """The rows of a table that ends with zeros."""
        offset = self._offset(address) if address else 0
        while address and any(values := row.unpack_from(data, offset)):
            yield values
            offset += row.size

    def _read_imports(self, data: Data) -> None:
        imports: dict[str, list[str]] = {}
        by_ordinal = 1 << 8 * self._word.size - 1
        # Tables do not overlap in a sound file. Without this, a small one could take hours.
        room = len(data)
        descriptors = self._rows(data, self._directories[_IMPORTS], struct.Struct("<I8xII"))
        for lookup, library, addresses in descriptors:
            names = imports.setdefault(files.string(data, self._offset(library)), [])
            for index, (entry,) in enumerate(self._rows(data, lookup or addresses, self._word)):
                if entry & by_ordinal:
                    names.append(f"#{entry & 0xFFFF}")
                else:
                    names.append(files.string(data, self._offset(entry) + 2))
                self._slots[addresses + index * self._word.size] = names[-1]
                room -= len(names[-1]) + 1
                if room < 0:
                    raise ValueError("its import tables overlap")
        self.needed = tuple(imports)
        self.imports_by_library = {library: tuple(names) for library, names in imports.items()}
        delayed = self._rows(data, self._directories[_DELAY_IMPORTS], struct.Struct("<II24x"))
        self.delay_loaded = tuple(
            files.string(data, self._offset(name)) for relative, name in delayed if relative & 1
        )

    def _read_exports(self, data: Data) -> _PeExports:
        directory = self._offset(self._directories[_EXPORTS])
        first, functions, count, table = struct.unpack_from("<16xIII4xI", data, directory)
        ordinals = range(first, first + functions)
        if not count:
            return _PeExports(b"", 0, (), ordinals)
        names = struct.unpack(f"<{count}I", part(data, self._offset(table), 4 * count))
        base, last = min(names), self._offset(max(names))
        start, end = self._offset(base), last + len(files.raw_string(data, last)) + 1
        return _PeExports(part(data, start, end - start), base, names, ordinals)

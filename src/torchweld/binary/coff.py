"""COFF object files, plain and /bigobj."""

import functools
import struct
from collections.abc import Iterator, Mapping, Sequence

from torchweld.binary.files import ANONYMOUS_COFF, COFF_MACHINES, Data, as_text, part, string
from torchweld.binary.layout import ABSOLUTE, COMMON, UNDEFINED, Reference, Section, Symbol

SECTION = struct.Struct("<8sIIIIIIHHI")
_BIGOBJ_CLASS = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

_CODE, _UNINITIALISED, _COMDAT, _MANY_RELOCATIONS, _WRITABLE = 0x20, 0x80, 0x1000, 1 << 24, 1 << 31
_EXTERNAL, _STATIC, _WEAK_EXTERNAL = 2, 3, 105
# /Gy, which /O2 implies, makes a COMDAT of this kind of every ordinary function.
_NO_DUPLICATES = 1
_AUXILIARY = Symbol("", ABSOLUTE, 0, False, False, False)


def machine_name(code: int) -> str:
    return COFF_MACHINES.get(code, f"machine {code:#x}") if code else "any"


def is_import_entry(data: Data) -> bool:
    return data[:6] == ANONYMOUS_COFF + b"\0\0"


def is_link_time_code(data: Data) -> bool:
    """Whether cl made it with /GL, so that only link.exe can read it."""
    return data[:4] == ANONYMOUS_COFF and data[12:28] != _BIGOBJ_CLASS and not is_import_entry(data)


class CoffLayout:
    def __init__(self, data: Data) -> None:
        self._data = data
        if data[:4] == ANONYMOUS_COFF:
            code, sections, table, count = struct.unpack_from("<6xH36xIII", data)
            start, record = 56, struct.Struct("<8sIiHBB")
        else:
            code, sections, table, count, extra = struct.unpack_from("<HH4xIIH", data)
            start, record = 20 + extra, struct.Struct("<8sIHHBB")
        self.machine = machine_name(code)
        self._headers = list(SECTION.iter_unpack(part(data, start, sections * SECTION.size)))
        end = table + count * record.size
        self._names = part(data, end, struct.unpack_from("<I", data, end)[0]) if table else b""
        self._table, self._record = part(data, table, end - table), record

    @functools.cached_property
    def sections(self) -> Sequence[Section]:
        return [
            Section(
                self._section_name(name),
                offset,
                0 if flags & _UNINITIALISED else size,
                bool(flags & _CODE),
                bool(flags & _WRITABLE),
            )
            for name, _, _, size, offset, _, _, _, _, flags in self._headers
        ]

    def undefined_names(self) -> list[str]:
        found, skip = [], 0
        for field, value, number, _, storage, auxiliaries in self._record.iter_unpack(self._table):
            if skip:
                skip -= 1
                continue
            skip = auxiliaries
            if not number and not value and storage == _EXTERNAL:
                found.append(self._symbol_name(field))
        return found

    def content(self, section: int) -> bytes:
        return part(self._data, self.sections[section].offset, self.sections[section].size)

    def references(self, section: int) -> Iterator[Reference]:
        start, count = self._relocations(section)
        base = self.sections[section].offset
        for offset, index, _ in struct.iter_unpack("<IIH", part(self._data, start, count * 10)):
            addend = int.from_bytes(
                self._data[base + offset : base + offset + 4], "little", signed=True
            )
            yield Reference(offset, self.symbols[index], addend)

    def redirected(self, symbols: Mapping[int, int]) -> bytes:
        """The file, with references to one symbol made to another, by their indices."""
        data = bytearray(self._data[:])
        for start, count in map(self._relocations, range(len(self._headers))):
            for at in range(start + 4, start + count * 10, 10):
                if (index := struct.unpack_from("<I", data, at)[0]) in symbols:
                    struct.pack_into("<I", data, at, symbols[index])
        return bytes(data)

    def _relocations(self, section: int) -> tuple[int, int]:
        """Where they start, and how many there are."""
        *_, start, _, count, _, flags = self._headers[section]
        if flags & _MANY_RELOCATIONS:
            return start + 10, struct.unpack_from("<I", self._data, start)[0] - 1
        return start, count

    def _section_name(self, field: bytes) -> str:
        name = as_text(field.rstrip(b"\0"))
        if name.startswith("//"):
            digits = enumerate(reversed(name[2:]))
            return string(self._names, sum(_BASE64.index(each) << 6 * at for at, each in digits))
        return string(self._names, int(name[1:])) if name.startswith("/") else name

    def _symbol_name(self, field: bytes) -> str:
        if field.startswith(b"\0\0\0\0"):
            return string(self._names, int.from_bytes(field[4:], "little"))
        return as_text(field.rstrip(b"\0"))

    @functools.cached_property
    def symbols(self) -> Sequence[Symbol]:
        table, record = self._table, self._record
        symbols: list[Symbol] = []
        selections: dict[int, int] = {}
        defaults: dict[int, int] = {}
        skip = 0
        for field, value, number, kind, storage, auxiliaries in record.iter_unpack(table):
            if skip:
                skip -= 1
                symbols.append(_AUXILIARY)
                continue
            skip, after = auxiliaries, (len(symbols) + 1) * record.size
            name, section, weak = self._symbol_name(field), number - 1, False
            if storage == _WEAK_EXTERNAL:
                (defaults[len(symbols)],) = struct.unpack_from("<I", table, after)
            if number == 0:
                section = COMMON if value else UNDEFINED
            elif not 0 < number <= len(self._headers):
                section = ABSOLUTE
            elif self._headers[section][9] & _COMDAT:
                if storage == _STATIC and auxiliaries and section not in selections:
                    selections[section] = table[after + 14]
                weak = selections.get(section) != _NO_DUPLICATES
            is_global = storage in (_EXTERNAL, _WEAK_EXTERNAL)
            symbols.append(Symbol(name, section, value, is_global, kind & 0x30 == 0x20, weak))
        for index, default in defaults.items():
            # A weak external stands for its default unless another file defines it.
            stand_in = symbols[default]
            symbols[index] = symbols[index]._replace(is_weak=True)
            if stand_in.section >= 0:
                symbols[index] = stand_in._replace(
                    name=symbols[index].name, is_global=True, is_weak=True
                )
        return symbols

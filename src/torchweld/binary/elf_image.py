"""Linux programs and shared libraries."""

import functools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from torchweld.binary import elf, files
from torchweld.binary.elf import SYMBOL
from torchweld.binary.files import Data, part
from torchweld.binary.image import Exports, Image
from torchweld.binary.memory import Memory, of_elf
from torchweld.target import systems
from torchweld.target.platform import Platform

_LOAD, _DYNAMIC, _INTERPRETER = 1, 2, 3
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
_GNU_HASH, _FLAGS_1, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
_IS_PIE = 0x8000000
_PROGBITS, _ALLOCATED, _EXECUTABLE = 1, 2, 4
_WEAK_VERSION = 2


class _Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int


@functools.lru_cache(maxsize=1 << 14)
def _gnu_hash(name: bytes) -> int:
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


class _ElfExports(Exports):
    def __init__(self, path: Path, symbols: bytes, names: bytes, hashes: bytes) -> None:
        self._path, self._symbols, self._names, self._hashes = path, symbols, names, hashes

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        if not self._hashes:
            return name in self._all
        with files.parsing(self._path):
            return self._look_up(files.as_bytes(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    @functools.cached_property
    def _all(self) -> dict[str, None]:
        with files.parsing(self._path):
            return {
                files.string(self._names, name): None
                for name, info, _, section, _, _ in SYMBOL.iter_unpack(self._symbols)
                if section and info >> 4 != elf.STB_LOCAL
            }

    def _look_up(self, name: bytes) -> bool:
        buckets, first, filter_words = struct.unpack_from("<III", self._hashes)
        start, wanted = 16 + 8 * filter_words, _gnu_hash(name)
        index = buckets and struct.unpack_from("<I", self._hashes, start + wanted % buckets * 4)[0]
        while index:
            (link,) = struct.unpack_from("<I", self._hashes, start + 4 * (buckets + index - first))
            if link | 1 == wanted | 1:
                at, _, _, section, _, _ = SYMBOL.unpack_from(self._symbols, index * SYMBOL.size)
                if section and self._names.startswith(name + b"\0", at):
                    return True
            index = 0 if link & 1 else index + 1
        return False


class ElfImage(Image):
    _symbols = _names = b""

    def __init__(self, path: Path, data: Data) -> None:
        self.path, self.machine = path, elf.machine(data)
        self.platform = Platform.of(systems.LINUX, self.machine)
        self._segments: list[_Segment] = []
        if not elf.is_readable(data):
            return
        kind, start, count = struct.unpack_from("<16xH14xQ16xH", data)
        rows = struct.iter_unpack("<I4xQQ8xQ16x", part(data, start, count * 56))
        self._segments = list(map(_Segment._make, rows))
        loaded = [each for each in self._segments if each.type == _LOAD]
        if not loaded:
            raise ValueError("it has nothing to load")
        part(data, max(each.offset + each.size for each in loaded), 0)
        by_type = {each.type: each for each in self._segments}
        entries: list[tuple[int, int]] = []
        if dynamic := by_type.get(_DYNAMIC):
            for entry in struct.iter_unpack("<qQ", part(data, dynamic.offset, dynamic.size & ~15)):
                if not entry[0]:
                    break
                entries.append(entry)
        tags = dict(entries)
        has_entry = _INTERPRETER in by_type and _SONAME not in tags
        self.is_executable = kind == 2 or has_entry or bool(tags.get(_FLAGS_1, 0) & _IS_PIE)
        if _STRTAB not in tags:
            return
        self._names = part(data, self._offset(tags[_STRTAB]), tags[_STRSZ])
        self.needed = tuple(self._name(value) for tag, value in entries if tag == _NEEDED)
        self.soname = self._name(tags[_SONAME]) if _SONAME in tags else None
        self.runpath = self._folders(tags.get(_RUNPATH))
        # The loader ignores RPATH when there is a RUNPATH.
        self.rpath = () if _RUNPATH in tags else self._folders(tags.get(_RPATH))
        self._read_symbols(data, tags)
        self._read_versions(data, tags)

    @functools.cached_property
    def imports(self) -> frozenset[str]:
        with files.parsing(self.path):
            return frozenset(
                self._name(name)
                for name, info, _, section, _, _ in SYMBOL.iter_unpack(self._symbols)
                if not section and info >> 4 == elf.STB_GLOBAL
            )

    def constants(self) -> bytes:
        return self._sections(_ALLOCATED)

    def code(self) -> bytes:
        return self._sections(_ALLOCATED | _EXECUTABLE)

    def memory(self, data: Data) -> Memory:
        return of_elf(data)

    def _sections(self, flags: int) -> bytes:
        with files.mapped(self.path) as data, files.parsing(self.path):
            if not self._segments:
                return b""
            headers = elf.section_headers(data)
            chosen = [
                each for each in headers if each.type == _PROGBITS and each.flags & 7 == flags
            ]
            spans = [(each.offset, each.size) for each in chosen]
            spans = spans or [(e.offset, e.size) for e in self._segments if e.type == _LOAD]
            return b"\0".join(part(data, *each) for each in spans)

    def _name(self, offset: int) -> str:
        return files.string(self._names, offset)

    def _folders(self, offset: int | None) -> tuple[str, ...]:
        return () if offset is None else tuple(filter(None, self._name(offset).split(":")))

    def _offset(self, address: int) -> int:
        for each in self._segments:
            if each.type == _LOAD and 0 <= address - each.address < each.size:
                return each.offset + address - each.address
        raise ValueError(f"no segment holds the address {address:#x}")

    def _read_symbols(self, data: Data, tags: dict[int, int]) -> None:
        hashes, count = b"", 0
        if _GNU_HASH in tags:
            start = self._offset(tags[_GNU_HASH])
            buckets, first, filter_words = struct.unpack_from("<III", data, start)
            chains = start + 16 + 8 * filter_words + 4 * buckets
            starts = struct.unpack(f"<{buckets}I", part(data, chains - 4 * buckets, 4 * buckets))
            count = first
            if last := max(starts, default=0):
                while not data[chains + 4 * (last - first)] & 1:
                    last += 1
                count = last + 1
            hashes = part(data, start, chains + 4 * (count - first) - start)
        elif _HASH in tags:
            (count,) = struct.unpack_from("<4xI", data, self._offset(tags[_HASH]))
        if count <= 1:
            # GNU ld's hash table does not count the imports of a file that exports nothing.
            tables = (each for each in elf.section_headers(data) if each.type == elf.SHT_DYNSYM)
            count = next((each.size // SYMBOL.size for each in tables), count)
        if count:
            self._symbols = part(data, self._offset(tags[_SYMTAB]), count * SYMBOL.size)
            self.exports = _ElfExports(self.path, self._symbols, self._names, hashes)

    def _read_versions(self, data: Data, tags: dict[int, int]) -> None:
        needed: dict[str, tuple[str, ...]] = {}
        if _VERNEED in tags:
            for at, (library, first) in _chain(data, self._offset(tags[_VERNEED]), "<4xIII"):
                wanted = _chain(data, at + first, "<4xH2xII")
                needed[self._name(library)] = tuple(
                    self._name(name) for _, (flags, name) in wanted if not flags & _WEAK_VERSION
                )
        self.versions_needed = needed
        if _VERDEF in tags:
            self.versions_defined = frozenset(
                self._name(struct.unpack_from("<I", data, at + first)[0])
                for at, (first,) in _chain(data, self._offset(tags[_VERDEF]), "<12xII")
            )


def _chain(data: Data, offset: int, record: str) -> Iterator[tuple[int, list[int]]]:
    """The place and fields of records whose last field is the distance to the next."""
    for _ in range(1000):
        *fields, step = struct.unpack_from(record, data, offset)
        yield offset, fields
        if not step:
            return
        offset += step
    raise ValueError("its list of symbol versions has no end")

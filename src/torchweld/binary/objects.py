"""What an object file defines and needs."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchweld.binary import archives, coff, elf, files
from torchweld.binary.archives import Member
from torchweld.binary.files import Data
from torchweld.binary.layout import COMMON, UNDEFINED, Layout
from torchweld.target import systems
from torchweld.target.platform import Platform

# An object file on its own, or inside an archive.
Source = Path | Member


@dataclass(frozen=True)
class ObjectFile:
    name: str
    # None for LLVM bitcode.
    platform: Platform | None
    # "x86_64", "x86", "arm64", or "any".
    machine: str
    # Raw names of the symbols that other files can use.
    defined: frozenset[str] = frozenset()
    # Without weak references, which link when nothing defines them.
    undefined: frozenset[str] = frozenset()
    # The part of `defined` that is code. The rest is data.
    functions: frozenset[str] = frozenset()
    # The part of `defined` that each user has a copy of: inline functions, templates, literals.
    weak: frozenset[str] = frozenset()
    # Linker options that the compiler left in a COFF object, unquoted: "/DEFAULTLIB:MSVCRT".
    directives: tuple[str, ...] = ()
    # The DLL that an entry of an import library stands for.
    imported_from: str | None = None
    # Made with /GL or -flto: it holds no machine code yet, and its symbols are not known.
    is_opaque: bool = False

    @property
    def strong(self) -> frozenset[str]:
        return self.defined - self.weak

    @property
    def data(self) -> frozenset[str]:
        return self.defined - self.functions

    def directive_values(self, option: str) -> list[str]:
        """What follows each `/option:`, in any case and with either prefix."""
        parts = (each[1:].partition(":") for each in self.directives)
        return [value for name, _, value in parts if name.lower() == option.lower()]


def read_object(source: Source) -> ObjectFile:
    with opened(source) as data:
        return parse_object(data, str(source))


def sources_in(path: Path) -> list[Source]:
    """The members of an archive, or else the file itself."""
    return (
        [*archives.members(path)] if files.format_of(files.head_of(path)) == "archive" else [path]
    )


@contextmanager
def opened(source: Source) -> Iterator[Data]:
    with files.parsing(source):
        if isinstance(source, Member):
            yield source.read()
        else:
            with files.mapped(source) as data:
                yield data


def is_object(data: Data) -> bool:
    """Archives may hold other things too, such as resources and notes."""
    return files.format_of(data[: files.HEAD_SIZE]) in ("elf", "coff", "bitcode")


def layout_of(data: Data) -> Layout | None:
    """None for what has no sections to read: link-time code and entries of import libraries."""
    kind = files.format_of(data[: files.HEAD_SIZE])
    if kind == "elf":
        layout = elf.ElfLayout(data)
        return None if layout.is_link_time_code else layout
    if kind == "coff":
        special = coff.is_import_entry(data) or coff.is_link_time_code(data)
        return None if special else coff.CoffLayout(data)
    if kind == "bitcode":
        return None
    raise ValueError("it is neither an ELF nor a COFF object")


def parse_object(data: Data, name: str) -> ObjectFile:
    if coff.is_import_entry(data):
        return _import_entry(data, name)
    layout = layout_of(data)
    kind = files.format_of(data[: files.HEAD_SIZE])
    platform = Platform.WINDOWS if kind == "coff" else None
    if kind == "elf":
        platform = Platform.of(systems.LINUX, elf.machine(data))
    if layout is None:
        return ObjectFile(name, platform, "any", is_opaque=True)
    public = [each for each in layout.symbols if each.is_global]
    defined = [each for each in public if each.section >= 0 or each.section == COMMON]
    return ObjectFile(
        name,
        platform,
        layout.machine,
        defined=frozenset(each.name for each in defined),
        undefined=frozenset(e.name for e in public if e.section == UNDEFINED and not e.is_weak),
        functions=frozenset(
            each.name
            for each in defined
            if each.is_function or (each.section >= 0 and layout.sections[each.section].is_code)
        ),
        weak=frozenset(each.name for each in defined if each.is_weak),
        directives=_directives(layout),
    )


def _directives(layout: Layout) -> tuple[str, ...]:
    indexes = (index for index, each in enumerate(layout.sections) if each.name == ".drectve")
    text = files.as_text(b" ".join(map(layout.content, indexes))).replace("\ufeff", "")
    return tuple(word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|[^\s"\0])+', text))


def _import_entry(data: Data, name: str) -> ObjectFile:
    machine, flags = struct.unpack_from("<6xH10xH", data)
    raw = files.raw_string(data, 20)
    symbol, library = files.as_text(raw), files.string(data, 21 + len(raw))
    functions = frozenset([symbol] if flags & 3 == 0 else [])
    return ObjectFile(
        name,
        Platform.WINDOWS,
        coff.machine_name(machine),
        defined=functions | {f"__imp_{symbol}"},
        functions=functions,
        imported_from=library,
    )

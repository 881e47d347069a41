"""The objects of a link in the order that they must start, with those that archives would lose."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from torchweld.base import cache
from torchweld.base.findings import TorchweldError
from torchweld.binary import archives, files, objects
from torchweld.binary.archives import Member
from torchweld.binary.objects import Source
from torchweld.registration import init_order
from torchweld.registration.registrars import registers
from torchweld.toolchain.linking import Link

S = TypeVar("S", bound=Source)

_INITIALISER_SECTIONS = (".init_array", ".ctors", ".CRT$XC")
_COMPILERS_SECTION = re.compile(
    r"\.(text|t?data|t?bss|rodata|rela|group|(init|fini)_array|gcc_except_table|eh_frame|comment"
    r"|(sym|str|shstr)tab|symtab_shndx|note\.(GNU|gnu)|debug_\w+|llvm\w*|linker-options)(\W|$)"
    r"|\.nv|__nv"
)
_ENTRY_POINTS = frozenset({"main", "wmain", "WinMain", "wWinMain", "DllMain"})


def in_starting_order(
    link: Link, libraries: Sequence[Path], labels: Mapping[Path, str]
) -> tuple[Path, ...]:
    """Libraries start before their users, as they would if they were shared."""
    whole = dict.fromkeys(link.whole_archives)
    members = [each for path in whole for each in archives.members(path) if _is_object(each)]
    for path in reversed(libraries):
        members += [] if path in whole else _starting_members(path)
    given: list[Source] = [*members, *link.objects]
    sources = ordered(given, labels)
    # In the store, equal members are one file, so a library that is named twice starts once.
    paths = (cache.store(each.read()) if isinstance(each, Member) else each for each in sources)
    return tuple(dict.fromkeys(paths))


def ordered(sources: Sequence[S], labels: Mapping[Path, str]) -> list[S]:
    """Definers of custom classes before their users."""

    def label(source: Source) -> str:
        if isinstance(source, Member):
            return f"{source.archive.name}({source.name})"
        return labels.get(source, str(source))

    ordering = init_order.order(sources, label)
    if ordering.findings:
        raise TorchweldError(*ordering.findings)
    return ordering.sources


def has_own_section(path: Path) -> bool:
    """Whether an ELF object has a section that its code has named, and so expects to find."""

    def look() -> bool:
        with objects.opened(path) as data:
            layout = objects.layout_of(data) if objects.is_object(data) else None
            names = (each.name for each in layout.sections) if layout else ()
            return not all(map(_COMPILERS_SECTION.match, filter(None, names)))

    # A stored file is named by its content, and the precompiled header's has thousands of sections.
    is_stored = path.parent == cache.build_dir("store")
    return cache.remembered("sections", path.name, look) if is_stored else look()


def _starting_members(archive: Path) -> list[Member]:
    """Of an archive that registers anything, all that run at start. The rest come on demand."""
    if not registers(archive):
        return []
    return [each for each in archives.members(archive) if _is_object(each) and _starts(each)]


def _is_object(member: Member) -> bool:
    return objects.is_object(replace(member, size=min(member.size, files.HEAD_SIZE)).read())


def _starts(member: Member) -> bool:
    with objects.opened(member) as data:
        layout = objects.layout_of(data)
        if layout is None:
            return registers(member)
        starts = any(each.name.startswith(_INITIALISER_SECTIONS) for each in layout.sections)
        # The archive of a whole project may hold its own program too.
        return starts and not any(
            each.name in _ENTRY_POINTS and each.section >= 0 for each in layout.symbols
        )

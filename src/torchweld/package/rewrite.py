"""Change, in a copy, what a binary calls its libraries and where it looks for them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.binary.images import Image
from torchweld.causes import failure


def rewritten(image: Image, names: Mapping[str, str], run_paths: Sequence[str] | None) -> Path:
    """`names` has new names of libraries by their old ones, in lower case for Windows."""
    spell = image.platform.system.fold
    mentioned = (spell(each) for each in (*image.needed, image.soname) if each)
    names = {each: names[each] for each in mentioned if each in names}
    if not names and run_paths is None:
        return image.path
    is_pe = image.platform.is_windows
    if content := _pe(image.path, names) if is_pe else _elf(image.path, names, run_paths):
        return cache.store(content)
    fix = "Name it in `external-libraries`, and install it where the binary runs."
    raise failure("corrupt-binary", f"{image.path} cannot be rewritten.", fix=fix)


def _elf(path: Path, names: Mapping[str, str], run_paths: Sequence[str] | None) -> bytes | None:
    from lief import ELF

    if (binary := ELF.parse(path.read_bytes())) is None:
        return None
    for entry in binary.dynamic_entries:
        if isinstance(entry, ELF.DynamicEntryLibrary | ELF.DynamicSharedObject):
            entry.name = names.get(str(entry.name), str(entry.name))
    for requirement in binary.symbols_version_requirement:
        requirement.name = names.get(requirement.name, requirement.name)
    if run_paths is not None:
        binary.remove(ELF.DynamicEntry.TAG.RPATH)
        binary.remove(ELF.DynamicEntry.TAG.RUNPATH)
    if run_paths:
        binary.add(ELF.DynamicEntryRpath(list(run_paths)))
    return binary.write_to_bytes()


def _pe(path: Path, names: Mapping[str, str]) -> bytes | None:
    from lief import PE

    if (binary := PE.parse(path.read_bytes())) is None:
        return None
    for library in binary.imports:
        library.name = names.get(str(library.name).lower(), str(library.name))
    config = PE.Builder.config_t()
    config.imports = True
    return binary.write_to_bytes(config)

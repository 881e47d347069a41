"""The files that a link's libraries and flags stand for."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from torchweld.base import cache
from torchweld.kit import third_party
from torchweld.target.platform import Platform
from torchweld.toolchain.flags import with_response_files
from torchweld.toolchain.linking import Link
from torchweld.toolchain.msvc_linker import windows_library

# Part of the C and C++ runtime, which the compiler's driver finds.
RUNTIME = frozenset({"m", "dl", "rt", "pthread", "gomp", "stdc++"})
_LOCAL = Path("/usr/local/lib")
_LIBRARY_FILE = re.compile(r"(?i)(?!-|/\w+:).*\.(a|lib|so[.\d]*)")


def search_dirs(link: Link, root: Path) -> list[Path]:
    """The folders that the link names."""
    return [
        *link.library_dirs,
        *(root / flag[2:] for flag in link.flags if flag.startswith("-L")),
        *(root / flag[9:] for flag in link.flags if flag[1:9].lower() == "libpath:"),
    ]


def named_in_flags(link: Link, root: Path) -> Iterator[Path | str]:
    for flag in link.flags:
        if flag.startswith("-l") and not flag.lower().startswith("-libpath:"):
            yield flag[2:]
        elif _LIBRARY_FILE.fullmatch(flag):
            yield root / flag if os.path.isfile(root / flag) else flag


def find(library: Path | str, link: Link, root: Path, platform: Platform) -> Path | None:
    """The file that the linker takes. None for the Windows SDK's, and for what it will not find."""
    if isinstance(library, Path):
        return library if library.is_file() else None
    if library in RUNTIME:
        return None
    folders = search_dirs(link, root)
    if platform.is_windows:
        names = [windows_library(library), windows_library(f"lib{library}"), f"{library}.dll"]
        return next(filter(None, (any_case(folders, name) for name in names)), None)
    names = [library[1:]] if library[:1] == ":" else [f"lib{library}.so", f"lib{library}.a"]
    paths = (folder / name for folder in (*folders, *_system_dirs(platform)) for name in names)
    return next(filter(os.path.isfile, paths), None)


def _system_dirs(platform: Platform) -> list[Path]:
    usual = (Path("/usr", name) for name in (f"lib/{platform.triple}", "lib64", "lib"))
    return [] if platform.is_cross else [_LOCAL, *usual]


def any_case(folders: Iterable[Path], name: str) -> Path | None:
    """As Windows finds a file, also on a Linux disk."""
    for folder in folders:
        with suppress(OSError):
            for entry in sorted(os.listdir(folder)):
                if entry.lower() == name.lower():
                    return folder / entry
    return None


def runtime_dirs(link: Link, root: Path, platform: Platform) -> tuple[Path, ...]:
    """Where the shared libraries that it links, and theirs, may be."""
    found = (each.parent for each in _found(link, root, platform))
    return third_party.runtime_dirs([*found, *search_dirs(link, root)])


def normalised(flags: Iterable[str], root: Path) -> tuple[str, ...]:
    """With each library and folder as a word of its own, -lNAME or -LDIR, in its place."""
    words: list[str] = []
    remaining = with_response_files(flags, root)
    for flag in remaining:
        if flag in ("-L", "-l"):
            flag += next(remaining, "")
        parts = re.sub(r",(-[Ll]),", r",\1", flag).split(",")[1:] if flag[:4] == "-Wl," else []
        if any(part.startswith(("-l", "-L")) for part in parts):
            words += [part if part.startswith(("-l", "-L")) else f"-Wl,{part}" for part in parts]
        else:
            words.append(flag)
    return tuple(words)


def inputs(link: Link, read: Iterable[str], root: Path, platform: Platform) -> list[Path]:
    """The files that decide a link which has `read` these, and those that would if they existed."""
    store, scratch = cache.build_dir("store"), cache.build_dir("tmp")
    paths = [*(root / each for each in read), *_found(link, root, platform), *link.whole_archives]
    paths = [each for each in paths if each.parent != store and scratch not in each.parents]
    folders = [*dict.fromkeys([*search_dirs(link, root), *(each.parent for each in paths)])]
    if platform.is_windows:
        folders += runtime_dirs(link, root, platform)
        suffixes = (".lib", ".dll")
    else:
        folders += _system_dirs(platform)
        suffixes = (".so", ".a")
    stems = {each.stem for each in paths if each.suffix.lower() in suffixes}
    stems |= {each.name for each in paths if platform.is_windows and not each.suffix}
    wanted = {f"{stem}{suffix}".lower() for stem in stems for suffix in suffixes}
    for folder in folders:
        with suppress(OSError):
            paths += [folder / name for name in os.listdir(folder) if name.lower() in wanted]
    # A library that appears in a folder of the project's is found before the one that was read.
    own = [each for each in search_dirs(link, root) if not each.is_relative_to(store.parent)]
    paths += [each / (stem + end) for each in (*own, _LOCAL) for stem in stems for end in suffixes]
    paths += [member for each in paths for member in _thin_members(each)]
    for flag in link.flags:
        parts = (flag.lstrip("@"), flag.partition(":")[2], *flag.split(","))
        paths += [root / part.rpartition("=")[2].lstrip("@") for part in parts]
    return [each for each in dict.fromkeys(paths) if not os.path.isdir(each)]


def _thin_members(path: Path) -> list[Path]:
    """lld does not report them."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        if file.read(8) == b"!<thin>\n":
            from torchweld.binary import archives

            return [each.path for each in archives.members(path)]
    return []


def _found(link: Link, root: Path, platform: Platform) -> Iterator[Path]:
    libraries = (*link.libraries, *link.on_demand, *named_in_flags(link, root))
    return filter(None, (find(each, link, root, platform) for each in libraries))

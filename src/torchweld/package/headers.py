"""The headers that are delivered with a library."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from torchweld.project.model import HEADER_SUFFIXES, Target
from torchweld.project.own_files import own_files


def of(library: Target) -> dict[str, Path]:
    """By the name with which they are included. Without `headers`, all in its header folders."""
    folders = library.header_dirs
    found: dict[str, Path] = {}
    for path in library.headers or (path for folder in folders for path in _walk(folder)):
        found.setdefault(_name(path, folders), path)
    return found


def _name(header: Path, folders: Sequence[Path]) -> str:
    return next(header.relative_to(e) for e in folders if header.is_relative_to(e)).as_posix()


def _walk(top: Path) -> Iterator[Path]:
    paths = (Path(each) for each in own_files(top) if each.endswith(HEADER_SUFFIXES))
    return filter(Path.is_file, paths)

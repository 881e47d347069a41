"""Bring an output folder up to date, and leave the user's own files in it alone."""

import filecmp
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.cache import identity
from torchweld.binary import files as binaries
from torchweld.causes import failure
from torchweld.project.model import MANIFEST

_FICLONE = 0x40049409
_FINGERPRINTED_BYTES = 1 << 20


def write(folder: Path, files: Mapping[str, Path]) -> None:
    folder = folder.absolute()
    record = cache.build_dir("folders", cache.key(folder))
    sources = {name: identity(path) for name, path in files.items()}

    def state() -> dict[str, list[object]]:
        return {e: [sources.get(e), cache.stamp(folder / e)] for e in (*files, MANIFEST)}

    if cache.load(record) == state():
        return
    with cache.locked(folder), progress.activity(f"filling {folder.name}"):
        before, now = cache.load(record) or {}, state()
        stale = [e for e in files if before.get(e) != now[e] and not _equal(files[e], folder / e)]
        earlier = _read_manifest(folder)
        for name in stale:
            if name not in earlier and os.path.lexists(folder / name):
                message = f"{folder / name} is in the way, and torchweld did not put it there."
                raise failure("output-in-the-way", message)
        written = {name: _fingerprint(path) for name, path in sorted(files.items())}
        # First, so that a build that is killed leaves no file that the next takes for the user's.
        cache.save(folder / MANIFEST, earlier | written)
        for name in stale:
            _copy(files[name], folder / name)
        spell = {name.lower() for name in files} if sys.platform == "win32" else files.keys()
        for name, fingerprint in earlier.items():
            if os.path.normcase(name).replace("\\", "/") not in spell:
                _remove(folder, name, fingerprint)
        cache.save(folder / MANIFEST, written)
        cache.save(record, state())


def _read_manifest(folder: Path) -> dict[str, str]:
    listed = cache.load(folder / MANIFEST)
    real = folder.resolve()
    entries = listed.items() if isinstance(listed, dict) else ()
    return {name: mark for name, mark in entries if real in (folder / name).resolve().parents}


def _equal(source: Path, target: Path) -> bool:
    return target.is_file() and filecmp.cmp(source, target, shallow=False)


def _fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{cache.digest(file.read(_FINGERPRINTED_BYTES))}"


def _copy(source: Path, target: Path) -> None:
    """Never a hard link: an edit of the copy would change the installed torch."""
    with cache.replacing(target) as temporary:
        if not _cloned(source, temporary):
            shutil.copyfile(source, temporary)
        head = binaries.head_of(temporary)
        if binaries.is_image(head) or head.startswith(b"#!"):
            mode = temporary.stat().st_mode
            temporary.chmod(mode | (mode & 0o444) >> 2)


def _cloned(source: Path, target: Path) -> bool:
    """Btrfs and XFS can share the blocks of two files until one of them is written."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), source.open("rb") as reader, target.open("wb") as writer:
            fcntl.ioctl(writer, _FICLONE, reader.fileno())
            return True
    return False


def _remove(folder: Path, name: str, fingerprint: str) -> None:
    """Unless the user has changed it since."""
    path = folder / name
    with suppress(OSError):
        if _fingerprint(path) == fingerprint:
            path.unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()

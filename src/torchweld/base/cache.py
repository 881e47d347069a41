"""The folder that is kept between runs, and the ways to write to it that survive a kill."""

import functools
import hashlib
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from torchweld.base import files, progress, windows_paths

T = TypeVar("T")

# By this process. A build that wrote nothing need not look at the cache's size.
bytes_written = 0
_may_fetch = True
_BUILD_NAME = "torchweld-cache"
_USERS_CACHES = {
    "win32": ("LOCALAPPDATA", "AppData/Local"),
    "darwin": ("XDG_CACHE_HOME", "Library/Caches"),
}
# In each folder that torchweld made. Nothing is ever deleted from a folder without it.
OWNER_MARK = "made-by-torchweld"


def root() -> Path:
    """Worked out with no library's help, since run-time builds ask in Pythons that have none."""
    if chosen := os.environ.get("TORCHWELD_CACHE"):
        folder = Path(chosen).absolute()
        return windows_paths.redirected(folder) or folder
    variable, usual = _USERS_CACHES.get(sys.platform, ("XDG_CACHE_HOME", ".cache"))
    folder = Path(os.environ.get(variable, "").strip() or os.path.expanduser(f"~/{usual}"))
    # Not to where it leads, which is too long a path for torch's headers to lie under.
    if windows_paths.redirected(folder / "torchweld"):
        folder = Path.home() / ".cache"
    return folder / "torchweld"


def build_dir(*parts: str) -> Path:
    """Compiled output and derived facts, which can be made again without the network."""
    return _claimed(root() / "build" / _BUILD_NAME).joinpath(*parts)


def downloads_dir(*parts: str) -> Path:
    return _claimed(root() / "torchweld-downloads").joinpath(*parts)


def locks_dir(*parts: str) -> Path:
    return _claimed(root() / "torchweld-locks").joinpath(*parts)


def _claimed(folder: Path) -> Path:
    """`folder`, marked as torchweld's if nothing else is in it yet."""
    if not is_marked(folder):
        # Whoever comes to write there reports a failure.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if not os.listdir(folder):
                (folder / OWNER_MARK).touch()
    return folder


def is_marked(folder: Path) -> bool:
    return os.path.exists(os.path.join(folder, OWNER_MARK))


def own_dirs() -> tuple[Path, Path]:
    """Their names hold ours, because the root may be a folder with files of the user's own."""
    return build_dir(), downloads_dir()


def is_own(path: Path) -> bool:
    return any(map(path.is_relative_to, own_dirs()))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def key(*parts: object) -> str:
    """A short name for a value made of JSON types, paths and anything with a stable `str`."""
    return digest(json.dumps(parts, default=str, sort_keys=True).encode())[:24]


def stamp(path: str | Path) -> list[int] | None:
    """Changes whenever the file is replaced or written, whatever date it is given."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def lasting_stamp(path: str) -> list[int] | None:
    """Like `stamp`, but `touch` does not change it for a file in the cache, which it marks."""
    if (found := stamp(path)) and _is_built(path):
        touch(Path(path))
        return found[:2]
    return found


def identity(path: Path) -> object:
    """Changes with the content. The cache's own files are named by it, and touched on each use."""
    return str(path) if path.is_relative_to(build_dir()) else [str(path), stamp(path)]


@functools.cache
def own_code() -> str:
    """A digest of torchweld's own files, which is the same wherever they are installed."""
    package, paths = os.path.dirname(os.path.dirname(__file__)), []
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        paths += [os.path.join(folder, name) for name in sorted(names)]
    memo = build_dir("facts", f"code-{key(package, [*map(stamp, paths)])}")
    with suppress(OSError):
        if (kept := memo.read_bytes())[32:] == digest(kept[:32]).encode():
            return kept[:32].decode()
    code = digest(b"".join(Path(path).read_bytes() for path in paths))
    with suppress(OSError):
        write(memo, code + digest(code.encode()))
    return code


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; what the block leaves there becomes `path` at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid():x}-{threading.get_ident():x}.tmp")
    try:
        yield temporary
        files.rename(temporary, path)
    finally:
        remove(temporary)


def write(path: Path, content: bytes | str) -> Path:
    """Atomically, and not at all when the file already holds `content`."""
    global bytes_written
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    exists = path.is_file()
    if not (exists and path.read_bytes() == data):
        # A user's file keeps its permissions, and a link to it stays a link.
        with replacing(path.resolve() if path.is_symlink() else path) as temporary:
            bytes_written += temporary.write_bytes(data)
            if exists:
                with suppress(OSError):
                    shutil.copymode(path, temporary)
    touch(path)
    return path


def save(path: Path, value: object) -> None:
    """Write a JSON value with a checksum, so that `load` notices any damage."""
    body = json.dumps(value, default=str).encode()
    write(path, _checksum(path, body) + b"\n" + body)


def load(path: Path) -> Any:
    """What `save` wrote, or None when the file is missing, damaged or out of date."""
    touch(path)
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(body) if _checksum(path, body) == checksum else None


def _checksum(path: Path, body: bytes) -> bytes:
    """A record in the cache is valid only for the code that wrote it. Any other is for all."""
    return digest((own_code() if _is_built(str(path)) else "").encode() + body).encode()


def _is_built(path: str) -> bool:
    return _BUILD_NAME in path and path.startswith(os.path.join(build_dir(), ""))


def is_sealed(path: Path) -> bool:
    """Whether `path` is as `seal` left it. This takes no time, however large it is."""
    touch(path)
    now = stamp(path)
    return now is not None and load(path.with_name(path.name + ".seal")) == now[:2]


def seal(path: Path) -> None:
    save(path.with_name(path.name + ".seal"), (stamp(path) or [])[:2])


def write_once(path: Path, content: Callable[[], bytes | str]) -> Path:
    """`path`, whose name says what it holds. `content` is called if it is absent or damaged."""
    if not is_sealed(path):
        seal(write(path, content()))
    return path


def touch(path: Path) -> None:
    """Mark as used now: eviction takes what was used longest ago."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))


def store(content: bytes) -> Path:
    """Keep `content` in a file that is named by its digest."""
    return write(build_dir("store", digest(content)), content)


def stored(name: str) -> Path | None:
    """The file that `store` gave that name, or None when it is evicted or damaged."""
    path = build_dir("store", name)
    touch(path)
    try:
        return path if digest(path.read_bytes()) == name else None
    except OSError:
        return None


@contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder with a short path, on the cache's own disk."""
    folder = build_dir("tmp", os.urandom(6).hex())
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove(folder)


def remembered(kind: str, inputs: object, compute: Callable[[], T]) -> T:
    """The JSON value of `compute()`, kept for as long as `inputs` (stamps, versions) are equal."""
    path = build_dir("facts", f"{kind}-{key(inputs)}")
    kept: list[T] | None = load(path)
    if kept is None:
        kept = json.loads(json.dumps([compute()], default=str))
        # Commands that only inspect work without a cache.
        with suppress(OSError):
            save(path, kept)
    assert kept is not None
    return kept[0]


@contextmanager
def locked(
    path: Path, waiting_for: str = "another torchweld", check: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Exclude other threads and processes from `path`. The lock dies with its process.

    While it waits it calls `check`, which may raise to give up.
    """
    import filelock

    lock = filelock.FileLock(locks_dir("files", key(path)))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        with progress.activity(f"waiting for {waiting_for}"):
            while not lock.is_locked:
                check()
                with suppress(filelock.Timeout):
                    lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()


def file_digest(path: Path) -> str:
    """Of a large file that seldom changes, such as a compiler."""
    return remembered("file", (path, stamp(path)), lambda: digest(path.read_bytes()))


class NotFetched(Exception):
    """Something would have to be downloaded, inside `without_fetching`."""


@contextmanager
def without_fetching() -> Iterator[None]:
    global _may_fetch
    before, _may_fetch = _may_fetch, False
    try:
        yield
    finally:
        _may_fetch = before


def fetched(folder: Path, fill: Callable[[Path], object]) -> Path:
    """`folder`, which `fill` creates on first use under another name: it is whole or absent."""
    if not folder.is_dir():
        if not _may_fetch:
            raise NotFetched(folder)
        with locked(folder):
            if not folder.is_dir():
                partial = folder.with_name(folder.name + ".partial")
                files.clear(partial)
                partial.parent.mkdir(parents=True, exist_ok=True)
                try:
                    fill(partial)
                    files.rename(partial, folder)
                finally:
                    remove(partial)
    return folder

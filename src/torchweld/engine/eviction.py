"""Keep compiled output under its size limit by removing what was used longest ago."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import UsageError
from torchweld.causes import failure, finding

DEFAULT_LIMIT = "10G"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
# File systems round times, and the kernel's clock for them lags.
_SLACK_NS = 2 * 10**9
_NEVER = 1 << 63


def limit() -> int:
    written = os.environ.get("TORCHWELD_CACHE_SIZE") or DEFAULT_LIMIT
    if size := re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT]?)(?:I?B)?", written.strip().upper()):
        return int(float(size[1]) * _UNITS[size[2]])
    message = f"TORCHWELD_CACHE_SIZE is {written}, which is not a size."
    raise UsageError(finding("bad-usage", message, fix="Set it to a size such as 500M or 20G."))


@contextmanager
def lease() -> Iterator[None]:
    """While the block runs, nothing that it makes or uses is evicted. Afterwards, make room."""
    import filelock

    allowed, leases = limit(), cache.locks_dir("leases")
    lock = filelock.FileLock(leases / f"{time.time_ns()}-{os.getpid()}")
    with cache.locked(leases):
        lock.acquire()
    stored_before = cache.bytes_written
    try:
        yield
    finally:
        lock.release()
        cache.remove(Path(lock.lock_file))
        if cache.bytes_written != stored_before:
            with suppress(OSError):
                shrink(allowed)


def shrink(allowed: int) -> int:
    """Evict down to `allowed` bytes, sparing what running builds use. Returns the bytes freed."""
    with cache.locked(cache.locks_dir("leases")):
        in_use_since = _oldest_lease()
        files = sorted(_evictable(cache.build_dir()))
        excess, freed = sum(size for _, size, _ in files) - allowed, 0
        # What killed builds left behind. Commands that hold no lease use these folders briefly.
        leftovers, yesterday = str(cache.build_dir("tmp")), time.time_ns() - 86_400 * 10**9
        for used, size, path in files:
            if used < in_use_since and (
                freed < excess or (path.startswith(leftovers) and used < yesterday)
            ):
                with suppress(OSError):
                    # A build may have picked it up since the listing.
                    if _last_use(os.stat(path)) < in_use_since:
                        os.unlink(path)
                        freed += size
        for used, _, path in _evictable(cache.locks_dir(), "files"):
            if used < min(in_use_since, yesterday):
                cache.remove(Path(path))
        return freed


def clean(*, downloads: bool) -> int:
    """Evict all that no running build uses. Returns the bytes freed."""
    freed = shrink(0)
    with cache.locked(cache.locks_dir("leases")):
        if _oldest_lease() == _NEVER:
            freed += sum(map(_empty, cache.own_dirs() if downloads else [cache.build_dir()]))
        elif downloads:
            message = "The downloads are kept, because a build is using them."
            raise failure("file-not-accessible", message, fix="Run this again when it has ended.")
    return freed


def _empty(folder: Path) -> int:
    if not cache.is_marked(folder):
        progress.say(f"{folder} is left as it is, since nothing shows that torchweld made it.")
        return 0
    freed = size_of(folder)
    for entry in folder.iterdir():
        if entry.name != cache.OWNER_MARK:
            cache.remove(entry)
    return freed


def _evictable(folder: Path, part: str = "") -> list[tuple[int, int, str]]:
    files = _files(folder / part) if cache.is_marked(folder) else ()
    return [each for each in files if os.path.basename(each[2]) != cache.OWNER_MARK]


def size_of(folder: Path) -> int:
    return sum(size for _, size, _ in _files(folder))


def _oldest_lease() -> int:
    """When the oldest running build began."""
    import filelock

    oldest = _NEVER
    for path in cache.locks_dir().glob("leases/[0-9]*-[0-9]*"):
        try:
            with filelock.FileLock(path, blocking=False):
                pass
            cache.remove(path)
        except filelock.Timeout:
            oldest = min(oldest, int(path.name.partition("-")[0]) - _SLACK_NS)
    return oldest


def _last_use(status: os.stat_result) -> int:
    return max(status.st_atime_ns, status.st_ctime_ns)


def _files(folder: str | Path) -> Iterator[tuple[int, int, str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path)
            else:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    yield _last_use(status), status.st_size, entry.path

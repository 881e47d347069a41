"""Whether the world still looks as it did when a setup.py ran."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchweld.base import cache
from torchweld.base.changes import changed_since, redirected_since

# What a build itself leaves in the project.
_OUTPUTS = ("dist", "build")
# A folder's entry has its own `stat`, which cannot be watched.
_ASKS_THE_CLOCK = re.compile(
    rb"\b(now|utcnow|today|strftime|(local|gm|c|asc)?time(_ns)?|uuid[14]|rand(int|range|om)|urandom"
    rb"|token_hex|scandir)\("
)
_SET_BY_THE_SHELL = frozenset({"_", "PWD", "OLDPWD", "SHLVL"})


def state(root: Path, seen: Mapping[str, Sequence[str]]) -> str:
    """A digest of the present state of all that was `seen`."""
    inside = os.path.join(root, "")
    names = seen["variables"]
    return cache.key(
        [
            _content(path) if path.startswith(inside) else cache.stamp(path)
            for path in (*seen["opened"], *seen["written"])
        ],
        [cache.stamp(path) for path in seen["dated"]],
        [_listing(path, _OUTPUTS if path == str(root) else ()) for path in seen["listed"]],
        [_kind(path) for path in seen["probed"]],
        {
            name: value
            for name, value in os.environ.items()
            if name in names or ("*" in names and name not in _SET_BY_THE_SHELL)
        },
    )


def changed_meanwhile(root: Path, seen: Mapping[str, Sequence[str]], since_ns: int) -> bool:
    """Whether something other than setup.py changed what it saw, after it had started."""
    written = set(seen["written"])
    present = {path for kind in ("opened", "listed", "dated") for path in seen[kind]}
    for path in (present | set(seen["probed"])) - written:
        if not os.path.lexists(path):
            # It may have been there.
            folder = os.path.dirname(path)
            is_suspect = Path(path).is_relative_to(root) and os.path.isdir(folder)
            has_changed = is_suspect and changed_since(folder, since_ns)
        elif path in present or not os.path.isdir(path):
            has_changed = os.path.exists(path) and changed_since(path, since_ns)
        else:
            has_changed = redirected_since(path, since_ns)
        if has_changed:
            return True
    return False


def asks_the_clock(root: Path, opened: Sequence[str]) -> bool:
    scripts = (Path(path) for path in opened if path.endswith(".py"))
    own = (
        path for path in scripts if path.is_relative_to(root) and "site-packages" not in path.parts
    )
    return any(path.is_file() and _ASKS_THE_CLOCK.search(path.read_bytes()) for path in own)


def _kind(path: str) -> object:
    try:
        mode = os.lstat(path).st_mode
        return (os.readlink(path), os.stat(path).st_mode) if stat.S_ISLNK(mode) else mode
    except OSError:
        return os.path.islink(path)


def _content(path: str) -> str | None:
    try:
        return cache.digest(Path(path).read_bytes())
    except OSError:
        return None


def _listing(path: str, ignored: Sequence[str]) -> list[str] | None:
    try:
        return sorted(set(os.listdir(path)) - {"__pycache__", *ignored})
    except OSError:
        return None

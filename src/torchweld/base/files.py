"""Move, remove and link files, also where a virus scanner or a missing privilege is in the way."""

import os
import shutil
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# In seconds, 20 in all. A scanner can hold a new file for 10, and with it the folders above.
_PAUSES = (0.01, 0.04, 0.15, 0.3, *[0.5] * 39)


def _retrying(action: Callable[[], object]) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause)
    action()


def rename(source: Path, target: Path) -> None:
    """As `os.replace`, which Windows refuses while another process has a file of either open."""
    _retrying(lambda: os.replace(source, target))


def clear(folder: Path) -> None:
    """Remove `folder` whole, if it exists, or raise."""

    def attempt() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            # Windows removes no read-only file, and Git's objects are that.
            for path in folder.rglob("*"):
                if not path.is_symlink():
                    path.chmod(path.stat().st_mode | stat.S_IWRITE)
            shutil.rmtree(folder)

    _retrying(attempt)


def link(source: Path, target: Path) -> None:
    """Make the file or folder `source` appear at `target` too."""
    if os.name != "nt":
        target.symlink_to(source)
    elif source.is_dir():
        shutil.copytree(source, target, copy_function=_hard_link)
    else:
        _hard_link(source, target)


def _hard_link(source: str | Path, target: str | Path) -> None:
    """Symbolic links need a privilege on Windows, and hard ones the same drive."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def tidy(path: str) -> str:
    """Without "..", unless a symbolic link makes that another file."""
    plain = os.path.normpath(path)
    return path if ".." in path and os.path.realpath(plain) != os.path.realpath(path) else plain

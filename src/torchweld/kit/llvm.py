"""The bundled clang and lld, which are the raw drivers inside the ziglang package."""

import functools
import importlib.util
import shlex
import shutil
import subprocess
from pathlib import Path

from torchweld.base import cache
from torchweld.target.platform import Platform

# The release inside the pinned ziglang.
CLANG_VERSION = 22


@functools.cache
def _package() -> Path:
    spec = importlib.util.find_spec("ziglang")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def zig() -> Path:
    return _package() / Platform.host().executable("zig")


def tool(name: str) -> list[str]:
    """The command for `clang`, `ld.lld`, `lld-link`, `ar`, `lib`, `dlltool` or `rc`."""
    return [str(zig()), name]


def resource_dir() -> Path:
    """Holds the compiler's own headers under `include/`."""
    return lasting_copy(_package() / "lib/include", zig().stat().st_size).parent


def lasting_copy(headers: Path, identity: object) -> Path:
    """`headers` at a path in the cache.

    A precompiled header holds the paths of its files, and pip's build isolation installs
    torchweld at a new path each time.
    """
    folder = cache.downloads_dir("llvm", cache.key(CLANG_VERSION, identity)[:12])

    def fill(new: Path) -> None:
        # Not copytree, whose error hides a full disk.
        for path in filter(Path.is_file, headers.rglob("*")):
            (copy := new / "include" / path.relative_to(headers)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(path, copy)

    return cache.fetched(folder, fill) / "include"


def script(name: str, command: list[str]) -> Path:
    """`command` as one program called `name`, for callers that cannot pass leading arguments."""
    folder = cache.build_dir("tools", cache.key(command)[:12])
    if Platform.host().is_windows:
        line = subprocess.list2cmdline(command).replace("%", "%%")
        return cache.write(folder / f"{name}.cmd", f"@chcp 65001 >nul\r\n@{line} %*\r\n")
    path = cache.write(folder / name, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    return path

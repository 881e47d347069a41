"""Share results between machines through ccache's remote storage, where that is set up.

ccache cannot see through precompiled headers without sloppiness, so it serves only as a store:
a one-line source names each entry, and a stand-in compiler supplies its content. Whether an entry
is current is decided as for a local one.
"""

import functools
import os
import shutil
import sys
from pathlib import Path

from torchweld.base import cache, process

_CONTENT_VARIABLE = "TORCHWELD_REMOTE_CONTENT"
_SETTINGS = {
    "CCACHE_COMPILERTYPE": "other",
    "CCACHE_COMPILERCHECK": "string:torchweld",
    "CCACHE_NODIRECT": "1",
    "CCACHE_NOHASHDIR": "1",
    "CCACHE_PREFIX": "",
    # An entry of the local ccache would hide a newer list of variants.
    "CCACHE_REMOTE_ONLY": "1",
}
_TIME_LIMIT = 120


@functools.cache
def _ccache() -> str | None:
    program = shutil.which("ccache")
    setting = program and process.run([program, "--get-config", "remote_storage"], timeout=30)
    return program if setting and setting.ok and setting.raw.strip() else None


def is_set_up() -> bool:
    return _ccache() is not None


def get(name: str) -> bytes | None:
    with cache.scratch() as folder:
        is_hit = _compile(name, folder, {"CCACHE_READONLY": "1"})
        return (folder / "entry.o").read_bytes() if is_hit else None


def put(name: str, content: Path) -> None:
    with cache.scratch() as folder:
        _compile(name, folder, {"CCACHE_RECACHE": "1", _CONTENT_VARIABLE: str(content)})


@functools.cache
def put_from_store(digest: str) -> None:
    """Once, however many results have that file."""
    put(digest, cache.build_dir("store", digest))


def fetch_into_store(digest: str) -> bool:
    if cache.stored(digest):
        return True
    content = get(digest)
    return content is not None and cache.store(content).name == digest


def _compile(name: str, folder: Path, variables: dict[str, str]) -> bool:
    (folder / "entry.i").write_bytes(f"{name}\n".encode())
    # ccache hashes the compiler's name, so prefer the one that all environments have.
    python = shutil.which("python", path=os.path.dirname(sys.executable)) or sys.executable
    command = [_ccache() or "", python, f"-m{__name__}", "-c", "entry.i", "-o", "entry.o"]
    env = {**os.environ, **_SETTINGS, **variables}
    return process.run(command, cwd=folder, env=env, timeout=_TIME_LIMIT).ok


if __name__ == "__main__":
    if _CONTENT_VARIABLE not in os.environ:
        sys.exit(1)
    shutil.copyfile(os.environ[_CONTENT_VARIABLE], sys.argv[sys.argv.index("-o") + 1])

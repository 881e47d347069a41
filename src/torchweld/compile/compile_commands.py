"""Write compile_commands.json, for editors and clangd."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from torchweld.base import cache
from torchweld.engine.context import BuildContext
from torchweld.toolchain import select
from torchweld.toolchain.model import Compile


def write(folder: Path, jobs: Iterable[Compile], ctx: BuildContext) -> None:
    """Not over another's, nor in a project that cannot be written to."""
    path = folder / "compile_commands.json"
    if (folder / "CMakeCache.txt").exists() or (os.path.lexists(path) and not _is_ours(path)):
        return
    entries = []
    for job in (each for each in jobs if each.language != "resource"):
        compiler = select.first_choice(job, ctx.kit)
        command = compiler.compile(job, Path("output"))
        if compiler.name == "clang":
            # Tools know the compiler by its name, and would take `zig clang` for two.
            command = ["clang" if job.language == "c" else "clang++", *command[4:]]
        if "-MF" in command:
            at = command.index("-MF")
            command = [part for part in command[:at] + command[at + 2 :] if part != "-MD"]
        entries.append({"directory": str(job.root), "file": str(job.source), "arguments": command})
    with suppress(OSError):
        if entries:
            cache.write(path, json.dumps(entries, indent=1) + "\n")


def _is_ours(path: Path) -> bool:
    """No other tool names every object "output"."""
    try:
        commands = [entry["arguments"] for entry in json.loads(path.read_bytes())]
        named = [not {"output", "/Fooutput"}.isdisjoint(command) for command in commands]
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return False
    return bool(named) and all(named) and not path.is_symlink()

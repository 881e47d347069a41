"""Run a project's install rules, into a folder that they cannot leave."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchweld.base import process, progress
from torchweld.frontends.cmake import environment
from torchweld.frontends.cmake.commands import CommandFailed
from torchweld.frontends.cmake.tree import Tree


def staged(
    tree: Tree, stage: Path, variables: Mapping[str, str], bases: Sequence[Path]
) -> dict[str, Path]:
    """The installed files, by their path from the first of `bases` that they are meant for."""
    with progress.activity("running the install rules"):
        command: process.Command = [environment.cmake(), "--install", tree.path]
        done = process.run(command, cwd=tree.path, env={**variables, "DESTDIR": str(stage)})
    if not done.ok:
        raise CommandFailed(f"cmake --install\n{done.output}")
    inside = [stage / each.relative_to(each.anchor) for each in (*bases, Path("/usr/local"))]
    files: dict[str, Path] = {}
    for folder, _, names in os.walk(stage):
        base = next((each for each in inside if Path(folder).is_relative_to(each)), stage)
        paths = (Path(folder, name) for name in names)
        files |= {path.relative_to(base).as_posix(): path for path in paths if path.is_file()}
    return dict(sorted(files.items()))

"""Compile a Windows resource script (.rc) with the bundled tools, on either platform."""

import json
import os
from pathlib import Path

from torchweld.base import files, process
from torchweld.kit import llvm
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.model import Compile, Compiler, Precompiled

_THEN = "&&"


class ResourceCompiler(Compiler):
    """clang preprocesses the script, since it can find the SDK's headers in any case."""

    name = "rc"

    def __init__(self, clang: Clang) -> None:
        self.clang = clang

    @property
    def identity(self) -> object:
        return self.clang.identity

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return self.clang.builtin_dirs

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        script = Compile(
            job.source, "c", job.root, job.include_dirs, defines=(("RC_INVOKED", "1"), *job.defines)
        )
        text = Path(f"{output}.rcpp")
        folders = (job.source.parent, job.root, *job.include_dirs)
        return [
            *self.clang.compile(script, text),
            *("-E", "-w", _THEN, *llvm.tool("rc"), "/:no-preprocess", "/x"),
            *(part for folder in folders for part in ("/i", str(folder))),
            *("/:auto-includes", "none", "/:depfile", f"{output}.json", "/fo", str(output)),
            *("--", str(text)),
        ]

    def dependencies(self, job: Compile, output: Path) -> list[str]:
        embedded = (os.path.join(job.root, each) for each in _listed(Path(f"{output}.json")))
        included = self.clang.dependencies(job, Path(f"{output}.rcpp"))
        return [*included, *map(files.tidy, embedded)]

    def run(self, command: list[str], cwd: Path) -> process.Completed:
        at = command.index(_THEN)
        done = self.clang.run(command[:at], cwd)
        return process.run(command[at + 1 :], cwd=cwd) if done.ok else done


def _listed(path: Path) -> list[str]:
    return [each for each in json.loads(path.read_bytes()) if not each.endswith(".rcpp")]

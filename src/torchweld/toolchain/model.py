"""What a compiler is asked to do, in no compiler's spelling."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from torchweld.base import process
from torchweld.cxx import includes

# "cuda-host" is the host's half of a .cu file, of which clang makes LLVM's text and no object yet.
Language = Literal["c", "c++", "cuda", "cuda-host", "assembly", "resource"]


@dataclass(frozen=True)
class Compile:
    source: Path
    language: Language
    # The compiler runs here. Paths under it are spelt relative, so objects are equal anywhere.
    root: Path
    include_dirs: tuple[Path, ...] = ()
    # Those of them that were given with -isystem, -iquote or -idirafter.
    include_kinds: tuple[tuple[Path, str], ...] = ()
    # The kit's: torch, Python, CUDA.
    system_dirs: tuple[Path, ...] = ()
    forced_includes: tuple[Path, ...] = ()
    # Name and value; a value of None undefines.
    defines: tuple[tuple[str, str | None], ...] = ()
    # As GCC spells it: "c++20", "gnu11".
    standard: str | None = None
    # As in GCC's -O: "0", "1", "2", "3", "s".
    optimisation: str = "0"
    debug: bool = False
    openmp: bool = False
    # The rest as the user wrote it: for GCC or MSVC, or for nvcc in a CUDA job.
    flags: tuple[str, ...] = ()
    # The compiler that the project names in place of the kit's g++; for a CUDA job, nvcc's host.
    program: Path | None = None
    # Its text is in Windows' own code page, not in UTF-8.
    is_code_page: bool = False

    def spell(self, path: Path) -> Path:
        return path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def as_searched(self, read: list[str]) -> list[str]:
        """GCC reports a system header by its real path, where that is the shorter one."""
        for folder in self.system_dirs:
            given, real = os.path.join(folder, ""), os.path.join(os.path.realpath(folder), "")
            if real != given:
                read = [given + e[len(real) :] if e.startswith(real) else e for e in read]
        return read

    def bare(self) -> "Compile":
        """Only how it is compiled, which many files have in common."""
        return replace(
            self, source=Path(), include_dirs=(), include_kinds=(), forced_includes=(), defines=()
        )

    def first_files(self, folders: Sequence[Path]) -> list[str | None]:
        """Those of its source and forced includes that exist, here or in `folders`."""
        names = (*map(str, self.forced_includes), str(self.source))
        return [includes.first_file(each, (self.root, *folders)) for each in names]


@dataclass(frozen=True)
class Precompiled:
    # The file of #include lines, and what the compiler made of it.
    header: Path
    compiled: Path


class Compiler(ABC):
    name: str

    @property
    @abstractmethod
    def identity(self) -> object:
        """A JSON value that changes whenever its output could."""

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        """Where the headers of the compiler and its C++ library are."""
        return ()

    @abstractmethod
    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        """The command that makes the object `output`, and what `dependencies` reads."""

    @abstractmethod
    def dependencies(self, job: Compile, output: Path) -> list[str]:
        """The files that went into `output`."""

    @abstractmethod
    def run(self, command: list[str], cwd: Path) -> process.Completed: ...

    def untranslated(self, job: Compile) -> list[str]:
        """The job's flags that this compiler cannot follow."""
        return []


class PrecompilingCompiler(Compiler):
    precompiled_suffix = ".pch"
    # Whether precompiling always leaves an object, `output`.obj, that must be linked.
    has_companion = False

    def chains(self, job: Compile) -> bool:
        """Whether a precompiled header can be made on top of another."""
        return False

    @abstractmethod
    def scan(self, job: Compile, output: Path) -> list[str]:
        """A quick command that only finds the files that the header `job.source` includes."""

    @abstractmethod
    def precompile(
        self,
        job: Compile,
        output: Path,
        below: Precompiled | None = None,
        *,
        with_object: bool = False,
    ) -> list[str]:
        """The command that precompiles `job.source`."""

    def compile_precompiled(self, job: Compile, layer: Precompiled, output: Path) -> list[str]:
        """For a compiler that chains, the command that makes the object of a layer."""
        raise NotImplementedError

    @abstractmethod
    def predefined(self, job: Compile) -> dict[str, str]:
        """The macros that are defined before the first line, without the job's own."""

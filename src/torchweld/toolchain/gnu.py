"""GCC, and the command line that the bundled clang shares with it."""

import os
import re
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, process
from torchweld.kit.model import Kit
from torchweld.toolchain import depfile, dialects
from torchweld.toolchain.flags import WRITES_FILES
from torchweld.toolchain.model import (
    Compile,
    Precompiled,
    PrecompilingCompiler,
)

_LANGUAGES = {"c": "c", "c++": "c++", "cuda-host": "cuda", "assembly": "assembler-with-cpp"}
# Planning turns these into arguments, where the cache sees them.
_HIDDEN_INPUTS = (
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "INCLUDE",
    "CCC_OVERRIDE_OPTIONS",
)
# They tell GCC where its own programs are.
_PROGRAM_PATHS = ("GCC_EXEC_PREFIX", "COMPILER_PATH")


class GnuStyle(PrecompilingCompiler):
    kit: Kit

    @abstractmethod
    def _driver(self, job: Compile) -> list[str]: ...

    @abstractmethod
    def _use(self, precompiled: Precompiled) -> list[str]: ...

    def _level(self, job: Compile) -> str:
        return job.optimisation

    def _options(self, job: Compile) -> list[str]:
        return [
            *self._driver(job),
            f"-O{self._level(job)}",
            # As Python builds extensions, and as MSVC behaves.
            "-fwrapv",
            *([f"-std={job.standard}"] if job.standard else []),
            *(["-g"] if job.debug else []),
            *(["-fopenmp"] if job.openmp else []),
            *dialects.for_gnu(job.flags, for_windows=self.kit.platform.is_windows)[0],
        ]

    def _command(self, job: Compile, output: Path, *action: str) -> list[str]:
        kinds = dict(job.include_kinds)
        # Debug information needs real paths; without it, none of this machine's is recorded.
        neutral = {
            job.root: ".",
            self.kit.torch.include_dir: "torch",
            self.kit.python.include_dir: "python",
        }
        return [
            *self._options(job),
            *(
                f"-ffile-prefix-map={path}={name}"
                for path, name in neutral.items()
                if not job.debug
            ),
            *(f"-U{name}" if value is None else f"-D{name}={value}" for name, value in job.defines),
            *(
                part
                for path in job.include_dirs
                for part in (kinds.get(path, "-I"), _argument(job, path))
            ),
            *(part for path in self._system_dirs(job) for part in ("-isystem", str(path))),
            *action,
            *(part for path in job.forced_includes for part in ("-include", str(job.spell(path)))),
            *("-MD", "-MF", f"{output}.d", "-MT", "output"),
            _argument(job, job.source),
            *("-o", str(output)),
        ]

    def _system_dirs(self, job: Compile) -> tuple[Path, ...]:
        return job.system_dirs

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        header = self._use(using) if using else []
        return self._command(job, output, *header, "-c", "-x", _LANGUAGES[job.language])

    def scan(self, job: Compile, output: Path) -> list[str]:
        command = self._command(job, output, "-w", "-x", _LANGUAGES[job.language])
        return ["-M" if part == "-MD" else part for part in command]

    def precompile(
        self,
        job: Compile,
        output: Path,
        below: Precompiled | None = None,
        *,
        with_object: bool = False,
    ) -> list[str]:
        return self._command(job, output, "-w", "-x", "c++-header")

    def predefined(self, job: Compile) -> dict[str, str]:
        """None at all, if it rejects the job's flags."""
        action = ("-w", "-dM", "-E", "-x", _LANGUAGES[job.language], "-")
        # The others would have it write files.
        flags = tuple(flag for flag in job.flags if not WRITES_FILES.fullmatch(flag))
        command = [*self._options(replace(job, flags=flags)), *action]

        def ask() -> dict[str, str]:
            return dict(
                re.findall(r"^#define (\w+) ?(.*)", self.run(command, job.root).output, re.M)
            )

        return cache.remembered("predefined", (self.identity, command), ask)

    def dependencies(self, job: Compile, output: Path) -> list[str]:
        return job.as_searched(depfile.read(Path(f"{output}.d"), job.root))

    def run(self, command: list[str], cwd: Path) -> process.Completed:
        env = {name: value for name, value in os.environ.items() if name not in _HIDDEN_INPUTS}
        return process.run(command, cwd=cwd, env={**env, "PWD": str(cwd)})

    def untranslated(self, job: Compile) -> list[str]:
        return dialects.for_gnu(job.flags, for_windows=self.kit.platform.is_windows)[1]


def _argument(job: Compile, path: Path) -> str:
    """A path that cannot be taken for an option or a response file."""
    spelt = str(job.spell(path))
    return os.path.join(".", spelt) if spelt.startswith(("-", "@", "=")) else spelt


class Gcc(GnuStyle):
    name = "gcc"
    precompiled_suffix = ".gch"

    def __init__(self, kit: Kit) -> None:
        assert kit.gcc is not None
        self.kit, self.gcc = kit, kit.gcc

    @property
    def identity(self) -> object:
        paths = [*map(os.environ.get, _PROGRAM_PATHS)]
        return [self.gcc.version, cache.file_digest(self.gcc.cxx), paths]

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return self.gcc.include_dirs

    def _driver(self, job: Compile) -> list[str]:
        program = job.program or self.gcc.cxx
        # Otherwise it reports where a link led, and not the link, which may be retargeted.
        has_own_system_dirs = job.include_kinds and "clang" not in program.name
        return [
            str(program),
            "-fPIC",
            *["-fno-canonical-system-headers"] * bool(has_own_system_dirs),
        ]

    def _use(self, precompiled: Precompiled) -> list[str]:
        return ["-include", str(precompiled.header)]

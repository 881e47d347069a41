"""cl.exe, run directly or through Wine."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache, process
from torchweld.kit.model import Cuda, Kit, Msvc, numbers
from torchweld.kit.runner import Runner, runner_for
from torchweld.toolchain import dialects
from torchweld.toolchain.case_overlay import CaseRestorer
from torchweld.toolchain.flags import standard_year
from torchweld.toolchain.model import (
    Compile,
    Precompiled,
    PrecompilingCompiler,
)

_OPTIMISATION = {"0": "/Od", "1": "/O1", "s": "/O1", "2": "/O2", "3": "/O2"}
_VECTOR_MACROS = {
    "__AVX__": "/arch:AVX",
    "__AVX2__": "/arch:AVX(2|512)",
    "__AVX512F__": "/arch:AVX512",
}
# What torch's headers provoke, also when they are marked as external.
_QUIET = ("/wd4251", "/wd4275", "/wd4624", "/wd4067", "/wd4068", "/wd4828")
# A crashed program can spin for ever under Wine.
_TIME_LIMIT = 3600


def run_tool(kit: Kit, command: list[str], cwd: Path) -> process.Completed:
    """Run one of MSVC's programs, out of reach of a developer prompt's settings."""
    runner = runner_for(kit.platform)
    cleared = dict.fromkeys(("CL", "_CL_", "LINK", "_LINK_", "INCLUDE", "LIB"), "")
    return runner.run(command, cwd=cwd, variables=cleared, timeout=_TIME_LIMIT)


class Cl(PrecompilingCompiler):
    name = "msvc"
    has_companion = True

    def __init__(self, kit: Kit) -> None:
        assert kit.msvc is not None
        self.kit = kit
        self.msvc: Msvc = kit.msvc
        self.runner = runner_for(kit.platform)

    @property
    def identity(self) -> object:
        return [self.msvc.version, cache.file_digest(self.msvc.bin_dir / "cl.exe")]

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return self.msvc.include_dirs

    def _command(self, job: Compile, output: Path, *action: str) -> list[str]:
        path = self.runner.path
        return [
            str(self.msvc.bin_dir / "cl.exe"),
            *("/nologo", "/c", "/MD", "/EHsc", "/bigobj", "/Brepro", "/Gy", "/Zc:inline"),
            *character_set(job, job.flags),
            *preprocessor(self.kit.cuda),
            *("/Zc:__cplusplus", "/X", "/external:W0", *_QUIET),
            _OPTIMISATION[job.optimisation],
            *_standard(job),
            *(["/Z7"] if job.debug else []),
            # The older runtime interface takes only OpenMP 2.0.
            *(["/openmp:llvm"] if job.openmp else []),
            *dialects.for_msvc(job.flags)[0],
            *(f"/U{name}" if value is None else f"/D{name}={value}" for name, value in job.defines),
            *(f"/I{path(job.spell(folder))}" for folder in job.include_dirs),
            *(f"/external:I{path(folder)}" for folder in (*job.system_dirs, *self.builtin_dirs)),
            *action,
            *(f"/FI{path(header)}" for header in job.forced_includes),
            *("/sourceDependencies", f"{path(output)}.json"),
            ("/Tc" if job.language == "c" else "/Tp") + path(job.spell(job.source)),
        ]

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        path = self.runner.path
        header = []
        if using:
            header = [
                f"/Yu{path(using.header)}",
                f"/FI{path(using.header)}",
                f"/Fp{path(using.compiled)}",
            ]
        return self._command(job, output, *header, f"/Fo{path(output)}")

    def scan(self, job: Compile, output: Path) -> list[str]:
        return self._command(job, output, "/P", f"/Fi{self.runner.path(output)}")

    def precompile(
        self,
        job: Compile,
        output: Path,
        below: Precompiled | None = None,
        *,
        with_object: bool = False,
    ) -> list[str]:
        header, compiled = self.runner.path(job.source), self.runner.path(output)
        empty = replace(job, source=cache.write(job.source.with_name("empty.cpp"), ""))
        action = (f"/Yc{header}", f"/FI{header}", f"/Fp{compiled}", f"/Fo{compiled}.obj")
        return self._command(empty, output, *action)

    def predefined(self, job: Compile) -> dict[str, str]:
        major, minor = self.msvc.compiler_version
        year = {17: "201703L", 20: "202002L"}.get(standard_year(job.standard or ""), "202302L")
        macros = dict.fromkeys(("_WIN32", "_WIN64", "_MT", "_DLL", "_CPPUNWIND", "_CPPRTTI"), "1")
        macros |= {"_M_X64": "100", "_M_AMD64": "100", "_MSC_VER": f"{major}{minor:02}"}
        if job.language == "c++":
            macros |= {"__cplusplus": year, "_MSVC_LANG": year, "__cpp_inline_variables": "201606L"}
        spelt = " ".join(dialects.for_msvc(job.flags)[0])
        macros |= {name: "1" for name, flag in _VECTOR_MACROS.items() if re.search(flag, spelt)}
        return macros | ({"_OPENMP": "200203"} if job.openmp else {})

    def dependencies(self, job: Compile, output: Path) -> list[str]:
        return [str(job.source), *included(Path(f"{output}.json"), self.runner)]

    def run(self, command: list[str], cwd: Path) -> process.Completed:
        done = run_tool(self.kit, command, cwd)
        # It prints the name of each file that it compiles.
        name = (
            command[-1].replace("\\", "/").rpartition("/")[2].removeprefix("Tp").removeprefix("Tc")
        )
        lines = [line for line in done.raw.splitlines(True) if line.strip() != name.encode()]
        return process.Completed(done.status, b"".join(lines))

    def untranslated(self, job: Compile) -> list[str]:
        return dialects.for_msvc(job.flags)[1]


def included(listing: Path, spelling: Runner) -> list[str]:
    """The headers in a file that /sourceDependencies has written."""
    names, restorer = json.loads(listing.read_bytes())["Data"]["Includes"], CaseRestorer()
    return [restorer.restore(os.path.normpath(spelling.local(each))) for each in names]


def character_set(job: Compile, flags: Iterable[str]) -> list[str]:
    """UTF-8 on any machine, unless the file or the flags say otherwise."""
    return [] if job.is_code_page or any("-charset:" in flag for flag in flags) else ["/utf-8"]


def preprocessor(cuda: Cuda | None) -> list[str]:
    """From CUDA 13.2, Thrust, CUB and libcu++ refuse cl's traditional one."""
    return ["/Zc:preprocessor"] if cuda and numbers(cuda.version) >= (13, 2) else []


def _standard(job: Compile) -> list[str]:
    if job.language == "c":
        return ["/std:c17"] if job.standard else []
    year = standard_year(job.standard or "c++14")
    return [f"/std:c++{'latest' if year > 20 else max(year, 14)}"]

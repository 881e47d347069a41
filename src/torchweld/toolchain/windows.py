"""The tools for Windows: cl.exe, and clang with Microsoft's headers and libraries."""

import re
from dataclasses import replace
from pathlib import Path

from torchweld.base.process import Completed
from torchweld.kit import llvm
from torchweld.kit.model import Kit
from torchweld.kit.runner import wine_program
from torchweld.toolchain import case_overlay, dialects, msvc_linker, openmp
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.flags import standard_year
from torchweld.toolchain.linking import Link
from torchweld.toolchain.model import Compile, Precompiled
from torchweld.toolchain.msvc import Cl
from torchweld.toolchain.system import SystemTools

# Fast arithmetic is each compiler's own. The others need a library that the bundled clang lacks.
_ONLY_FOR_CL = re.compile(r"[-/](fp:fast|fsanitize=.*)")
_DEFINES = (
    # Keeps windows.h from breaking std::min and std::max.
    "NOMINMAX=",
    # M_PI and the like, which Linux code takes for granted.
    "_USE_MATH_DEFINES=",
    # Without it, std::mutex crashes on an msvcp140.dll from before 14.40.
    "_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR",
    "_CRT_SECURE_NO_WARNINGS=",
    "_CRT_NONSTDC_NO_WARNINGS=",
)


class _Clang(Clang):
    def __init__(self, kit: Kit) -> None:
        assert kit.msvc is not None
        self.kit, self.msvc = kit, kit.msvc

    def chains(self, job: Compile) -> bool:
        # Before C++20, clang parses templates late as MSVC does, and in a chain it then crashes
        # on std::call_once.
        return standard_year(job.standard or "") >= 20

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return llvm.resource_dir() / "include", *self.msvc.include_dirs

    def _driver(self, job: Compile) -> list[str]:
        return [
            *super()._driver(job),
            "-fms-compatibility-version={}.{}".format(*self.msvc.compiler_version),
            *("-fms-runtime-lib=dll", "-fms-volatile", "-fno-strict-aliasing"),
            *("-ffunction-sections", "-mno-incremental-linker-compatible", "-nostdinc"),
            # OpenMP 5 lets dynamic loops steal work, and then Intel's runtime in torch
            # sometimes gives lastprivate variables the wrong iteration's value.
            *(["-fopenmp-version=45"] if job.openmp else []),
            *("-Wno-ignored-attributes", "-Wno-nonportable-include-path"),
            *(f"-ivfsoverlay{path}" for path in case_overlay.overlays(self.msvc.include_dirs)),
        ]

    def _system_dirs(self, job: Compile) -> tuple[Path, ...]:
        return *job.system_dirs, *self.builtin_dirs

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        if using:
            first = openmp.RUNTIME_SOURCES / "exception_fixup.h"
            job = replace(job, forced_includes=(first, *job.forced_includes))
        return super().compile(job, output, using)


class Tools(SystemTools):
    own_compiler: Cl

    def __init__(self, kit: Kit) -> None:
        self.kit, self.clang, self.own_compiler = kit, _Clang(kit), Cl(kit)

    def own_compiler_takes(self, job: Compile) -> bool:
        can_run = not self.kit.platform.is_cross or bool(wine_program())
        return self.own_compiler.msvc.has_compiler and can_run and job.language != "assembly"

    def objection(self, job: Compile) -> str | None:
        unknown = dialects.for_gnu(job.flags, for_windows=True)[1]
        odd = [*unknown, *filter(_ONLY_FOR_CL.fullmatch, job.flags)]
        is_taken = odd and self.own_compiler_takes(job)
        return f"{odd[0]} may mean something else to clang" if is_taken else None

    def defines(self, *, uses_torch: bool) -> list[str]:
        return [*_DEFINES, *["Py_GIL_DISABLED"] * self.kit.python.free_threaded]

    def oldest_standard(self, *, uses_torch: bool) -> int:
        return self.kit.torch.cxx_standard if uses_torch else 14

    def runtime_libraries(self, *, with_static_cuda: bool) -> list[Path | str]:
        # Code that is built with Python.h asks for its library by name.
        return [*filter(None, [openmp.windows_import_library(self.kit.torch)])]

    def link(self, link: Link, folder: Path, cwd: Path) -> tuple[Completed, list[str]]:
        return msvc_linker.run(link, self.kit, folder, cwd)

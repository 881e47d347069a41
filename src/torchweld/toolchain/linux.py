"""The tools for Linux: GCC, and clang with GCC's C++ library."""

from pathlib import Path

from torchweld.base.process import Completed
from torchweld.kit import gcc as gccs
from torchweld.kit import llvm
from torchweld.kit.model import Gcc as GccInstallation
from torchweld.kit.model import Kit
from torchweld.target.platform import Platform
from torchweld.toolchain import clang, dialects, gnu_linker, openmp
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.flags import may_fuse, unlike_in_clang
from torchweld.toolchain.gnu import Gcc
from torchweld.toolchain.linking import Link
from torchweld.toolchain.model import Compile
from torchweld.toolchain.system import SystemTools


def clang_driver(gcc: GccInstallation, platform: Platform) -> list[str]:
    return [
        *clang.driver(platform),
        f"--gcc-install-dir={gcc.install_dir}",
        *([f"--sysroot={gcc.sysroot}"] if gcc.sysroot else []),
        # Later releases mangle some templates unlike the GCC that built torch.
        "-fclang-abi-compat=17",
        # A call into torch is one jump less. Python binds all symbols at once anyway.
        *("-fPIC", "-fno-plt"),
        *("-idirafter", str(openmp.header_dir())),
        *("-idirafter", str(gcc.install_dir / "include")),
    ]


class _Clang(Clang):
    def __init__(self, kit: Kit) -> None:
        assert kit.gcc is not None
        self.kit, self.gcc = kit, kit.gcc

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return llvm.resource_dir() / "include", openmp.header_dir(), *self.gcc.include_dirs

    def _driver(self, job: Compile) -> list[str]:
        return clang_driver(self.gcc, self.kit.platform)


class Tools(SystemTools):
    own_compiler: Gcc

    def __init__(self, kit: Kit) -> None:
        self.kit, self.clang, self.own_compiler = kit, _Clang(kit), Gcc(kit)

    def own_compiler_takes(self, job: Compile) -> bool:
        return True

    def objection(self, job: Compile) -> str | None:
        if gccs.is_wrapper(program := job.program or self.own_compiler.gcc.cxx):
            return f"{program} may add to its compiler's command"
        spelt = dialects.for_gnu(job.flags, for_windows=False)[0]
        odd = unlike_in_clang(spelt)
        if not (odd or may_fuse(job.optimisation, spelt, self.kit.platform.processor)):
            return None
        # Flags that g++ rejects were written for clang.
        macros = self.own_compiler.predefined(job)
        if macros and odd:
            return f"{odd[0]} may mean something else to clang"
        if "__FP_FAST_FMA" in macros:
            return (
                "clang would fuse other multiplications and additions; -ffp-contract=off stops both"
            )
        return None

    def defines(self, *, uses_torch: bool) -> list[str]:
        return ["_GLIBCXX_USE_CXX11_ABI=0"] if uses_torch and not self.kit.torch.cxx11_abi else []

    def oldest_standard(self, *, uses_torch: bool) -> int:
        torch = self.kit.torch
        return 0 if not uses_torch else torch.cxx_standard if torch.release >= (2, 14) else 17

    def runtime_libraries(self, *, with_static_cuda: bool) -> list[Path | str]:
        return [*["dl", "rt"] * with_static_cuda, openmp.linux_library(self.kit.torch)]

    def link(self, link: Link, folder: Path, cwd: Path) -> tuple[Completed, list[str]]:
        return gnu_linker.run(link, self.kit, folder, cwd)

"""The tools for Linux: GCC, and clang with GCC's C++ library."""

import re
from pathlib import Path

from torchweld.base.process import Completed
from torchweld.kit import gcc as gccs
from torchweld.kit import llvm
from torchweld.kit.model import Kit
from torchweld.toolchain import dialects, gnu_linker, openmp
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.flags import is_diagnostic
from torchweld.toolchain.gnu import Gcc
from torchweld.toolchain.linking import Link
from torchweld.toolchain.model import Compile
from torchweld.toolchain.system import SystemTools

_SAME_AS_FOR_GCC = re.compile(
    r"-f(no-)?(strict-aliasing|omit-frame-pointer|unroll-loops|tree-vectorize|inline(-functions)?"
    r"|exceptions|rtti|(function|data)-sections|stack-protector.*|stack-clash-protection|plt|common"
    r"|(un)?signed-char|permissive|math-errno|trapping-math|semantic-interposition|builtin|char8_t"
    r"|sized-deallocation|aligned-new|(asynchronous-)?unwind-tables|visibility.*|cf-protection.*)"
    r"|-f(template-depth|constexpr-depth|message-length|max-errors|\w+-prefix-map)[=-].*"
    r"|-ffp-contract=off|-pedantic.*|-pthread|-gz|-shared|-rdynamic|-s|-[lL].*|-Wl,.*"
    r"|-m(arch|tune)=.*|-m(no-)?(s+e|avx|fma|f16c|bmi|popcnt|lzcnt|aes|pclmul|mmx)[\w.]*"
)


class _Clang(Clang):
    def __init__(self, kit: Kit) -> None:
        assert kit.gcc is not None
        self.kit, self.gcc = kit, kit.gcc

    @property
    def builtin_dirs(self) -> tuple[Path, ...]:
        return llvm.resource_dir() / "include", openmp.header_dir(), *self.gcc.include_dirs

    def _driver(self, job: Compile) -> list[str]:
        return [
            *super()._driver(job),
            f"--gcc-install-dir={self.gcc.install_dir}",
            *([f"--sysroot={self.gcc.sysroot}"] if self.gcc.sysroot else []),
            # Later releases mangle some templates unlike the GCC that built torch.
            "-fclang-abi-compat=17",
            # A call into torch is one jump less. Python binds all symbols at once anyway.
            *("-fPIC", "-fno-plt"),
            *("-idirafter", str(openmp.header_dir())),
            *("-idirafter", str(self.gcc.install_dir / "include")),
        ]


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
        odd = [e for e in spelt if not (_SAME_AS_FOR_GCC.fullmatch(e) or is_diagnostic(e))]
        may_fuse = job.optimisation not in ("0", "1") and "-ffp-contract=off" not in spelt
        may_have_fma = self.kit.platform.processor.has_fma or any(e.startswith("-m") for e in spelt)
        if not (odd or (may_fuse and may_have_fma)):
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

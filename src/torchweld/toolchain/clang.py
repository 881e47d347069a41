"""The bundled clang. Each system's module adds its target and its headers."""

from pathlib import Path

from torchweld.kit import llvm
from torchweld.kit.model import Kit
from torchweld.target.platform import Platform
from torchweld.toolchain.gnu import GnuStyle
from torchweld.toolchain.model import Compile, Precompiled

_LIKE_THE_OTHERS = (
    *("-Qunused-arguments", "-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"),
    # GCC and MSVC only warn of these, or say nothing.
    *("-Wno-c++11-narrowing", "-Wno-register", "-Wno-vla-cxx-extension"),
    "-Wno-invalid-specialization",
    # cl never fuses a multiplication and an addition unasked. Where GCC would, it is used.
    *("-ffp-contract=off", "-Wno-overriding-option"),
)
# The caller decides whether a header is current, so clang need not by date.
PRECOMPILING = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")


def driver(platform: Platform) -> list[str]:
    resources = ("-resource-dir", str(llvm.resource_dir()))
    return [*llvm.tool("clang"), *resources, *_LIKE_THE_OTHERS, f"--target={platform.triple}"]


class Clang(GnuStyle):
    name = "clang"

    def __init__(self, kit: Kit) -> None:
        self.kit = kit

    def chains(self, job: Compile) -> bool:
        return True

    @property
    def identity(self) -> object:
        return [llvm.CLANG_VERSION, llvm.zig().stat().st_size]

    def _driver(self, job: Compile) -> list[str]:
        return driver(self.kit.platform)

    def _level(self, job: Compile) -> str:
        # They give the same results, and a precompiled header serves only one.
        return "3" if job.optimisation == "2" else job.optimisation

    def _use(self, precompiled: Precompiled) -> list[str]:
        return ["-include-pch", str(precompiled.compiled)]

    def compile(self, job: Compile, output: Path, using: Precompiled | None = None) -> list[str]:
        command = super().compile(job, output, using)
        return [*command, "-S", "-emit-llvm"] if job.language == "cuda-host" else command

    def precompile(
        self,
        job: Compile,
        output: Path,
        below: Precompiled | None = None,
        *,
        with_object: bool = False,
    ) -> list[str]:
        extra = [*PRECOMPILING, *(self._use(below) if below else [])]
        extra += ["-fpch-codegen"] * with_object
        if job.language == "cuda-host":
            # The driver has no kind of header for CUDA.
            return self._command(job, output, *extra, "-S", "-Xclang", "-emit-pch", "-x", "cuda")
        return [*super().precompile(job, output), *extra]

    def compile_precompiled(self, job: Compile, layer: Precompiled, output: Path) -> list[str]:
        # In sections of their own, so that the linker keeps only the functions that are used.
        sections = ["-ffunction-sections", "-fdata-sections"]
        # As aliases, constructors and destructors would never be inlined, which slows each call.
        inlinable = ["-Xclang", "-mno-constructor-aliases"]
        files = ["-x", "none", str(layer.compiled), "-o", str(output)]
        return [*self._options(job), *sections, *inlinable, "-w", "-c", *files]

    def assemble(self, job: Compile, optimised: Path, output: Path) -> list[str]:
        """The command that makes an object of LLVM's text, which needs no further optimising."""
        files = ["-x", "ir", str(optimised), "-o", str(output)]
        return [*self._options(job), "-w", "-c", "-Xclang", "-disable-llvm-passes", *files]

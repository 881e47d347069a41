"""What a build needs to know of a system's tools. Each system has one module that says it."""

from abc import ABC, abstractmethod
from pathlib import Path

from torchweld.base.process import Completed
from torchweld.kit.model import Kit
from torchweld.toolchain.clang import Clang
from torchweld.toolchain.linking import Link
from torchweld.toolchain.model import Compile, PrecompilingCompiler


class SystemTools(ABC):
    clang: Clang
    # The compiler that torch itself is built with.
    own_compiler: PrecompilingCompiler

    def __init__(self, kit: Kit) -> None:
        self.kit = kit

    @abstractmethod
    def own_compiler_takes(self, job: Compile) -> bool:
        """Whether it is there, can run here and knows the job's language."""

    @abstractmethod
    def objection(self, job: Compile) -> str | None:
        """Why clang cannot be trusted with the job's flags."""

    @abstractmethod
    def defines(self, *, uses_torch: bool) -> list[str]:
        """The macros that every file gets."""

    @abstractmethod
    def oldest_standard(self, *, uses_torch: bool) -> int:
        """The year of the oldest C++ that a file can be compiled as."""

    @abstractmethod
    def runtime_libraries(self, *, with_static_cuda: bool) -> list[Path | str]:
        """What a link may need besides torch's and CUDA's own."""

    @abstractmethod
    def link(self, link: Link, folder: Path, cwd: Path) -> tuple[Completed, list[str]]:
        """Leave `link.name`, and what comes with it, in `folder`. Also returns the files it read.

        They are as the linker spells them, so a library may have only its name.
        """

"""What the user asks of one build."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.kit.model import KitRequest
from torchweld.package.wheel import Wheel
from torchweld.project.model import Distribution


@dataclass(frozen=True)
class BuildOptions:
    path: Path
    request: KitRequest = field(default_factory=KitRequest)
    output: Path = Path("dist")
    jobs: int | None = None
    # None leaves it to the project.
    local_version: bool | None = None
    write_compile_commands: bool = True
    # "NAME=VALUE", for a CMake project.
    cmake_defines: tuple[str, ...] = ()
    # No optimisation and debug information, with the release C runtime that torch uses.
    debug: bool = False
    shows_warnings: bool = True
    # Changes the wheel before it is audited, given the project's own part of it.
    finish_wheel: Callable[[Wheel, Distribution], Wheel] | None = None

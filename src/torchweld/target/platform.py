"""The system and processor that a binary is for. A cross build only passes another value."""

import enum
import os
import re
import sys

from torchweld.target import processors, systems
from torchweld.target.processors import Processor
from torchweld.target.systems import System


class Platform(enum.Enum):
    """The value is what `--platform` takes."""

    LINUX = "linux", systems.LINUX, processors.X86_64, "linux_x86_64", "linux-64"
    LINUX_AARCH64 = (
        "linux-aarch64", systems.LINUX, processors.AARCH64, "linux_aarch64", "linux-aarch64"
    )  # fmt: skip
    WINDOWS = "windows", systems.WINDOWS, processors.X86_64, "win_amd64", "win-64"

    _value_: str
    system: System
    processor: Processor
    wheel_tag: str
    conda_subdir: str

    def __new__(cls, name: str, *facts: object) -> "Platform":
        member = object.__new__(cls)
        member._value_ = name
        names = ("system", "processor", "wheel_tag", "conda_subdir")
        vars(member).update(zip(names, facts, strict=True))
        return member

    @staticmethod
    def host() -> "Platform":
        """The one that torchweld runs on. On any other machine, the first."""
        if sys.platform == "win32":
            return Platform.WINDOWS
        return Platform.of(systems.LINUX, os.uname().machine)

    @staticmethod
    def of(system: System, processor: str) -> "Platform":
        """`processor` is any of its names. An unknown one gives the system's first platform."""
        candidates = [each for each in Platform if each.system is system]
        return next((each for each in candidates if processor in each.processor), candidates[0])

    @staticmethod
    def of_wheel_tag(tag: str) -> "Platform | None":
        plain = re.sub(r"^manylinux(_\d+_\d+|\d+)", "linux", tag.rpartition(".")[2])
        return next((each for each in Platform if each.wheel_tag == plain), None)

    @property
    def is_windows(self) -> bool:
        return self.system is systems.WINDOWS

    @property
    def is_cross(self) -> bool:
        return self is not Platform.host()

    @property
    def needs_wine(self) -> bool:
        return self.is_windows and self.is_cross

    @property
    def machine(self) -> str:
        """As Python's platform.machine() and CMake name the processor there."""
        return "AMD64" if self.is_windows else self.processor.name

    @property
    def triple(self) -> str:
        """As compilers name it. Debian's folders of libraries are called so too."""
        return self.processor.name + ("-pc-windows-msvc" if self.is_windows else "-linux-gnu")

    def executable(self, name: str) -> str:
        return self.system.executable.format(name)

    def shared_library(self, name: str) -> str:
        return self.system.shared_library.format(name)

    def static_library(self, name: str) -> str:
        return self.system.static_library.format(name)

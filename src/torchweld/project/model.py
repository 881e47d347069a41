"""What to build, whichever kind of project it was read from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from torchweld.base.findings import Finding

TargetKind = Literal["extension", "shared", "static", "executable"]
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
# Marks an output folder. It lists what torchweld wrote there, which is all that it will replace.
MANIFEST = ".torchweld"


@dataclass(frozen=True)
class Command:
    """How the stock tools would run a compiler or the linker, less its input and output."""

    program: str
    flags: tuple[str, ...] = ()
    # The environment variables that the project has changed by then.
    variables: tuple[tuple[str, str], ...] = ()
    # The suffix of the language that the source is read as, where that is not its own.
    as_suffix: str = ""
    # Include folders whose headers give way to torch's of the same name.
    behind_torch: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Target:
    """Paths are absolute. Flags are as the user wrote them, for GCC or for MSVC."""

    name: str
    kind: TargetKind
    sources: tuple[Path, ...]
    include_dirs: tuple[Path, ...] = ()
    # "NAME" or "NAME=VALUE".
    defines: tuple[str, ...] = ()
    # For C and C++ files.
    flags: tuple[str, ...] = ()
    cuda_flags: tuple[str, ...] = ()
    # Other targets, library names, or paths of libraries and objects.
    links: tuple[str, ...] = ()
    # Those of `links`, static ones, of which every member is linked.
    whole: tuple[str, ...] = ()
    library_dirs: tuple[Path, ...] = ()
    link_flags: tuple[str, ...] = ()
    # The public headers of a library.
    headers: tuple[Path, ...] = ()
    # The folders from which its users include them.
    header_dirs: tuple[Path, ...] = ()
    uses_torch: bool = True
    # It uses CUDA's headers or libraries, with or without .cu files.
    uses_cuda: bool = False
    # The oldest Python ("3.10") and torch ("2.10") of a target that keeps to their stable ABIs.
    abi3: str | None = None
    stable_abi: str | None = None
    # The name of the file, where the platform's custom does not decide it.
    file_name: str = ""
    # False for an extension that is loaded only for the ops that it registers.
    is_imported: bool = True
    # Where an extension goes in the wheel.
    wheel_paths: tuple[str, ...] = ()
    # For a setup.py: a command for each source, which takes the place of torchweld's defaults.
    commands: tuple[Command, ...] = ()
    link_command: Command | None = None
    device_link_flags: tuple[str, ...] = ()
    # The project is whole without it.
    is_optional: bool = False

    @property
    def is_library(self) -> bool:
        return self.kind in ("shared", "static")


@dataclass(frozen=True)
class Distribution:
    """A wheel's content apart from what is compiled."""

    # The text of METADATA, before the torch is written into it.
    metadata: str
    # By path in the wheel. ".dist-info/" and ".data/" stand for the folders with name and version.
    files: dict[str, Path | bytes]


@dataclass(frozen=True)
class Project:
    root: Path
    targets: tuple[Target, ...]
    distribution: Distribution | None = None
    findings: tuple[Finding, ...] = field(default=())
    # Its setup.py cannot go on until it is given what `targets` build.
    awaits_binaries: bool = False
    # The addresses from which its setup.py would have fetched a finished wheel.
    published_wheels: tuple[str, ...] = ()
    # The titles of the repairs that it has needed so far.
    repairs: tuple[str, ...] = ()
    # The text of each source that they changed, with a character for each byte.
    repaired: Mapping[Path, str] = field(default_factory=dict)

    @property
    def sources(self) -> list[Path]:
        return [source for target in self.targets for source in target.sources]

    @property
    def needs_cuda(self) -> bool:
        return any(target.uses_cuda for target in self.targets)

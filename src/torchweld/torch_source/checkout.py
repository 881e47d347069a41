"""Read a PyTorch checkout's version and build settings, without running its code or using git."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import tomli

from torchweld.base.findings import UsageError
from torchweld.base.text import read_text
from torchweld.causes import failure, finding

Backend = Literal["setup.py", "scikit-build-core"]

_SETTING_FILES = ("*/CMakeLists.txt", "aten/src/ATen/CMakeLists.txt", "cmake/**/*.cmake")


class _BuildSystem(msgspec.Struct, rename="kebab", frozen=True):
    requires: tuple[str, ...] = ()
    build_backend: str = ""


class _Project(msgspec.Struct, rename="kebab", frozen=True):
    requires_python: str = ""


class _Pyproject(msgspec.Struct, rename="kebab"):
    build_system: _BuildSystem = _BuildSystem()
    project: _Project = _Project()


@dataclass(frozen=True)
class Checkout:
    root: Path
    # As in version.txt, or empty.
    version: str
    # The build back end of its wheel. None when it has only CMake files.
    backend: Backend | None
    build_requirements: tuple[str, ...]
    # A version specifier, or empty.
    requires_python: str

    def text(self, name: str) -> str:
        return _text(self.root / name)

    def cmake_text(self, name: str) -> str:
        """A CMake file without its comment lines."""
        return re.sub(r"(?m)^[ \t]*#.*", "", self.text(name))

    @functools.cached_property
    def setting_names(self) -> frozenset[str]:
        """Every `USE_*` and `BUILD_*` name that its build files mention."""
        patterns = ("CMakeLists.txt", "setup.py", *_SETTING_FILES)
        files = (path for pattern in patterns for path in self.root.glob(pattern))
        text = "\n".join(map(_text, files))
        return frozenset(re.findall(r"\b(?:USE|BUILD)_[A-Z0-9_]+", text))


def read(folder: Path) -> Checkout:
    root = folder.absolute()
    if not (root / "CMakeLists.txt").is_file():
        problem = "has no CMakeLists.txt" if root.is_dir() else "is not a folder"
        raise UsageError(finding("not-a-checkout", f"{root} {problem}."))
    try:
        pyproject = msgspec.convert(tomli.loads(_text(root / "pyproject.toml")), _Pyproject)
    except (tomli.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        message = f"{root / 'pyproject.toml'} cannot be read: {error}"
        fix = "Restore it: `git checkout -- pyproject.toml`."
        raise failure("bad-project", message, fix=fix) from None
    backend: Backend | None = None
    # For a while, scikit-build-core checkouts kept a setup.py that only forwards to pip.
    if "scikit_build_core" in pyproject.build_system.build_backend:
        backend = "scikit-build-core"
    elif (root / "setup.py").is_file():
        backend = "setup.py"
    return Checkout(
        root=root,
        version=_text(root / "version.txt").strip(),
        backend=backend,
        build_requirements=pyproject.build_system.requires,
        requires_python=pyproject.project.requires_python
        or _python_in_setup(_text(root / "setup.py")),
    )


def _text(path: Path) -> str:
    return read_text(path) if path.is_file() else ""


def _python_in_setup(text: str) -> str:
    oldest = re.search(r"python_min_version *= *\((\d+), *(\d+)", text)
    return f">={oldest[1]}.{oldest[2]}" if oldest else ""

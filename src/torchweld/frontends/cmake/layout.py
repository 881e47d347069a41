"""Where a CMake project's Python modules belong in a wheel. CMake itself knows nothing of that."""

import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path, PurePosixPath

from torchweld.kit.model import Python

_SITES = ("site-packages", "dist-packages")
# In an install prefix or a checkout, these hold packages and are none themselves.
_HOLDERS = ("lib", "lib64", "bin", "python", "src", "build", "Release", "in-source")
_FOR_NATIVE_USERS = re.compile(r"(include|bin|share|lib|lib64|cmake)/.*|.*\.(a|lib)")


def import_root(module: PurePosixPath, files: Container[str]) -> PurePosixPath:
    """The folder above `module` that Python would have on its path. `files` lie around it."""
    folders = [*module.parents][:-1]
    if site := next((each for each in folders if each.name in _SITES), None):
        return site
    if packages := [each for each in folders if f"{each}/__init__.py" in files]:
        return packages[-1].parent
    root = PurePosixPath()
    for folder in reversed(folders):
        if folder.name not in _HOLDERS and folder.name.isidentifier():
            break
        root = folder
    return root


def under(roots: Iterable[PurePosixPath], files: Iterable[str]) -> dict[str, str]:
    """The path in the wheel of each of `files` that goes into it."""
    deepest_first = sorted(set(roots), key=lambda root: -len(root.parts))
    placed = {}
    for name in files:
        path = PurePosixPath(name)
        if (root := next(filter(path.is_relative_to, deepest_first), None)) is not None:
            relative = path.relative_to(root).as_posix()
            # A module in lib/ or bin/ has the prefix's libraries and programs for neighbours.
            is_mixed = root.name in ("lib", "lib64", "bin") and not name.endswith((".py", ".pyi"))
            is_stray = is_mixed and not relative.partition("/")[0].isidentifier()
            is_stray |= is_mixed and ("/" not in relative or relative.startswith("pkgconfig/"))
            if not (is_stray or _FOR_NATIVE_USERS.fullmatch(relative)):
                placed[name] = relative
    return placed


def file_name(written: str, module: str, python: Python) -> str:
    """The project's own name for the file, if this Python would import it as `module`."""
    plain = python.platform.system.module_suffix
    suffixes = (plain, python.extension_suffix(), python.extension_suffix(abi3=True))
    is_right = written in (module + suffix for suffix in suffixes)
    return written if is_right else module + python.extension_suffix()


def importing_package(module: str, files: Mapping[str, Path | bytes]) -> PurePosixPath:
    """The package whose code expects `module` inside it, or else the top of the wheel."""
    name = re.escape(module)
    for path, content in files.items():
        if path.endswith(".py") and "/" in path:
            package = PurePosixPath(path).parent
            own = rf"(\.|(\w+\.)*{re.escape(package.name)}\.?)"
            pattern = (
                rf"from {own}{name}\b|from {own} import [\w, ]*\b{name}\b|import {own}{name}\b"
            )
            if re.search(
                pattern.encode(), content if isinstance(content, bytes) else content.read_bytes()
            ):
                return package
    return PurePosixPath()

"""Whether a checkout's submodules are there, judged by their folders."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchweld.base import process
from torchweld.base.findings import Finding
from torchweld.base.text import read_text
from torchweld.causes import finding
from torchweld.torch_source.checkout import Checkout

_UPDATE = "git submodule update --init --recursive"
# What submodules need only for their own tests and docs. Source archives may leave these out.
_INESSENTIAL = re.compile(r"test|benchmark|\bdocs?\b|example|pybind11", re.IGNORECASE)
_DEEPEST = 6


def findings(checkout: Checkout, *, system_libraries: bool) -> list[Finding]:
    root = checkout.root
    is_clone = (root / ".git").exists()
    absent = [path.relative_to(root).as_posix() for path in _missing(checkout)]
    if system_libraries:
        absent = [name for name in absent if not _has_system_version(name, checkout)]
    if not absent:
        return _outdated(root) if is_clone else []
    fix = f"Run `git submodule sync` and `{_UPDATE}` in {root}."
    if not is_clone:
        fix = (
            "This is an archive without .git, so they cannot be fetched into it. Use "
            "`git clone --recursive`, or the pytorch-v*.tar.gz on a release's page."
        )
    message = f"{len(absent)} of the checkout's submodules are empty or missing."
    if system_libraries:
        message += " USE_SYSTEM_LIBS does not replace these, so features that use them fail."
    shown = absent[:8] + ([f"and {len(absent) - 8} more"] if absent[8:] else [])
    return [
        finding(
            "submodules-missing",
            message,
            evidence=shown,
            fix=fix,
            severity="warning" if system_libraries else "error",
        )
    ]


def listed(gitmodules: str) -> list[str]:
    paths = re.findall(r"(?m)^[ \t]*path[ \t]*=(.*)", gitmodules)
    return [path.strip().strip('"') for path in paths]


def _has_system_version(path: str, checkout: Checkout) -> bool:
    name = Path(path).name.upper()
    switches = {f"USE_SYSTEM_{name}", f"USE_SYSTEM_{name}_INSTALL", f"BUILD_CUSTOM_{name}"}
    return bool(switches & checkout.setting_names)


def _missing(checkout: Checkout) -> list[Path]:
    if (checkout.root / ".gitmodules").is_file():
        return list(_missing_below(checkout.root, 0))
    # Some archives drop .gitmodules too, and keep or drop the empty folders.
    text = checkout.cmake_text("CMakeLists.txt") + checkout.cmake_text("cmake/Dependencies.cmake")
    added = re.findall(r"(?m)^add_subdirectory\([^()\s]{0,60}(third_party/[\w.-]+)", text)
    folders = {*checkout.root.glob("third_party/*"), *(checkout.root / name for name in added)}
    return sorted(path for path in folders if not path.is_file() and _is_empty(path))


def _missing_below(folder: Path, depth: int) -> Iterator[Path]:
    listing = folder / ".gitmodules"
    if depth > _DEEPEST or not listing.is_file():
        return
    for name in listed(read_text(listing)):
        if Path(name).anchor or ".." in Path(name).parts or not Path(name).parts:
            continue
        if not _is_empty(folder / name):
            yield from _missing_below(folder / name, depth + 1)
        # A submodule's list may name entries that it has removed; git makes no folder for those.
        elif depth == 0 or ((folder / name).is_dir() and not _INESSENTIAL.search(name)):
            yield folder / name


def _is_empty(folder: Path) -> bool:
    """An interrupted clone leaves only `.git`."""
    return not folder.is_dir() or all(entry.name == ".git" for entry in folder.iterdir())


def _outdated(root: Path) -> list[Finding]:
    if not (git := shutil.which("git")):
        return []
    status = process.run([git, "submodule", "status"], cwd=root, timeout=20, split_errors=True)
    moved = re.findall(r"(?m)^\+\w+ (\S+)", status.output)
    if not moved:
        return []
    message = "Some submodules are at other commits than this checkout records."
    fix = f"Unless that is meant, run `{_UPDATE}` in {root}."
    return [finding("submodules-outdated", message, evidence=moved, fix=fix, severity="warning")]

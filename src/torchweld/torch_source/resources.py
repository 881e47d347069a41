"""Check that paths are short enough, and that the build has enough disk space and memory."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.engine.resources import GIB
from torchweld.kit.model import Cuda
from torchweld.kit.runner import Runner
from torchweld.torch_source.request import SourceRequest

_MIB = 2**20
_OWN_SOURCES = ("aten/src", "c10", "caffe2", "torch/csrc", "src")
# cl.exe and nvcc keep this limit even where Windows has long paths switched on.
_LONGEST_PATH = 259
# What CMake puts around a source's name to name its object's dependency file.
_OBJECT_PATH = len("caffe2/CMakeFiles/torch_cuda.dir/__/" + ".obj.d")


def memory_per_job(cuda: Cuda | None) -> int:
    """A rule of thumb for PyTorch's larger files."""
    return (4 if cuda else 2) * GIB


def sources(root: Path) -> list[str]:
    """PyTorch's own compiled files, relative to the checkout."""
    return [
        entry.path[len(str(root)) + 1 :]
        for folder in _OWN_SOURCES
        for entry in _files(root / folder)
        if entry.name.endswith((".cpp", ".cc", ".cu", ".c"))
    ]


def path_findings(request: SourceRequest, names: list[str], runner: Runner) -> list[Finding]:
    longest = max(names, key=len, default="CMakeLists.txt")
    # CMake shortens an object's folders to a hash when it must, but never the file's own name.
    base = max((os.path.basename(name) for name in names), key=len, default="")
    needs = {
        "checkout": (request.checkout.absolute(), len(longest)),
        "build folder": (request.build_folder, _OBJECT_PATH + 33 + len(base)),
    }
    for what, (folder, below) in needs.items():
        spelt, allowed = runner.path(folder), _LONGEST_PATH - 1 - below
        if len(spelt) > allowed:
            message = (
                f"The {what}'s path has {len(spelt)} characters. With more than {allowed}, "
                "files in it pass Windows' limit of 260."
            )
            fix = "Move the checkout to a short path such as C:\\pt, or map one: `subst P: FOLDER`."
            return [finding("path-too-long", message, evidence=[spelt], fix=fix)]
    return []


def disk_findings(request: SourceRequest, names: list[str], cuda: Cuda | None) -> list[Finding]:
    kernels = sum(name.endswith(".cu") for name in names)
    # Rough bytes per source file, counting objects, libraries, third parties and the install.
    each = (3 if request.build_type in ("Release", "MinSizeRel") else 15) * _MIB
    architectures = max(1, len(cuda.architectures)) if cuda else 0
    needed = (len(names) - kernels) * each + kernels * architectures * 4 * _MIB + 64 * _MIB
    folder = request.build_folder
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    if free < needed:
        needed -= sum(entry.stat().st_size for entry in _files(folder))
    if free >= needed:
        return []
    return [
        finding(
            "disk-full",
            f"The build needs roughly {needed / GIB:.1f} GiB more in {folder}, "
            f"and {free / GIB:.1f} GiB are free.",
            fix="Free some space, or build on a larger disk.",
            severity="error" if free < needed / 2 and not request.targets else "warning",
        )
    ]


def memory_findings(jobs: int, cuda: Cuda | None, memory: int) -> list[Finding]:
    fitting = max(1, memory // memory_per_job(cuda))
    if jobs <= fitting:
        return []
    return [
        finding(
            "compiler-out-of-memory",
            f"{jobs} jobs can take {jobs * memory_per_job(cuda) // GIB} GiB, "
            f"and {memory / GIB:.0f} GiB are free.",
            fix=f"Use -j {fitting}.",
            severity="error" if jobs > 3 * fitting else "warning",
        )
    ]


def _files(folder: Path) -> Iterator[os.DirEntry[str]]:
    pending = [str(folder)] if folder.is_dir() else []
    while pending:
        with os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.is_file():
                    yield entry

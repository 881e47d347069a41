"""Read a `[tool.torchweld]` project."""

import glob
import graphlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torchweld.base.findings import Finding
from torchweld.base.text import did_you_mean
from torchweld.causes import failure, finding
from torchweld.cxx import includes, lexer
from torchweld.kit import unsupported
from torchweld.kit.model import Python, Torch, numbers
from torchweld.project import python_files, source_files
from torchweld.project.model import HEADER_SUFFIXES, MANIFEST, Project, Target
from torchweld.project.settings import Inputs, Settings, TargetSettings, mistake

_LIBRARY_FILE = re.compile(r"(?i)\.(a|lib|dll|o|obj|so[.\d]*)$")


def read(
    root: Path,
    pyproject: dict[str, Any],
    settings: Settings,
    torch: Torch,
    python: Python,
    *,
    no_kernels: bool = False,
) -> Project:
    notes: list[Finding] = []
    targets = tuple(
        _target(root, name, table, torch, python, notes, no_kernels)
        for name, table in settings.targets.items()
    )
    _check_links(root, targets)
    has_wheel = any(target.kind == "extension" for target in targets)
    distribution = python_files.distribution(root, pyproject, settings) if has_wheel else None
    return Project(root, targets, distribution, tuple(notes))


def _target(
    root: Path,
    name: str,
    table: TargetSettings,
    torch: Torch,
    python: Python,
    notes: list[Finding],
    no_kernels: bool,
) -> Target:
    is_extension = table.kind == "extension"
    if not re.fullmatch(r"(?!\d)\w+(\.(?!\d)\w+)*" if is_extension else r"\w[\w.+-]*", name, re.A):
        wanted = "an import path such as demo._C" if is_extension else "a plain file name"
        raise mistake(root, f"the target name '{name}' is not {wanted}.", "Rename the target.")
    _check_stable_releases(root, name, table, torch, python)
    extra = table.windows if torch.platform.is_windows else table.linux
    both = Inputs(
        **{key: getattr(table, key) + getattr(extra, key) for key in Inputs.__struct_fields__}
    )
    found = _expand(root, name, both.sources)
    sources = [path for path in found if path.suffix.lower() not in HEADER_SUFFIXES]
    kernels = [path for path in sources if path.suffix.lower() == ".cu"]
    is_optional = no_kernels or table.cuda == "optional"
    needed = [path for path in sources if not (is_optional and path in kernels)]
    unsupported.refuse_kernels({path.suffix.lower() for path in needed}, torch)
    if kernels and (no_kernels or not torch.cuda):
        if is_optional:
            sources, kernels = [path for path in sources if path not in kernels], []
            notes.append(_built_without_kernels(name, no_kernels))
        else:
            _refuse_torch_cuda_api(name, sources)
    if not sources:
        message = f"no source file of target '{name}' matches {list(both.sources)}."
        raise mistake(root, message, "Correct `sources`; paths start at the project's folder.")
    defines = ["WITH_CUDA"] if kernels else []
    if is_extension:
        defines.append(f"TORCH_EXTENSION_NAME={name.rpartition('.')[2]}")
        defines += [] if table.abi3 else ["TORCH_API_INCLUDE_EXTENSION_H"]
    suffix = python.extension_suffix(abi3=bool(table.abi3))
    headers = [each for each in _expand(root, name, table.headers) if not _is_output(each, root)]
    return Target(
        name=name,
        kind=table.kind,
        sources=tuple(sources),
        include_dirs=tuple(_existing_dir(root, name, each) for each in both.include_dirs),
        defines=(*defines, *both.defines),
        flags=(*(["-fopenmp"] if table.openmp else []), *both.flags),
        cuda_flags=both.cuda_flags,
        links=tuple(_link(root, name, each) for each in both.links),
        library_dirs=tuple(_existing_dir(root, name, each) for each in both.library_dirs),
        link_flags=both.link_flags,
        headers=tuple(headers),
        header_dirs=_header_dirs(root, both.include_dirs, headers, sources),
        uses_cuda=bool(kernels),
        abi3=table.abi3,
        stable_abi=table.stable_abi,
        wheel_paths=(name.replace(".", "/") + suffix,) if is_extension else (),
    )


def _built_without_kernels(name: str, is_asked_for: bool) -> Finding:
    start = f"{name} is built without its .cu files"
    if is_asked_for:
        fix = "For the GPU kernels, leave out --no-kernels."
        return finding("cuda-file-not-compiled", f"{start}, as asked.", fix=fix, severity="note")
    return finding("cpu-only-torch", f"{start}, since this torch has no CUDA.", severity="note")


def _path(root: Path, written: str) -> Path:
    return Path(os.path.normpath(root / written.replace("\\", "/")))


def _link(root: Path, target: str, written: str) -> str:
    """The name of a target or library, or the whole path of a file."""
    path = _path(root, written)
    if os.path.isfile(path) and _LIBRARY_FILE.search(written):
        return str(path)
    if "/" not in written and "\\" not in written:
        return written
    if not os.path.isfile(path):
        siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        message = f"target '{target}' links {written}, which is not a file."
        fix = (
            "Correct the path. A file for one platform goes in the target's linux or windows table."
        )
        raise mistake(root, message + did_you_mean(path.name, siblings), fix)
    return str(path)


def _is_output(path: Path, root: Path) -> bool:
    """A pattern such as **/*.h also matches the copies that the last build delivered."""
    return any((each / MANIFEST).is_file() for each in path.parents if root in each.parents)


def _header_dirs(
    root: Path, include_dirs: Iterable[str], headers: list[Path], sources: list[Path]
) -> tuple[Path, ...]:
    """The project's own `include-dirs`, and where its other headers are."""
    folders = [_path(root, each) for each in include_dirs if not os.path.isabs(each)]
    if others := [each.parent for each in headers if not any(map(each.is_relative_to, folders))]:
        common = Path(os.path.commonpath(others))
        above = (each for each in (common, *common.parents) if root in each.parents)
        folders.append(next((each for each in above if each.name == "include"), common))
    return tuple(dict.fromkeys(folders or (each.parent for each in sources)))


def _existing_dir(root: Path, target: str, written: str) -> Path:
    if not (path := _path(root, written)).is_dir():
        raise mistake(root, f"target '{target}' names the folder {written}, which does not exist.")
    return path


def _expand(root: Path, target: str, patterns: Iterable[str]) -> list[Path]:
    """Files in the order written, which is the link order. "!pattern" takes files out again."""
    files: dict[Path, None] = {}
    for written in patterns:
        pattern = written.removeprefix("!").replace("\\", "/")
        literal = _path(root, pattern)
        names = [pattern] if literal.is_file() else source_files.matching(root, pattern)
        matches = [path for name in sorted(names) if (path := _path(root, name)).is_file()]
        if written.startswith("!"):
            for path in matches:
                files.pop(path, None)
        elif matches or glob.has_magic(pattern):
            files.update(dict.fromkeys(matches))
        else:
            siblings = os.listdir(literal.parent) if literal.parent.is_dir() else []
            message = f"target '{target}' names {written}, which is not a file."
            raise mistake(root, message + did_you_mean(literal.name, siblings))
    return list(files)


def _refuse_torch_cuda_api(target: str, sources: Iterable[Path]) -> None:
    for source in sources:
        names = includes.names(lexer.read(str(source)))
        if used := [each for each in names if each.startswith(("ATen/cuda/", "c10/cuda/"))]:
            raise failure(
                "cpu-only-torch",
                f"{target} uses torch's CUDA API, but this torch is a CPU build.",
                evidence=[f"{source} includes {used[0]}"],
                fix="Install a CUDA build of torch, or add --no-kernels for a CPU build.",
            )


def _check_stable_releases(
    root: Path, name: str, table: TargetSettings, torch: Torch, python: Python
) -> None:
    for key, oldest, option, actual in (
        ("abi3", table.abi3, "python", python.version),
        ("stable-abi", table.stable_abi, "torch", torch.version),
    ):
        if oldest and numbers(actual) < numbers(oldest):
            message = f"target '{name}' has {key} = \"{oldest}\", newer than {option} {actual}."
            raise mistake(root, message, f"Build with --{option} {oldest} or later.")


def _check_links(root: Path, targets: tuple[Target, ...]) -> None:
    kinds = {target.name: target.kind for target in targets}
    for target in targets:
        for link in target.links:
            if kinds.get(link) in ("extension", "executable"):
                message = f"target '{target.name}' links the {kinds[link]} '{link}'."
                raise mistake(root, message, "Move the common code into a shared or static target.")
    try:
        graphlib.TopologicalSorter({target.name: target.links for target in targets}).prepare()
    except graphlib.CycleError as cycle:
        message = f"targets link each other in a cycle: {' -> '.join(cycle.args[1])}."
        raise mistake(root, message, "Merge them, or remove one of these `links`.") from None

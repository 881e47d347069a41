"""Carry out a link step of CMake's with torchweld's own linking, and so with its repairs."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.objects import Object
from torchweld.engine.context import BuildContext
from torchweld.frontends.cmake import link_line
from torchweld.frontends.cmake.codemodel import Product
from torchweld.frontends.cmake.ninja_file import Step
from torchweld.frontends.cmake.tree import Tree, digest
from torchweld.kit.model import Kit
from torchweld.link import kit_libraries, library_files
from torchweld.link.binaries import link_target
from torchweld.link.own_libraries import Binary
from torchweld.project.model import Target, TargetKind

_MODULE_FILE = re.compile(r".*\.(pyd|(cpython-.*|abi3)\.so)")
_TORCH = re.compile(r"(lib)?(torch(_cpu|_cuda|_python)?|c10(_cuda)?)")
_OPENMP = re.compile(r"(lib)?(gomp|omp|iomp5(md)?|vcomp)")
_CUDA_RUNTIME = re.compile(r"(lib)?cuda(rt(_static)?|devrt)")
_PYTHON = re.compile(r"(lib)?python3\d*t?")
_KINDS: dict[str, TargetKind] = {"EXECUTABLE": "executable", "STATIC_LIBRARY": "static"}


def may_be_module(product: Product) -> str | None:
    """The name that it would have as a Python module, as far as CMake's description tells."""
    is_meant = product.type == "MODULE_LIBRARY" or _MODULE_FILE.fullmatch(product.file.name)
    name = _stem(product.file)
    return name if is_meant and name.isidentifier() else None


def link(
    step: Step,
    product: Product,
    compiled: Mapping[Path, Object],
    linked: Mapping[Path, Binary],
    tree: Tree,
    ctx: BuildContext,
) -> Binary:
    """`compiled` and `linked` have what earlier steps made, by their outputs."""
    kit = ctx.kit
    kind = _KINDS.get(product.type, "shared")
    words = step.words("LINK_FLAGS", "LINK_PATH", "LINK_LIBRARIES") if kind != "static" else []
    line = link_line.read(words, step.words("FLAGS", "LANGUAGE_COMPILE_FLAGS"), tree.path)
    inputs = [*step.inputs, *(_located(each, line.folders, tree) for each in line.libraries)]
    parts = [compiled[Path(each)] for each in dict.fromkeys(inputs) if each in compiled]
    own = {
        path: binary
        for path, binary in linked.items()
        if path in inputs and binary.target.is_library
    }
    built = {each.target.name: each for each in linked.values() if each.target.is_library}
    everything = [
        *parts,
        *(e for b in own.values() if b.target.kind == "static" for e in b.objects),
    ]
    module = _module_name(product, everything) if kind == "shared" else None
    others = [
        each
        for each in dict.fromkeys(inputs)
        if each not in compiled and not _stem(each).startswith(("cmake_device_link", "cmake_pch"))
    ]

    def spelt(library: Path | str) -> str:
        found = _located(library, line.folders, tree)
        if isinstance(found, str):
            return found
        return own[found].target.name if found in own else str(_pinned(found, tree))

    def wanted(libraries: Sequence[Path | str]) -> tuple[str, ...]:
        return tuple(spelt(e) for e in libraries if e in own or not _is_supplied(e, kit, module))

    resources = [each for each in others if isinstance(each, Path) and each.suffix == ".res"]
    links = wanted([each for each in others if each not in resources])
    torch_python = kit_libraries.torch_library("torch_python", kit)
    if kind != "static" and not module and torch_python.is_file() and _binds_tensors(everything):
        links += (str(torch_python),)
    kept = [each for each in wanted(line.kept) if each not in built]
    target = Target(
        # A module often has the name of the library that it wraps.
        name=f"{product.name}.{module}" if module else product.name,
        kind="extension" if module else kind,
        sources=product.sources,
        links=links,
        library_dirs=tuple(line.folders),
        link_flags=(
            *(_with_pinned_files(flag, tree) for flag in line.flags),
            # Relative, or link.exe would take a Linux path for an option.
            *(os.path.relpath(spelt(each), tree.path) for each in resources),
            *_keeping(kept),
        ),
        uses_torch=any(_TORCH.fullmatch(_stem(each)) for each in others)
        or any(kit.torch.include_dir in each.job.system_dirs for each in parts),
        uses_cuda=kit.cuda is not None
        and (
            any(_CUDA_RUNTIME.fullmatch(_stem(each)) for each in others)
            or any(each.job.language == "cuda" for each in parts)
        ),
        file_name=step.get("SONAME") if kit.gcc and step.get("SONAME") else product.file.name,
        whole=wanted(line.whole),
    )
    binary = link_target(target, parts, built, tree.path, ctx)
    pinned = (Path(each).parent for each in links if Path(each).is_relative_to(cache.build_dir()))
    return replace(binary, search_dirs=(*binary.search_dirs, *pinned))


def files_of(step: Step, product: Product, binary: Binary, tree: Tree) -> dict[Path, Path]:
    """The stored content of each file that CMake expects of the step."""
    files = {product.file: binary.path}
    for name, path in binary.companions.items():
        variable = {".lib": "TARGET_IMPLIB", ".pdb": "TARGET_PDB"}.get(Path(name).suffix, "")
        files.update(dict.fromkeys((tree.path / each for each in step.words(variable)), path))
    return files


def _stem(library: Path | str) -> str:
    return Path(library).name.partition(".")[0]


def _module_name(product: Product, compiled: Sequence[Object]) -> str | None:
    """It is a Python module if it has the entry point of one, whatever the project calls it."""
    stem = _stem(product.file)
    contents = [each.path.read_bytes() for each in compiled]
    for name in (stem, stem.removeprefix("lib")):
        if any(f"PyInit_{name}\0".encode() in content for content in contents):
            return name
    return may_be_module(product) if _MODULE_FILE.fullmatch(product.file.name) else None


def _binds_tensors(compiled: Sequence[Object]) -> bool:
    return any(re.search(rb"pybind11|THPVariable", each.path.read_bytes()) for each in compiled)


def _is_supplied(library: Path | str, kit: Kit, module: str | None) -> bool:
    """The kit's own take their place. A Linux module gets Python from the process."""
    stem = _stem(library)
    if isinstance(library, Path) and library.parent in kit.torch.link_dirs:
        return kit.torch.is_static or not library.exists() or bool(_TORCH.fullmatch(stem))
    patterns = [_TORCH, _OPENMP]
    patterns += [_CUDA_RUNTIME] if kit.cuda else []
    patterns += [_PYTHON] if module and kit.gcc else []
    return any(pattern.fullmatch(stem) for pattern in patterns)


def _located(library: Path | str, folders: Sequence[Path], tree: Tree) -> Path | str:
    """A name that stands for a file in the build tree becomes that file."""
    if isinstance(library, Path):
        return library
    inside = [each for each in folders if each.is_relative_to(tree.path)]
    names = (library.lstrip(":"), f"lib{library}.so", f"lib{library}.a", f"{library}.lib")
    found = (library_files.any_case(inside, name) for name in names)
    return next((each for each in found if each and each.is_file()), library)


def _pinned(path: Path, tree: Tree) -> Path:
    """Links are cached on the understanding that files in the cache are named by their content."""
    if not (path.is_relative_to(tree.path) and path.is_file()):
        return path
    # With what a library needs at run time: its DLL, or itself under its soname.
    stem = glob.escape(_stem(path))
    beside = [*path.parent.glob(f"{stem}.so.*"), *path.parent.glob(f"{stem}.dll")]
    files = [path, *beside, *path.parent.parent.glob(f"bin/{stem}.dll")]
    folder = cache.build_dir("libraries", cache.key([*map(digest, files)]))
    for each in files:
        cache.write_once(folder / each.name, each.read_bytes)
    return folder / path.name


def _with_pinned_files(flag: str, tree: Tree) -> str:
    def pin(found: re.Match[str]) -> str:
        path = tree.path / found[0]
        return str(_pinned(path, tree)) if path.is_file() else found[0]

    return re.sub(r"(?<=[,=:@])(?:[A-Za-z]:)?[^,=:]+$", pin, flag)


def _keeping(libraries: Sequence[str]) -> list[str]:
    spelt = [each if Path(each).is_absolute() else f"-l{each}" for each in libraries]
    return ["-Wl,--no-as-needed", *spelt, "-Wl,--as-needed"] if spelt else []

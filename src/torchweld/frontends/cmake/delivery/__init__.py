"""The wheel and folders of what a CMake project installs, or its targets if it installs none."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from torchweld.base import cache
from torchweld.base.findings import ArtifactKind
from torchweld.frontends.cmake.codemodel import Product
from torchweld.frontends.cmake.delivery import wheel
from torchweld.frontends.cmake.delivery.made import Made, built_of, search_dirs_of
from torchweld.frontends.cmake.options import uses_scikit_build
from torchweld.link.own_libraries import Binary
from torchweld.package import contents
from torchweld.package.delivery import Contents, FolderContents
from torchweld.project.model import Project

_KINDS: dict[str, ArtifactKind] = {
    "executable": "executable",
    "shared": "shared",
    "static": "static",
}


def contents_of(made: Made) -> list[Contents]:
    # A dependency's install rules do not say what the project itself is for.
    top = [each for each in made.binaries if each.is_top]
    installs = any(map(made.places, top or made.binaries)) or not made.binaries
    if not installs:
        made = replace(
            made, installed={n: p for n, p in made.installed.items() if n.endswith(".py")}
        )
    chosen = {
        product: _as_finished(product, binary, made)
        for product, binary in made.binaries.items()
        if made.places(product) or not (installs or product.folder.is_relative_to(made.tree))
    }
    modules = {
        each: binary for each, binary in chosen.items() if _is_for_python(each, binary, made)
    }
    wheels: list[Contents] = []
    in_wheel: set[str] = set()
    if modules:
        for_python, in_wheel = wheel.contents_of(made, modules)
        wheels.append(for_python)
    others = {each: binary for each, binary in chosen.items() if each not in modules}
    if installs:
        return [*wheels, *_prefix(made, others, in_wheel)]
    built = built_of(made)
    built.binaries.update({each.target.name: each for each in others.values()})
    delivered = (each for each in chosen if each.is_top or not top)
    project = Project(made.description.root, tuple(chosen[each].target for each in delivered))
    return [*wheels, *contents.of_programs(project, built)]


def _is_for_python(product: Product, binary: Binary, made: Made) -> bool:
    """A module, or an op library that is installed into a package for `load_library`."""
    if binary.target.kind != "shared" or not (places := made.places(product)):
        return binary.target.kind == "extension"
    if any(each.target.kind == "extension" for each in made.binaries.values()):
        return False
    folders = PurePosixPath(places[0]).parents
    in_package = any(f"{each}/__init__.py" in made.installed for each in folders)
    return in_package or (
        uses_scikit_build(made.description.pyproject) and folders[0].name not in ("lib", "bin")
    )


def _as_finished(product: Product, binary: Binary, made: Made) -> Binary:
    """As the project's own commands left it, with the folders of its headers."""
    own = (made.description.root, made.tree) if binary.target.is_library else ()
    named = [each for each in product.include_dirs if any(map(each.is_relative_to, own))]
    beside = (e.parent for e in product.sources if own and e.is_relative_to(own[0]))
    folders = tuple(
        _generated_headers(each) if each.is_relative_to(made.tree) else each
        for each in named or dict.fromkeys(beside)
    )
    return replace(
        binary,
        target=replace(binary.target, header_dirs=folders),
        name=product.file.name if binary.target.kind == "static" else binary.name,
        path=cache.store(product.file.read_bytes()),
        search_dirs=tuple(search_dirs_of(made, [binary])),
    )


def _generated_headers(folder: Path) -> Path:
    """A copy that is named by its content, as all that is packaged from the cache must be."""
    found = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.glob("**/*.h*")
        if path.is_file() and {"CMakeFiles", "_deps"}.isdisjoint(path.relative_to(folder).parts)
    }
    copy = cache.build_dir("generated", cache.key({n: cache.digest(c) for n, c in found.items()}))
    for name, content in found.items():
        cache.write(copy / name, content)
    return copy


def _prefix(
    made: Made, binaries: Mapping[Product, Binary], taken: set[str]
) -> list[FolderContents]:
    """One folder, laid out as the install rules say."""

    left = {name: path for name, path in made.installed.items() if name not in taken}
    placed = [
        (name, b) for each, b in binaries.items() for name in made.places(each) if name in left
    ]
    if taken and all(binary.target.kind == "static" for _, binary in placed):
        return []
    files = {name: cache.store(path.read_bytes()) for name, path in left.items()}
    for name, binary in placed:
        # Rules that are written on Linux leave the import library behind.
        for companion, path in binary.companions.items():
            if not any(each.rpartition("/")[2] == companion for each in files):
                beside = "lib" if companion.endswith(".lib") else posixpath.dirname(name)
                files[posixpath.join(beside, companion)] = path
    search_dirs = search_dirs_of(made, [binary for _, binary in placed])
    artifacts = sorted(((name, _KINDS[e.target.kind]) for name, e in placed), key=lambda e: e[1])
    return [FolderContents(made.model.name, files, search_dirs, artifacts or [("", "static")])]

"""Make a wheel of a CMake project's Python modules and the packages around them."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from torchweld.base import cache
from torchweld.frontends.cmake import layout
from torchweld.frontends.cmake.codemodel import Product
from torchweld.frontends.cmake.delivery.made import Made, built_of, search_dirs_of
from torchweld.frontends.cmake.options import scikit_build
from torchweld.link.built import Built
from torchweld.link.own_libraries import Binary
from torchweld.package import contents
from torchweld.package.delivery import WheelContents
from torchweld.project import python_files
from torchweld.project.model import Distribution


def contents_of(made: Made, modules: Mapping[Product, Binary]) -> tuple[WheelContents, set[str]]:
    """The wheel, and the installed files that went into it."""
    description = made.description
    places = {each: _place(each, made) for each in modules}
    roots = {each: layout.import_root(path, around) for each, (path, around) in places.items()}
    paths = {each: places[each][0].relative_to(root) for each, root in roots.items()}
    inside = PurePosixPath(scikit_build(description.pyproject, "wheel", "install-dir") or "")
    distribution = _distribution(made, [(inside / path).parts[0] for path in paths.values()], roots)
    files, taken = dict(distribution.files), set()
    for product, (_, around) in places.items():
        for name, relative in layout.under([roots[product]], around).items():
            files[(inside / relative).as_posix()] = around[name]
        taken |= {*layout.under([roots[product]], made.installed), *made.places(product)}
    binaries: dict[str, Path] = {}
    built = built_of(made)
    for product, binary in modules.items():
        path, module = inside / paths[product], binary.target.name.rpartition(".")[2]
        files.pop(path.as_posix(), None)
        place = path
        if binary.target.kind == "extension":
            folder = path.parent if path.parent.name else layout.importing_package(module, files)
            place = folder / layout.file_name(path.name, module, made.python)
        target = replace(binary.target, wheel_paths=(place.as_posix(),))
        for name in made.places(product)[:1]:
            binary = replace(binary, path=cache.store(made.installed[name].read_bytes()))
        needed = contents.binaries_of(
            Built({**built.binaries, target.name: replace(binary, target=target)}, [])
        )
        # A library that the rules put elsewhere in the package must not be there twice.
        present = {posixpath.basename(name) for name in files} - {place.name}
        binaries |= {n: p for n, p in needed.items() if posixpath.basename(n) not in present}
    # Libraries and programs that the rules put into the package need run paths too.
    names = {
        name for each, binary in made.binaries.items() for name in (each.file.name, binary.name)
    }
    for name, content in files.items():
        if isinstance(content, Path) and posixpath.basename(name) in names:
            binaries[name] = cache.store(content.read_bytes())
    own = Distribution(distribution.metadata, {n: c for n, c in files.items() if n not in binaries})
    targets, folders = (
        [e.target for e in modules.values()],
        search_dirs_of(made, [*modules.values()]),
    )
    return WheelContents(own, binaries, targets, folders), taken & made.installed.keys()


def _place(product: Product, made: Made) -> tuple[PurePosixPath, Mapping[str, Path]]:
    """Where the project puts a module, and the files that it puts around it."""
    if places := made.places(product):
        path = PurePosixPath(places[0])
        # On Windows, CMake puts a DLL into bin/ if its rule names only a LIBRARY destination.
        if path.parent.name == "bin":
            package = layout.importing_package(path.name.partition(".")[0], made.installed)
            path = package / path.name if package.name else path
        return path, made.installed
    if not product.file.is_relative_to(made.tree):
        return PurePosixPath(product.file.name), {}
    path = PurePosixPath(product.file.relative_to(made.tree).as_posix())
    if path.parts[0] == "in-source":
        return path.relative_to("in-source"), {}
    around = {
        Path(folder, name).relative_to(made.tree).as_posix(): Path(folder, name)
        for folder, _, names in os.walk(made.tree / path.parts[0])
        for name in names
        if name.endswith((".py", ".pyi"))
    }
    if any(f"{each}/__init__.py" in around for each in path.parents):
        return path, around
    # A folder of the build tree is named after the sources', unless the project chose it.
    is_chosen = made.description.root / path.parent != product.folder
    return (path if is_chosen else PurePosixPath(path.name)), {}


def _distribution(
    made: Made, tops: Sequence[str], roots: Mapping[Product, PurePosixPath]
) -> Distribution:
    """The metadata, and the Python packages among the sources."""
    root, settings = made.description.root, made.description.settings
    project: dict[str, Any] = dict(made.description.pyproject.get("project", {}))
    project.pop("dynamic", None)
    packages = [each for each in tops if each.isidentifier()]
    project.setdefault("name", (packages or [made.model.name])[0].strip("_.+-") or "module")
    project.setdefault("version", made.model.version or "0.0.0")
    named = settings.packages or scikit_build(made.description.pyproject, "wheel", "packages")
    if not isinstance(named, list | tuple):
        places = (*map(str, roots.values()), "src", "python", "")
        found = (root / place / name for name in packages for place in places)
        paths = [*python_files.package_paths(root, settings, project["name"])]
        paths += [each for each in found if each.is_dir() and any(each.rglob("*.py"))]
        named = [os.path.relpath(path, root) for path in {e.name: e for e in paths[::-1]}.values()]
    exclude = (*settings.exclude, "CMakeLists.txt")
    settings = msgspec.structs.replace(settings, packages=tuple(named), exclude=exclude, targets={})
    return python_files.distribution(root, {"project": project}, settings)

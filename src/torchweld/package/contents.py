"""What goes into the wheel and the program folders of a built project."""

import posixpath
from pathlib import Path

from torchweld.base.findings import ArtifactKind
from torchweld.link.built import Built, linked_libraries, loaded_libraries
from torchweld.link.own_libraries import Binary
from torchweld.package.delivery import FolderContents, WheelContents
from torchweld.project.model import Project


def of_wheel(project: Project, built: Built) -> WheelContents:
    assert project.distribution is not None
    folders = (folder for each in built.binaries.values() for folder in each.search_dirs)
    binaries = binaries_of(built)
    # Those that a setup.py was given stay as it left them.
    edited = {name: project.distribution.files.get(name) for name in binaries}
    binaries |= {name: path for name, path in edited.items() if isinstance(path, Path)}
    return WheelContents(project.distribution, binaries, project.targets, [*dict.fromkeys(folders)])


def binaries_of(built: Built) -> dict[str, Path]:
    """By path in the wheel: each extension, and beside it the project's libraries that it loads."""
    files: dict[str, Path] = {}
    for binary in built.binaries.values():
        for path in binary.target.wheel_paths:
            folder = posixpath.dirname(path)
            for each in (*loaded_libraries(binary, built), binary):
                symbols = {name: e for name, e in each.companions.items() if name.endswith(".pdb")}
                files |= {posixpath.join(folder, name): e for name, e in symbols.items()}
                files[path if each is binary else posixpath.join(folder, each.name)] = each.path
    return files


def of_programs(project: Project, built: Built) -> list[FolderContents]:
    """Programs first. A library that only serves the wheel is delivered if it names `headers`."""
    binaries = [built.binaries[each.name] for each in project.targets]
    in_wheel = {
        library.name
        for each in binaries
        if each.target.kind == "extension"
        for library in linked_libraries(each, built)
    }
    programs = [each for each in binaries if each.target.kind == "executable"]
    libraries = [
        each
        for each in binaries
        if each.target.is_library and (each.target.headers or each.name not in in_wheel)
    ]
    return [
        *(_program(each, built) for each in programs),
        *(_library(each, built) for each in libraries),
    ]


def _program(program: Binary, built: Built) -> FolderContents:

    files: dict[str, Path] = {}
    for each in (*loaded_libraries(program, built), program):
        files |= {name: path for name, path in each.companions.items() if name.endswith(".pdb")}
        files[each.name] = each.path
    return FolderContents(
        program.target.name, files, program.search_dirs, [(program.name, "executable")]
    )


def _library(library: Binary, built: Built) -> FolderContents:
    """In a prefix of its own, with all of the project's that its users need."""
    from torchweld.package import headers

    def place(name: str) -> str:
        return f"bin/{name}" if name.endswith((".dll", ".pdb")) else f"lib/{name}"

    is_shared = library.target.kind == "shared"
    files: dict[str, Path] = {}
    search_dirs = [*library.search_dirs]
    for each in (*reversed(linked_libraries(library, built)), library):
        files |= {f"include/{name}": path for name, path in headers.of(each.target).items()}
        if each.target.kind == "shared" or not is_shared:
            named = {each.name: each.path, **each.companions}
            files |= {place(name): path for name, path in named.items()}
            search_dirs += each.search_dirs
    own: tuple[str, ArtifactKind] = place(library.name), "shared" if is_shared else "static"
    return FolderContents(library.target.name, files, search_dirs, [own])

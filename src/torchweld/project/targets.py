"""What a target gets from the libraries that it links, worked out before planning."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchweld.causes import finding
from torchweld.kit import third_party
from torchweld.kit.model import Torch
from torchweld.project.model import Project, Target

_DEBUG_FLAGS = ("-O0", "-g", "-UNDEBUG")


def with_prefixes(project: Project, prefixes: Sequence[Path]) -> Project:
    includes, libraries = third_party.include_dirs(prefixes), third_party.library_dirs(prefixes)
    targets = (
        replace(
            each,
            include_dirs=(*each.include_dirs, *includes),
            library_dirs=(*each.library_dirs, *libraries),
        )
        for each in project.targets
    )
    return replace(project, targets=tuple(targets))


def for_debugging(project: Project) -> Project:
    targets = (
        replace(each, flags=(*each.flags, *_DEBUG_FLAGS), cuda_flags=(*each.cuda_flags, "-g"))
        for each in project.targets
    )
    return replace(project, targets=tuple(targets))


def connected(project: Project, torch: Torch) -> Project:
    """Give each target the headers of its libraries, and each library its export macros."""
    if torch.is_static:
        project = _with_one_torch(project)
    libraries = {each.name: each for each in project.targets if each.is_library}
    linked = {each.name: closure(each, libraries) for each in project.targets}

    def defines(target: Target) -> Iterator[str]:
        if target.is_library:
            # As CMake and Visual Studio spell it.
            name = macro_name(target.name)
            yield from dict.fromkeys((f"{name}_EXPORTS", f"{name.upper()}_EXPORTS"))
        for library in (each for each in libraries.values() if each.kind == "shared"):
            macro = import_macro(library.name)
            if library in linked[target.name] and torch.platform.is_windows:
                yield f"{macro}=__declspec(dllimport)"
            elif library in (target, *linked[target.name]) or target in linked[library.name]:
                yield f"{macro}="

    def connect(target: Target) -> Target:
        offered = (
            e for each in linked[target.name] for e in (*each.include_dirs, *each.header_dirs)
        )
        static = [each.name for each in linked[target.name] if each.kind == "static"]
        return replace(
            target,
            # A shared library offers its users all that its static ones define.
            whole=tuple(reversed(static)) if target.kind == "shared" else (),
            include_dirs=tuple(dict.fromkeys((*target.include_dirs, *offered))),
            defines=(*defines(target), *target.defines),
        )

    return replace(project, targets=tuple(map(connect, project.targets)))


def closure(target: Target, libraries: Mapping[str, Target]) -> list[Target]:
    """The project's libraries that `target` links, directly or not; each before those it links."""
    finished: dict[str, Target] = {}
    seen = {target.name}
    stack = [(target, reversed(target.links))]
    while stack:
        user, links = stack[-1]
        name = next((each for each in links if each in libraries and each not in seen), None)
        if name is None:
            finished[user.name] = stack.pop()[0]
        else:
            seen.add(name)
            stack.append((libraries[name], reversed(libraries[name].links)))
    return list(finished.values())[-2::-1]


def macro_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)


def import_macro(library: str) -> str:
    """Marks a shared library's data, which Windows code can reach only through dllimport."""
    return f"{macro_name(library)}_DLLIMPORT"


def _with_one_torch(project: Project) -> Project:
    """A shared library would hold a second copy of a static torch, with registries of its own."""
    used = {name for each in project.targets for name in each.links}
    changed = [each for each in project.targets if each.kind == "shared" and each.name in used]
    notes = (
        finding(
            "built-static",
            f"{each.name} is built as a static library, since this LibTorch is static.",
            severity="note",
        )
        for each in changed
    )
    targets = (replace(e, kind="static") if e in changed else e for e in project.targets)
    return replace(project, targets=tuple(targets), findings=(*project.findings, *notes))

"""What a target takes from the project's own libraries."""

import graphlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.causes import failure
from torchweld.compile.objects import Object
from torchweld.engine.inputs import Record
from torchweld.project import targets
from torchweld.project.model import Target


@dataclass(frozen=True)
class Binary:
    target: Target
    # The file's name, and where its content is in the cache's store.
    name: str
    path: Path
    # What came with it, by name: an import library, debug information.
    companions: Mapping[str, Path]
    # The files that decided the link. None if one changed while it ran.
    inputs: Sequence[Record] | None = None
    # Where the third-party shared libraries that it needs may be.
    search_dirs: tuple[Path, ...] = ()
    # All that was compiled for it and for the static libraries in it.
    objects: tuple[Object, ...] = ()


@dataclass(frozen=True)
class Linked:
    """The project's libraries under one target, each before those that it links."""

    shared: list[Binary]
    # Static ones that go into the target, and those that one of `shared` holds already.
    static: list[Binary]
    held: list[Binary]


def linked_by(target: Target, built: Mapping[str, Binary]) -> Linked:
    libraries = {name: each.target for name, each in built.items() if each.target.is_library}
    reached = [built[each.name] for each in targets.closure(target, libraries)]
    shared = [each for each in reached if each.target.kind == "shared"]
    held = {inner.name for each in shared for inner in targets.closure(each.target, libraries)}
    static = [each for each in reached if each.target.kind == "static"]
    return Linked(
        shared,
        [each for each in static if each.target.name not in held],
        [each for each in static if each.target.name in held],
    )


def for_linker(library: Binary) -> Path:
    """Under its real name; for a DLL, its import library, with the DLL beside it."""
    folder = cache.build_dir("libraries", library.path.name)
    imports = {name: path for name, path in library.companions.items() if name.endswith(".lib")}
    named = {library.name: library.path, **imports}
    return [cache.write_once(folder / name, path.read_bytes) for name, path in named.items()][-1]


def in_link_order(libraries: Sequence[Path | str], shared: Sequence[Binary]) -> list[Path | str]:
    """`libraries`, with each of `shared` that uses a custom class before the one that defines it.

    Their objects show more than the linked files, in which the pieces of a string may lie apart.
    """
    from torchweld.registration import init_order

    spelt = {for_linker(each): each for each in shared}
    owners: dict[object, Path] = {
        part.path: path for path, each in spelt.items() for part in each.objects
    }
    users: dict[Path, list[Path]] = {path: [] for path in spelt}
    parts = [*dict.fromkeys(part.path for each in shared for part in each.objects)]
    for need in init_order.dependencies(parts) if len(shared) > 1 else ():
        user, definer = owners[need.user], owners[need.definers[0]]
        users[definer] += [user] if user != definer else []
    try:
        ordered = iter([*graphlib.TopologicalSorter(users).static_order()])
    except graphlib.CycleError as cycle:
        names = " and ".join(spelt[each].name for each in cycle.args[1][1:])
        message = f"{names} need each other's custom classes while starting, so no order works."
        fix = "Move the torch::class_ definitions into one library that the others link."
        raise failure("init-order-cycle", message, fix=fix) from None
    return [next(ordered) if each in spelt else each for each in libraries]


def refuse_double_registration(shared: Iterable[Binary], built: Mapping[str, Binary]) -> None:
    """`shared` are libraries that one process loads."""
    from torchweld.registration.registrars import registers

    inside = {each.name: linked_by(each.target, built).static for each in shared}
    counts = Counter(each.target.name for static in inside.values() for each in static)
    for name, count in counts.items():
        if count > 1 and registers(built[name].path):
            holders = [holder for holder, static in inside.items() if built[name] in static]
            raise failure(
                "registered-twice",
                f"{' and '.join(holders)} each hold the static library {name}, "
                "so its ops would be registered twice, which ends the process.",
                fix=f'Give {name} kind = "shared".',
            )

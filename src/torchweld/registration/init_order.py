"""Link so that each custom class is defined before a static initialiser uses it.

Initialisers run in link order. Pass objects and archive members in that order:
`binary.objects.sources_in(path)` gives them for either kind of file.
"""

import heapq
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from torchweld.base.findings import Finding
from torchweld.binary import files, objects
from torchweld.binary.graph import ObjectGraph
from torchweld.binary.instructions import BY_MACHINE
from torchweld.binary.objects import Source
from torchweld.causes import finding
from torchweld.registration import class_uses
from torchweld.registration.class_uses import Need, Place, Tracer
from torchweld.registration.registrars import registers

__all__ = [
    "Dependency",
    "Ordering",
    "check",
    "dependencies",
    "order",
    "order_libraries",
    "registers",
]

S = TypeVar("S", bound=Source)


@dataclass(frozen=True)
class Dependency:
    user: Source
    # A C++ type, or "namespace.Class" where a schema names it.
    class_name: str
    through_schema: bool
    # Any one of them must be linked before `user`.
    definers: tuple[Source, ...]


@dataclass(frozen=True)
class Ordering(Generic[S]):
    # All that was given. Only users move, each to just after the last definer that it waits for.
    sources: list[S]
    # The users that moved.
    moved: list[S]
    # A finding for each cycle. Its files come last, in the order that they had.
    findings: list[Finding]


def dependencies(sources: Sequence[Source]) -> list[Dependency]:
    """Each use, while starting, of a class that only other files among `sources` define."""
    return [
        Dependency(sources[user], name, schema, tuple(sources[each] for each in definers))
        for user, name, schema, definers in _needs(sources)
    ]


def order(sources: Sequence[S], label: Callable[[S], str] = str) -> Ordering[S]:
    """A stable order with definers first. `label` says what a finding calls a file."""
    return _ordered(sources, _needs(sources), label)


def order_libraries(paths: Sequence[Path], label: Callable[[Path], str] = str) -> Ordering[Path]:
    """The order in which shared libraries must start.

    Of libraries that do not need each other, Windows starts the first named first, and Linux last.
    """
    from torchweld.binary.images import read_image
    from torchweld.registration import linked_class_uses

    images = list(map(read_image, paths))
    if len(images) < 2 or not any(map(linked_class_uses.defines_classes, images)):
        return Ordering(list(paths), [], [])
    units = list(map(linked_class_uses.effects, images))
    return _ordered(paths, class_uses.needs(units, class_uses.Effects()), label)


def _ordered(sources: Sequence[S], needs: list[Need], label: Callable[[S], str]) -> Ordering[S]:
    indexes, stuck = sort(len(sources), needs)
    moved = dict.fromkeys(each.user for each in _unmet(needs, stuck))
    return Ordering(
        [sources[each] for each in indexes],
        [sources[each] for each in moved],
        list(_cycles(list(map(label, sources)), stuck)),
    )


def check(sources: Sequence[Source]) -> list[Finding]:
    """What goes wrong when `sources` are linked as they stand."""
    needs = _needs(sources)
    _, stuck = sort(len(sources), needs)
    late = [
        too_early(str(sources[each.user]), str(sources[each.definers[0]]), each)
        for each in _unmet(needs, stuck)
    ]
    return [*_cycles(list(map(str, sources)), stuck), *late]


def too_early(user: str, definer: str, need: Need, fix: str = "") -> Finding:
    how = (
        "names it in a schema"
        if need.through_schema
        else "registers an op that takes or returns it"
    )
    return finding(
        "static-init-order",
        f"{user} uses the custom class {need.class_name} before {definer} has defined it, "
        "which ends the process while it starts.",
        evidence=[f"Its static initialiser {how}, and initialisers run in link order."],
        fix=f"{fix or f'Link {definer} first'}, or build with `torchweld build`, which does so.",
    )


def sort(count: int, needs: Sequence[Need]) -> tuple[list[int], list[Need]]:
    """The indexes in a working order, and the needs that no order can meet."""
    waiting: dict[int, dict[Need, None]] = {}
    met_by: dict[int, list[Need]] = {}
    for need in needs:
        waiting.setdefault(need.user, {})[need] = None
        for definer in need.definers:
            met_by.setdefault(definer, []).append(need)
    ready, placed = [index for index in range(count) if index not in waiting], []
    while ready:
        placed.append(heapq.heappop(ready))
        for need in met_by.get(placed[-1], ()):
            if need.user in waiting:
                waiting[need.user].pop(need, None)
                if not waiting[need.user]:
                    del waiting[need.user]
                    heapq.heappush(ready, need.user)
    return placed + sorted(waiting), [need for each in waiting.values() for need in each]


def _unmet(needs: Sequence[Need], stuck: Sequence[Need]) -> list[Need]:
    """Needs that the given order fails and another order meets."""
    hopeless = set(stuck)
    return [each for each in needs if each.definers[0] > each.user and each not in hopeless]


def _cycles(sources: Sequence[str], stuck: Sequence[Need]) -> Iterator[Finding]:
    first_need = {each.user: each for each in reversed(stuck)}
    seen: set[int] = set()
    for index in sorted(first_need):
        path = []
        while index not in seen:
            seen.add(index)
            path.append(index)
            index = first_need[index].definers[0]
        if index in path:
            cycle = [first_need[each] for each in path[path.index(index) :]]
            members = " and ".join(sources[each.user] for each in cycle)
            yield finding(
                "init-order-cycle",
                f"{members} need each other's custom classes while starting: no order works.",
                evidence=[
                    f"{sources[each.user]} uses {each.class_name}, "
                    f"which {sources[each.definers[0]]} defines."
                    for each in cycle
                ],
            )


def _needs(sources: Sequence[Source]) -> list[Need]:
    # Most links define no class, and then one search of each file is all the work.
    if len(sources) < 2 or not any(_holds(each, [class_uses.DEFINITION_MARK]) for each in sources):
        return []
    graphs: dict[int, ObjectGraph] = {}
    functions: dict[str, Place] = {}
    tracer = Tracer(functions.get)
    joining = [index for index, each in enumerate(sources) if _holds(each, class_uses.MARKS)]
    marked = set(joining)
    outside = {i: _undefined(each) for i, each in enumerate(sources) if i not in marked}
    with files.parsing("One of the objects"):
        while joining:
            for index in joining:
                outside.pop(index, None)
                if graph := _graph(sources[index]):
                    graphs[index] = graph
                    for name, node in graph.functions.items():
                        functions.setdefault(name, (graph, node))
            # A file with no mark of its own may still call a function that defines or uses a class.
            called = {name for each in outside.values() for name in each if name in functions}
            active = tracer.with_effects(functions[name] for name in called)
            called = {name for name in called if functions[name] in active}
            joining = [index for index, each in outside.items() if not called.isdisjoint(each)]
        starts = {index: graph.initialisers() for index, graph in graphs.items()}
        units = [
            tracer.effects((graphs[index], e.node) for e in starts.get(index, ()) if not e.is_early)
            for index in range(len(sources))
        ]
        early = ((graphs[i], e.node) for i, each in starts.items() for e in each if e.is_early)
        return class_uses.needs(units, tracer.effects(early))


def _holds(source: Source, marks: Sequence[bytes]) -> bool:
    with objects.opened(source) as data:
        return any(data.find(mark) >= 0 for mark in marks)


def _undefined(source: Source) -> list[str]:
    with objects.opened(source) as data:
        layout = objects.layout_of(data) if objects.is_object(data) else None
        return list(map(sys.intern, layout.undefined_names())) if layout else []


def _graph(source: Source) -> ObjectGraph | None:
    with objects.opened(source) as data:
        layout = objects.layout_of(data[:]) if objects.is_object(data) else None
        return ObjectGraph(layout) if layout and layout.machine in BY_MACHINE else None

"""Which custom classes each initialiser of a linked file defines and needs."""

import re

from torchweld.binary import files
from torchweld.binary.graph import Edge, Graph, Node
from torchweld.binary.images import Image
from torchweld.binary.instructions import BY_MACHINE
from torchweld.binary.linked_graph import LinkedGraph
from torchweld.registration import class_uses
from torchweld.registration.class_uses import Effects, Tracer

_OF_TORCH = re.compile(r"^_ZN[KRO]*(2at|3c10|5torch)|^\?[^@]*(@\w+)*@(at|c10|torch)@@")
_REGISTERS = re.compile(
    rf"7Library\d_(def|impl)|\?_?(def|impl)@Library@|{class_uses.DEFINES.pattern}"
)
# All of torch that looking up a class's type calls. A kernel that uses the class calls more.
_PART_OF_LOOKUP = re.compile(
    r"getCustomClassType|torchCheck|torchInternalAssert|Error|demangle|intrusive_ptr"
)
_DEPTH, _MOST_FUNCTIONS = 7, 20


def defines_classes(image: Image) -> bool:
    return any(map(class_uses.DEFINES.match, image.imports))


def initialisers(image: Image) -> list[tuple[str, Effects]]:
    """In the order in which they run, each with words that say which it is."""
    with files.mapped(image.path) as data, files.parsing(image.path):
        is_marked = any(data.find(each) >= 0 for each in class_uses.MARKS)
        if not (is_marked and image.machine in BY_MACHINE):
            return []
        graph = LinkedGraph(image.memory(data))
        starts = [(graph, each.node) for each in graph.initialisers()]
        # The first pass only finds where tables start, so that the second does not run over them.
        Tracer(is_called_back=_is_called_back).with_effects(starts)
        tracer = Tracer(is_called_back=_is_called_back)
        active = tracer.with_effects(starts)
        found = []
        for number, start in enumerate(starts, 1):
            source = re.fullmatch(r"_GLOBAL__sub_I_(.*\.c\w*)", graph.name(start[1]))
            label = (
                f"the initialiser of {source[1]}"
                if source
                else f"initialiser {number} of {len(starts)}"
            )
            found.append((label, tracer.effects([start]) if start in active else Effects()))
        return found


def effects(image: Image) -> Effects:
    total = Effects()
    for _, each in initialisers(image):
        total.add(each)
    return total


def _is_called_back(graph: Graph, edge: Edge) -> bool:
    """Without its name, a function is known by what it calls."""
    if edge.name or not edge.node:
        return class_uses.is_called_back(graph, edge)
    reached = _names_near(graph, edge.node)
    if any(map(_REGISTERS.search, reached)):
        return True
    of_torch = [name for name in reached if _OF_TORCH.search(name)]
    looks_up = any("getCustomClassType" in name for name in reached)
    return (
        looks_up
        and all(map(_PART_OF_LOOKUP.search, of_torch))
        and _only_returns_a_type(graph, edge.node)
    )


def _only_returns_a_type(graph: Graph, node: Node) -> bool:
    """The lookup is a few instructions round one static, and allocates nothing."""
    called = (each.name for each in graph.edges(node))
    return len(graph.content(node)) < 1024 and not any(
        e.startswith(("_Znw", "??2@")) for e in called
    )


def _names_near(graph: Graph, start: Node) -> set[str]:
    reached: set[str] = set()
    seen, level = {start}, [start]
    for _ in range(_DEPTH + 1):
        edges = [edge for node in level for edge in graph.edges(node)]
        reached.update(each.name for each in edges if each.name and not each.node)
        called = dict.fromkeys(e.node for e in edges if e.kind == "call" and e.node not in seen)
        level = list(filter(None, called))[:_MOST_FUNCTIONS]
        seen.update(level)
    return reached

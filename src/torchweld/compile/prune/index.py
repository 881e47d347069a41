"""Which of a torch's headers can be left out, and the names by which a file would need them.

A header is left out by putting its directives alone in its place, so every macro is still defined
and every other header still included. An operator's header is dropped from the list that has it.
"""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from torchweld.compile.prune.header_symbols import symbols_of
from torchweld.compile.prune.include_graph import Graph, is_operator
from torchweld.cxx import includes
from torchweld.cxx.mentions import mentions

OPERATOR_LISTS = ("ATen/Functions.h", "ATen/NativeFunctions.h")
# They have a method or a constant for each operator, and call none of its functions.
_NAME_EVERY_OPERATOR = ("ATen/core/TensorBody.h", "ATen/core/aten_interned_strings.h")
_OPERATOR_NAME = re.compile(r"\n(?:struct TORCH_API (\w+)|(?:inline|TORCH_API) [^(\n]*?(\w+)\()")
_API = "torch/csrc/api/include/torch/"
# torch::zeros and the like, which most files use.
_FACTORIES = "torch/csrc/autograd/generated/variable_factories.h"


@dataclass(frozen=True)
class Part:
    files: tuple[str, ...]
    # What is declared in one of these cannot be reached without naming it.
    namespaces: tuple[str, ...]


# A tree of depth n leaves out the first n parts, apart from what the other headers need of them.
PARTS = (
    Part(
        (
            *(f"{_API}{name}*" for name in ("nn", "optim", "data", "serialize", "python", "jit")),
            "torch/csrc/jit/*",
        ),
        ("nn", "optim", "data", "serialize", "python", "jit"),
    ),
    Part(
        ("torch/csrc/autograd/*", "torch/csrc/dynamo/*", "torch/csrc/profiler/*"),
        ("autograd", "dynamo", "profiler"),
    ),
    Part(("pybind11/*", "torch/csrc/[A-Z]*", "torch/csrc/utils/*"), ("pybind11",)),
)


class Index(TypedDict):
    """Paths are from torch's include folder."""

    # Every file that was read.
    known: list[str]
    # Those of them that include, however indirectly, something that is left out.
    changed: list[str]
    # The text that stands in for each file that is left out.
    stand_ins: dict[str, str]
    # A file that mentions all the words of one of these may need them.
    triggers: list[tuple[str, ...]]
    # All that they declare. An error about one of these may come from their absence.
    declared: list[str]
    # The operators' headers that are left out, by each name that they declare.
    operators: dict[str, list[str]]
    lists: dict[str, str]


def build(include_dirs: Sequence[Path], depth: int) -> Index:
    files = Graph(include_dirs)
    namespaces = {name for part in PARTS[:depth] for name in part.namespaces}
    patterns = [pattern for part in PARTS[:depth] for pattern in part.files]
    left_out = {
        name: offer
        for name in files.includes
        if name != _FACTORIES and not is_operator(name)
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
        if (offer := symbols_of(files.text(name), namespaces))
    }
    used: set[str] = set()
    kept = [name for name in files.includes if name not in left_out and not is_operator(name)]
    for name in kept:
        words = mentions(files.text(name)) if name not in _NAME_EVERY_OPERATOR else set()
        used |= words
        wanted = {other for other, offer in left_out.items() if offer.serves(words)}
        needed = (wanted and wanted & files.below(name)) | files.beside[name]
        kept += sorted(needed & left_out.keys())
        for other in needed:
            left_out.pop(other, None)
    stand_ins = {name: files.directives(name) for name in sorted(left_out)}
    offers = left_out.values()
    return Index(
        known=sorted(files.includes),
        changed=sorted(files.above({*stand_ins, *OPERATOR_LISTS})),
        stand_ins=stand_ins,
        triggers=sorted({word for each in offers for word in each.triggers}),
        declared=sorted({name for each in offers for name in each.names - (each.echoes & used)}),
        operators=_unused_operators(files, used),
        lists={name: files.text(name) for name in OPERATOR_LISTS if name in files.includes},
    )


def _unused_operators(files: Graph, used: set[str]) -> dict[str, list[str]]:
    unused = defaultdict(list)
    included: set[str] = set()
    for listing in OPERATOR_LISTS:
        for header in filter(is_operator, files.includes.get(listing, ())):
            family = [header, *filter(is_operator, files.includes[header])]
            texts = "".join(map(files.text, family))
            names = {struct or function for struct, function in _OPERATOR_NAME.findall(texts)}
            others = {*(includes.INCLUDE.findall(texts))} - {("", each) for each in family}
            is_first_to_include = not included.issuperset(map("".join, others))
            included.update(map("".join, others))
            if names.isdisjoint(used) and not is_first_to_include and "#define" not in texts:
                for name in sorted(names):
                    unused[name].append(header)
    return unused

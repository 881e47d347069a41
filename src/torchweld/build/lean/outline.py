"""Which of a torch's headers can be left out, and the names by which a file would need them.

A header is left out by putting its directives alone in its place, so every macro is still defined
and every other header still included. An operator's header is dropped from the list that has it.
"""

import fnmatch
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from torchweld.build import cpp_text
from torchweld.build.lean.declarations import Declaration, Unbalanced, declarations, mentions

_ROOTS = ("torch/extension.h", "torch/torch.h", "torch/script.h")
OPERATOR_LISTS = ("ATen/Functions.h", "ATen/NativeFunctions.h")
_OPERATORS = "ATen/ops/"
# They have a method or a constant for each operator, and call none of its functions.
_NAME_EVERY_OPERATOR = ("ATen/core/TensorBody.h", "ATen/core/aten_interned_strings.h")
_OPERATOR_NAME = re.compile(r"\n(?:struct TORCH_API (\w+)|(?:inline|TORCH_API) [^(\n]*?(\w+)\()")
_API = "torch/csrc/api/include/torch/"
# torch::zeros and the like, which most files use.
_FACTORIES = "torch/csrc/autograd/generated/variable_factories.h"
_SPECIALISATION = re.compile(r"\b(struct|class)\s+[\w:]+\s*<")
_UNNAMED_USE = re.compile(rf"\boperator\b|\busing\s+namespace\b|<\s*>|{_SPECIALISATION.pattern}")


@dataclass(frozen=True)
class Part:
    files: tuple[str, ...]
    # What is declared in one of these cannot be reached without naming it.
    namespaces: tuple[str, ...]


# A cut of depth n leaves out the first n parts, apart from what the other headers need of them.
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


class Outline(TypedDict):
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


def draw(include_dirs: Sequence[Path], depth: int) -> Outline:
    files = _Files(include_dirs)
    namespaces = {name for part in PARTS[:depth] for name in part.namespaces}
    patterns = [pattern for part in PARTS[:depth] for pattern in part.files]
    left_out = {
        name: offer
        for pattern in patterns
        for name in fnmatch.filter(files.includes, pattern)
        if name != _FACTORIES and (offer := _offer(files.text(name), namespaces))
    }
    used: set[str] = set()
    kept = [name for name in files.includes if name not in left_out and not _is_operator(name)]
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
    return Outline(
        known=sorted(files.includes),
        changed=sorted(files.above({*stand_ins, *OPERATOR_LISTS})),
        stand_ins=stand_ins,
        triggers=sorted({word for each in offers for word in each.triggers}),
        declared=sorted({name for each in offers for name in each.names - (each.echoes & used)}),
        operators=_unused_operators(files, used),
        lists={name: files.text(name) for name in OPERATOR_LISTS if name in files.includes},
    )


@dataclass
class _Offer:
    names: set[str]
    echoes: set[str]
    triggers: set[tuple[str, ...]]

    def serves(self, words: set[str]) -> bool:
        return not words.isdisjoint(self.names) and (
            any(map(words.issuperset, self.triggers)) or not words.isdisjoint(self.echoes)
        )


def _offer(text: str, namespaces: set[str]) -> _Offer | None:
    """None for a file that declares nothing, or that takes effect without being named."""
    try:
        found = [each for each in declarations(text) if each.names]
    except Unbalanced:
        return None
    macros = set(re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", text, re.MULTILINE))
    offer = _Offer(macros.union(*(each.names for each in found)), set(), {(m,) for m in macros})
    plain = [each for each in found if not _UNNAMED_USE.search(each.head)]
    own = {
        name for each in plain if each.has_body or "template" in each.head for name in each.names
    }
    for each in found:
        if closed := namespaces.intersection(each.scope):
            offer.triggers.update((f"{name}::",) for name in closed)
        elif _UNNAMED_USE.search(each.head):
            # An operator or a specialisation takes effect through the types that it is for.
            words = set(re.findall(r"\w+", each.head))
            if words.isdisjoint(namespaces | own):
                types = re.findall(r"\b[A-Z][a-z]\w+", each.head)
                if not types or not _SPECIALISATION.search(each.head):
                    return None
                offer.triggers.update((name,) for name in types)
        elif each.is_echo:
            offer.echoes.update(each.names)
        else:
            offer.triggers.update(way for name in each.names for way in _ways_to(name, each))
    return offer if found else None


def _ways_to(name: str, declaration: Declaration) -> list[tuple[str, ...]]:
    scope, head = declaration.scope, declaration.head
    if re.search(r"\bnamespace\b", head):
        return [(f"{name}::",)]
    # A tensor among the arguments finds a function in `at` or `c10` without its namespace.
    if not scope or (scope[0] != "torch" and re.search(r"\btemplate\b|\b[A-Z][a-z]", head)):
        return [(name,)]
    return [(f"{scope[-1]}::{name}",), (f"namespace {scope[-1]}", name)]


def _is_operator(name: str) -> bool:
    return name.startswith(_OPERATORS)


def _unused_operators(files: "_Files", used: set[str]) -> dict[str, list[str]]:
    unused = defaultdict(list)
    included: set[str] = set()
    for listing in OPERATOR_LISTS:
        for header in filter(_is_operator, files.includes.get(listing, ())):
            family = [header, *filter(_is_operator, files.includes[header])]
            texts = "".join(map(files.text, family))
            names = {struct or function for struct, function in _OPERATOR_NAME.findall(texts)}
            others = {*(cpp_text.INCLUDE.findall(texts))} - {("", each) for each in family}
            is_first_to_include = not included.issuperset(map("".join, others))
            included.update(map("".join, others))
            if names.isdisjoint(used) and not is_first_to_include and "#define" not in texts:
                for name in sorted(names):
                    unused[name].append(header)
    return unused


class _Files:
    """All that torch's largest headers include, in any branch of an #if."""

    def __init__(self, include_dirs: Sequence[Path]) -> None:
        self.root = str(include_dirs[0])
        self.prefixes = [os.path.relpath(each, self.root) for each in include_dirs]
        self.text = functools.cache(lambda name: cpp_text.read(f"{self.root}/{name}"))
        self.find = functools.cache(self._find)
        self.includes: dict[str, list[str]] = {}
        # Those that are found by their place, where no stand-in can come first.
        self.beside: dict[str, set[str]] = defaultdict(set)
        waiting = [*filter(None, map(self.find, _ROOTS))]
        while waiting:
            if (name := waiting.pop()) not in self.includes:
                self.includes[name] = [*self._included_by(name)]
                waiting += self.includes[name]

    def _find(self, name: str, folder: str | None = None) -> str | None:
        for prefix in self.prefixes if folder is None else [folder]:
            if os.path.isfile(f"{self.root}/{prefix}/{name}"):
                return os.path.normpath(f"{prefix}/{name}").replace(os.sep, "/")
        return None

    def _included_by(self, name: str) -> Iterable[str]:
        for quoted, bracketed in cpp_text.INCLUDE.findall(self.text(name)):
            if neighbour := quoted and self.find(quoted, os.path.dirname(name)):
                self.beside[name].add(neighbour)
            if found := neighbour or self.find(quoted or bracketed):
                yield found

    def below(self, name: str) -> set[str]:
        found: set[str] = set()
        waiting = [name]
        while waiting:
            new = {each for each in self.includes[waiting.pop()] if not _is_operator(each)} - found
            found |= new
            waiting += new
        return found

    def above(self, names: set[str]) -> set[str]:
        found = names & self.includes.keys()
        others = {name: each for name, each in self.includes.items() if not _is_operator(name)}
        while new := {name for name, each in others.items() if not found.isdisjoint(each)} - found:
            found |= new
        return found

    def directives(self, name: str) -> str:
        def from_root(include: re.Match[str]) -> str:
            neighbour = include[1] and self.find(include[1], os.path.dirname(name))
            return f"#include <{neighbour}>" if neighbour else include[0]

        lines = cpp_text.DIRECTIVE.findall(cpp_text.without_comments(self.text(name)))
        return cpp_text.INCLUDE.sub(from_root, "\n".join([*lines, ""]))

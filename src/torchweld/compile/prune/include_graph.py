"""Which of torch's headers include which."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from torchweld.cxx import includes, lexer

_ROOTS = ("torch/extension.h", "torch/torch.h", "torch/script.h")


def is_operator(name: str) -> bool:
    return name.startswith("ATen/ops/")


class Graph:
    """All that torch's largest headers include, in any branch of an #if."""

    def __init__(self, include_dirs: Sequence[Path]) -> None:
        self.root = str(include_dirs[0])
        self.prefixes = [os.path.relpath(each, self.root) for each in include_dirs]
        self.text = functools.cache(lambda name: lexer.read(f"{self.root}/{name}"))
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
        for quoted, bracketed in includes.INCLUDE.findall(self.text(name)):
            if neighbour := quoted and self.find(quoted, os.path.dirname(name)):
                self.beside[name].add(neighbour)
            if found := neighbour or self.find(quoted or bracketed):
                yield found

    def below(self, name: str) -> set[str]:
        found: set[str] = set()
        waiting = [name]
        while waiting:
            new = {each for each in self.includes[waiting.pop()] if not is_operator(each)} - found
            found |= new
            waiting += new
        return found

    def above(self, names: set[str]) -> set[str]:
        found = names & self.includes.keys()
        others = {name: each for name, each in self.includes.items() if not is_operator(name)}
        while new := {name for name, each in others.items() if not found.isdisjoint(each)} - found:
            found |= new
        return found

    def directives(self, name: str) -> str:
        def from_root(include: re.Match[str]) -> str:
            neighbour = include[1] and self.find(include[1], os.path.dirname(name))
            return f"#include <{neighbour}>" if neighbour else include[0]

        lines = lexer.DIRECTIVE.findall(lexer.without_comments(self.text(name)))
        return includes.INCLUDE.sub(from_root, "\n".join([*lines, ""]))

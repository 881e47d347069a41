"""The index of torch's headers as a build uses it: cached, and written out as folders."""

import functools
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torchweld.base import cache
from torchweld.compile.prune import index
from torchweld.compile.prune.index import Index
from torchweld.cxx import includes
from torchweld.cxx.mentions import is_pasted_from
from torchweld.engine.action import Action
from torchweld.engine.context import BuildContext
from torchweld.engine.result import Result
from torchweld.toolchain.openmp import RUNTIME_SOURCES

# Python's own names, and those that its configuration defines.
_OF_PYTHON = re.compile(
    r"_?(Py(?!Interpreter$)|PY(?!TORCH))|(HAVE|SIZEOF|ALIGNOF)_(?!.*CPU_DEF)|MS_WIN|WITH_THREAD|(pid|ssize)_t$"
)


class PrunedTree:
    def __init__(self, indexed: Result, depth: int, ctx: BuildContext) -> None:
        self.lacks_python = depth == len(index.PARTS)
        self.index: Index = indexed.data
        self.inputs, self._ctx = indexed.inputs or (), ctx
        self.known = _paths(self.index["known"], ctx)
        self.changed = _paths(self.index["changed"], ctx)

    def serves(self, words: set[str]) -> bool:
        if self.lacks_python and any(map(_OF_PYTHON.match, words)):
            return False
        return not any(map(words.issuperset, self.index["triggers"]))

    def operators(self, words: set[str]) -> frozenset[str]:
        """The headers, of those that are left out, that declare one of `words`."""
        by_name = self.index["operators"]
        return frozenset(header for name in words & by_name.keys() for header in by_name[name])

    def pasted_from(self, tokens: frozenset[str]) -> set[str]:
        """The names of what is left out that two or more of `tokens` spell."""
        return {name for name in self._names if is_pasted_from(name, tokens)}

    @functools.cached_property
    def _names(self) -> set[str]:
        triggers = (each[0] for each in self.index["triggers"] if len(each) == 1)
        return {*self.index["operators"], *filter(str.isidentifier, triggers)}

    def folders(self, operators: frozenset[str]) -> list[Path]:
        """Searched before torch's own, they leave out all that they can but `operators`."""
        ctx, torch = self._ctx, self._ctx.kit.torch
        stand_ins = ctx.once(self, lambda: written(self._stand_ins()))
        return [
            ctx.once((self, operators), lambda: written(self._lists(operators))),
            *(stand_ins / each.relative_to(torch.include_dir) for each in torch.include_dirs),
        ]

    def _stand_ins(self) -> dict[str, str]:
        if not self.lacks_python:
            return self.index["stand_ins"]
        python = {each.name: "" for each in self._ctx.kit.python.include_dir.glob("*.h")}
        python["Python.h"] = (RUNTIME_SOURCES / "python_stand_in.h").read_text()
        return self.index["stand_ins"] | python

    def _lists(self, operators: frozenset[str]) -> dict[str, str]:
        absent = {each for headers in self.index["operators"].values() for each in headers}
        absent -= operators

        def line(include: re.Match[str]) -> str:
            return "" if include[2] in absent else include[0]

        lists = self.index["lists"]
        return {name: includes.INCLUDE.sub(line, text) for name, text in lists.items()}


def tree_of(depth: int, ctx: BuildContext) -> PrunedTree:
    return ctx.once(
        ("pruned tree", depth), lambda: PrunedTree(_IndexHeaders(depth).perform(ctx), depth, ctx)
    )


def written(texts: dict[str, str]) -> Path:
    """A folder with these files."""
    folder = cache.build_dir("headers", f"pruned-{cache.key(texts)}")
    for name, text in texts.items():
        cache.write(folder / name, text.encode("latin-1"))
    return folder


@dataclass(frozen=True)
class _IndexHeaders(Action):
    depth: int

    def key(self, ctx: BuildContext) -> object:
        torch = ctx.kit.torch
        return torch.version, torch.cuda, torch.platform, self.depth

    def run(self, ctx: BuildContext) -> Result:
        folders, started = ctx.kit.torch.include_dirs, time.time_ns()
        made = index.build(folders, self.depth)
        paths = _paths(made["known"], ctx)
        record = ctx.inputs.record(paths, kit_dirs=folders, search_dirs=(), since_ns=started)
        return Result(inputs=[record] if record else None, data=made)


def _paths(names: Iterable[str], ctx: BuildContext) -> frozenset[str]:
    prefix = os.path.join(ctx.kit.torch.include_dir, "")
    return frozenset(prefix + name.replace("/", os.sep) for name in names)

"""CMake's build tree, which is reused only while it is what a fresh one would be.

Objects and links are cached by content elsewhere, so starting again costs little more than the
configure step. That is what happens after a kill, an eviction or an edit of a CMake file.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchweld.base import cache, process, progress
from torchweld.engine.result import ToolFailed
from torchweld.frontends.cmake import codemodel, environment
from torchweld.frontends.cmake.codemodel import Model
from torchweld.project.own_files import own_files

# Where FetchContent keeps its downloads.
_DOWNLOADS = "_deps"
# CMake reads these once and then keeps their effect in its cache.
_STICKY_VARIABLES = re.compile(r"(?i).*FLAGS|CMAKE_.*|.*_(ROOT|DIR|HOME|PATH)")
_SHELL_STATE = re.compile(r"_|(OLD)?PWD|SHLVL|PYTEST_.*")


@dataclass
class Tree:
    root: Path
    path: Path
    # What is remembered between builds, as JSON values.
    state: dict[str, Any] = field(default_factory=dict)

    def is_as_configured(self) -> bool:
        """Whether it has been configured, from CMake files that are still the same."""
        return "setting" in self.state and _digests(self.state["scripts"]) == self.state["scripts"]

    def clear(self, *, sparing: str = "") -> None:
        self.state.clear()
        for entry in self.path.glob("*"):
            if entry.name != sparing:
                cache.remove(entry)


@contextmanager
def opened(root: Path, folder: Path) -> Iterator[Tree]:
    """The tree in `folder`, for this process alone."""
    record = folder / "state"
    with cache.locked(folder, "another build of this project"):
        files, state = cache.load(record) or (None, {})
        cache.remove(record)
        tree = Tree(root, folder / "b", state)
        for name in files or ():
            cache.touch(Path(name))
        if files is None or not all(map(os.path.lexists, files)):
            tree.clear()
        tree.path.mkdir(parents=True, exist_ok=True)
        try:
            yield tree
        except KeyboardInterrupt:
            tree.clear()
            raise
        finally:
            found = (
                os.path.join(at, name) for at, _, names in os.walk(tree.path) for name in names
            )
            cache.save(record, (sorted(found), tree.state))


def configure(
    tree: Tree,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    *,
    searched: Iterable[Path],
    output: Path,
) -> tuple[Model, str]:
    """The model and what CMake said. It runs if any file of the project has changed.

    A project may read any of them, or glob for them. `searched` are folders of third parties.
    """
    sticky = {name: value for name, value in variables.items() if _STICKY_VARIABLES.fullmatch(name)}
    cmake = environment.cmake()
    setting = cache.key(arguments, sticky, [*map(cache.stamp, (cmake, *searched))])
    others = {name: value for name, value in variables.items() if not _SHELL_STATE.fullmatch(name)}
    stamps = cache.key([(each, cache.stamp(each)) for each in own_files(tree.root, output)], others)
    state = tree.state
    if state.get("setting") != setting or not tree.is_as_configured():
        tree.clear(sparing=_DOWNLOADS)
    elif state["stamps"] == stamps and _stamps(state["outside"]) == state["outside"]:
        return codemodel.read(tree.path, tree.root), state["said"]
    state.pop("setting", None)
    codemodel.ask(tree.path)
    command: process.Command = [cmake, "-S", tree.root, "-B", tree.path, "-G", "Ninja", *arguments]
    with progress.activity("configuring with CMake"):
        done = process.run(command, env=variables)
    if not done.ok:
        raise ToolFailed(done.output)
    model = codemodel.read(tree.path, tree.root)
    scripts = {str(e) for e in model.inputs if e.suffix == ".cmake" or e.name == "CMakeLists.txt"}
    # These may lie outside the project. A folder's stamp changes when a file is added to it.
    beside = (source.parent for each in model.products for source in each.sources)
    outside = (
        str(each)
        for each in (*model.inputs, *beside)
        if each != tree.root and not each.is_relative_to(cache.build_dir())
    )
    state.update(setting=setting, stamps=stamps, outside=_stamps(outside))
    state.update(scripts=_digests(scripts))
    # Only the first run reports on unused options.
    return model, state.setdefault("said", done.output)


def digest(path: str | Path) -> str | None:
    try:
        return cache.digest(Path(path).read_bytes())
    except OSError:
        return None


def _digests(paths: Iterable[str]) -> dict[str, str | None]:
    return {path: digest(path) for path in paths}


def _stamps(paths: Iterable[str]) -> dict[str, list[int] | None]:
    return {path: cache.stamp(path) for path in set(paths)}

"""Read the graph that CMake's Ninja generator writes."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.frontends.cmake import shell

_ESCAPE = re.compile(r"\$(?:([$ :])|\{([\w.-]+)\}|([\w-]+))")
_LINE = re.compile(r"(?:[^$\n]+|\$.)+", re.DOTALL)
_COMMENT = re.compile(r"(?m)^ *#.*")
_CONTINUATION = re.compile(r"(\$\$)|\$\n *")
_WORD = re.compile(r"(?:[^$ :|]+|\$.)+|:|\|[|@]?")


@dataclass(eq=False)
class Step:
    """One build statement. Paths are absolute."""

    rule: str
    outputs: list[Path]
    inputs: list[Path]
    implicit_inputs: list[Path]
    # They are made first, but a change in them changes nothing.
    after: list[Path]
    variables: dict[str, str] = field(default_factory=dict)
    # The rule's own variables, not yet expanded.
    template: Mapping[str, str] = field(default_factory=dict)

    def get(self, name: str) -> str:
        if name in ("in", "in_newline", "out"):
            return shell.join(self.outputs if name == "out" else self.inputs)
        if name in self.variables:
            return self.variables[name]
        return _expand(self.template.get(name, ""), self.get)

    def words(self, *names: str) -> list[str]:
        return [word for name in names for word in shell.split(self.get(name))]


def read(path: Path) -> dict[Path, Step]:
    """The step that makes each output."""
    tree = path.parent
    steps: dict[Path, Step] = {}
    rules: dict[str, dict[str, str]] = {}
    top: dict[str, str] = {}
    # Where indented lines go. Those of a rule are expanded only when a step uses it.
    scope, is_rule = top, False

    def expand(text: str) -> str:
        return _expand(text, lambda name: top.get(name, ""))

    def lines(file: Path) -> Iterator[str]:
        text = file.read_text("utf-8", "surrogateescape")
        for line in _LINE.findall(_CONTINUATION.sub(r"\1", _COMMENT.sub("", text))):
            if line.startswith("include "):
                yield from lines(tree / expand(line[8:]))
            elif line.strip():
                yield line

    for line in lines(path):
        keyword, _, rest = line.partition(" ")
        if keyword == "build":
            parts: dict[str, list[Path]] = {name: [] for name in ("out", ":", "|", "||", "|@")}
            part, rule = "out", ""
            for word in _WORD.findall(rest):
                if word[0] in ":|":
                    part = "out" if (part, word) == ("out", "|") else word
                elif part == ":" and not rule:
                    rule = word
                else:
                    parts[part].append(Path(os.path.normpath(os.path.join(tree, expand(word)))))
            outputs = list(dict.fromkeys(parts["out"]))
            step = Step(rule, outputs, parts[":"], parts["|"], parts["||"], {}, rules.get(rule, {}))
            for output in outputs:
                # A phony step may give a real output a second name that is the same path.
                if rule != "phony" or output not in steps:
                    steps[output] = step
            scope, is_rule = step.variables, False
        elif keyword in ("rule", "pool"):
            scope, is_rule = rules.setdefault(rest, {}), True
        elif keyword != "default":
            name, _, value = line.partition("=")
            value = value.lstrip(" ")
            if keyword:
                top[name.strip()] = expand(value)
            else:
                scope[name.strip()] = value if is_rule else expand(value)
    return steps


def _expand(text: str, look_up: Callable[[str], str]) -> str:
    return _ESCAPE.sub(lambda found: found[1] or look_up(found[2] or found[3]), text)

"""Sort the words of CMake's link command into libraries, folders and other flags."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_POSITIONAL = re.compile(
    r"--?((no-)?(whole-archive|as-needed)|(push|pop)-state|(start|end)-group|B(static|dynamic))"
)
_LIBRARY_FILE = re.compile(r"(?i)(?!-|/\w+:).*\.(a|lib|dll|so(\.\d+)*|o|obj|res)")
# torchweld's link step decides these.
_DECIDED = re.compile(
    r"(?i)-shared|-fPI[CE]|-pie|-Wl,(-rpath(-link)?[,=](?!\$ORIGIN).*|-soname.*|--dependency-file.*)"
    r"|[-/](machine:.*|incremental.*|dll|nologo|subsystem:console)"
)
# Those of the compiler's flags that also matter to a link.
_ALSO_FOR_LINKING = re.compile(
    r"-Wl,.*|-[lL].+|-fsanitize=.*|--coverage|-pg|-fprofile-.*|-static.*|-s"
)


@dataclass
class LinkLine:
    # Absolute paths, and names to search for.
    libraries: list[Path | str] = field(default_factory=list)
    # Those of the libraries that are to be linked whole.
    whole: list[Path | str] = field(default_factory=list)
    # Those that the project wants loaded though nothing refers to them.
    kept: list[Path | str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def read(words: Iterable[str], compile_flags: Iterable[str], tree: Path) -> LinkLine:
    """Relative paths start at `tree`."""
    line = LinkLine()
    modes: list[set[str]] = [set()]

    def path(text: str) -> Path:
        return Path(os.path.normpath(tree / text))

    def add(library: Path | str, *, whole: bool = False) -> None:
        line.libraries.append(library)
        if whole or "whole-archive" in modes[-1]:
            line.whole.append(library)
        elif "no-as-needed" in modes[-1]:
            line.kept.append(library)

    def file(text: str) -> Path | str:
        return path(text) if re.search(r"[/\\]", text) or path(text).exists() else text

    for word in _unwrapped([*filter(_ALSO_FOR_LINKING.fullmatch, compile_flags), *words]):
        if _POSITIONAL.fullmatch(word):
            _switch(modes, word.lstrip("-"))
        elif named := re.fullmatch(r"(?i)[-/]wholearchive:(.+)", word):
            add(file(named[1]), whole=True)
        elif named := re.fullmatch(r"(?:(?i:[-/]libpath:)|-L)(.+)", word):
            line.folders.append(path(named[1]))
        elif word.startswith("-l"):
            is_static = "Bstatic" in modes[-1] and word[2:3] != ":"
            add(f":lib{word[2:]}.a" if is_static else word[2:])
        elif _LIBRARY_FILE.fullmatch(word):
            add(file(word))
        elif not _DECIDED.fullmatch(word):
            line.flags.append(word)
    return line


def _unwrapped(words: Iterable[str]) -> Iterator[str]:
    """Options that depend on their place, and the libraries with them, as words of their own."""
    remaining = iter(words)
    for word in remaining:
        if word in ("-L", "-l"):
            word += next(remaining, "")
        parts = word.split(",")[1:] if word.startswith("-Wl,") else []
        if any(map(_POSITIONAL.fullmatch, parts)):
            others = []
            for part in parts:
                if _POSITIONAL.fullmatch(part) or _LIBRARY_FILE.fullmatch(part) or part[:2] == "-l":
                    yield part
                else:
                    others.append(part)
            yield from [",".join(["-Wl", *others])] if others else []
        elif word == "-Xlinker":
            value = next(remaining, "")
            yield from [value] if _POSITIONAL.fullmatch(value) else [f"-Wl,{value}"]
        else:
            yield word


def _switch(modes: list[set[str]], option: str) -> None:
    undoes = {
        "no-whole-archive": "whole-archive",
        "as-needed": "no-as-needed",
        "Bdynamic": "Bstatic",
    }
    if option == "push-state":
        modes.append(set(modes[-1]))
    elif option == "pop-state" and len(modes) > 1:
        modes.pop()
    elif option in undoes:
        modes[-1].discard(undoes[option])
    else:
        modes[-1].add(option)

"""Read the commands of the build.ninja that torch writes."""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator

_VARIABLE = re.compile(r"\$(?:([$ :])|\{(\w+)\}|(\w+))")
_BUILD = re.compile(r"build ((?:\$.|[^$])+?) *: (\w+) (.*)")


def commands(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """The output, the input and the command's words for each build statement."""
    top: dict[str, str] = {}
    rules: dict[str, dict[str, str]] = {}
    builds: list[tuple[re.Match[str], dict[str, str]]] = []
    scope = top
    for line in text.splitlines():
        if line.startswith("rule "):
            scope = rules[line.split()[1]] = {}
        elif build := _BUILD.fullmatch(line):
            builds.append((build, scope := {}))
        elif assignment := re.fullmatch(r"(\s*)(\w+) *= *(.*)", line):
            indent, name, value = assignment.groups()
            is_late = indent and name == "command"
            (scope if indent else top)[name] = value if is_late else _expanded(value, top)
    for build, own in builds:
        output, source = _expanded(build[1], {}), _expanded(build[3], {})
        # Words without spaces stand in for the two, which ninja would have quoted.
        line = _expanded(rules[build[2]]["command"], {**top, **own, "in": "\1", "out": "\2"})
        yield output, source, [e.replace("\1", source).replace("\2", output) for e in _split(line)]


def quoted_for_windows(words: list[str] | None) -> list[str]:
    """torch's own quoting loses the quotes in a macro's value, so some projects escape them."""
    return [subprocess.list2cmdline([word.replace('\\"', '"')]) for word in words or ()]


def _expanded(text: str, variables: dict[str, str]) -> str:
    """torch does not escape a dollar sign in a path, so what is no variable stays as it is."""
    return _VARIABLE.sub(
        lambda found: found[1] or variables.get(found[2] or found[3], found[0]), text
    )


def _split(line: str) -> list[str]:
    if sys.platform == "win32":
        import ctypes

        count, parse = ctypes.c_int(), ctypes.windll.shell32.CommandLineToArgvW
        parse.restype = ctypes.POINTER(ctypes.c_wchar_p)
        return list(parse(line, ctypes.byref(count))[: count.value])
    return shlex.split(line)

"""Read pip's requirements files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torchweld.base.findings import UsageError
from torchweld.base.text import read_text, without_secrets
from torchweld.causes import finding

MAX_BYTES = 1 << 20

# pip's options for where to look, by the variable that sets each.
_VARIABLES = {
    **dict.fromkeys(("-i", "--index-url"), "PIP_INDEX_URL"),
    **dict.fromkeys(("-f", "--find-links"), "PIP_FIND_LINKS"),
    "--extra-index-url": "PIP_EXTRA_INDEX_URL",
    "--trusted-host": "PIP_TRUSTED_HOST",
    "--no-index": "PIP_NO_INDEX",
    "--pre": "PIP_PRE",
    "--prefer-binary": "PIP_PREFER_BINARY",
    "--only-binary": "PIP_ONLY_BINARY",
}
_OPTION = re.compile(r"(--[\w-]+|-\w)[=\s]*(.*)")


@dataclass
class Listed:
    # Requirements, paths and URLs, as on a command line.
    packages: list[str] = field(default_factory=list)
    editables: list[str] = field(default_factory=list)
    # From -c files: they limit versions, but install nothing.
    constraints: list[str] = field(default_factory=list)
    no_binary: list[str] = field(default_factory=list)
    variables: dict[str, list[str]] = field(default_factory=dict)


def read(paths: list[Path]) -> Listed:
    listed, seen = Listed(), set()
    waiting = [(path, listed.packages) for path in paths]
    for path, requirements in waiting:
        if (path.resolve(), id(requirements)) in seen:
            continue
        seen.add((path.resolve(), id(requirements)))
        for place, line in _lines(path):
            if not (found := _OPTION.fullmatch(line)):
                if re.search(r"\s--[a-z]", line):
                    raise _unusable(place, line)
                requirements.append(line)
                continue
            option, value = found[1], found[2].strip("\"'")
            if option in ("-r", "--requirement"):
                waiting.append((path.parent / value, requirements))
            elif option in ("-c", "--constraint"):
                waiting.append((path.parent / value, listed.constraints))
            elif option in ("-e", "--editable"):
                # A URL has no local folder to edit, so it is installed normally.
                (listed.packages if "://" in value else listed.editables).append(value)
            elif option == "--no-binary":
                listed.no_binary += value.split(",")
            elif option in _VARIABLES:
                beside = path.parent / value
                is_folder = option in ("-f", "--find-links") and beside.is_dir()
                value = beside.absolute().as_uri() if is_folder else value
                listed.variables.setdefault(_VARIABLES[option], []).append(value or "1")
            else:
                raise _unusable(place, line)
    return listed


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each logical line with its FILE:LINE, without comments and with ${NAME} expanded."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        message = f"{path} is no requirements file of at most 1 MiB."
        raise UsageError(finding("bad-usage", message, fix="Correct the path after -r."))
    joined, start = "", 1
    for number, line in enumerate([*read_text(path).splitlines(), ""], 1):
        joined += re.sub(r"(^|\s)#.*", "", line)
        if joined.endswith("\\"):
            joined = joined[:-1]
            continue
        filled = re.sub(
            r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), joined
        )
        if filled.strip():
            yield f"{path}:{start}", filled.strip()
        joined, start = "", number + 1


def _unusable(place: str, line: str) -> UsageError:
    message = f"{place} has an option that only pip can follow: {without_secrets(line)[:200]}"
    fix = "Install that line with pip, and take it out of the file."
    return UsageError(finding("bad-usage", message, fix=fix))

"""What the user asked to install: a name, a path or a URL, with extras."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from torchweld.base.findings import UsageError
from torchweld.base.text import without_secrets
from torchweld.causes import finding

_FIX = "Give a name (torch-scatter>=2.1), a path (./project) or a URL (git+https://...)."
_URL = re.compile(r"[a-z+]{2,}://|git\+")
_ARCHIVE = r"\.(whl|zip|tar(\.(gz|bz2|xz))?|t[gx]z|tbz)$"


@dataclass(frozen=True)
class Wanted:
    """Has either a `requirement` or a `url`."""

    requirement: Requirement | None = None
    url: str | None = None
    extras: frozenset[str] = frozenset()
    editable: bool = False


def parse(written: str, *, editable: bool = False) -> Wanted:
    bracketed = re.fullmatch(r"(.*?)(?:\[([\w\s,.-]*)\])?", written, re.DOTALL)
    assert bracketed
    place, extras = bracketed[1], frozenset(re.findall(r"[\w.-]+", bracketed[2] or ""))
    if os.path.exists(written):
        place, extras = written, frozenset()
    if _URL.match(place) and not editable:
        return Wanted(url=place, extras=extras)
    if editable or _is_path(place):
        path = Path(os.path.abspath(os.path.expanduser(place)))
        if not (path.is_dir() if editable else path.exists()):
            problem = "is not a project's folder, which -e needs" if editable else "does not exist"
            message = f"{without_secrets(place)} {problem}."
            raise UsageError(finding("bad-usage", message, fix=_FIX))
        if not (path.is_dir() or re.search(_ARCHIVE, path.name)):
            message = f"{place} is a file, but neither a wheel nor an sdist."
            fix = f"If it lists requirements, write -r {place}. Otherwise name its folder."
            raise UsageError(finding("bad-usage", message, fix=fix))
        return Wanted(url=path.as_uri(), extras=extras, editable=editable)
    return parse_requirement(written)


def parse_requirement(written: str) -> Wanted:
    return of_requirement(requirement_in(written))


def requirement_in(written: str) -> Requirement:
    try:
        return Requirement(written)
    except InvalidRequirement as error:
        message = without_secrets(f"Not a requirement: {error}")
        raise UsageError(finding("bad-usage", message, fix=_FIX)) from None


def of_requirement(requirement: Requirement) -> Wanted:
    extras = frozenset(requirement.extras)
    if requirement.name.lower() == "torch":
        message = "torchweld builds for the torch that is installed, and never replaces it."
        raise UsageError(finding("bad-usage", message, fix="Install torch with pip."))
    if requirement.url:
        return Wanted(url=requirement.url, extras=extras)
    return Wanted(Requirement(f"{requirement.name}{requirement.specifier}"), extras=extras)


def is_location(written: str) -> bool:
    """Whether a line of a requirements file is a path or a URL, and not a requirement."""
    return bool(_URL.match(written)) or (
        " @ " not in written and ";" not in written and _is_path(written.partition("[")[0])
    )


def _is_path(place: str) -> bool:
    """A bare word is a path if it names a file or a project. Else it is a package's name."""
    if "://" in place:
        return False
    if re.search(rf"^[.~]|[/\\]|{_ARCHIVE}|\.(txt|toml)$", place):
        return True
    if not os.path.isdir(place):
        return os.path.lexists(place)
    descriptions = ("pyproject.toml", "setup.py", "CMakeLists.txt")
    return any(os.path.isfile(os.path.join(place, name)) for name in descriptions)

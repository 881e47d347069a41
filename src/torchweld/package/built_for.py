"""Read from a finished wheel, whoever built it, what it requires and which torch it is for."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from email.message import Message
from email.parser import HeaderParser
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchweld.base.findings import TorchweldError
from torchweld.binary import zips
from torchweld.causes import failure

# In .dist-info: the torch of a wheel whose version and requirements may not tell.
RECORD_NAME = "torchweld.json"
_TAGGED_FLAVOUR = re.compile(r"cpu|cu\d{2,3}|rocm(?:\d+\.\d+)?|xpu")


@dataclass(frozen=True)
class BuiltFor:
    # "2.13.0", or "2.13" where a wheel says no more. None if it names no one release.
    release: str | None = None
    # What it requires of torch.
    allowed: SpecifierSet = SpecifierSet()  # noqa: RUF009
    # "cpu", "cu128" or "cu12". None if it names none.
    flavour: str | None = None

    def suits(self, release: str, flavour: str) -> bool:
        """A CPU wheel does not suit a CUDA torch: it would load, and lack its kernels."""
        named = self.release is None or f"{release}.".startswith(f"{self.release}.")
        allowed = any(
            self.allowed.contains(each, prereleases=True)
            for each in (release, f"{release}+{flavour}")
        )
        return named and allowed and self.flavour in (None, flavour, flavour[:-1])


@dataclass(frozen=True)
class WheelFacts:
    path: Path
    metadata: bytes
    members: tuple[str, ...]
    headers: Message
    requires: tuple[Requirement, ...]
    built_for: BuiltFor

    @property
    def name(self) -> str:
        return canonicalize_name(self.headers["Name"])

    @property
    def version(self) -> str:
        return str(self.headers["Version"])


def read(path: Path) -> WheelFacts:
    with zips.opened(path) as archive:
        pattern = rf"[^/]+\.dist-info/(METADATA|{RECORD_NAME})"
        wanted = [each for each in archive.infolist() if re.fullmatch(pattern, each.filename)]
        texts = {
            name.partition("/")[2]: text
            for name, text in zips.read_all(path, archive, wanted).items()
        }
        metadata = texts.get("METADATA", b"")
        headers = HeaderParser().parsestr(metadata.decode(errors="replace"))
        if not (headers["Name"] and headers["Version"]):
            raise ValueError("it has no METADATA with a name and a version")
        recorded = json.loads(texts.get(RECORD_NAME, b"{}"))
        members = tuple(archive.namelist())
    requires = _requirements(headers, path.name)
    built_for = _from_metadata(headers["Version"], requires)
    if isinstance(recorded, dict):
        built_for = _with_record(built_for, recorded)
    return WheelFacts(path, metadata, members, headers, requires, built_for)


def from_version(version: str) -> BuiltFor:
    """What a local version says: "+pt213cpu", "+cu121torch2.4"."""
    local = version.partition("+")[2]
    release, flavour = release_in(local), _TAGGED_FLAVOUR.search(local)
    return BuiltFor(
        release="{}.{}".format(*release) if release else None,
        flavour=flavour[0] if flavour else None,
    )


def from_metadata(text: bytes, name: str) -> BuiltFor:
    headers = HeaderParser().parsestr(text.decode(errors="replace"))
    return _from_metadata(headers.get("Version", ""), _requirements(headers, name))


def of_installed(package: Distribution) -> BuiltFor:
    """Nothing in particular for one whose metadata cannot be read."""
    with suppress(TorchweldError, ValueError, TypeError):
        label = from_metadata((package.read_text("METADATA") or "").encode(), "")
        return _with_record(label, dict(json.loads(package.read_text(RECORD_NAME) or "{}")))
    return BuiltFor()


def outdated(
    sites: Iterable[Path], version: str, flavour: str
) -> Iterator[tuple[Distribution, BuiltFor]]:
    """The packages in `sites` that are for another torch than this one."""
    for package in distributions(path=[*dict.fromkeys(map(str, sites))]):
        label = of_installed(package)
        if label.release and not label.suits(version, flavour):
            yield package, label


def is_bound_to_one_torch(wheel: WheelFacts) -> bool:
    """Whether it uses the part of torch's ABI that changes with each release."""
    if wheel.path.name.endswith("-any.whl") and not any(
        name.endswith((".so", ".pyd", ".dll")) for name in wheel.members
    ):
        return False

    from torchweld.binary.images import read_image
    from torchweld.loader import torch_use
    from torchweld.loader.bundles import open_bundles

    with ExitStack() as stack:
        bundles, _ = open_bundles([wheel.path], stack)
        images = (path for bundle in bundles for path in bundle.images)
        return any(torch_use.unstable_imports(read_image(path)) for path in images)


def release_in(local_version: str) -> tuple[int, int] | None:
    tag = re.search(r"(?:pt|torch)(\d)\.?(\d\d?)", local_version)
    if tag is None:
        return None
    # "240" is 2.4.0, not 2.40.
    return int(tag[1]), int(tag[2] if int(tag[2]) < 30 else tag[2][0])


def _requirements(headers: Message, name: str) -> tuple[Requirement, ...]:
    try:
        return tuple(map(Requirement, headers.get_all("Requires-Dist", [])))
    except InvalidRequirement as error:
        message = f"{name} has a requirement that cannot be read."
        raise failure("corrupt-binary", message, evidence=[error]) from None


def _from_metadata(version: str, requires: tuple[Requirement, ...]) -> BuiltFor:
    built_for = from_version(version)
    for requirement in requires:
        if requirement.name.lower() == "torch" and requirement.marker is None:
            built_for = replace(built_for, allowed=built_for.allowed & requirement.specifier)
    for bound in built_for.allowed:
        if pinned := re.fullmatch(
            r"(?:==|~=(?=\d+\.\d+\.))(\d+\.\d+[\w.]*?)(\.\*|\+\w+)?", str(bound)
        ):
            release = pinned[1].rpartition(".")[0] if bound.operator == "~=" else pinned[1]
            flavour = built_for.flavour or from_version(bound.version).flavour
            built_for = replace(built_for, release=release, flavour=flavour)
    return built_for


def _with_record(built_for: BuiltFor, recorded: dict[str, object]) -> BuiltFor:
    release, flavour = str(recorded.get("torch")), str(recorded.get("flavour"))
    if recorded.get("exact") and re.fullmatch(r"\d+\.\d+[\w.]*", release):
        built_for = replace(built_for, release=release)
    if (built_for.release or recorded.get("cuda_code")) and _TAGGED_FLAVOUR.fullmatch(flavour):
        built_for = replace(built_for, flavour=flavour)
    return built_for

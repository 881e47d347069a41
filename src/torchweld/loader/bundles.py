"""What was named, as a set of binaries on disk: a wheel, a folder, or loose files."""

import functools
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from torchweld.base.findings import Finding, TorchweldError
from torchweld.binary import files, zips
from torchweld.causes import failure

MODULE_NAME = re.compile(r".*\.(pyd|(cpython-[\w-]+|abi3t?)\.so)", re.IGNORECASE)
LIBRARY_NAME = re.compile(r".*\.(pyd|dll|so(\.\d[\w.]*)?)", re.IGNORECASE)
_BINARY_NAME = re.compile(rf"{LIBRARY_NAME.pattern}|.*\.(exe|bin|out|\d+)|[^.]*", re.IGNORECASE)
_LINK_INPUT_NAME = re.compile(r".*\.(o|obj|a|lib)", re.IGNORECASE)
_INSTALLED_AT_TOP = re.compile(r"^[^/]+\.data/(platlib|purelib)/")


@dataclass(eq=False)
class Bundle:
    # As the user gave it.
    given: Path
    kind: Literal["wheel", "folder", "files"]
    # What labels and module names are relative to: for a package, its site-packages.
    root: Path
    images: list[Path] = field(default_factory=list)
    # Objects and archives, in link order.
    link_inputs: list[Path] = field(default_factory=list)
    is_package: bool = False
    # The METADATA file of its distribution.
    metadata: str = ""
    read_sources: Callable[[], dict[str, bytes]] = dict
    # Others are audited with it, which may hold files of the same names.
    has_company: bool = False
    # torchweld.json, where torchweld notes the torch of a wheel whose version cannot.
    record: bytes = b""

    @functools.cached_property
    def sources(self) -> dict[str, bytes]:
        """Its Python files, by their path from `root`."""
        return self.read_sources()

    @functools.cached_property
    def by_name(self) -> dict[str, Path]:
        return {path.name.lower(): path for path in self.images}

    def mentions(self, pattern: bytes) -> bool:
        return any(re.search(pattern, text) for text in self.sources.values())

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def label(self, path: Path) -> str:
        """What findings call a file."""
        if self.kind == "files" and path in self.images:
            return str(self.given)
        if not path.is_relative_to(self.root):
            return str(path)
        is_ambiguous = self.has_company and self.kind != "files"
        return self.relative(path) + (f" in {self.given}" if is_ambiguous else "")


def open_bundles(paths: Sequence[Path], stack: ExitStack) -> tuple[list[Bundle], list[Finding]]:
    """The bundles, which last as long as `stack`, and a finding for each path that is none."""
    bundles: list[Bundle] = []
    problems: list[Finding] = []
    link_inputs: list[Path] = []
    for path in dict.fromkeys(paths):
        try:
            if path.is_dir():
                bundles.append(_folder(path))
                continue
            head = _head(path)
            if files.format_of(head) == "zip":
                bundles.append(_wheel(path, stack))
            elif files.is_image(head):
                bundles.append(_file(path))
            else:
                link_inputs.append(path)
        except TorchweldError as error:
            problems += error.findings
    if link_inputs:
        bundles.append(
            Bundle(
                link_inputs[0], "files", link_inputs[0].resolve().parent, link_inputs=link_inputs
            )
        )
    for bundle in bundles:
        bundle.has_company = len(bundles) > 1
    return bundles, problems


def _head(path: Path) -> bytes:
    if not path.is_file():
        raise failure("file-not-accessible", f"{path} is neither a file nor a folder.")
    head = files.head_of(path)
    kind = files.format_of(head)
    if kind == "mach-o":
        message = f"{path} is a macOS binary, which neither Windows nor Linux loads."
        raise failure("wrong-binary-format", message, fix="Get the build for your platform.")
    if kind is None:
        what = "is no wheel, library, program, object or archive" if head else "is empty"
        raise failure("corrupt-binary", f"{path} {what}.", evidence=[f"It starts with {head!r}."])
    return head


def site_of(folder: Path) -> Path:
    """The folder from which the package that holds `folder` is imported, or else `folder`."""
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder = folder.parent
    return folder


def _file(path: Path) -> Bundle:
    file = path.resolve()
    bundle = Bundle(path, "files", site_of(file.parent), [file])
    if bundle.root != file.parent:
        _add_package(bundle, bundle.root / file.relative_to(bundle.root).parts[0])
    return bundle


def _folder(path: Path) -> Bundle:
    folder = path.resolve()
    bundle = Bundle(path, "folder", site_of(folder))
    found = _walk(folder)
    if bundle.root != folder:
        found += _walk(folder.with_name(folder.name + ".libs"))
    if any(each.suffix == ".py" for each in found):
        _add_package(bundle, folder)
        bundle.is_package = bundle.root != folder or any(map(_is_python, found))
    named = (each for each in found if _BINARY_NAME.fullmatch(each.name) and each.is_file())
    bundle.images = [each for each in named if _counts(each.name, files.head_of(each))]
    if not bundle.images:
        bundle.link_inputs = [each for each in found if _LINK_INPUT_NAME.fullmatch(each.name)]
    return bundle


def _is_python(path: Path) -> bool:
    return path.name == "__init__.py" or MODULE_NAME.fullmatch(path.name) is not None


def _walk(folder: Path) -> list[Path]:
    return [
        Path(parent, name) for parent, _, names in sorted(os.walk(folder)) for name in sorted(names)
    ]


def _counts(name: str, head: bytes) -> bool:
    """A file that is named as a module counts whatever it holds, so that damage is reported."""
    return files.is_image(head) or MODULE_NAME.fullmatch(name) is not None


def _add_package(bundle: Bundle, package: Path) -> None:
    def read_sources() -> dict[str, bytes]:
        sources = (each for each in _walk(package) if each.suffix == ".py" and each.is_file())
        return {bundle.relative(each): each.read_bytes() for each in sources}

    bundle.is_package, bundle.read_sources = True, read_sources
    prefix = "" if bundle.root == package else package.name.lower() + "-"
    found = [
        e
        for e in bundle.root.glob("*.dist-info/METADATA")
        if e.parent.name.lower().startswith(prefix)
    ]
    if len(found) == 1:
        bundle.metadata = found[0].read_text(encoding="utf-8", errors="replace")
        bundle.record = b"".join(e.read_bytes() for e in found[0].parent.glob("torchweld.json"))


def _wheel(path: Path, stack: ExitStack) -> Bundle:
    """Only its binaries are unpacked."""
    root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="torchweld-"))).resolve()
    with zips.unzipping(path):
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = {
            _installed_name(e): e for e in archive.infolist() if not e.filename.endswith("/")
        }
        candidates = {
            name: member
            for name, member in members.items()
            if _BINARY_NAME.fullmatch(name.rpartition("/")[2])
        }
        zips.check_size(path, list(candidates.values()))
        images = []
        for name, member in candidates.items():
            with archive.open(member) as source:
                head = source.read(files.HEAD_SIZE)
                if _counts(name, head):
                    images.append(root / name)
                    images[-1].parent.mkdir(parents=True, exist_ok=True)
                    with images[-1].open("wb") as target:
                        target.write(head)
                        shutil.copyfileobj(source, target, 1 << 20)

    def read(pattern: str) -> dict[str, bytes]:
        chosen = [member for name, member in members.items() if re.fullmatch(pattern, name)]
        content = zips.read_all(path, archive, chosen)
        return {_INSTALLED_AT_TOP.sub("", name): text for name, text in content.items()}

    metadata = b"".join(read(r"[^/]+\.dist-info/METADATA").values()).decode(errors="replace")
    is_package = bool(metadata) or path.suffix == ".whl"
    return Bundle(
        path,
        "wheel",
        root,
        images,
        is_package=is_package,
        metadata=metadata,
        read_sources=lambda: read(r".*\.py"),
        record=b"".join(read(r"[^/]+\.dist-info/torchweld\.json").values()),
    )


def _installed_name(member: zipfile.ZipInfo) -> str:
    name = PurePosixPath(_INSTALLED_AT_TOP.sub("", member.filename.replace("\\", "/")))
    if name.is_absolute() or ".." in name.parts or not name.parts or ":" in name.parts[0]:
        raise ValueError(f"its member {member.filename!r} lies outside it")
    return str(name)

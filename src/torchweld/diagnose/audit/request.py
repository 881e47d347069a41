"""`torchweld audit`: the platform and Python come from each file, and choose the torch."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from torchweld.base.findings import Finding, Result, UsageError
from torchweld.base.text import did_you_mean
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.diagnose.audit import facts, modules, provenance
from torchweld.diagnose.audit.examine import examine, is_essential, read_images, root_first
from torchweld.diagnose.audit.setting import Setting
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit.assemble import runtime
from torchweld.kit.model import KitRequest, Python, Torch, numbers
from torchweld.loader import torch_use
from torchweld.loader.bundles import Bundle, open_bundles
from torchweld.target.platform import Platform


def run(
    names: Sequence[str], request: KitRequest, search_dirs: Sequence[Path], model: Path | None
) -> Result:
    paths = [path for name in names for path in _locate(name, request)]
    with ExitStack() as stack:
        bundles, findings = open_bundles(paths, stack)
        reader = Setting(None)
        groups: dict[tuple[Torch | None, Python | None], list[Bundle]] = {}
        described: list[facts.Facts] = []
        for bundle in bundles:
            images = [e for e in read_images(bundle, reader)[0] if is_essential(bundle, e)]
            groups.setdefault(_choose(bundle, images, request, findings), []).append(bundle)
            described += (facts.of(bundle, image) for image in images)
            if not bundle.images and not bundle.link_inputs:
                message = f"{bundle.given} holds no binaries."
                findings.append(finding("not-checked", message, severity="note", fix=""))
        for (torch, python), group in groups.items():
            findings += examine(group, Setting(torch, python, search_dirs, is_thorough=True), model)
    findings += facts.notes(described)
    extra = {
        "binaries": [each._asdict() for each in described],
        "torch": [f"{t.version}+{t.flavour} for {t.platform.value}" for t, _ in groups if t],
    }
    return Result(findings=root_first(findings), extra=dict(extra))


def _locate(name: str, request: KitRequest) -> list[Path]:
    """A path, or else the files of an installed package, by its import or distribution name."""
    path = Path(name)
    if path.exists():
        return [path]
    if "*" in path.name and (matches := sorted(path.parent.glob(path.name))):
        # cmd.exe and PowerShell leave patterns to the program.
        return matches
    if re.fullmatch(r"[\w.-]+", name):
        python = (
            pythons.find(request.python, Platform.host()) if request.python else pythons.active()
        )
        sites = list(python.import_path)
        if request.torch and not torches.is_version(request.torch):
            sites.insert(0, torches.describe(Path(request.torch)).root.parent)
        if found := next(filter(None, (_installed(name, site) for site in sites)), None):
            return found
    siblings = [each.name for each in path.parent.glob("*")]
    message = (
        f"{name} is neither a file nor an installed package.{did_you_mean(path.name, siblings)}"
    )
    raise UsageError(finding("file-not-accessible", message, fix="Check the path or the name."))


def _installed(name: str, site: Path) -> list[Path]:
    from importlib import metadata

    def at(module: str) -> list[Path]:
        path = site.joinpath(*module.split("."))
        if path.is_dir():
            return [path]
        return [e for e in path.parent.glob(f"{path.name}.*") if e.suffix in (".so", ".pyd")]

    if found := at(name):
        return found
    for distribution in metadata.distributions(name=name, path=[str(site)]):
        tops = {file.parts[0].partition(".")[0] for file in distribution.files or ()}
        return [path for top in sorted(tops - {"", "__pycache__"}) for path in at(top)]
    return []


def _choose(
    bundle: Bundle, images: list[Image], request: KitRequest, findings: list[Finding]
) -> tuple[Torch | None, Python | None]:
    """Nothing is fetched that could not change the answer."""
    platform, needs_torch = _platform(bundle, images)
    version = next(filter(None, map(modules.python_of, images)), None)
    torch = _at_hand(bundle, images, request, platform)
    python = None
    if torch is None and needs_torch:
        if Platform.host().is_windows and not platform.is_windows:
            message = f"The torch symbols of {bundle.given} were not checked: it is for Linux."
            fix = "Give --torch the folder of a Linux torch."
            findings.append(finding("not-checked", message, severity="warning", fix=fix))
        else:
            wanted = request.torch or _release_to_fetch(bundle)
            supported = version.rstrip("t") if version and numbers(version) >= (3, 10) else None
            asked = replace(
                request, platform=platform, torch=wanted, python=request.python or supported
            )
            torch, python = runtime(asked)
    if request.python:
        return torch, python or pythons.find(request.python, platform)
    own = python or pythons.active()
    is_its_python = own.platform is platform and version in (None, own.version)
    # An installed package is imported by the Python that it is installed in, whatever its tags.
    is_installed = bundle.root in (entry.resolve() for entry in own.import_path)
    return torch, own if is_its_python or (is_installed and own.platform is platform) else None


def _platform(bundle: Bundle, images: list[Image]) -> tuple[Platform, bool]:
    """And whether a torch is needed to judge it."""
    if bundle.link_inputs:
        from torchweld.diagnose.audit import link_inputs

        return link_inputs.platform_and_need(bundle.link_inputs)
    platforms = [each.platform for each in images]
    platform = Platform.host() if Platform.host() in platforms or not platforms else platforms[0]
    if tag := re.search(r"-([^-]*)\.whl$", bundle.given.name):
        platform = Platform.of_wheel_tag(tag[1]) or platform
    return platform, any(map(torch_use.uses_torch, images))


def _at_hand(
    bundle: Bundle, images: list[Image], request: KitRequest, platform: Platform
) -> Torch | None:
    """The torch that was named by its folder, lies beside the files, or is installed."""
    if request.torch and not torches.is_version(request.torch):
        return torches.describe(Path(request.torch))
    beside = [] if request.torch else [bundle.root / "torch", bundle.root, bundle.root.parent]
    candidates = [
        torches.describe(folder)
        for folder in beside
        if any(
            (folder / "lib" / name("torch_cpu")).is_file()
            for name in (platform.shared_library, platform.static_library)
        )
        and (folder / "include/torch/csrc/api/include/torch/version.h").is_file()
    ]
    if not platform.is_cross:
        python = pythons.find(request.python, platform) if request.python else pythons.active()
        candidates += filter(None, [torches.installed(python)])
    release, _, flavour = (request.torch or "").partition("+")
    for torch in candidates:
        is_release = torch.release[: len(numbers(release))] == numbers(release)
        if (
            is_release
            and flavour in ("", torch.flavour)
            and request.cuda in (None, torch.cuda or "cpu")
        ):
            return torch
    return None


def _release_to_fetch(bundle: Bundle) -> str | None:
    """The environment's own release. Where there is none, the one that the wheel asks for."""
    if pythons.torch_folder(pythons.active()):
        return None
    if release := provenance.tagged_release(bundle):
        return "{}.{}".format(*release)
    pinned = re.fullmatch(r"== *(\d+(?:\.\d+)+)(\.\*|\+\w+)?", provenance.requirement(bundle))
    return pinned[1] if pinned else None

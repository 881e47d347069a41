"""Which torch a binary was built for."""

import re
from collections.abc import Iterator

from torchweld.base.findings import Finding
from torchweld.binary.images import Image
from torchweld.causes import finding
from torchweld.kit.model import Torch
from torchweld.loader.bundles import Bundle
from torchweld.loader.torch_use import torch_imports, unstable_imports
from torchweld.package.built_for import release_in

# Types that torch's functions took only in some releases, as each ABI spells them.
_LANDMARKS = (
    (r"N(3c10|S\d*_)8optionalI|\?\$optional@(_?[A-T]|[UVW]\w+@\w+@@)@c10@@", "torch 2.1 or older"),
    (r"N(3c10|S\d*_)17basic_string_viewI|\?\$basic_string_view@D@c10@@", "torch 2.6 or older"),
)


def _header(bundle: Bundle) -> str:
    return bundle.metadata.replace("\r\n", "\n").partition("\n\n")[0]


def tagged_release(bundle: Bundle) -> tuple[int, int] | None:
    """From torchweld's record, or a local version such as "+pt213cpu" or "+cu121torch2.4"."""
    if recorded := re.search(rb'"torch": *"(\d+)\.(\d+)', bundle.record):
        return int(recorded[1]), int(recorded[2])
    local = re.search(r"(?m)^Version: .*\+(.*)", _header(bundle))
    return release_in(local[1]) if local else None


def requirement(bundle: Bundle) -> str:
    """What its metadata asks of torch's version on every platform: "==2.13.0"."""
    asked = re.search(r"(?im)^Requires-Dist: *torch *\(?([<>=~!][^;)\n]*)\)? *$", _header(bundle))
    return asked[1].strip() if asked else ""


def built_for(bundle: Bundle, image: Image) -> str:
    """As exactly as the files show it, with the ground for it; or nothing."""
    if release := tagged_release(bundle):
        return "torch {}.{}, by its metadata".format(*release)
    asked = requirement(bundle)
    if re.fullmatch(r"(==|~=)[^,]+", asked):
        return f"torch {asked[2:].strip()}, by its metadata"
    imports = "\n".join(torch_imports(image))
    for pattern, releases in _LANDMARKS:
        if re.search(pattern, imports):
            return f"{releases}, by the types that it passes"
    if imports and re.search(rb"torch[/\\]headeronly[/\\]", image.constants()):
        return "torch 2.8 or later, by the headers that it names"
    if re.search(r"St8optionalI|\?\$optional@", imports):
        return "torch 2.2 or later, by the types that it passes"
    return f"torch{asked}, by its metadata" if asked else ""


def check(bundle: Bundle, images: list[Image], torch: Torch) -> Iterator[Finding]:
    """Imports that resolve do not prove a match: classes change their layout between releases."""
    release, asked = tagged_release(bundle), requirement(bundle)
    spellings = ("".join(map(str, torch.release[:count])) for count in (2, 3))
    is_tagged_otherwise = release is not None and "{}{}".format(*release) not in spellings
    if not is_tagged_otherwise and (not asked or _satisfies(torch, asked)):
        return
    bound = [image for image in images if unstable_imports(image)]
    evidence = [
        f"{bundle.label(each.path)} uses torch's C++ ABI, which changes with each release."
        for each in bound
    ]
    if release and is_tagged_otherwise and bound:
        message = "{} was built for torch {}.{}".format(bundle.given.name, *release)
        yield finding(
            "built-for-other-torch", f"{message}, and this is {torch.version}.", evidence=evidence
        )
    elif asked and not _satisfies(torch, asked):
        message = f"{bundle.given.name} requires torch{asked}, and this is {torch.version}."
        yield finding("built-for-other-torch", message, evidence=evidence, severity="warning")


def _satisfies(torch: Torch, asked: str) -> bool:
    from packaging.specifiers import SpecifierSet

    release = ".".join(map(str, torch.release))
    try:
        return (
            SpecifierSet(re.sub(r"\+[\w.]+", "", asked)).contains(release) or torch.version in asked
        )
    except ValueError:
        return True

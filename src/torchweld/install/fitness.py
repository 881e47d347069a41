"""Whether a wheel that someone else built is for this environment's torch."""

from collections.abc import Iterable, Iterator

from packaging.utils import parse_wheel_filename
from packaging.version import Version
from unearth import Package, TargetPython

from torchweld.base.findings import Finding
from torchweld.causes import finding
from torchweld.diagnose.audit import audit
from torchweld.install.environment import Environment
from torchweld.kit.model import Torch, numbers
from torchweld.package.built_for import BuiltFor, WheelFacts, is_bound_to_one_torch


def release_of(package: Package) -> Version:
    return Version(Version(package.version or "0").public)


def by_label(built_for: BuiltFor, name: str, torch: Torch) -> Finding | None:
    """An error if the wheel's version or metadata names another torch. It needs no download."""
    if built_for.suits(torch.version, torch.flavour):
        return None
    release = f" {built_for.release}" if built_for.release else str(built_for.allowed)
    theirs = release + (f" ({built_for.flavour})" if built_for.flavour else "")
    message = f"{name} is for torch{theirs}, and this is {torch.version} ({torch.flavour})."
    fix = "Give `torchweld install` the package's name or its source instead."
    return finding("built-for-other-torch", message, fix=fix)


def objection(wheel: WheelFacts, environment: Environment) -> Finding | None:
    """An error if it would not load. A warning if it would, but does not name its torch."""
    python, name = environment.python, wheel.path.name
    try:
        *_, tags = parse_wheel_filename(name)
    except ValueError:
        start = f"{wheel.name.replace('-', '_')}-{wheel.version}"
        fix = f"Give it back its name, {start}-PYTHON-ABI-PLATFORM.whl."
        return finding("bad-usage", f"{name} is not named like a wheel.", fix=fix)
    supported = TargetPython(numbers(python.version), [python.abi_tag], "cp").supported_tags()
    if tags.isdisjoint(supported):
        message = f"{name} is not for Python {python.version} on {python.platform.value}."
        return finding("built-for-other-python", message)
    if labelled := by_label(wheel.built_for, name, environment.torch):
        return labelled
    is_bound = is_bound_to_one_torch(wheel)
    if is_bound or wheel.built_for != BuiltFor():
        found = audit([wheel.path], environment.torch, python=python)
        if error := next((each for each in found if each.severity == "error"), None):
            return error
    if is_bound and wheel.built_for.release is None:
        # Imports that resolve prove no match: classes change their layout between releases.
        message = f"{name} works with one release of torch, and does not say which."
        fix = "If it misbehaves, build it from its repository: `torchweld install git+URL`."
        return finding("torch-unknown", message, fix=fix, severity="warning")
    return None


def compiling_later(wheels: Iterable[WheelFacts]) -> Iterator[Finding]:
    """A note for each wheel with .cu files and no binary, which compiles them on first use."""
    for wheel in wheels:
        has_kernels = any(each.endswith(".cu") for each in wheel.members)
        uses_torch = any(each.name.lower() == "torch" for each in wheel.requires)
        if has_kernels and uses_torch and wheel.path.name.endswith("-any.whl"):
            yield finding(
                "compiles-on-first-use",
                f"{wheel.name} holds no binary, and will compile its kernels when first used.",
                fix=f"To compile them now, run `torchweld install --no-binary {wheel.name} "
                f"{wheel.name}`. `torchweld run` speeds up the later build.",
                severity="note",
            )

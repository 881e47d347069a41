"""The Python packages that the build needs. Missing ones are fetched into the cache."""

from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchweld.causes import failure
from torchweld.kit.model import Python
from torchweld.torch_source.checkout import Checkout

# torchweld supplies cmake and ninja. The dataclasses backport would hide Python's own module.
_NEVER = {"cmake", "ninja", "dataclasses"}
_ONLY_FOR_PYTHON = {"wheel", "scikit-build-core", "numpy", "requests", "cffi"}


def missing(checkout: Checkout, python: Python, *, libtorch: bool, wheel: bool) -> list[str]:
    wanted = list(checkout.build_requirements)
    if wheel:
        wanted = [*(wanted or ["setuptools", "wheel", "pyyaml", "typing-extensions"]), "build"]
    helper = checkout.text("tools/build_pytorch_libs.py")
    # Up to 2.5, setup.py uses a private module that setuptools 74 moved.
    uses_old_module = "distutils._msvccompiler" in helper and "AttributeError" not in helper
    if wheel and python.platform.is_windows and uses_old_module:
        wanted.append("setuptools<74")
    skipped = _NEVER | (_ONLY_FOR_PYTHON if libtorch else set())
    markers = {
        "python_version": python.version,
        "python_full_version": f"{python.version}.0",
        **python.platform.system.markers,
    }
    return [
        f"{each.name}{each.specifier}"
        for each in map(_parse, wanted)
        if canonicalize_name(each.name) not in skipped
        and (each.marker is None or each.marker.evaluate(markers))
        and not _is_installed(each, python)
    ]


def _parse(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        message = f"The checkout's pyproject.toml has a bad build requirement: {text!r}."
        fix = "Restore it: `git checkout -- pyproject.toml`."
        raise failure("bad-project", message, evidence=[error], fix=fix) from None


def _is_installed(requirement: Requirement, python: Python) -> bool:
    path = [str(entry) for entry in python.import_path]
    found = next(iter(metadata.distributions(name=requirement.name, path=path)), None)
    return found is not None and requirement.specifier.contains(found.version, prereleases=True)

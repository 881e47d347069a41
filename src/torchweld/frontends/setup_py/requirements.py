"""Supply what a setup.py imports, without touching the user's environment."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torchweld.kit import pypi
from torchweld.kit.model import Python

# The first with bdist_wheel built in; 82 dropped pkg_resources, which many setup.py files import.
_SETUPTOOLS = "setuptools>=70.1"
_SETUPTOOLS_WITH_PKG_RESOURCES = "setuptools>=70.1,<81"
# The kit supplies these.
_SUPPLIED = re.compile(r"(torchweld|ninja)(?![\w.-])")


def declared(pyproject: dict[str, Any]) -> list[str]:
    return [_SETUPTOOLS, *pyproject.get("build-system", {}).get("requires", [])]


def for_missing_module(output: str) -> str | None:
    """A requirement for a module that setup.py imports without declaring it.

    Only a distribution that the user has installed is named: a guess could fetch a stranger's.
    """
    from importlib.metadata import packages_distributions, version

    missing = re.findall(r"ModuleNotFoundError: No module named '(\w+)", output)
    if missing == ["pkg_resources"]:
        return _SETUPTOOLS_WITH_PKG_RESOURCES
    owners = packages_distributions().get(missing[-1], []) if missing else []
    return f"{owners[0]}=={version(owners[0])}" if owners and owners[0] != "torch" else None


def site_for(requirements: Sequence[str], python: Python, present: Sequence[Path]) -> list[Path]:
    """A folder with those `requirements` that the `present` folders lack, if there are any."""
    if any(re.match(r"setuptools(?![\w.-])[^;]*(<|==|~=)", each) for each in requirements):
        # The project's own bounds win; an older setuptools gets bdist_wheel from `wheel`.
        requirements = [*(each for each in requirements if each != _SETUPTOOLS), "wheel"]
    else:
        requirements = [each for each in requirements if each != "wheel"]
    return pypi.site_for(
        [each for each in requirements if not _SUPPLIED.match(each)], python, present
    )

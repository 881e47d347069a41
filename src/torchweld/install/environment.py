"""The Python environment that packages are installed into."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from torchweld.base import process
from torchweld.base.findings import UsageError
from torchweld.base.text import is_true, without_secrets
from torchweld.causes import failure, finding
from torchweld.kit import python as pythons
from torchweld.kit import torch as torches
from torchweld.kit.model import Python, Torch
from torchweld.kit.pypi import pip_settings
from torchweld.target.platform import Platform

# Prints the install folders. Like pip, it uses the user's site if Python's own is read-only.
_DESCRIBE = """
import json, os, site, sys, sysconfig
paths, is_virtual = sysconfig.get_paths(), sys.prefix != sys.base_prefix
managed = not is_virtual and os.path.isfile(os.path.join(paths["stdlib"], "EXTERNALLY-MANAGED"))
if not is_virtual and site.ENABLE_USER_SITE and not os.access(paths["platlib"], os.W_OK):
    paths = sysconfig.get_paths(os.name + "_user")
own = os.path.join(sys.prefix, "include", "site", "python%d.%d" % sys.version_info[:2])
paths["headers"] = own if is_virtual else paths["include"]
print(json.dumps([paths, "%d.%d.%d" % sys.version_info[:3], managed]))
"""


@dataclass(frozen=True)
class Environment:
    python: Python
    torch: Torch
    # By the names of a wheel's .data folders: platlib, purelib, scripts, data, headers.
    folders: Mapping[str, Path]
    full_version: str

    @property
    def sites(self) -> list[Path]:
        return [self.folders["platlib"], self.folders["purelib"]]

    def installed(self, name: str) -> Distribution | None:
        places = [*map(str, self.python.import_path)]
        return next(iter(distributions(name=name, path=places)), None)

    def unmet(self, requires: Iterable[Requirement], extras: Iterable[str]) -> list[Requirement]:
        """The requirements, other than torch, that apply here and may need an install."""
        return [
            each
            for each in requires
            if each.name.lower() != "torch"
            and self.applies(each, extras)
            and (each.extras or each.url or not self.has(each))
        ]

    def applies(self, requirement: Requirement, extras: Iterable[str] = ()) -> bool:
        markers = {"python_version": self.python.version, "python_full_version": self.full_version}
        cases = ({**markers, "extra": extra} for extra in ("", *extras))
        return requirement.marker is None or any(map(requirement.marker.evaluate, cases))

    def has(self, requirement: Requirement) -> bool:
        found = self.installed(requirement.name)
        return bool(found and requirement.specifier.contains(found.version, prereleases=True))

    def pip(self, *arguments: str | Path, **variables: str) -> process.Completed:
        """torchweld's own pip, with the user's settings, run by this environment's Python."""
        executable = self.python.executable
        other = [] if executable == Path(sys.executable) else ["--python", str(executable)]
        quiet = ["--disable-pip-version-check", "--no-input", "--no-color", "--quiet"]
        return process.run(
            [sys.executable, "-m", "pip", *other, *quiet, *arguments],
            env={**os.environ, "PYTHONUTF8": "1", **variables},
        )


def find(wanted: str | None) -> Environment:
    python = pythons.active()
    if wanted and not torches.is_version(wanted):
        if wanted.endswith(".exe") and not Platform.host().is_windows:
            message = "A Windows Python is installed into from Windows."
            fix = "Build a wheel for it with `torchweld build --platform windows`."
            raise UsageError(finding("bad-usage", message, fix=fix))
        python = pythons.find(wanted, Platform.host())
    elif wanted and wanted.split(".")[:2] != python.version.split("."):
        message = f"The active environment has Python {python.version}, not {wanted}."
        fix = "Give --python the path of the environment to install into."
        raise UsageError(finding("python-not-found", message, fix=fix))
    torch = torches.installed(python)
    if torch is None:
        raise failure("torch-not-installed", f"{python.executable} has no torch to build for.")
    done = process.run([python.executable, "-c", _DESCRIBE], timeout=60, split_errors=True)
    if not done.ok:
        message = f"{python.executable} does not run as Python."
        raise failure("python-not-found", message, evidence=[done.errors])
    paths, full_version, is_managed = json.loads(done.raw.splitlines()[-1])
    if is_managed and not is_true(pip_settings().get("break-system-packages", "")):
        raise failure(
            "install-failed",
            f"{python.executable} is managed by the system, which forbids installing into it.",
            fix="Make an environment that sees its torch: `python -m venv --system-site-packages`.",
        )
    folders = {
        name: Path(paths[name]) for name in ("platlib", "purelib", "scripts", "data", "headers")
    }
    return Environment(python, torch, folders, full_version)


def last_lines(done: process.Completed) -> list[str]:
    """The end of pip's output, as evidence for a finding."""
    return without_secrets(done.output).strip().splitlines()[-12:]

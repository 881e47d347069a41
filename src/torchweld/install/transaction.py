"""Install wheels so that either all of them are there afterwards, or nothing has changed."""

import csv
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import Distribution, PathDistribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

from torchweld.base import progress
from torchweld.base.text import read_text
from torchweld.binary import zips
from torchweld.causes import failure
from torchweld.install.environment import Environment, last_lines
from torchweld.package.built_for import WheelFacts
from torchweld.workflow import rollback


@contextmanager
def installed(
    wheels: Sequence[WheelFacts], environment: Environment, scratch: Path
) -> Iterator[None]:
    """The wheels are installed while the block runs, and stay so unless it raises."""
    wheelhouse = scratch / "wheels"
    wheelhouse.mkdir()
    for wheel in wheels:
        rollback.keep(wheel.path, wheelhouse / wheel.path.name)
    site = environment.folders["platlib"]
    with rollback.exclusive(site):
        touched = _recorded_files(wheels, environment)
        for wheel in wheels:
            touched |= _destinations(wheel, environment) | _develop_files(wheel, environment)
        if clash := next((p for p in touched if p.is_relative_to(environment.torch.root)), None):
            message = f"The install would change {clash}, which is part of torch."
            raise failure("install-failed", message, fix="Install that package with pip.")
        hashes = {wheel.name: _hashes(wheel) for wheel in wheels}
        with rollback.undone_on_failure(site, touched, hashes):
            _run_pip(wheels, environment, wheelhouse)
            yield


def _run_pip(wheels: Sequence[WheelFacts], environment: Environment, wheelhouse: Path) -> None:
    # Install by name: given a path, pip would record this temporary folder as the origin.
    pins = [f"{wheel.name}=={wheel.version}" for wheel in wheels]
    options = ["--no-index", "--no-deps", "--force-reinstall", "--no-compile"]
    variables = {"PIP_FIND_LINKS": wheelhouse.as_uri(), "PIP_NO_BINARY": ":none:"}
    with progress.activity(f"installing into {environment.folders['platlib']}"):
        done = environment.pip("install", *options, *pins, **variables)
    if not done.ok:
        message = "pip could not install the wheels. The environment is as it was."
        raise failure("install-failed", message, evidence=last_lines(done))


def _recorded_files(wheels: Sequence[WheelFacts], environment: Environment) -> set[Path]:
    """The files of whichever releases of these packages are in the environment now."""
    return {
        Path(os.path.normpath(str(found.locate_file(file))))
        for wheel in wheels
        for found in distributions(name=wheel.name, path=[*map(str, environment.sites)])
        if isinstance(found, PathDistribution)
        for file in found.files or ()
    }


def _develop_files(wheel: WheelFacts, environment: Environment) -> set[Path]:
    """What `setup.py develop` left of this package, which no RECORD lists."""
    paths = set()
    for site in set(environment.sites):
        for link in site.glob("*.egg-link"):
            if canonicalize_name(link.stem) != canonicalize_name(wheel.name):
                continue
            source = site / read_text(link).partition("\n")[0]
            paths |= {link, site / rollback.DEVELOP_PATHS}
            for found in distributions(name=wheel.name, path=[str(source)]):
                paths |= _scripts(found, environment)
    return paths


def _scripts(distribution: Distribution, environment: Environment) -> set[Path]:
    return {
        environment.folders["scripts"] / (entry.name + ending)
        for entry in distribution.entry_points
        if entry.group in ("console_scripts", "gui_scripts")
        for ending in ("", ".exe", ".exe.manifest", "-script.py", "-script.pyw")
    }


def _destinations(wheel: WheelFacts, environment: Environment) -> set[Path]:
    """Every file that pip writes when it installs the wheel."""
    site, paths = environment.folders["platlib"], set()
    for member in wheel.members:
        top, *rest = member.split("/")
        folder: Path | None = site / top
        if top.endswith(".dist-info"):
            paths |= {site / top / name for name in ("INSTALLER", "REQUESTED")}
        elif top.endswith(".data") and rest:
            kind = rest.pop(0)
            folder = environment.folders.get(kind)
            if folder and kind == "headers":
                folder /= wheel.name
        if folder and not member.endswith("/") and ".." not in (top, *rest):
            paths.add(folder.joinpath(*rest))
    with _opened(wheel) as distribution:
        return paths | _scripts(distribution, environment)


def _hashes(wheel: WheelFacts) -> list[str]:
    """The RECORD hashes of the files that pip installs unchanged."""
    with _opened(wheel) as distribution:
        rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
        return [row[1] for row in rows if len(row) > 1 and ".data/scripts/" not in row[0]]


@contextmanager
def _opened(wheel: WheelFacts) -> Iterator[Distribution]:
    folder = next(each for each in wheel.members if re.match(r"[^/]+\.dist-info/", each))
    with zips.opened(wheel.path) as archive:
        yield PathDistribution(zipfile.Path(archive, folder.partition("/")[0] + "/"))

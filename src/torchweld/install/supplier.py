"""Get a wheel that is right for an environment's torch: a published one, or one built here."""

import copy
import functools
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from unearth import Link, Package

from torchweld.base import cache, progress
from torchweld.base.findings import Finding, TorchweldError, UsageError
from torchweld.base.text import read_text, without_secrets
from torchweld.causes import failure, finding
from torchweld.diagnose.explain import explain_text
from torchweld.engine import scheduler
from torchweld.install import fitness, published, record
from torchweld.install.catalogue import Catalogue
from torchweld.install.environment import Environment
from torchweld.install.fitness import release_of
from torchweld.install.wanted import Wanted
from torchweld.kit.model import numbers
from torchweld.package import built_for
from torchweld.package.built_for import BuiltFor, WheelFacts
from torchweld.project.description import describe
from torchweld.workflow import local_wheel
from torchweld.workflow.options import BuildOptions

# How far back to look for a release that has a wheel for this torch.
_RELEASES_SEARCHED = 25
_REASONS_SHOWN = 4
# Packages that are read or built at one time. Their compilers share the job slots.
_AT_ONCE = 4


class Supplier:
    def __init__(
        self,
        environment: Environment,
        options: BuildOptions,
        indexes: Sequence[str],
        scratch: Path,
        no_binary: Sequence[str] = (),
    ) -> None:
        """`options` is how to build; its path and output are replaced."""
        self.environment, self.options, self.indexes = environment, options, indexes
        self.scratch, self.no_binary = scratch, set(map(canonicalize_name, no_binary))
        self.findings: list[Finding] = []

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.environment.python, self.environment.full_version, self.indexes)

    def supply_all(self, orders: Mapping[Wanted, BuildOptions]) -> list[WheelFacts]:
        """A wheel for each, with its own options. They build in parallel, sharing the jobs."""

        def supply(wanted: Wanted) -> WheelFacts:
            own = copy.copy(self)
            own.options = orders[wanted]
            return own.supply(wanted)

        if len(orders) < 2:
            return [*map(supply, orders)]
        # Create the catalogue before copying, so that the copies share it.
        assert self.catalogue
        return scheduler.side_by_side(
            [functools.partial(supply, each) for each in orders], _AT_ONCE
        )

    def wants_source(self, name: str) -> bool:
        return not self.no_binary.isdisjoint((":all:", canonicalize_name(name)))

    def supply(self, wanted: Wanted) -> WheelFacts:
        if wanted.requirement:
            return self._by_name(wanted.requirement)
        link = Link(wanted.url or "")
        if link.is_wheel and not link.is_vcs:
            return self._accepted(built_for.read(self.catalogue.wheel(link, self.scratch)))
        address = without_secrets(link.url.partition("#")[0])
        origin: dict[str, object] = {"url": address, "archive_info": {}}
        if link.is_file and link.file_path.is_dir():
            folder = link.file_path / (link.subdirectory or "")
            origin = {"url": folder.as_uri(), "dir_info": {"editable": wanted.editable}}
            return self._build(folder, str(folder), origin, editable=wanted.editable)
        folder, commit = self.catalogue.source(link, self.scratch)
        if link.vcs:
            repository = re.sub(r"(://[^/]*/.*)@[^@]*$", r"\1", address.partition("+")[2])
            origin = {"url": repository, "vcs_info": {"vcs": link.vcs, "commit_id": commit}}
        origin |= {"subdirectory": link.subdirectory} if link.subdirectory else {}
        return self._build(folder, without_secrets(link.url), origin)

    def must_supply(self, dependency: Requirement) -> bool:
        """Whether torchweld must supply it: pip ignores --index, and hides torch from builds."""
        if dependency.url:
            link = Link(dependency.url)
        else:
            plain = Requirement(f"{dependency.name}{dependency.specifier}")
            if self.wants_source(plain.name) or self.catalogue.named_releases(plain.name):
                return True
            if not (offered := self.catalogue.usual(plain)):
                return False
            link = offered[0].link
        if link.is_wheel:
            return False
        is_folder = link.is_file and link.file_path.is_dir()
        folder = link.file_path if is_folder else self.catalogue.source(link, self.scratch)[0]
        return _is_built_here(folder)

    def _by_name(self, requirement: Requirement) -> WheelFacts:
        rejected: list[tuple[Finding, WheelFacts | None]] = []
        wheel = self._first_fit(self.catalogue.named(requirement), rejected)
        releases: set[Version] = set()
        if wheel is None:
            # Against dependency confusion, take only versions that --index lists, if it has any.
            releases = self.catalogue.named_releases(requirement.name)
            offered = self.catalogue.usual(requirement)
            wheel = self._first_fit(
                (each for each in offered if not releases or release_of(each) in releases), rejected
            )
        # "Built for another torch" is the least informative reason, so it goes last.
        objections = sorted(rejected, key=lambda each: each[0].id == "built-for-other-torch")
        reasons = [*dict.fromkeys(each.message for each, _ in objections)][:_REASONS_SHOWN]
        if wheel and reasons:
            message = f"A published wheel of {requirement.name} was passed over."
            self.findings.append(
                finding("wheel-passed-over", message, evidence=reasons, severity="note")
            )
        if wheel:
            return wheel
        if doubtful := next((each for _, each in rejected if each), None):
            return self._accepted(doubtful)
        if reasons:
            message = f"{requirement} has no wheel for this torch, and no source to build."
            raise failure("no-matching-package", message, evidence=reasons)
        if releases:
            listed = ", ".join(map(str, sorted(releases, reverse=True)[:_REASONS_SHOWN]))
            raise failure(
                "no-matching-package",
                f"--index has {requirement.name} ({listed}), but no file of {requirement} for "
                f"Python {self.environment.python.version} on this platform.",
                fix="Add such a wheel or an sdist to the index, or install from the source.",
            )
        raise failure(
            "download-failed",
            f"No index has {requirement} for Python {self.environment.python.version}.",
            evidence=self.catalogue.complaints[:_REASONS_SHOWN],
        )

    def _first_fit(
        self, offered: Iterable[Package], rejected: list[tuple[Finding, WheelFacts | None]]
    ) -> WheelFacts | None:
        """A wheel or else the sdist of the newest release, or an older wheel that names this torch.

        `rejected` gets each objection, with the wheel if the objection is only a warning.
        """
        torch = self.environment.torch
        releases = itertools.groupby(offered, release_of)
        for age, (release, files) in enumerate(itertools.islice(releases, _RELEASES_SEARCHED)):
            labels = []
            for package in sorted(files, key=lambda each: not each.link.is_wheel):
                link = package.link
                if not link.is_wheel:
                    if age > 0:
                        continue
                    folder, _ = self.catalogue.source(link, self.scratch)
                    return self._build(folder, f"{package.name}=={release}")
                if self.wants_source(package.name):
                    continue
                labels.append(label := self._label(package))
                objection, wheel = fitness.by_label(label, link.filename, torch), None
                if objection is None:
                    wheel = built_for.read(self.catalogue.wheel(link, self.scratch))
                    labels.append(wheel.built_for)
                    objection = fitness.objection(wheel, self.environment)
                if objection:
                    rejected.append((objection, wheel if objection.severity != "error" else None))
                elif wheel and (age == 0 or wheel.built_for != BuiltFor()):
                    progress.say(f"using {link.filename}")
                    return wheel
            their_torches = [numbers(each.release) for each in labels if each.release]
            if their_torches and max(their_torches) < torch.release[:2]:
                break
        return None

    def _label(self, package: Package) -> BuiltFor:
        label = built_for.from_version(package.version or "")
        if label.release is None and (text := self.catalogue.metadata(package.link)):
            return built_for.from_metadata(text, package.link.filename)
        return label

    def _accepted(self, wheel: WheelFacts) -> WheelFacts:
        if objection := fitness.objection(wheel, self.environment):
            if objection.severity == "error":
                raise TorchweldError(objection)
            self.findings.append(objection)
        return wheel

    def _build(
        self, folder: Path, again: str, origin: object = None, *, editable: bool = False
    ) -> WheelFacts:
        output = self.scratch / cache.key(folder)
        progress.say(f"building {again}")
        if not (editable or _is_built_here(folder)):
            return self._accepted(built_for.read(self._build_with_pip(folder, output)))
        if not editable and (fetched := published.wheel_of(self, folder, output)):
            return fetched
        records = {
            record.NAME: record.written(self.options, os.environ.get("TORCH_CUDA_ARCH_LIST"))
        }
        path, findings = local_wheel.build_wheel(
            # The warnings about someone else's code are of no use to whoever installs it.
            replace(
                self.options, path=folder, output=output, shows_warnings=not cache.is_own(folder)
            ),
            editable=editable,
            rebuild=f'torchweld install {"-e " * editable}"{again}"',
            records=records | ({"direct_url.json": json.dumps(origin).encode()} if origin else {}),
        )
        self.findings += findings
        return built_for.read(path)

    def _build_with_pip(self, folder: Path, output: Path) -> Path:
        """Build with the project's own back end, without isolation if its CMake file uses torch."""
        if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
            message = (
                f"{folder} has neither pyproject.toml nor setup.py, so it cannot be installed."
            )
            fix = "Name a Python project. `torchweld build` builds a plain CMake one."
            raise UsageError(finding("bad-project", message, fix=fix))
        isolation = ["--no-build-isolation"] * _mentions_torch(folder, "CMakeLists.txt")
        with progress.activity(f"building {folder.name} with its own back end"):
            done = self.environment.pip("wheel", "--no-deps", *isolation, "-w", output, folder)
        if not done.ok:
            raise TorchweldError(*explain_text(done.output, failed=True))
        return next(output.glob("*.whl"))


def _mentions_torch(folder: Path, name: str) -> bool:
    path = folder / name
    return path.is_file() and "torch" in read_text(path).lower()


def _is_built_here(folder: Path) -> bool:
    try:
        project = describe(folder)
    except UsageError:
        return False
    if project.kind != "setup.py":
        return project.kind == "declarative" or _mentions_torch(folder, "CMakeLists.txt")
    if re.search(r"(?m)^\s*(from|import) +torch\b", read_text(folder / "setup.py")):
        return True
    # A helper of setup.py may import it.
    names = ("setup.py", "setup.cfg", "pyproject.toml", "PKG-INFO", "requirements.txt")
    return any(_mentions_torch(folder, name) for name in names) and any(
        path.suffix in (".cpp", ".cc", ".cxx", ".cu") for path in folder.rglob("*.c*")
    )

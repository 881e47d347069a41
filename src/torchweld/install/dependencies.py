"""Collect wheels for the dependencies that the environment lacks, without replacing torch."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchweld.base import cache, progress
from torchweld.base.findings import Finding
from torchweld.base.text import without_secrets
from torchweld.causes import failure, finding
from torchweld.install import fitness
from torchweld.install.environment import Environment, last_lines
from torchweld.install.supplier import Supplier
from torchweld.install.wanted import Wanted, of_requirement
from torchweld.package import built_for
from torchweld.package.built_for import WheelFacts
from torchweld.workflow.origin import address_in


@dataclass(frozen=True)
class Chosen:
    wheel: WheelFacts
    extras: frozenset[str]


def divided(
    required: Sequence[Requirement], constraints: Sequence[Requirement], supplier: Supplier
) -> tuple[list[Wanted], list[Requirement]]:
    """Split a file's unmet requirements into those that torchweld supplies and those for pip."""
    environment, ours, for_pip = supplier.environment, [], []
    for each in filter(environment.applies, required):
        if each.name.lower() == "torch":
            if not each.specifier.contains(environment.torch.version, prereleases=True):
                message = f"The file asks for {each}, and torch {environment.torch.version} stays."
                fix = "Install that torch with pip first, or take the line out."
                raise failure("dependency-conflict", message, fix=fix)
            continue
        for bound in filter(environment.applies, (*required, *constraints)):
            if canonicalize_name(bound.name) == canonicalize_name(each.name) and not each.url:
                each.specifier &= bound.specifier
        if (each.url or not environment.has(each)) and supplier.must_supply(each):
            ours.append(of_requirement(each))
        elif environment.unmet([each], ()):
            for_pip.append(each)
    return ours, for_pip


def complete(
    chosen: list[Chosen],
    supplier: Supplier,
    others: Sequence[Requirement] = (),
    constraints: Sequence[Requirement] = (),
    *,
    with_dependencies: bool = True,
) -> list[WheelFacts]:
    """The `chosen` wheels, pip's choice for `others`, and the dependencies of both."""
    environment, chosen = supplier.environment, [*chosen]
    seen, needs_pip = {each.wheel.name for each in chosen}, bool(others)
    for each in chosen if with_dependencies else ():
        for dependency in environment.unmet(each.wheel.requires, each.extras):
            name, needs_pip = canonicalize_name(dependency.name), True
            is_absent = dependency.url or not environment.has(dependency)
            if name not in seen and is_absent and supplier.must_supply(dependency):
                wanted = of_requirement(dependency)
                chosen.append(Chosen(supplier.supply(wanted), wanted.extras))
            seen.add(name)
    wheels = [each.wheel for each in chosen]
    if not needs_pip:
        return wheels
    with progress.activity("resolving dependencies"):
        bounds = cache.write(supplier.scratch / "constraints.txt", "\n".join(map(str, constraints)))
        options = ["-c", str(bounds), *["--no-deps"] * (not with_dependencies), *map(str, others)]
        exact = _resolve(chosen, options, supplier)
    return wheels + [_fit(wheel, supplier) for wheel in _fetch(exact, supplier)]


def broken_by(wheels: Sequence[WheelFacts], environment: Environment) -> Iterator[Finding]:
    """Warn of each installed package whose requirements these wheels would break."""
    versions = {wheel.name: wheel.version for wheel in wheels}
    if not any(map(environment.installed, versions)):
        return
    for package in distributions(path=[*map(str, environment.python.import_path)]):
        for written in package.requires or ():
            name = canonicalize_name(re.split(r"[^\w.-]", written)[0])
            if name not in versions or canonicalize_name(package.name or "") in versions:
                continue
            with suppress(InvalidRequirement):
                needed = Requirement(written)
                is_met = needed.specifier.contains(versions[name], prereleases=True)
                if environment.applies(needed) and environment.has(needed) and not is_met:
                    yield finding(
                        "dependency-conflict",
                        f"The installed {package.name} {package.version} requires "
                        f"{needed.name}{needed.specifier}, and {name} is now {versions[name]}.",
                        fix=f'Upgrade {package.name}, or install "{name}{needed.specifier}".',
                        severity="warning",
                    )


def _resolve(chosen: list[Chosen], options: list[str], supplier: Supplier) -> list[str]:
    """Exact requirements for what pip would install besides `chosen`."""
    environment, report = supplier.environment, supplier.scratch / "report.json"
    torch = environment.installed("torch")
    given = [
        f"{each.wheel.name}[{','.join(each.extras)}] @ {each.wheel.path.as_uri()}"
        for each in chosen
    ]
    # Pin torch, so that pip changes neither it nor the CUDA libraries that it pins.
    given += [f"torch=={torch.version}"] if torch else []
    done = environment.pip("install", "--dry-run", "--report", report, *given, *options)
    if not done.ok:
        cause = (
            "dependency-conflict" if "ResolutionImpossible" in done.output else "download-failed"
        )
        message = f"The dependencies cannot be met beside torch {environment.torch.version}."
        raise failure(cause, message, evidence=last_lines(done))
    items = json.loads(report.read_bytes())["install"]
    planned = {canonicalize_name(item["metadata"]["name"]): item for item in items}
    if "torch" in planned:
        raise failure(
            "dependency-conflict",
            f"pip does not know the torch in {environment.torch.root}, and would install another.",
            fix="Add --no-deps, and install the dependencies with pip.",
        )
    own = {each.wheel.name for each in chosen}
    return [_exactly(name, item) for name, item in planned.items() if name not in own]


def _exactly(name: str, item: dict[str, Any]) -> str:
    if item.get("is_direct"):
        return f"{name} @ {address_in(item['download_info'], to_fetch=True)}"
    return f"{name}=={item['metadata']['version']}"


def _fetch(requirements: list[str], supplier: Supplier) -> list[WheelFacts]:
    if not requirements:
        return []
    folder = supplier.scratch / "dependencies"
    with progress.activity(f"fetching {', '.join(map(without_secrets, requirements))}"):
        done = supplier.environment.pip("wheel", "--no-deps", "-w", folder, *requirements)
    if not done.ok:
        message = "A dependency could not be fetched."
        raise failure("download-failed", message, evidence=last_lines(done))
    return [built_for.read(path) for path in sorted(folder.glob("*.whl"))]


def _fit(wheel: WheelFacts, supplier: Supplier) -> WheelFacts:
    """pip's choice, unless that is a binary for another torch."""
    if fitness.objection(wheel, supplier.environment) is None:
        return wheel
    return supplier.supply(Wanted(Requirement(f"{wheel.name}=={wheel.version.partition('+')[0]}")))

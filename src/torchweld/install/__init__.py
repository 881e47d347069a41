"""Install packages into an environment, built or chosen for the torch that it has."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchweld.base import cache, progress
from torchweld.base.findings import Artifact, Result, UsageError
from torchweld.causes import finding
from torchweld.engine import eviction
from torchweld.install import (
    dependencies,
    environment,
    fitness,
    import_check,
    record,
    requirement_files,
    transaction,
    wanted,
)
from torchweld.install.dependencies import Chosen
from torchweld.install.supplier import Supplier
from torchweld.kit.model import KitRequest
from torchweld.kit.pypi import pip_settings
from torchweld.package.built_for import WheelFacts
from torchweld.workflow.options import BuildOptions


@dataclass(frozen=True)
class InstallOptions:
    # Names, paths and URLs.
    packages: Sequence[str] = ()
    editables: Sequence[str] = ()
    request: KitRequest = field(default_factory=KitRequest)
    indexes: Sequence[str] = ()
    jobs: int | None = None
    debug: bool = False
    with_dependencies: bool = True
    checks_import: bool = True
    requirement_files: Sequence[Path] = ()
    # Names of packages to build from source, or ":all:".
    no_binary: Sequence[str] = ()
    rebuilds: bool = False


def install(options: InstallOptions) -> tuple[Result, list[WheelFacts]]:
    """Also returns the installed wheels. The environment is untouched until all are ready."""
    listed = requirement_files.read([*options.requirement_files])
    locations = [each for each in listed.packages if wanted.is_location(each)]
    required = [wanted.requirement_in(each) for each in listed.packages if each not in locations]
    asked = [wanted.parse(each) for each in (*options.packages, *locations)]
    asked += [wanted.parse(each, editable=True) for each in (*options.editables, *listed.editables)]
    if not (asked or options.requirement_files or options.rebuilds):
        fix = "Name a package, a path or a git+URL: `torchweld install .`"
        raise UsageError(finding("bad-usage", "There is nothing to install.", fix=fix))
    _tell_pip(listed.variables)
    target = environment.find(options.request.python)
    how = _build_options(options, target)
    with eviction.lease(), cache.scratch() as scratch:
        no_binary = (*options.no_binary, *listed.no_binary)
        supplier = Supplier(target, how, options.indexes, scratch, no_binary)
        constraints = [*map(wanted.requirement_in, listed.constraints)]
        ours, for_pip = dependencies.divided(required, constraints, supplier)
        orders = dict.fromkeys((*asked, *ours), how)
        orders |= record.broken(target, how) if options.rebuilds else {}
        supplied = dict(zip(orders, supplier.supply_all(orders), strict=True))
        chosen = [Chosen(wheel, each.extras) for each, wheel in supplied.items()]
        named = list(supplied.values())
        _check_names(named)
        wheels = dependencies.complete(
            chosen, supplier, for_pip, constraints, with_dependencies=options.with_dependencies
        )
        if not wheels:
            progress.say("there is nothing to install or build again")
            return Result(extra={"installed": [], "python": target.python.executable}), []
        artifacts = [_kept(wheel) for wheel in named]
        notes = [*dependencies.broken_by(wheels, target), *fitness.compiling_later(wheels)]
        # Editables skip the import check: they are rebuilt often, and must stay if they crash.
        finished = [wheel for each, wheel in supplied.items() if not each.editable]
        with transaction.installed(wheels, target, scratch):
            notes += import_check.check(finished, target, scratch) if options.checks_import else []
    done = [{"name": wheel.name, "version": wheel.version} for wheel in wheels]
    findings = list(dict.fromkeys([*notes, *supplier.findings]))
    return Result(
        artifacts, findings, {"installed": done, "python": target.python.executable}
    ), wheels


def _build_options(options: InstallOptions, target: environment.Environment) -> BuildOptions:
    torch, python = target.torch, target.python
    if options.request.cuda not in (None, torch.cuda or "cpu"):
        message = f"--cuda is {options.request.cuda}, but the torch there is {torch.flavour}."
        raise UsageError(finding("cuda-version-mismatch", message, fix="Leave out --cuda."))
    progress.say(f"for torch {torch.version}+{torch.flavour} of {python.executable}")
    request = replace(
        options.request,
        torch=str(torch.root),
        python=str(python.executable),
        is_for_this_machine=True,
    )
    return BuildOptions(Path(), request, jobs=options.jobs, debug=options.debug)


def _tell_pip(variables: dict[str, list[str]]) -> None:
    """Set a requirements file's options as PIP_* variables, which pip and the catalogue read."""
    for name, values in variables.items():
        if name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"):
            own = pip_settings().get(name.removeprefix("PIP_").lower().replace("_", "-"), "")
            os.environ[name] = " ".join([*own.split(), *values])
        else:
            os.environ[name] = values[-1]
    pip_settings.cache_clear()


def _check_names(wheels: Sequence[WheelFacts]) -> None:
    names = ["torch", *(wheel.name for wheel in wheels)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        problem = "is never replaced" if twice == "torch" else "is named twice"
        raise UsageError(finding("bad-usage", f"{twice} {problem}.", fix="Leave it out."))


def _kept(wheel: WheelFacts) -> Artifact:
    """The wheel as an artifact, copied into the cache if it is in a temporary folder."""
    if not wheel.path.is_relative_to(cache.build_dir("tmp")):
        return Artifact(wheel.path, "wheel")
    content = wheel.path.read_bytes()
    path = cache.build_dir("installed", cache.digest(content)[:12], wheel.path.name)
    return Artifact(cache.write(path, content), "wheel")

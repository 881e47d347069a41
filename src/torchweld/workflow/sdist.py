"""A project's metadata and sdist. Only a setup.py needs a torch for them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from torchweld.base import cache
from torchweld.causes import failure
from torchweld.kit.model import KitRequest
from torchweld.package import guard, sdist
from torchweld.project import python_files, source_files
from torchweld.project.description import Description, describe
from torchweld.project.model import Distribution
from torchweld.workflow.build import distribution_of


def distribution(project: Description, request: Callable[[], KitRequest]) -> Distribution:
    if project.kind == "setup.py":
        found = distribution_of(project, request())
    else:
        found = python_files.distribution(project.root, project.pyproject, project.settings)
    if found is None:
        raise failure("bad-project", f"{project.root} describes no Python package.")
    return Distribution(guard.with_torch_required(found.metadata), found.files)


def build_sdist(
    path: Path,
    output: Path,
    request: Callable[[], KitRequest],
    added: Mapping[str, bytes] | None = None,
) -> Path:
    project = describe(path)
    found = distribution(project, request)
    needed = [
        source
        for source in found.files.values()
        if isinstance(source, Path) and not source.is_relative_to(cache.build_dir())
    ]
    files = source_files.for_sdist(project.root, project.pyproject, project.settings, needed)
    # An earlier sdist in the output folder would otherwise be packed into the next.
    earlier = {str(each) for each in output.absolute().glob("*.tar.gz")}
    kept = {name: source for name, source in files.items() if str(source) not in earlier}
    return sdist.write(found.metadata, {**kept, **(added or {})}, output)

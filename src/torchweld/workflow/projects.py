"""Read a project together with the kit that it needs."""

from collections.abc import Mapping
from pathlib import Path

from torchweld.base.findings import Finding
from torchweld.kit import assemble
from torchweld.kit.model import Kit, KitRequest
from torchweld.project.description import Description
from torchweld.project.model import Project


def read(
    description: Description, request: KitRequest, binaries: Mapping[str, Path | None] | None = None
) -> tuple[Project, Kit, list[Finding]]:
    """`binaries` are for a project that awaited them, by target."""
    root, pyproject = description.root, description.pyproject
    request = request.with_conda_packages(description.settings.conda_packages)
    torch, python = assemble.runtime(request)
    if description.kind == "declarative":
        from torchweld.frontends import declarative

        project = declarative.read(
            root, pyproject, description.settings, torch, python, no_kernels=request.no_kernels
        )
    else:
        from torchweld.workflow import setup_py

        project = setup_py.read(root, pyproject, request, (torch, python), binaries or {})
    kit, corrections = assemble.assemble(request, torch, python, needs_cuda=project.needs_cuda)
    return project, kit, [*corrections, *project.findings]

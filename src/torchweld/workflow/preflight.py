"""Raise what is sure to go wrong with a build, before the wait for the compilers."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from torchweld.compile import encodings
from torchweld.cxx import includes, lexer
from torchweld.kit.model import Kit
from torchweld.package.wheel import check_torch_requirement
from torchweld.project import missing
from torchweld.project.model import Project
from torchweld.toolchain.model import Compile


def check(project: Project, planned: Mapping[str, list[Compile]], kit: Kit) -> None:
    if project.distribution:
        check_torch_requirement(project.distribution.metadata, kit)
    for submodule in missing.empty_submodules(project.root):
        for job in (job for jobs in planned.values() for job in jobs):
            for header in _wanted_from(submodule, job):
                raise missing.explained(project.root, submodule / header)


def _wanted_from(submodule: Path, job: Compile) -> Iterator[str]:
    """Headers that are nowhere, and have the library's name: glm/glm.hpp for glm."""
    if not any(e.is_relative_to(submodule) or e == submodule.parent for e in job.include_dirs):
        return
    folders = (*job.include_dirs, *job.system_dirs, Path("/usr/include"))
    for text in encodings.texts_of(job).values():
        for header in includes.names(lexer.without_comments(text)):
            is_its = _plain(re.split(r"[/.]", header)[0]) == _plain(submodule.name)
            if is_its and not includes.first_file(header, folders):
                yield header


def _plain(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()

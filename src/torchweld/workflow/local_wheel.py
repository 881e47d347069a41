"""Build the wheel that goes into one environment: for `install`, and for pip and uv."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchweld.base import cache
from torchweld.base.findings import Finding, TorchweldError, has_error
from torchweld.causes import failure
from torchweld.engine import eviction
from torchweld.package import editable as editables
from torchweld.package import guard
from torchweld.package.wheel import Wheel
from torchweld.project.description import describe
from torchweld.project.model import Distribution
from torchweld.workflow.build import build
from torchweld.workflow.options import BuildOptions


def build_wheel(
    options: BuildOptions,
    *,
    editable: bool = False,
    rebuild: str = "",
    records: Mapping[str, bytes] | None = None,
) -> tuple[Path, list[Finding]]:
    """A wheel in `options.output` that refuses another torch, naming the command `rebuild`.

    `records` are further files for its .dist-info.
    """
    description = describe(options.path)
    if editable and description.kind == "cmake":
        message = f"{description.root} is a CMake project, which has no editable form."
        raise failure("bad-usage", message, fix="Leave out -e.")

    def finish(wheel: Wheel, own: Distribution) -> Wheel:
        if editable:
            wheel, modules = editables.without_sources(wheel, own.files)
            if description.kind == "setup.py":
                modules = editables.copied_into_project(wheel, modules)
        keeps_bounds = editable or description.kind == "declarative"
        wheel = guard.guarded(wheel, own.metadata if keeps_bounds else "", rebuild)
        if editable:
            wheel = editables.with_finder(wheel, modules)
        added = {f"{wheel.dist_info}/{name}": text for name, text in (records or {}).items()}
        return replace(wheel, files={**wheel.files, **added})

    with eviction.lease(), cache.scratch() as folder:
        own = replace(options, output=folder, write_compile_commands=editable, finish_wheel=finish)
        result = build(own)
        if has_error(result.findings):
            raise TorchweldError(*result.findings)
        for wheel in (each.path for each in result.artifacts if each.kind == "wheel"):
            return cache.write(options.output / wheel.name, wheel.read_bytes()), result.findings
    message = f"{description.root} has no extension, so there is nothing to install."
    raise failure("bad-project", message, fix="Build its programs with `torchweld build`.")

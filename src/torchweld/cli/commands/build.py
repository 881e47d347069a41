from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from torchweld.cli.options import (
    jobs_option,
    kit_options,
    kit_request,
    prefix_options,
    route_options,
)
from torchweld.cli.reporting import reports, show

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.command("build")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@kit_options(repeatable=("platform", "torch", "python", "cuda"))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="dist",
    show_default=True,
    help="Folder for the artifacts.",
)
@jobs_option
@click.option(
    "--local-version/--no-local-version",
    default=None,
    help="Name the torch in the wheel's version (+pt213cpu). PyPI refuses such versions.",
)
@click.option(
    "--manylinux",
    type=click.Choice(["2_28", "2_34"]),
    help="Build for every Linux with this glibc or a later one, with a compiler that is fetched.",
)
@prefix_options
@route_options
@click.option("-D", "cmake_defines", multiple=True, metavar="NAME=VALUE", help="Passed to CMake.")
@click.option("--debug", is_flag=True, help="Compile with debug information and no optimisation.")
@click.option(
    "--github-matrix",
    is_flag=True,
    help="Build nothing; print the matrix as JSON for GitHub Actions' strategy.matrix.",
)
@reports
def command(
    path: Path,
    output: Path,
    jobs: int | None,
    local_version: bool | None,
    cmake_defines: tuple[str, ...],
    debug: bool,
    github_matrix: bool,
    **kit: Any,
) -> "Result":
    """Build wheels or program folders from a project.

    PATH holds a pyproject.toml with [tool.torchweld], a setup.py or a CMakeLists.txt.

    Repeat --platform, --torch, --python or --cuda to build every combination. Each replaces the
    same key of [tool.torchweld.matrix].
    """
    from dataclasses import replace

    from torchweld.base.findings import Result
    from torchweld.project.description import describe
    from torchweld.workflow import combinations
    from torchweld.workflow.build import build
    from torchweld.workflow.options import BuildOptions

    project = describe(path)
    wanted = combinations.expand(
        {axis: kit.pop(axis) for axis in combinations.AXES}, project.settings
    )
    if github_matrix:
        import json

        from torchweld.workflow.github import strategy

        listed = strategy(project, wanted, kit["manylinux"])
        show(json.dumps(listed))
        return Result(extra={"github_matrix": listed})
    options = BuildOptions(
        path,
        kit_request(**kit),
        output,
        jobs,
        local_version,
        cmake_defines=cmake_defines,
        debug=debug,
    )
    if len(wanted) == 1:
        return build(replace(options, request=wanted[0].request(options.request)))

    from torchweld.workflow import matrix

    outcomes = matrix.build_matrix(options, wanted)
    # On closing, so that the table comes after the findings.
    click.get_current_context().call_on_close(lambda: show("\n" + matrix.table(outcomes)))
    return matrix.result_of(outcomes)

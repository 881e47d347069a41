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


@click.command("install")
@click.argument("packages", metavar="REQUIREMENT|PATH|git+URL...", nargs=-1)
@click.option(
    "-e",
    "--editable",
    "editables",
    metavar="PATH",
    multiple=True,
    help="Use the project's Python files where they lie. Run it again to rebuild.",
)
@click.option(
    "-r",
    "--requirement",
    "requirement_files",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Build what needs torch in a requirements file, and leave the rest to pip.",
)
@click.option("--rebuild", is_flag=True, help="Install again all that is for another torch.")
@click.option(
    "--no-binary",
    metavar="NAME",
    multiple=True,
    help="Build this package from source even if it has a wheel. :all: means every one.",
)
@click.option(
    "--index",
    "indexes",
    metavar="URL|DIR",
    multiple=True,
    help="Look here first for a wheel that was built for this torch.",
)
@kit_options("python", "cuda", "compiler", "cuda-architectures", "accept-msvc-license")
@jobs_option
@prefix_options
@route_options
@click.option(
    "--debug", is_flag=True, help="Build without optimisation and with debug information."
)
@click.option("--no-deps", is_flag=True, help="Install no dependencies.")
@click.option("--no-import-check", is_flag=True, help="Do not import the package afterwards.")
@reports
def command(
    packages: tuple[str, ...],
    editables: tuple[str, ...],
    requirement_files: tuple[Path, ...],
    rebuild: bool,
    no_binary: tuple[str, ...],
    indexes: tuple[str, ...],
    jobs: int | None,
    debug: bool,
    no_deps: bool,
    no_import_check: bool,
    **kit: Any,
) -> "Result":
    """Build packages for an environment's torch, and install them.

    The environment is the active one, or that of --python. Its torch is never replaced, and a
    failure leaves it as it was.
    """
    from torchweld.kit import unsupported

    unsupported.refuse_host()
    from torchweld.install import InstallOptions, install

    result, wheels = install(
        InstallOptions(
            packages,
            editables,
            kit_request(**kit),
            indexes,
            jobs,
            debug,
            with_dependencies=not no_deps,
            checks_import=not no_import_check,
            requirement_files=requirement_files,
            no_binary=[name.strip() for names in no_binary for name in names.split(",")],
            rebuilds=rebuild,
        )
    )
    show("\n".join(f"installed {wheel.name} {wheel.version}" for wheel in wheels))
    if not click.get_current_context().meta["json"]:
        # The wheels lie in the cache, and not all of them were built here.
        result.artifacts.clear()
    return result

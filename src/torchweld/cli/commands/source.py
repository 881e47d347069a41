"""`torchweld source`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from torchweld.cli.options import jobs_option, kit_options
from torchweld.cli.reporting import reports, show

if TYPE_CHECKING:
    from torchweld.base.findings import Result

_FOLDER = click.Path(file_okay=False, path_type=Path)


def _one_of(*choices: str) -> "click.Choice[str]":
    return click.Choice(choices, case_sensitive=False)


@click.command("source")
@click.argument("checkout", type=click.Path(path_type=Path))
@click.option("--libtorch", is_flag=True, help="Build the C++ library in place of a wheel.")
@click.option("--static", is_flag=True, help="Build a static LibTorch.")
@click.option(
    "--build-type",
    type=_one_of("Release", "RelWithDebInfo", "Debug", "MinSizeRel"),
    help="Release by default.",
)
@click.option(
    "--target", "targets", multiple=True, metavar="NAME", help="Build only this CMake target."
)
@click.option("--install", is_flag=True, help="Install the wheel into the Python it is for.")
@click.option("--prefix", type=_FOLDER, help="Install LibTorch here, and not under -o.")
@click.option("-o", "--output", type=_FOLDER, default="dist", help="For the result or the script.")
@click.option("--build-dir", type=_FOLDER, help="By default, a folder in the checkout.")
@click.option(
    "--cuda",
    metavar="VERSION|auto|cpu",
    help="The toolkit to use. By default, CUDA is on if there is a toolkit and a GPU.",
)
@kit_options("cuda-architectures")
@click.option("--cudnn", type=_FOLDER, help="Where cuDNN is, if it is not found.")
@click.option("--no-cudnn", is_flag=True, help="Build for CUDA without cuDNN.")
@click.option(
    "--blas",
    type=_one_of("mkl", "openblas", "eigen"),
    help="Fetched if it is not installed. By default, whichever is installed.",
)
@click.option("--generator", type=_one_of("ninja", "visual-studio"), default="ninja")
@click.option(
    "--compiler",
    type=_one_of("clang"),
    help="For Linux: the bundled clang with precompiled headers, where it can stand in for g++.",
)
@click.option(
    "--compiler-cache",
    type=_one_of("ccache", "sccache", "none"),
    help="By default, whichever is installed.",
)
@click.option(
    "-D",
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A USE_*, BUILD_* or other CMake setting.",
)
@kit_options("platform", "python", "accept-msvc-license")
@jobs_option
@click.option("--reconfigure", is_flag=True, help="Configure again though nothing has changed.")
@click.option("--ignore", multiple=True, metavar="ID", help="Go on despite this preflight error.")
@click.option("--dry-run", is_flag=True, help="Check, print the environment and commands, stop.")
@click.option(
    "--script",
    type=_one_of("ps1", "bat", "sh"),
    help="Check, write the build as a standalone script under -o, stop.",
)
@reports
def command(platform: str | None, **options: Any) -> "Result":
    """Build PyTorch or LibTorch from a checkout."""
    from torchweld.target.platform import Platform
    from torchweld.torch_source.request import SourceRequest
    from torchweld.workflow import source

    report = source.build(
        SourceRequest(platform=Platform(platform) if platform else None, **options)
    )
    if report.listing:
        show(report.listing)
    return report.result

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from torchweld.cli.options import FOLDER, kit_options, kit_request, prefix_options
from torchweld.cli.reporting import reports, show

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.command("toolchain")
@click.argument("path", type=FOLDER, default=".")
@kit_options()
@click.option("--props", "as_props", is_flag=True, help="Write torchweld.props for Visual Studio.")
@prefix_options
@click.option(
    "--keep",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A prebuilt library whose ops every program is to have (.lib, .a or .so).",
)
@reports
def command(path: Path, as_props: bool, keep: tuple[Path, ...], **kit: Any) -> "Result":
    """Write a CMake toolchain file and presets, or a Visual Studio .props file.

    They are for running CMake or an IDE yourself, and go into the project's folder, PATH.
    """
    from torchweld.workflow.toolchain import write

    kept = [each.absolute() for each in keep]
    result = write(path, kit_request(**kit), as_props=as_props, keep=kept)
    for file in cast("list[Path]", result.extra["files"]):
        show(f"wrote {file}")
    if preset := result.extra.get("preset"):
        show(f"next: cmake --preset {preset} && cmake --build --preset {preset}")
    else:
        show("next: in Visual Studio's Property Manager, choose Add Existing Property Sheet")
    return result

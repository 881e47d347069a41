import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from torchweld.cli.options import jobs_option, kit_options, kit_request, prefix_options
from torchweld.cli.reporting import reports

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.command("port")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@kit_options()
@jobs_option
@prefix_options
@reports
def command(path: Path, jobs: int | None, **kit: Any) -> "Result":
    """Print the repairs that a project needs, as a patch.

    The project is compiled to find them, and is not changed. Apply the patch with `git apply`.
    """
    from torchweld.base import progress
    from torchweld.base.findings import Result
    from torchweld.workflow.options import BuildOptions
    from torchweld.workflow.port import patch_for

    options = BuildOptions(path, kit_request(**kit), jobs=jobs)
    titles, patch = patch_for(options)
    if not titles:
        progress.say("the project builds as it is")
    if not click.get_current_context().meta["json"]:
        progress.listener.pause()
        # As bytes, since a patch must keep each file's own encoding and line ends.
        sys.stdout.buffer.write(patch)
    return Result(extra={"repairs": titles, "patch": patch.decode(errors="replace")})

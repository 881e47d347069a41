import sys
from typing import TYPE_CHECKING, Any

import click

from torchweld.cli.options import kit_options, kit_request
from torchweld.cli.reporting import reports

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.command("run", context_settings={"allow_interspersed_args": False})
@kit_options("platform", "torch", "python", "cuda")
@click.option(
    "--accept-msvc-license",
    is_flag=True,
    help="Accept Microsoft's licence, so that a run-time build can download a missing MSVC.",
)
@click.option(
    "--with",
    "extras",
    metavar="WHEEL|REQUIREMENT",
    multiple=True,
    help="A package to make importable.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Stop the command then, with exit status 124.",
)
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@reports
def command(
    extras: tuple[str, ...], timeout: float | None, program: tuple[str, ...], **kit: Any
) -> "Result":
    """Run a command with a chosen torch, through Wine or qemu if need be.

    Nothing is installed into the environment. The exit status is the command's. In Python programs
    for this machine, torch.utils.cpp_extension.load and load_inline build with torchweld.
    torch.compile and Triton find a compiler with no developer prompt.
    """
    from torchweld.workflow.run import run

    status = run(kit_request(**kit), extras, program, timeout)
    sys.exit(128 - status if status < 0 and sys.platform != "win32" else status)

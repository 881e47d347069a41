from pathlib import Path
from typing import TYPE_CHECKING

import click

from torchweld.cli.reporting import reports, show

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.command("init")
@click.argument("path", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option(
    "--kind",
    type=click.Choice(["extension", "cuda", "program", "workflow"]),
    default="extension",
    show_default=True,
    help="What to write. `workflow` adds only the GitHub Actions file, to any project.",
)
@click.option("--name", help="The project's name. By default, its folder's.")
@click.option(
    "--torchweld",
    "address",
    metavar="URL|PATH",
    help="Where the project gets torchweld. By default, where this one was installed from.",
)
@reports
def command(path: Path, kind: str, name: str | None, address: str | None) -> "Result":
    """Write a new project, with tests, into PATH."""
    from torchweld.base.findings import Result
    from torchweld.workflow.init import init

    written, notes = init(path, kind, name, address)
    show("\n".join(f"wrote {each}" for each in written))
    if kind != "workflow":
        first = "torchweld build" if kind == "program" else "torchweld install -e ."
        show(f"\nNext, in {path.resolve()}:\n  {first}\n  pip install pytest\n  python -m pytest\n")
    return Result(findings=notes, extra={"files": written})

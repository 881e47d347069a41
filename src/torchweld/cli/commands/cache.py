from typing import TYPE_CHECKING

import click

from torchweld.cli.reporting import reports, show

if TYPE_CHECKING:
    from torchweld.base.findings import Result


@click.group("cache")
def command() -> None:
    """Show or empty what is kept between runs."""


@command.command()
@reports
def info() -> "Result":
    """Show where the cache is and how large."""
    from torchweld.base import cache
    from torchweld.base.findings import Result
    from torchweld.engine import eviction

    built, limit = eviction.size_of(cache.build_dir()), eviction.limit()
    downloads = eviction.size_of(cache.downloads_dir())
    show(f"cache      {cache.root()}")
    show(f"build      {_size(built)} of at most {_size(limit)}")
    show(f"downloads  {_size(downloads)}")
    sizes = {"build_bytes": built, "build_limit_bytes": limit, "downloads_bytes": downloads}
    return Result(extra={"cache": {"path": str(cache.root()), **sizes}})


@command.command()
@click.option("--downloads", is_flag=True, help="Also remove fetched torches, Pythons and tools.")
@reports
def clean(downloads: bool) -> "Result":
    """Remove compiled output, except what running builds use."""
    from torchweld.base.findings import Result
    from torchweld.engine import eviction

    freed = eviction.clean(downloads=downloads)
    show(f"freed {_size(freed)}")
    return Result(extra={"freed_bytes": freed})


def _size(count: int) -> str:
    return f"{count / (1 << 30):.1f} GiB" if count >= 1 << 30 else f"{count / (1 << 20):.0f} MiB"

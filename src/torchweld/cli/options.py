"""The options that choose a kit, spelt the same in every command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from torchweld.kit.model import KitRequest

F = TypeVar("F", bound=Callable[..., Any])
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)

_KIT_OPTIONS: dict[str, dict[str, Any]] = {
    "platform": {
        "type": click.Choice(["linux", "linux-aarch64", "windows"]),
        "help": "Platform to build or run for.",
    },
    "torch": {"metavar": "VERSION|PATH", "help": "A torch release, package folder or LibTorch."},
    "python": {"metavar": "VERSION|PATH", "help": "A Python version, interpreter or environment."},
    "cuda": {"metavar": "VERSION|cpu", "help": "The CUDA flavour of torch, such as 13.0."},
    "compiler": {
        "type": click.Choice(["clang", "msvc", "gcc"]),
        "help": "The bundled clang (default) or the platform's own compiler.",
    },
    "cuda-architectures": {
        "metavar": "LIST",
        "help": "GPU architectures as in TORCH_CUDA_ARCH_LIST, such as '8.6;9.0+PTX'.",
    },
    "accept-msvc-license": {
        "is_flag": True,
        "envvar": "TORCHWELD_ACCEPT_MSVC_LICENSE",
        "help": "Accept Microsoft's licence, so that a missing MSVC can be downloaded.",
    },
}


def kit_options(*names: str, repeatable: tuple[str, ...] = ()) -> Callable[[F], F]:
    """Add the named kit options, or all of them. `kit_request(**options)` collects them."""

    def decorate(function: F) -> F:
        for name in reversed(names or tuple(_KIT_OPTIONS)):
            option = click.option(f"--{name}", multiple=name in repeatable, **_KIT_OPTIONS[name])
            function = option(function)
        return function

    return decorate


def kit_request(platform: str | None = None, **options: Any) -> "KitRequest":
    from torchweld.kit.model import KitRequest
    from torchweld.target.platform import Platform

    return KitRequest(platform=Platform(platform) if platform else None, **options)


def prefix_options(function: F) -> F:
    """--prefix and --conda-package, which `kit_request` collects too."""
    text = "A conda-forge package with third-party headers and libraries."
    conda = click.option(
        "--conda-package", "conda_packages", multiple=True, metavar="NAME", help=text
    )
    text = "A folder with third-party include/ and lib/ for the target platform."
    prefix = click.option("--prefix", "prefixes", multiple=True, type=FOLDER, help=text)
    return prefix(conda(function))


def route_options(function: F) -> F:
    """--plain, --no-repair, --no-kernels and --cluster, which `kit_request` collects too."""
    text = "A Dask scheduler whose workers compile kernels. Or set TORCHWELD_CLUSTER."
    function = click.option("--cluster", metavar="ADDRESS", help=text)(function)
    for name, text in (
        ("no-kernels", "With a CUDA torch, leave the .cu files out."),
        ("no-repair", "Compile the sources exactly as they are."),
        ("plain", "Take no shortcut: the platform's compiler, whole headers, nothing reused."),
    ):
        function = click.option(f"--{name}", is_flag=True, help=text)(function)
    return function


jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    envvar="MAX_JOBS",
    help="Compilers to run at once. By default, as many as cores and memory allow.",
)

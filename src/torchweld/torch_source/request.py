"""What the user asked `torchweld source` for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchweld.base.findings import UsageError
from torchweld.causes import finding
from torchweld.target.platform import Platform

Shell = Literal["ps1", "bat", "sh"]


@dataclass(frozen=True)
class SourceRequest:
    checkout: Path
    platform: Platform | None = None
    python: str | None = None
    libtorch: bool = False
    static: bool = False
    build_type: str | None = None
    targets: tuple[str, ...] = ()
    install: bool = False
    prefix: Path | None = None
    output: Path = Path("dist")
    build_dir: Path | None = None
    # "cpu", "auto" for any toolkit, or a version. None decides by whether there is a GPU.
    cuda: str | None = None
    cuda_architectures: str | None = None
    cudnn: Path | None = None
    no_cudnn: bool = False
    blas: str | None = None
    generator: Literal["ninja", "visual-studio"] = "ninja"
    compiler: Literal["clang"] | None = None
    compiler_cache: str | None = None
    # Each as NAME=VALUE.
    settings: tuple[str, ...] = ()
    jobs: int | None = None
    reconfigure: bool = False
    ignore: tuple[str, ...] = ()
    dry_run: bool = False
    script: Shell | None = None
    accept_msvc_license: bool = False

    @property
    def target_platform(self) -> Platform:
        if self.platform is None and self.script in ("bat", "ps1"):
            return Platform.WINDOWS
        return self.platform or Platform.host()

    @property
    def is_libtorch(self) -> bool:
        return self.libtorch or self.static

    @property
    def makes_wheel(self) -> bool:
        return not self.is_libtorch and not self.targets

    @property
    def asks_for_cuda(self) -> bool:
        return bool(self.cuda not in (None, "cpu") or self.cudnn or self.cuda_architectures)

    @property
    def build_folder(self) -> Path:
        """PyTorch's .gitignore covers these names, and setup.py knows only the first."""
        name = "build_static" if self.static else "build_libtorch" if self.libtorch else "build"
        return (self.build_dir or self.checkout / name).absolute()

    @property
    def own_folder(self) -> Path:
        """Holds the log and the other files that torchweld adds to a build."""
        return self.build_folder / "torchweld"

    @property
    def install_folder(self) -> Path:
        if not self.is_libtorch:
            return self.checkout.absolute() / "torch"
        name = "libtorch-static" if self.static else "libtorch"
        return (self.prefix or self.output / name).absolute()


def misuse(message: str, fix: str) -> UsageError:
    return UsageError(finding("bad-usage", message, fix=fix))


def validate(request: SourceRequest) -> None:
    """Refuse options that contradict each other."""
    platform = request.target_platform
    if platform.is_cross and not platform.is_windows:
        message = f"PyTorch for {platform.value} cannot be built on {Platform.host().value}."
        raise UsageError(finding("platform-not-supported", message))
    foreign_shell = "sh" if platform.is_windows else "bat"
    rules: list[tuple[object, str, str]] = [
        (
            request.script == foreign_shell,
            f"A .{foreign_shell} script cannot run a build for {platform.value}.",
            "Use --script bat or ps1 for Windows, and --script sh for Linux.",
        ),
        (
            request.cuda == "cpu" and request.asks_for_cuda,
            "--cudnn and --cuda-architectures have no meaning with --cuda cpu.",
            "Leave them out, or choose a CUDA release.",
        ),
        (request.cudnn and request.no_cudnn, "--cudnn contradicts --no-cudnn.", "Give only one."),
        (
            request.generator == "visual-studio" and not platform.is_windows,
            "The Visual Studio generator exists only for Windows.",
            "Leave out --generator.",
        ),
        (
            request.compiler and platform.is_windows,
            "--compiler clang builds PyTorch only for Linux.",
            "Leave it out. -D USE_PRECOMPILED_HEADERS=ON gives cl.exe PyTorch's own header.",
        ),
        (
            request.compiler and request.script,
            "--compiler clang needs torchweld during the build, which a script never calls.",
            "Leave out one of the two.",
        ),
        (
            request.targets and (request.install or request.prefix),
            "--target builds only a part of PyTorch, which cannot be installed.",
            "Leave out --target; what it has compiled is kept.",
        ),
        (
            request.prefix and not request.is_libtorch,
            "--prefix is where a LibTorch is installed, and this builds a wheel.",
            "Add --libtorch, or use -o for the wheel's folder.",
        ),
        (
            request.install and request.makes_wheel and platform.is_cross,
            "A wheel for Windows cannot be installed into a Python for Linux.",
            "Leave out --install.",
        ),
        (
            request.build_folder.resolve() in (request.checkout / "_").resolve().parents,
            "The build folder may not be the checkout or hold it.",
            "Give --build-dir a folder of its own.",
        ),
    ]
    for broken, message, fix in rules:
        if broken:
            raise misuse(message, fix)
